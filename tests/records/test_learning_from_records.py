"""Bounds, policies and warnings from logs, against the models that made them."""

import numpy as np
import polars as pl
import pytest

import anchormdp as am
from anchormdp.learning.methods.auto.logs import findings

UNIT = {"reward_range": (0, 1)}


def system(seed=0, states=4, actions=2):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.ones(states), states * actions)
    return am.MDP.from_pairs(np.repeat(np.arange(states), actions), P, rng.uniform(0.1, 0.9, len(P)))


def run(model, units, steps, seed=0, greedy=False):
    """Units side by side, with rewards of 0 or 1. A greedy log mostly repeats what has paid best in any unit."""
    rng, sums, width = np.random.default_rng(seed), model.P.toarray().cumsum(1), len(model.actions)
    state, (sizes, paid), parts = np.zeros(units, int), np.ones((2, model.n_pairs)), []
    for time in range(steps):
        best = (paid / sizes).reshape(-1, width).argmax(1)[state]
        action = np.where(rng.random(units) < 0.9 * greedy, best, rng.integers(width, size=units))
        pair = state * width + action
        reward, after = rng.random(units) < model.reward[pair], (rng.random((units, 1)) > sums[pair, :-1]).sum(1)
        np.add.at(sizes, pair, 1)
        np.add.at(paid, pair, reward)
        parts.append([np.arange(units), np.full(units, time), state, action, reward, state := after])
    return pl.DataFrame(
        np.hstack(parts), schema=["unit", "time", "state", "action", "reward", "next_state"], orient="col"
    )


def holds(found, truth):
    return bool(((found.lower <= truth.value + 1e-6) & (truth.value - 1e-6 <= found.upper)).all())


def evidence_of(log, monkeypatch, verb=am.learn):
    kept, replayed = [], findings.replayed
    with monkeypatch.context() as patch:
        patch.setattr(findings, "replayed", lambda *given: kept.append(replayed(*given)) or kept[0])
        verb(log)
    return kept[0]


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.8}, {"horizon": 5}])
@pytest.mark.parametrize("declared", [{}, {"states": 4}, {"states": 4, "actions": 2}, {"minimize": True}])
def test_bounds_hold_the_policy_the_optimum_and_the_loss(criterion, declared):
    model, sense = system(), {"minimize": declared.get("minimize")}
    found = am.learn(am.Log(run(model, 400, 100, greedy="minimize" not in declared), **UNIT, **declared), **criterion)
    best, own = am.solve(model, **criterion, **sense), am.evaluate(model, found, **criterion, **sense)
    assert holds(found, best) and holds(found, own) and abs(best.value - own.value).max() <= found.loss + 1e-6
    assert found.samples == 40_000 and found.gap < 0.6 * best.value.max()
    assert any("confined" in note for note in found.notes) == (not criterion and "states" not in declared)


def test_totals_and_random_durations():
    rng, n = np.random.default_rng(0), 20_000
    fast, chance = rng.random(n) < 0.5, rng.random(n)
    rows = pl.DataFrame({"state": "open", "action": np.where(fast, "fast", "slow"), "cost": rng.uniform(0, 2, n)})
    ending = rows.with_columns(next_state=pl.Series(np.where(chance < np.where(fast, 0.5, 0.2), "shut", "open")))
    total = am.learn(am.Log(ending, cost_range=(0, 2), terminal={"shut": 3}), discount=1)
    assert total.action("open") == "fast" and total.lower[0] <= 1 / 0.5 + 3 <= total.upper[0] < total.lower[0] + 1
    timed = rows.with_columns(next_state="state", duration=pl.Series(chance * np.where(fast, 2, 8)))
    rate = am.learn(am.Log(timed, cost_range=(0, 2), duration_range=(0, 8)))
    assert rate.timed and rate.action("open") == "slow" and rate.lower[0] <= 1 / 4 <= rate.upper[0] < 0.3
    assert rate.details["approximate_upper"] - rate.details["approximate_lower"] == pytest.approx(0.008, abs=0.002)


