"""Named amounts in every builder, objectives that pick or weigh them, and each measure under a policy."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import anchormdp as am
from anchormdp.model.measures import weighted_sum

NAMES = ("waste", "shortage")


def tables(seed=0, states=5, actions=3):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states), (states, actions)), {name: rng.random((states, actions)) for name in NAMES}


def shop(**more):
    P, costs = tables()
    return am.MDP.from_arrays(P, cost=costs, **more)


def discounted(P, cost, policy, discount=0.9):
    rows = np.arange(len(P))
    return np.linalg.solve(np.eye(len(P)) - discount * P[rows, policy], cost[rows, policy])


def holds(solution, values, slack=1e-12):
    return bool(((solution.lower - slack <= values) & (values <= solution.upper + slack)).all())


@pytest.mark.parametrize("objective", ["waste", {"waste": 5, "shortage": 0.3}, {"shortage": 1, "waste": -0.1}])
def test_each_measure_is_bounded_under_the_policy(objective):
    (P, costs), weights = tables(), {objective: 1} if isinstance(objective, str) else objective
    best = am.solve(shop(), objective=objective, discount=0.9)
    plain = am.MDP.from_arrays(P, cost=sum(weight * costs[name] for name, weight in weights.items()))
    assert best.objective == weights and best.policy.tolist() == am.solve(plain, discount=0.9).policy.tolist()
    for name in NAMES:
        assert holds(best.measures[name], discounted(P, costs[name], best.policy)) and best.measures[name].gap < 1e-4


def test_the_transitions_are_shared_and_an_objective_is_needed():
    mdp = shop()
    assert mdp.with_objective("waste").dynamics is mdp.dynamics
    for call in (am.solve, lambda model: am.evaluate(model, [0] * 5), lambda model: model.reward):
        with pytest.raises(am.ModelError, match=r"'waste', 'shortage'.*no objective"):
            call(mdp)
    for objective, message in (("wastes", "Did you mean 'waste'"), ({"waste": np.nan}, "finite"), ([], "mapping")):
        with pytest.raises(am.ModelError, match=message):
            am.solve(mdp, objective=objective)
    with pytest.raises(am.ModelError, match="no names"):
        am.solve(am.gallery.forest(), objective="waste")


@pytest.mark.parametrize("vectorized", [False, True])
def test_functions_give_named_amounts(vectorized):
    def walk(place, step):
        return [(0.75, np.clip(place + step, 0, 3), {"time": 1, "fuel": place}), (0.25, place, {"time": 2})]

    mdp = am.MDP.from_function(walk, actions=[1], start=[0], terminal={3: {"prize": 7}}, vectorized=vectorized)
    assert mdp.measures["time"].reward.tolist() == [1.25, 1.25, 1.25, 0]
    assert mdp.measures["fuel"].reward.tolist() == [0, 0.75, 1.5, 0]
    found = am.solve(mdp, objective={"prize": 1, "time": -1}, discount=1)
    values = {name: measure.value[0] for name, measure in found.measures.items()}
    assert values == pytest.approx({"time": 5, "fuel": 3, "prize": 7}) and found.value[0] == pytest.approx(2)
    assert am.solve(mdp, objective="time").measures["prize"].value[0] == pytest.approx(0)  # paid once


@pytest.mark.parametrize("rate", [{"jobs": lambda n: n}, lambda n: {"jobs": n}])
def test_rates_and_lump_sums_have_names(rate):
    def events(n, _):
        return [(1.0, 1, {"lost": n}), (3.0, 0, 0)]

    found = am.solve(am.MDP.from_rates(events, actions=1, start=[0], cost_rate=rate), objective={"jobs": 2, "lost": 4})
    assert holds(found.measures["jobs"], 0.25) and holds(found.measures["lost"], 0.25) and holds(found, 1.5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"terminal": {0: 5}}, "terminal amount of state 0 has no name"),
        ({"duration": 2, "cost_rate": 1}, "cost rate .* has no name"),
        ({"duration": 2, "cost_rate": {3: 1}}, "key 3"),
        ({"duration": 2, "cost_rate": {}}, "empty mapping"),
        ({"duration": 2, "cost_rate": {"rent": np.nan}}, "cost rate 'rent' .* finite"),
        ({"duration": 2, "cost_rate": {"rent": [1, 2]}}, r"cost_rate\['rent'\] has shape"),
    ],
)
def test_bad_amounts_are_refused(given, message):
    with pytest.raises(am.ModelError, match=message):
        shop(**given)


def test_replace_changes_only_the_measures_that_it_names():
    mdp = shop()
    new = mdp.replace(cost={"waste": 2, "orders": lambda state, action: action})
    assert new.measures["waste"].reward.tolist() == [2] * 15
    assert new.measures["orders"].reward.tolist() == [0, 1, 2] * 5
    assert np.array_equal(new.measures["shortage"].reward, mdp.measures["shortage"].reward)
    assert mdp.replace(terminal={4: {"waste": 9}}).measures["waste"].terminal_value.tolist() == [0, 0, 0, 0, 9]
    assert mdp.replace(P=np.eye(5)[[0] * 15]).measures.keys() == mdp.measures.keys()
    assert not mdp.with_objective("waste").replace(cost=1).measures
    for given in (0, 1):
        with pytest.raises(am.ModelError, match="have no name"):
            mdp.replace(cost=given)


def test_the_error_of_a_weighted_sum_is_bounded_and_is_zero_where_it_is_exact():
    rng = np.random.default_rng(1)
    for scale in (1, 1e-200, 1e150, 1e-315):
        arrays = {name: rng.normal(size=100) * scale for name in "abc"}
        weights = dict(zip("abc", rng.normal(size=3).tolist(), strict=True))
        total, error = weighted_sum(arrays, weights)
        for k in range(100):
            exact = sum(Fraction(weights[name]) * Fraction(arrays[name][k]) for name in "abc")
            assert total[k] - error[k] <= exact <= total[k] + error[k]
    assert weighted_sum({"a": np.arange(9.0), "b": np.arange(9.0)}, {"a": 5, "b": -5})[1] is None


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.5}, {"horizon": 2}])
def test_weights_that_cancel_leave_the_bounds_true(criterion):
    mdp = am.MDP.from_pairs([0], [[1]], reward={"a": [1e17], "b": [1.0], "c": [1e17]})
    try:
        found = am.solve(mdp, objective={"a": 1, "b": 1, "c": -1}, **criterion)
    except am.NotConverged as short:
        found = short.solution
    assert holds(found, 2 if criterion else 1, slack=0)


def test_terminal_amounts_that_cancel_leave_the_bounds_true():
    mdp = am.MDP.from_pairs([0, 1], [[0, 1], [0, 1]], terminal={1: {"a": 1e17, "b": 1, "c": 1e17}})
    assert holds(am.solve(mdp, objective={"a": 1, "b": 1, "c": -1}, discount=1, tol=10), 1, slack=0)


def test_a_measure_without_a_total_does_not_hide_the_others():
    mdp = am.MDP.from_pairs([0], [[1]], reward={"free": [0], "steps": [1]})
    found = am.solve(mdp, objective="free", discount=1)
    assert found.measures["steps"].upper[0] == np.inf and "steps" in found.summary()


def test_results_show_their_measures():
    mdp = shop()
    best = am.solve(mdp, objective={"waste": 5, "shortage": 1})
    assert "(5 × waste + shortage)" in best.summary() and "\n  shortage " in best.summary()
    assert best.to_frame()["waste_upper"].to_list() == best.measures["waste"].upper.tolist()
    assert best.to_dict()["measures"]["shortage"]["lower"] == best.measures["shortage"].lower.tolist()
    assert pickle.loads(pickle.dumps(best)).measures["waste"].value[0] == best.measures["waste"].value[0]
    table = am.compare(mdp, {"first": [0] * 5, "best": best}, objective="waste")
    assert table.to_frame()["shortage_value"][1] == pytest.approx(best.measures["shortage"].value[0], abs=1e-5)
    assert "shortage" in repr(table)


def test_analyses_take_the_objective_from_the_solution():
    mdp = shop()
    best = am.solve(mdp, objective="shortage")
    assert am.action_losses(mdp, best).equals(am.action_losses(mdp.with_objective("shortage"), best))
    shares = am.occupancy(mdp, best)
    assert holds(best.measures["waste"], shares @ tables()[1]["waste"][range(5), best.policy], slack=1e-9)
    assert {*NAMES} <= {*am.simulate(mdp, best, 5).columns} and am.inspect(mdp).n_states == 5
    assert am.verify(mdp, best)
