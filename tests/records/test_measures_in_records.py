"""Named measures in a log, against a system whose values are known."""

import numpy as np
import polars as pl
import pytest

import anchormdp as am

RANGES = {"fuel": (1, 4), "hours": (0, 2)}
PRICES = {"fuel": 1, "hours": 5}


def trips(steps=8000):
    """Each step ends the trip with a chance of a half. A fast one burns 3.5 and takes 0.5; a slow one, 1.5 and 1.5."""
    fast, end, fuel, hours = np.random.default_rng(0).random((4, steps))
    return pl.DataFrame(
        {
            "date": np.datetime64("2000-01-01") + np.arange(steps),
            "state": "road",
            "action": np.where(fast < 0.5, "fast", "slow"),
            "next_state": np.where(end < 0.5, "home", "road"),
            "Fuel (l)": fuel + 1 + 2 * (fast < 0.5),
            "cost: hours": hours + (fast >= 0.5),
        }
    )


def holds(found, value, width=0.5):
    road = list(found.states).index("road")
    return found.lower[road] <= value <= found.upper[road] < found.lower[road] + width * abs(value)


def test_one_log_serves_each_objective():
    log = am.Log(trips(), cost_range=RANGES, terminal=["home"])
    for objective, action, value, fuel in (
        (PRICES, "fast", 12, 7),
        ("fuel", "slow", 3, 3),
        ({"fuel": -2}, "fast", -14, 7),
    ):
        found = am.learn(log, objective=objective, discount=1)
        assert found.action("road") == action and holds(found, value) and holds(found.measures["fuel"], fuel)
    with pytest.raises(am.ModelError, match="several measures"):
        am.learn(log, discount=1)


def test_the_objective_is_as_a_column_that_weighs_the_measures():
    table = trips().with_columns(cost=pl.col("Fuel (l)") + 5 * pl.col("cost: hours"))
    named = am.learn(am.Log(table, cost_range=RANGES, terminal=["home"]), objective=PRICES, discount=1)
    plain = am.learn(am.Log(table, cost_range=(1, 14), terminal=["home"]), discount=1)
    assert named.value == pytest.approx(plain.value) and named.upper == pytest.approx(plain.upper, rel=0.02)


def test_known_and_terminal_amounts_may_have_names():
    ends = {"home": {"fuel": 10, "arrivals": 1}, "ditch": {"wrecks": 1}}  # the log shows no ditch
    known = {"fuel": lambda _, action: 3.5 if action == "fast" else 1.5, "hours": 1.0}
    for amounts in ({"cost": known}, {"cost_range": RANGES}):
        log = am.Log(trips(), **amounts, terminal=ends)
        found = am.learn(log, objective={"fuel": 1, "arrivals": -4, "wrecks": 2}, discount=1)
        assert holds(found, 3 + 10 - 4) and holds(found.measures["arrivals"], 1)
        assert am.solve(log.model(), objective="fuel", discount=1).value.max() == pytest.approx(13, rel=0.02)


def test_the_model_the_frame_and_the_report_hold_every_measure(tmp_path):
    table = trips().rename({"Fuel (l)": "diesel"})
    log = am.Log(table, cost_range=RANGES, terminal=["home"], columns={"fuel": "diesel"})
    found = am.learn(log, objective=PRICES, discount=1)
    means = table.group_by("action").agg(pl.mean("diesel", "cost: hours")).sort("action").drop("action").to_numpy()
    assert log.to_frame(found).sort("action").select("cost: fuel", "cost: hours").to_numpy() == pytest.approx(means)
    assert am.solve(log.model(), objective="hours", discount=1).action("road") == "fast"
    am.report(found, tmp_path / "page.html", model=log, baseline=log.behaviour)
    assert "hours" in (tmp_path / "page.html").read_text("utf-8")


def test_each_measure_has_its_own_column_and_range():
    with pytest.raises(am.ModelError, match="no column 'cost: tolls'"):
        am.Log(trips(), cost_range={**RANGES, "tolls": (0, 1)})
    narrow = {"cost_range": {**RANGES, "hours": (0, 1)}, "terminal": ["home"]}
    with pytest.raises(am.ModelError, match=r"the cost 'hours' is 1\.\d+, outside cost_range=\(0, 1\)"):
        am.Log(trips(), **narrow)
    found = am.learn(am.Log(trips(), **narrow, clip=True), objective="fuel", discount=1)
    assert holds(found.measures["hours"], 2) and any("costs of 'hours' had to be" in note for note in found.notes)
