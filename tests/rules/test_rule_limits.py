"""Rules under an objective and limits, against every small rule and a linear program."""

import itertools

import numpy as np
import pytest
from dense_rules import CRITERIA, all_trees, grid_model, values
from scipy.optimize import linprog

import anchormdp as am

NAMES = ("cost", "risk", "service")


def earnings(mdp, policies, settings):
    """By policy and measure, the value from the start."""
    models = [mdp.with_objective(name) for name in NAMES]
    return np.array([[values(model, policy, **settings)[0] for model in models] for policy in policies])


def by_row(state, actions):
    return actions[state[0]]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("criterion", ["average", "discounted"])
def test_the_tree_is_the_best_that_keeps_the_limits(criterion, seed):
    mdp, settings = grid_model(seed, (3, 2), minimize=True, measures=NAMES), CRITERIA[criterion]
    cost, risk, service = earnings(mdp, all_trees(mdp, 2), settings).T
    most, least = np.quantile(risk, 0.3) + 1e-5, np.quantile(service, 0.5) - 1e-5
    best = am.solve(mdp, objective="cost", at_most={"risk": most}, at_least={"service": least}, **settings)
    rule = am.simplify(mdp, best, depth=2, effort=0.3)
    [own] = earnings(mdp, [[rule(state) for state in mdp.states]], settings)
    assert own[0] == pytest.approx(cost[(risk <= most) & (service >= least)].min()) and own[0] > cost.min()
    assert own[1] - 1e-9 <= rule.solution.measures["risk"].upper[0] <= most
    assert own[2] + 1e-9 >= rule.solution.measures["service"].lower[0] >= least
    assert "proved at most" in repr(rule) and "proved at least" in repr(rule)


@pytest.mark.parametrize("seed", range(3))
def test_the_tuned_rule_keeps_the_limit_and_loses_against_the_limited_optimum(seed):
    mdp, settings = grid_model(seed, minimize=True, measures=NAMES), {"discount": 0.9}
    policies = [[by_row(state, rows) for state in mdp.states] for rows in itertools.product(range(3), repeat=3)]
    cost, risk, _ = earnings(mdp, policies, settings).T
    most = np.sort(risk)[3] + 1e-4
    rule = am.tune(mdp, by_row, actions=[range(3)] * 3, objective="cost", at_most={"risk": most}, **settings)
    assert rule.solution.value[0] == pytest.approx(cost[risk <= most].min(), abs=1e-4)

    flows = np.eye(mdp.n_states)[:, mdp.space.state] - 0.9 * mdp.P.toarray().T
    paid, risked = (mdp.with_objective(name).reward for name in NAMES[:2])
    true_loss = cost[risk <= most].min() - linprog(paid, [risked], [most], flows, np.eye(mdp.n_states)[0]).fun
    assert true_loss - 1e-7 <= rule.loss <= true_loss + 1e-3


def test_the_objective_is_the_solutions_unless_another_is_given():
    mdp = am.MDP.from_pairs([0, 0, 0], [[1]] * 3, cost={"waste": [0, 1, 4], "shortage": [4, 1, 0]})
    best = am.solve(mdp, objective="waste")
    assert am.simplify(mdp, best)(0) == 0
    assert am.simplify(mdp, best, objective="shortage")(0) == 2
    assert am.simplify(mdp, best, at_most={"shortage": 2})(0) == 1
    assert am.tune(mdp, lambda state, a: a, a=range(3), objective={"waste": 1, "shortage": 1}).parameters == {"a": 1}


def test_a_limit_that_only_a_random_policy_keeps_is_reported():
    mdp = am.MDP.from_pairs([0, 0], [[1]] * 2, cost={"waste": [0, 4], "shortage": [4, 0], "cost": [1, 2]})
    limits = {"objective": "cost", "at_most": {"waste": 3, "shortage": 2}}
    with pytest.raises(am.ModelError, match=r"No rule .* 'waste' in \[.*against at most 3"):
        am.simplify(mdp, am.solve(mdp, **limits))
    with pytest.raises(am.ModelError, match="other values"):
        am.tune(mdp, lambda state, a: a, a=range(2), **limits)


def test_no_risk_at_all_is_proved_on_the_way_to_a_goal():
    def moves(place, way):
        if way == "fast":
            return [(0.99, min(place + 2, 4), {"time": 1}), (0.01, 4, {"time": 1, "risk": 1})]
        return [(1, place + 1, {"time": 1})]

    mdp = am.MDP.from_function(moves, actions=["fast", "slow"], start=[0], terminal=[4], minimize=True)
    best = am.solve(mdp, objective="time", discount=1)
    for most, time in ((0, 4), (0.015, 2.98)):
        rule = am.simplify(mdp, best, depth=1, at_most={"risk": most}, effort=0.1)
        assert rule.solution.value[0] == pytest.approx(time, abs=1e-4)


def test_rules_that_just_meet_a_limit_do_not_crowd_out_one_that_is_proved():
    share = [0.3] * 20 + [0.2]
    P = [[p, 1 - p] for p in share] * 2
    mdp = am.MDP.from_pairs([0] * 21 + [1] * 21, P, cost={"cost": [*range(21)] * 2, "down": [1] * 21 + [0] * 21})
    rule = am.tune(mdp, lambda state, a: a, a=range(21), objective="cost", at_most={"down": 0.3})
    assert rule.solution.measures["down"].upper[0] <= 0.3


def test_the_start_can_be_given():
    mdp = am.MDP.from_function(lambda state, action: [(1, state, float(state == action))], actions=2, states=2)
    for state in (0, 1):
        rule = am.simplify(mdp, am.solve(mdp), depth=0, initial=state)
        assert (rule(0), rule.starts.tolist()) == (state, [state]) and rule.loss < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_a_search_finds_the_best_place_along_a_limit(seed):
    # A level for each day of a cycle. The days do not interact, so all 12^5 totals can be listed.
    rng, levels = np.random.default_rng(seed), np.arange(12)
    waste, shortage = rng.uniform(0.2, 2, (5, 1)) * levels, rng.uniform(5, 60, (5, 1)) * 0.7**levels
    mdp = am.MDP.from_function(
        lambda day, level: [(1, (day + 1) % 5, {"waste": waste[day, level], "shortage": shortage[day, level]})],
        actions=12,
        start=[0],
        minimize=True,
    )
    wasted, short = (sum(np.ix_(*by_day)) / 5 for by_day in (waste, shortage))
    settings = {"objective": "waste", "at_most": {"shortage": 4}, "effort": 0.05}
    rule = am.tune(mdp, lambda day, levels: levels[day], levels=[range(12)] * 5, **settings)
    assert not rule.exhaustive and short[rule.parameters["levels"]] <= 4
    assert wasted[rule.parameters["levels"]] <= 1.005 * wasted[short <= 4].min()
