"""Tables of records become the transitions that they describe, or are refused by name."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import anchormdp as am

COSTS = {"cost_range": (0, 100)}
ROWS = [  # unit, month, state, action, cost
    ("A", 1, "good", "run", 1),
    ("A", 2, "good", "run", 3),
    ("A", 3, "worn", "mend", 20),
    ("A", 4, "good", "run", 99),
    ("B", 2, "worn", "run", 8),
    ("B", 3, "worn", "mend", 30),
    ("B", 4, "good", None, None),
]
MOVES = {
    ("good", "run", "good"): 1,
    ("good", "run", "worn"): 1,
    ("worn", "mend", "good"): 2,
    ("worn", "run", "worn"): 1,
}


def inspections(rows=ROWS):
    return pl.DataFrame(rows, schema=["unit", "time", "state", "action", "cost"], orient="row")


def moves(log):
    counts = log.counts
    entries = zip(counts.pair.tolist(), counts.successor.tolist(), counts.counts.tolist(), strict=True)
    return {(*log.space.labels(pair), log.states[after]): times for pair, after, times in entries if times}


def written(tmp_path, text):
    (path := tmp_path / "records.csv").write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("seed", range(3))
def test_each_row_leads_to_its_units_next_whatever_the_order(seed):
    log = am.Log(inspections().sample(fraction=1, shuffle=True, seed=seed), **COSTS)
    assert moves(log) == MOVES
    assert log.to_frame().rows() == [("good", "run", 2, 2.0), ("worn", "mend", 2, 25.0), ("worn", "run", 1, 8.0)]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %Y", "%m.%Y", "%Y-%m"])
def test_dates_as_people_write_them(tmp_path, form):
    days = {1: date(2023, 11, 28), 2: date(2023, 12, 28), 3: date(2024, 1, 28), 4: date(2024, 2, 28)}
    rows = [(unit, days[month].strftime(form), *rest) for unit, month, *rest in reversed(ROWS)]
    assert moves(am.Log(written(tmp_path, inspections(rows).write_csv(separator=";")), **COSTS)) == MOVES


def test_dates_that_read_two_ways_need_a_format():
    table = inspections([(unit, f"01/0{month}/2024", *rest) for unit, month, *rest in ROWS])
    with pytest.raises(am.ModelError, match=r"'01/02/2024'.*date_format='%d/%m/%Y' or date_format='%m/%d/%Y'"):
        am.Log(table, **COSTS)
    assert moves(am.Log(table, date_format="%d/%m/%Y", **COSTS)) == MOVES


def test_every_container_gives_the_same_records(tmp_path):
    rows = [(unit, datetime(2024, month, 1), *rest) for unit, month, *rest in ROWS]
    header = ["Truck ID", "Date", "Condition", "Job", "Cost (EUR)"]
    with xlsxwriter.Workbook(tmp_path / "r.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Depot records"], [], header, *rows]):
            sheet.write_row(number, 0, row)
    frame = pl.DataFrame(rows, schema=header, orient="row")
    frame.write_parquet(tmp_path / "r.parquet")
    for source in (tmp_path / "r.xlsx", tmp_path / "r.parquet", frame.lazy(), pd.DataFrame(rows, columns=header)):
        assert moves(am.Log(source, columns={"state": "condition", "action": "Job"}, **COSTS)) == MOVES


def test_rows_are_not_joined_across_a_gap_unless_asked():
    table = inspections([*ROWS, ("A", 9, "worn", "run", 5)])
    with pytest.warns(UserWarning, match=r"1 gap.*row 7.*'A' has the time 9, 5 after 4"):
        log = am.Log(table, **COSTS)
    assert moves(log) == MOVES and any("gap" in note for note in am.learn(log).notes)
    assert moves(am.Log(table, max_gap=5, **COSTS))["good", "run", "worn"] == 2


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        (("A", 2, "worn", "run", 1), r"row 7.*'A' has the time 2 again, as on row 1"),
        (("A", 2.5, "worn", "run", 1), r"row 7.*0.5 after 2.*duration_range="),
        (("A", 0, "worn", "run", 500), r"row 7.*cost is 500, outside cost_range"),
        (("A", 0, "worn", None, 5), r"row 7.*action is empty"),
        (("A", 0, "worn", "run", None), r"row 7.*cost is empty"),
        (("A", 0, None, "run", 5), r"row 7.*state is empty"),
        (("A", 0, "n/a", "run", 5), r"row 7.*'n/a', which marks a missing value"),
    ],
)
def test_a_faulty_row_is_named(extra, complaint):
    with pytest.raises(am.ModelError, match=complaint):
        am.Log(inspections([*ROWS, extra]), **COSTS)


@pytest.mark.parametrize(
    ("change", "declared", "complaint"),
    [
        (lambda t: t, {}, "run from 1 to 30.*cost_range="),
        (lambda t: t, {"reward_range": (0, 100)}, "has costs.*Give cost_range="),
        (lambda t: t.drop("cost"), COSTS, "no column 'reward' or 'cost'"),
        (lambda t: t.drop("time"), COSTS, "does not say what followed"),
        (lambda t: t.with_columns(duration=1), COSTS, "duration_range="),
        (lambda t: t.with_columns(probability=1), COSTS, "makes this a model"),
        (lambda t: t.with_columns(next_state="state", n=5), COSTS, "'n' may say how often"),
        (lambda t: t, {"columns": {"state": "stat"}, **COSTS}, "no column 'stat'"),
        (lambda t: t, {"columns": {"wear": "state"}, **COSTS}, "keys are the roles"),
        (lambda t: t, {"states": ["good"], **COSTS}, "row 2.*'worn', which is not among states="),
        (lambda t: t, {"actions": ["run"], **COSTS}, "row 2.*'mend' is taken in state 'worn'"),
        (lambda t: t, {"start": "new", **COSTS}, "never shows"),
        (lambda t: t, {"states": ["good", "worn"], "successors": lambda s, a: ["good"], **COSTS}, "row 1.*not list"),
        (lambda t: t, {"cost": [[1, 2], [3, 4]]}, "by number.*states= and actions="),
    ],
)
def test_what_cannot_be_read_safely_is_refused(change, declared, complaint):
    with pytest.raises(am.ModelError, match=complaint):
        am.Log(change(inspections()), **declared)


def test_known_amounts_take_the_place_of_the_column():
    log = am.Log(inspections().with_columns(cost=pl.lit("n/a")), cost=lambda state, action: len(action))
    assert log.to_frame()["cost"].to_list() == [3, 4, 3]


def test_declared_labels_match_their_text(tmp_path):
    path = written(tmp_path, "state,action,next_state\n10,0,2\n2,1,10\n2,1,7\n")
    log = am.Log(path, states=[2, 7, 10], actions=2, terminal={7: 5}, reward=[[1, 2], [0, 0], [3, 4]])
    assert moves(log) == {(10, 0, 2): 1, (2, 1, 10): 1, (2, 1, 7): 1}
    assert am.Log(path, terminal=[7], reward=1).states == ("2", "7", "10")


def test_next_states_that_pandas_shifted_and_wrote(tmp_path):
    rows = pd.DataFrame({"unit": [1, 1, 1, 2, 2], "state": [4, 5, 4, 4, 5], "action": "go"})
    path = written(tmp_path, rows.assign(next_state=rows.groupby("unit")["state"].shift(-1)).to_csv())
    log = am.Log(path, reward=1)
    assert moves(log) == {("4", "go", "5"): 2, ("5", "go", "4"): 1} and not log.warnings


def test_a_state_seen_only_last_is_named_and_may_hold_anything():
    rows = [("A", month, "good", "run", 1) for month in range(200)] + [("A", 200, "lost", None, None)]
    found = am.learn(am.Log(inspections(rows), **COSTS))
    assert any("'lost'" in note and "terminal=" in note for note in found.notes)
    assert found.lower.max() <= 0 and found.upper.min() >= 100


def test_runs_end_at_a_terminal_state_or_where_a_row_is_done():
    rows = [("A", 1, "on", "go", 2), ("A", 2, "won", None, None), ("A", 3, "on", "go", 4), ("A", 4, "on", "go", 6)]
    log = am.Log(inspections(rows).with_columns(done=pl.col("time") == 3), terminal={"won": -9}, **COSTS)
    assert moves(log) == {("on", "go", "won"): 1, ("on", "go", "(end)"): 1}
    assert am.solve(log.model(), discount=1).value[0] == pytest.approx(3 - 9 / 2)


def test_steps_do_not_count_only_where_they_ended():
    lives = np.minimum(np.random.default_rng(0).geometric(0.3, 4000), 3)  # 3 stands for outlasting the records
    rows = pl.DataFrame({"unit": np.repeat(np.arange(4000), lives), "state": "up", "action": "run"})
    rows = rows.with_columns(time=pl.int_range(pl.len()).over("unit"), done=pl.col("unit").is_last_distinct())
    found = am.learn(am.Log(rows.filter(pl.col("time") < 2), reward=1), discount=1)
    assert found.samples == 4000 and found.lower[0] <= 1 / 0.3 <= found.upper[0] < 4.5
    with pytest.raises(am.ModelError, match="ends seem too common"):
        am.Log(rows.filter(pl.col("time") < 1 + (pl.col("unit") > 50)), reward=1)


def test_steps_do_not_count_only_where_they_were_short():
    times = np.cumsum(np.random.default_rng(0).choice([1, 9], (5000, 30)), axis=1)
    rows = pl.DataFrame({"unit": np.repeat(np.arange(5000), 30), "time": times.ravel(), "state": 0, "action": 0})
    found = am.learn(am.Log(rows.filter(pl.col("time") <= 25), reward=1, duration_range=(0, 10)))
    assert found.lower[0] <= 1 / 5 <= found.upper[0] < 0.21 and any("no outcome yet" in note for note in found.notes)


def test_durations_come_from_a_column_or_from_the_dates():
    days = [date(2024, 1, 1) + timedelta(day) for day in (0, 2, 3, 9)]
    table = pl.DataFrame({"date": days, "state": ["a", "b", "a", "b"], "action": "x", "cost": 6})
    stated = table.with_columns(next_state=pl.col("state").shift(-1), duration=pl.Series([2, 1, 6, 0]))[:3]
    for rows in (table, stated):
        log = am.Log(rows, duration_range=(0, 10), **COSTS)
        assert am.solve(log.model()).value[0] == pytest.approx(12 / (4 + 1))


def test_counted_rows_are_that_many_records():
    counted = pl.DataFrame({"state": [0, 0, 1, 1], "action": 0, "next_state": [0, 1, 0, 1], "count": [70, 30, 50, 0]})
    single = counted[np.repeat(np.arange(4), counted["count"])].drop("count")
    ours, theirs = (am.learn(am.Log(rows, reward=[1, 0])) for rows in (counted, single))
    assert ours.samples == 150 and (ours.lower[0], ours.upper[0]) == (theirs.lower[0], theirs.upper[0])


def test_a_counted_rows_mean_may_hide_any_spread():
    flips = pl.DataFrame({"state": 0, "action": 0, "next_state": 0, "reward": [0.0, 1.0] * 200})
    means = flips.group_by("state", "action", "next_state").agg(pl.mean("reward"), count=pl.len())
    assert am.learn(am.Log(means, reward_range=(0, 1))).gap >= am.learn(am.Log(flips, reward_range=(0, 1))).gap - 1e-12


def test_clipping_and_unused_columns_are_reported():
    notes = " ".join(am.learn(am.Log(inspections().with_columns(parts=2), cost_range=(0, 25), clip=True)).notes)
    assert "1 cost had to be clipped" in notes and "not used: 'parts'" in notes and "that the log tried" in notes
