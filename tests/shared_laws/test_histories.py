"""Learning from a history: its forms, its faults, and the tests of its independence."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shop_rules import LAW, base_stock, demand, lost_sales

import anchormdp as am
from anchormdp.learning.methods.auto.shared import expansions

SHOP = lost_sales(2)
DAYS = demand(np.random.default_rng(11), 1000)


def newsvendor(outcomes=range(26), **more):
    def day(state, order, wanted):
        return 1 - state, 3 * min(order, np.sum(wanted)) - order

    return am.System(day, outcomes=outcomes, actions=12, states=2, **more)


def same(one, other):
    return np.array_equal([one.lower, one.upper, one.policy], [other.lower, other.upper, other.policy])


def test_a_thousand_days_prove_a_small_loss_for_the_policy_of_the_frequencies():
    found, truth = am.learn(SHOP.with_history(DAYS)), SHOP.with_law(LAW)
    best, own = am.solve(truth).value[0], am.evaluate(truth, found).value[0]
    assert found.lower[0] <= best <= own + 1e-6 <= found.upper[0] and own - best <= found.loss < 0.6
    counted = am.solve(SHOP.with_law(np.bincount(DAYS, minlength=26) / len(DAYS)))
    assert found.value[0] == pytest.approx(counted.value[0], abs=1e-4)
    assert (found.samples, found.status, found.notes) == (1000, "finished", ())


def test_max_loss_says_whether_a_history_is_enough():
    history = SHOP.with_history(DAYS)
    assert [am.learn(history, max_loss=most).converged for most in (0.7, 0.01)] == [True, False]


@pytest.mark.parametrize(
    "form",
    [list, iter, pl.Series, pd.Series, pd.DataFrame, np.vstack, np.float32, lambda x: x.astype(str), np.ma.array],
)
def test_any_column_gives_the_same_result(form):
    system = newsvendor()
    assert same(am.learn(system.with_history(form(DAYS))), am.learn(system.with_history(DAYS)))


def test_the_order_in_which_outcomes_are_declared_does_not_matter():
    shuffled = newsvendor(np.random.default_rng(0).permutation(26).tolist())
    assert same(am.learn(shuffled.with_history(DAYS)), am.learn(newsvendor().with_history(DAYS)))


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pl.DataFrame, pd.DataFrame])
def test_outcomes_may_be_tuples(form):
    system = newsvendor([(a, b) for a in range(4) for b in range(5)])
    rows = np.random.default_rng(0).binomial([3, 4], [0.5, 0.3], (20_000, 2))
    found = am.learn(system.with_history(form(rows)))
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    counted = am.solve(system.with_law(dict(zip(map(tuple, kinds.tolist()), counts / len(rows), strict=True))))
    assert found.value[0] == pytest.approx(counted.value[0], abs=1e-4) and found.gap < 0.5 and found.loss < 0.02


def test_contexts_come_as_a_mapping_a_function_or_a_column():
    system, column = newsvendor(context=["quiet", "busy"].__getitem__), ["quiet", "busy"] * 500
    days = DAYS + 3 * (np.arange(1000) % 2)
    mapping = {"busy": days[1::2], "quiet": days[::2]}
    found = am.learn(system.with_history(mapping))
    assert (found.action(0), found.action(1)) == (6, 9)
    assert same(found, am.learn(system.with_history(mapping.get)))
    assert same(found, am.learn(system.with_history(days, contexts=column)))


def test_a_context_without_observations_may_have_any_law():
    found = am.learn(newsvendor(context=bool).with_history({False: DAYS, True: []}))
    ordered = found.action(1)
    assert found.lower[0] <= (6.4 - ordered) / 2 + 0.5 and found.upper[0] >= (6.4 + 22) / 2 - 0.5


def test_a_context_that_outcomes_steer_gets_a_set_for_any_size():
    def gap(following):
        system = am.System(lambda s, a, k: (following(s, k), k), outcomes=2, actions=1, states=2, context=int)
        coins = np.random.default_rng(0).integers(2, size=(2, 999))
        return am.learn(system.with_history(dict(enumerate(coins))), horizon=1).gap

    assert gap(lambda s, k: k) > 1.5 * gap(lambda s, k: 1 - s)


def test_max_samples_takes_the_first_rows():
    found = am.learn(SHOP.with_history(DAYS), max_samples=400)
    assert found.samples == 400 and same(found, am.learn(SHOP.with_history(DAYS[:400])))
    with pytest.raises(am.ModelError, match="history differs"):  # a second look would need a second delta
        am.learn(SHOP.with_history(DAYS), resume=found)


@pytest.mark.parametrize(
    ("outcomes", "more", "message"),
    [
        ([3, 4, 26, 27], {}, r"Row 2 .* has 26, .* 1 more row.* outcomes="),
        (np.array([3, 2.5]), {}, r"Row 1 .* has 2\.5"),
        (np.array([3, -1]), {}, r"Row 1 .* has -1"),
        (pl.Series([3, 4, None]), {}, r"Row 2 .* no outcome"),
        (pd.Series([None, 4], dtype="Int64"), {}, r"Row 0 .* no outcome"),
        (np.ma.array([3, 4], mask=[0, 1]), {}, r"Row 1 .* no outcome"),
        ([], {}, "empty"),
        ("sales.csv", {}, "given as a str"),
        ({1, 2}, {}, "given as a set"),
        ({3: 10, 4: 12}, {}, "no context="),
        ([3], {"contexts": [0]}, "no context="),
    ],
)
def test_a_faulty_history_is_refused(outcomes, more, message):
    with pytest.raises(am.ModelError, match=message):
        newsvendor().with_history(outcomes, **more)


@pytest.mark.parametrize(
    ("outcomes", "more", "message"),
    [
        ([3, 4], {}, "has its own law"),
        ({"quiet": [3]}, {}, "'busy' has no outcomes"),
        ({"quiet": [3], "bussy": [4]}, {}, "Did you mean 'busy'"),
        ({"quiet": [3], "busy": [4, 40]}, {}, "Row 1 .* context 'busy' has 40"),
        ([3, 4], {"contexts": ["busy", "shut"]}, "Row 1 .* 'shut'"),
        ([3, 4], {"contexts": ["busy"]}, "2 outcomes, but 1 contexts"),
    ],
)
def test_faulty_contexts_are_refused(outcomes, more, message):
    with pytest.raises(am.ModelError, match=message):
        newsvendor(context=["quiet", "busy"].__getitem__).with_history(outcomes, **more)


def test_rules_alone_and_methods_that_sample_pairs_are_refused():
    with pytest.raises(am.ModelError, match="with_history"):
        am.learn(SHOP)
    with pytest.raises(am.ModelError, match='Only "auto"'):
        am.learn(SHOP.with_history(DAYS), method="savia+")


def test_a_total_that_may_never_end_says_so():
    walk = am.System(lambda s, a, k: (s + k, 1), outcomes=2, actions=1, start=[0], terminal=[3], minimize=True)
    found = am.learn(walk.with_history([0] * 5), discount=1)
    assert found.upper[0] == np.inf and found.lower[0] + 0.1 >= 3 and "never ends" in found.notes[0]


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"discount": 1}, {"horizon": 3}])
def test_an_objective_weighs_named_amounts_and_each_is_bounded(criterion):
    def step(state, fast, slip):
        return min(state + (1 + fast) * (1 - slip), 4), {"time": 1, "fuel": 0.3 + fast * (1 + slip)}

    trip = am.System(step, outcomes=2, actions=2, start=[0], terminal={4: {"fuel": 0.7}}, minimize=True)
    history, truth = trip.with_history(np.random.default_rng(0).binomial(1, 0.3, 5000)), trip.with_law([0.7, 0.3])
    weights = {"time": 1.1, "fuel": 0.3}
    found = am.learn(history, objective=weights, **criterion)
    true = am.evaluate(truth, found, objective=weights, tol=1e-9, **criterion)
    for ours, exact in [(found, true), *((found.measures[name], true.measures[name]) for name in weights)]:
        assert (ours.lower <= exact.upper).all() and (exact.lower <= ours.upper).all() and ours.gap < 0.5
    with pytest.raises(am.ModelError, match="objective"):
        am.learn(history, **criterion)


def sticky(rng, values):
    """Each value but the first repeats the one before it, one time in three."""
    return values[np.maximum.accumulate(np.arange(len(values)) * (rng.random(len(values)) > 1 / 3))]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng: rng.poisson(np.linspace(4, 6, 1000)), "trend.*recent part"),
        (lambda rng: np.sort(demand(rng, 100)), "trend.*order of time"),
        (lambda rng: sticky(rng, demand(rng, 1000)), "serial dependence.* lag 1.*into the state"),
        (lambda rng: rng.poisson(np.tile([4, 4, 4, 4, 4, 4, 9], 100)), "lag (7|14).*context="),
    ],
)
def test_dependence_gives_a_warning_and_a_note_with_the_remedy(make, message):
    with pytest.warns(UserWarning, match=message) as caught:
        found = am.learn(newsvendor().with_history(make(np.random.default_rng(0))))
    assert found.notes == (str(caught[0].message),) and caught[0].filename == __file__


def test_dependence_shows_in_outcomes_that_are_not_numbers():
    rng, system = (
        np.random.default_rng(0),
        am.System(lambda s, a, k: (0, len(k)), outcomes=["dry", "rain"], actions=1, states=1),
    )
    with pytest.warns(UserWarning, match="serial dependence"):
        am.evaluate(system.with_history(sticky(rng, rng.choice(["dry", "rain"], 500))), [0])


def test_independent_outcomes_give_no_warning_even_if_rare_or_by_context():
    rng, plain, weekly = np.random.default_rng(0), newsvendor(), newsvendor(context=bool)
    histories = [plain.with_history(rng.binomial(1, chance, 400)) for chance in np.geomspace(0.003, 0.5, 20)]
    histories += [plain.with_history([0] * 200 + [1, 1] + [0] * 200)]
    histories += [weekly.with_history({False: rng.poisson(2, 300), True: rng.poisson(9, 100)}) for _ in range(10)]
    with warnings.catch_warnings(action="error"):
        assert not any(am.learn(history).notes for history in histories)


def test_a_result_is_saved_and_reported_with_its_saving(tmp_path):
    history = SHOP.with_history(demand(np.random.default_rng(0), 20_000))
    found = am.learn(history)
    am.save(found, tmp_path / "best.npz")
    loaded = am.load_solution(tmp_path / "best.npz")
    assert same(loaded, found) and loaded.loss == found.loss and same(am.learn(history, resume=loaded), found)
    am.report(loaded, tmp_path / "page.html", model=history, baseline=base_stock(16))
    assert "saves at least" in (tmp_path / "page.html").read_text("utf-8")


def test_a_system_too_large_for_slopes_keeps_the_robust_bounds(monkeypatch):
    monkeypatch.setattr(expansions, "_MOST_WORK", 1000)
    found = am.learn(SHOP.with_history(DAYS))
    assert found.loss == found.gap < 3 and "too large" in found.notes[0]