def test_every_record_is_used_whatever_the_tol():
    log = am.Log(run(system(), 100, 100), **UNIT)
    found = am.learn(log, tol=0.9)
    assert found.converged and found.samples == 10_000
    assert am.learn(log, tol=1e-9).status == "finished"
    for keywords in ({"max_samples": 50}, {"checkpoint": "run.npz"}, {"method": "perturbed", "discount": 0.5}):
        with pytest.raises(am.ModelError, match=r"used whole|auto"):
            am.learn(log, **keywords)


def test_an_action_that_was_lucky_twice_is_not_trusted():
    rows = pl.DataFrame({"action": ["usual"] * 300 + ["lucky"] * 2, "reward": [0.5] * 300 + [1.0] * 2})
    log = am.Log(rows.with_columns(state=0, next_state=0), **UNIT)
    found = am.learn(log)
    assert am.solve(log.model()).action(0) == "lucky" and found.action(0) == "usual" and found.upper[0] >= 1
    assert "ignore estimation error" in am.solve(log.model()).notes[0]
    assert log.to_frame(found).sort("gap_share")["action"][-1] == "lucky" and found.columns["records"][0] == 300
    assert "most for: lucky in state 0 (2 so far)" in " ".join(found.summary().split())


def test_later_records_do_not_shape_earlier_references(monkeypatch):
    early = run(system(), 50, 40).with_columns(pl.col("state", "next_state") * 2 + 1)
    late = run(system(1, states=9, actions=3), 50, 60).with_columns(pl.col("unit") + 50, pl.col("time") + 40)
    with pytest.warns(UserWarning, match="incomplete"):
        both = am.Log(pl.concat([late, early]), **UNIT)
    for short, long in zip(*(evidence_of(x, monkeypatch).sides for x in (am.Log(early, **UNIT), both)), strict=True):
        epochs = len(short.references)
        assert epochs > 4 and np.array_equal(short.references[:, :-1], long.references[:epochs, 1:-1:2])
        assert not long.references[:epochs, ::2].any()


def test_the_evidence_does_not_depend_on_the_policy_that_is_bounded(monkeypatch):
    log = am.Log(run(system(), 50, 60), states=4, actions=2, **UNIT)
    learned = evidence_of(log, monkeypatch)
    judged = evidence_of(log, monkeypatch, lambda log: am.evaluate(log, [1, 0, 1, 0]))
    assert np.array_equal(learned.sets.radius, judged.sets.radius)
    assert np.array_equal(learned.sides[1].bets.sums.total, judged.sides[1].bets.sums.total)


def test_only_a_table_that_shows_its_order_is_replayed_in_batches():
    one, many = run(system(), 1, 3000), run(system(), 30, 100)
    bare, still = one.drop("unit", "time"), one.drop("unit", "time").with_columns(state=0, next_state=0)
    for rows in (bare, one.reverse(), many.sort("reward"), many.drop("next_state").sort("state")):
        assert len(am.Log(rows, **UNIT).batches) > 5
    for rows in (
        *(bare.sort(column, maintain_order=True) for column in ("reward", "next_state", "state")),
        bare.reverse(),
        still.sort("reward"),
        bare.with_columns(time=pl.col("reward") + np.linspace(0, 0.5, 3000)),  # the time that a step took
        many.drop("time").sort("unit", maintain_order=True),
        many.rename({"unit": "episode"}),  # each has its own clock
        many.rename({"time": "step"}),
    ):
        log = am.Log(rows, **UNIT)
        assert len(log.batches) == 1 and set(log.declared.discovery.tolist()) == {log.n_pairs - 1}


def test_the_order_of_the_rows_changes_nothing():
    rows = run(system(), 100, 50)
    first, second = (am.learn(am.Log(table, **UNIT)) for table in (rows, rows.sort("reward", "next_state")))
    assert [first.lower[0], first.upper[0]] == pytest.approx([second.lower[0], second.upper[0]], rel=1e-9)


def test_the_order_of_time_narrows_the_bounds():
    model = system(states=30)
    rows, known = run(model, 1000, 200), {"states": 30, "actions": 2, "reward": model.reward}
    assert am.learn(am.Log(rows, **known)).gap < 0.7 * am.learn(am.Log(rows.drop("time"), **known)).gap


