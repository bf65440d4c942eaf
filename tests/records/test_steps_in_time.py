"""Durations come from the times, and no step counts only because of its outcome."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import anchormdp as am

STEP = {"state": 0, "action": "wait", "reward": 1.0}  # and it lasts 1 or 9, so the average is 1 / 5


def average(rows):
    return am.learn(am.Log(pl.DataFrame(rows), states=[0], reward_range=(0, 1), duration_range=(1, 9)))


def test_a_step_lasts_until_the_next_date_though_the_visits_are_numbered():
    days = np.cumsum(np.random.default_rng(0).choice([1, 9], 2000)).tolist()
    found = average([{"visit": k, "date": date(2000, 1, 1) + timedelta(day), **STEP} for k, day in enumerate(days)])
    assert 0.17 < found.lower[0] <= 0.2 <= found.upper[0] < 0.23


@pytest.mark.parametrize(("unit", "clock"), [("episode", "time"), ("machine", "t"), ("machine", "time")])
def test_units_that_were_watched_equally_long_do_not_favour_short_steps(unit, clock):
    times = np.cumsum(np.random.default_rng(0).choice([1, 9], (2000, 22)), axis=1)
    times = (times - times[:, :1]).tolist()
    found = average([{unit: k, clock: time, **STEP} for k, own in enumerate(times) for time in own if time <= 20])
    assert 0.17 < found.lower[0] <= 0.2 <= found.upper[0] < 0.23


def test_ends_at_the_last_time_do_not_count_beside_last_rows_without_an_action():
    rows = []
    for unit, steps in enumerate(np.random.default_rng(0).geometric(0.5, 2000).tolist()):
        for month in range(min(steps, 2)):
            done = month == steps - 1
            action = "wait" if done or not month else None
            rows.append({"unit": unit, "month": month, **STEP, "action": action, "done": done})
    found = am.learn(am.Log(pl.DataFrame(rows), states=[0], reward=1.0), horizon=2)
    assert found.lower[0] <= 1.5 <= found.upper[0] < 1.6


def watched(until, form):
    """Return the rows of units that are each watched from 0 `until` a time of their own."""
    rows = []
    for unit, lengths in enumerate(np.random.default_rng(1).choice([1, 9], (len(until), 45)).tolist()):
        time = 0
        for length in lengths:
            row, finished = {"unit": unit, "time": time, **STEP}, time + length <= until[unit]
            if form != "times":
                row |= {"time": 24 * time, "duration": length if finished else None}  # the clock counts in hours
            if form in ("outcomes", "finished steps"):
                row["next_state"] = 0 if finished else None
            rows += [row] * (finished or form != "finished steps")
            if not finished:
                break
            time += length
    return rows


LEAVING = np.random.default_rng(2).integers(10, 41, 3000).tolist()


@pytest.mark.parametrize("form", ["durations", "outcomes", "finished steps"])
def test_a_column_of_durations_is_cut_where_steps_were_under_way(form):
    found = average(watched([20] * 3000, form))
    assert 0.17 < found.lower[0] <= 0.2 <= found.upper[0] < 0.23


@pytest.mark.parametrize("form", ["times", "durations", "outcomes"])
def test_a_unit_that_leaves_in_mid_step_is_refused(form):
    with pytest.raises(am.ModelError, match=r"no row says how it ended.*mid-step"):
        average(watched(LEAVING, form))


def test_a_gap_cannot_hide_the_long_steps():
    rows = pl.DataFrame(watched([40], "times"))
    with pytest.raises(am.ModelError, match="no row says how it ended"):
        am.Log(rows, reward_range=(0, 1), duration_range=(1, 9), max_gap=5)


def test_the_remedy_for_leaving_in_mid_step_gives_true_bounds():
    rows = pl.DataFrame(watched(LEAVING, "times"))
    early = pl.col("time") <= pl.lit(pl.Series(LEAVING)).gather(pl.col("unit")) - 9
    kept = rows.with_columns(early=early).filter(pl.col("early").shift(fill_value=True).over("unit"))
    found = average(kept.with_columns(action=pl.when("early").then("action")).drop("early"))
    assert 0.17 < found.lower[0] <= 0.2 <= found.upper[0] < 0.23
    assert any("left between two steps" in note for note in found.notes)


@pytest.mark.parametrize(("unit", "note"), [({}, "name no unit"), ({"unit": "a"}, "do not join up in 2 places")])
def test_rows_that_do_not_join_up_say_what_is_assumed_of_the_steps_between(unit, note):
    def notes(states):
        rows = [{**unit, **STEP, "state": state, "next_state": 1, "duration": 1} for state in states]
        return " ".join(am.learn(am.Log(pl.DataFrame(rows), reward_range=(0, 1), duration_range=(1, 9))).notes)

    assert note in notes([0, 0, 1, 0]) and "join up" not in notes([0, 1, 1, 1])