def test_comparing_with_the_behaviour_in_the_log():
    model = system()
    log = am.Log(rows := run(model, 500, 200), **UNIT)
    assert log.behaviour.probabilities(2)[1] == pytest.approx(rows.filter(state=2)["action"].mean())
    rules = {"today": log.behaviour, "learned": am.learn(log)}
    table, truth = am.compare(log, rules), am.compare(model, rules)
    lead, true_lead, details = (
        table.difference("learned"),
        truth.difference("learned").value[0],
        table["learned"].details,
    )
    assert all(holds(table[name], truth[name]) for name in rules) and 0 < lead.lower[0] <= true_lead <= lead.upper[0]
    assert lead.lower[0] < details["approximate_difference_lower"] < details["approximate_difference_upper"]
    assert "approximate, not a bound" in repr(table) and "NOT CONVERGED" not in repr(table)


def test_a_rule_with_an_untried_action_needs_it_declared():
    rows = run(system(), 20, 20).filter(action=0).drop("unit", "time")
    with pytest.raises(am.ModelError, match=r"log tried there.*actions="):
        am.evaluate(am.Log(rows, **UNIT), lambda state: 1)
    assert am.evaluate(am.Log(rows, actions=2, **UNIT), lambda state: 1).gap >= 1


def test_the_approximate_interval_allows_for_the_choice_among_equal_actions():
    covered, plain = 0, 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rows = pl.DataFrame({"action": np.repeat(np.arange(30), 50), "reward": rng.random(1500)})
        log = am.Log(rows.with_columns(state=0, next_state=0), **UNIT)
        details = am.learn(log).details
        covered += details["approximate_lower"] <= 0.5 <= details["approximate_upper"]
        plain += am.solve(log.model()).value[0] - 0.5 <= 1.96 * np.sqrt(1 / 12 / 50)
        assert details["approximate_upper"] - details["approximate_lower"] < 0.2
    assert covered >= 35 and plain <= 28


def test_a_solution_is_saved_and_reported_with_its_records(tmp_path):
    log = am.Log(run(system(), 10, 20).with_columns(pl.format("<b>{}", "action").alias("action")), **UNIT)
    am.save(found := am.learn(log), tmp_path / "found.npz")
    loaded = am.load_solution(tmp_path / "found.npz")
    assert loaded.summary() == found.summary()
    am.report(loaded, tmp_path / "page.html", model=log, baseline=log.behaviour)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "How thin the records are" in page and "Neither is shown to be better" in page and "&lt;b&gt;0" in page
    assert f"Fewer than 30 stand behind {(log.sizes < 30).sum()} of those" in page


def walks(chance, units=40, steps=100):
    """Two states. `chance(unit, time, previous state)` is that of the state 1."""
    rng, unit, states = np.random.default_rng(0), np.arange(units), [np.zeros(units, int)] * 2
    for time in range(steps):
        states.append(1 * (rng.random(units) < chance(unit, time, states[-2])))
    times = np.repeat(np.arange(steps), units)
    return pl.DataFrame({"unit": np.tile(unit, steps), "time": times, "state": np.ravel(states[2:]), "action": 0})


@pytest.mark.parametrize(
    ("name", "chance"),
    [
        ("previous state", lambda unit, time, before: 0.4 + 0.2 * before),
        ("unit", lambda unit, time, before: 0.4 + 0.2 * (unit % 2)),
        ("time", lambda unit, time, before: 0.35 + 0.3 * (time % 7 < 3)),
    ],
)
def test_an_incomplete_state_is_warned_of(name, chance):
    with pytest.warns(UserWarning, match="incomplete") as caught:
        log = am.Log(walks(chance), reward=[0, 1])
    assert any(f"the {name} helps" in str(warning.message) for warning in caught)
    assert any(f"the {name} helps" in note for note in am.learn(log).notes)


def test_units_that_each_run_until_they_fail_raise_no_alarm():
    lives = np.random.default_rng(0).geometric(0.1, 3000)
    rows = pl.DataFrame({"unit": np.repeat(np.arange(3000), lives), "state": "up", "action": "run"})
    rows = rows.with_columns(step=pl.int_range(pl.len()).over("unit"), done=pl.col("unit").is_last_distinct())
    assert not am.Log(rows, reward=1).warnings and not am.Log(walks(lambda *_: 0.3), reward=[0, 1]).warnings
