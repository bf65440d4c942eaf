"""`simplify` against every small tree, each valued by dense linear algebra."""

import itertools
import pickle
from collections import namedtuple

import numpy as np
import pytest
from dense_rules import CRITERIA, all_trees, grid_model, values

import anchormdp as am


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_tree_is_the_best_of_its_depth(criterion, seed):
    mdp, settings = grid_model(seed, ends=criterion == "total", minimize=seed == 1), CRITERIA[criterion]
    sign = -1 if mdp.minimize else 1
    best = am.solve(mdp, **settings)
    rule = am.simplify(mdp, best, depth=2, effort=0.3)
    most = max(sign * values(mdp, policy, **settings)[0] for policy in all_trees(mdp, 2))
    own = values(mdp, [rule(state) for state in mdp.states], **settings)
    assert sign * own[0] == pytest.approx(most, abs=1e-7)
    assert (rule.solution.lower - 1e-9 <= own).all() and (own <= rule.solution.upper + 1e-9).all()
    true_loss = sign * (best.value[0] - own[0])
    assert true_loss - best.gap - 1e-9 <= rule.loss <= true_loss + 1e-4
    assert rule.parameters["depth"] <= 2


@pytest.mark.parametrize("seed", range(4))
def test_labels_are_grouped_in_the_best_way(seed):
    mdp = grid_model(seed, shape=(6, 1), label=lambda i, _: ["new", "good", "fair", "worn", "poor", "dead"][i])
    rule = am.simplify(mdp, am.solve(mdp, discount=0.9), depth=1, effort=0.3)
    two_actions = (p for p in itertools.product(range(3), repeat=6) if len(set(p)) <= 2)
    assert rule.solution.value[0] == pytest.approx(max(values(mdp, p, discount=0.9)[0] for p in two_actions), abs=1e-5)


def test_earning_counts_and_not_agreement():
    # Action 1 is a little better in nine states, and ruinous in the tenth.
    reward = np.array([[0, 0.1]] * 9 + [[0, -50]])
    mdp = am.MDP.from_arrays(np.full((10, 2, 10), 0.1), reward)
    rule = am.simplify(mdp, am.solve(mdp), depth=0)
    assert rule.text == "take 0"
    assert rule.loss == pytest.approx(0.09, abs=1e-5)


def test_the_loss_is_from_the_starts_or_else_from_every_state():
    def moves(state, action):
        return [(1, state, [[1, 0], [0, 5]][state][action])]

    anywhere = am.MDP.from_function(moves, actions=2, states=2)
    rule = am.simplify(anywhere, am.solve(anywhere, discount=0.5), depth=0)
    assert (rule(0), rule.loss) == (1, pytest.approx(2, abs=1e-4))
    first = am.MDP.from_function(moves, actions=2, states=2, start=[0])
    rule = am.simplify(first, am.solve(first, discount=0.5), depth=0)
    assert (rule(0), rule.loss) == (0, pytest.approx(0, abs=1e-4))


def test_the_loss_does_not_trust_the_solution_given():
    mdp, other = grid_model(0), grid_model(1)
    honest = am.simplify(mdp, am.solve(mdp), depth=0)
    for given in (am.solve(other), am.evaluate(mdp, np.zeros(mdp.n_states, int))):
        assert am.simplify(mdp, given, depth=0).loss == pytest.approx(honest.loss, abs=1e-4)


def test_a_lake_is_crossed_as_well_as_any_tree_can():
    table = pytest.importorskip("gymnasium").make("FrozenLake-v1").unwrapped.P

    def moves(cell, action):
        return [(p, divmod(to, 4), pay) for p, to, pay, _ in table[4 * cell[0] + cell[1]][action]]

    lake = am.MDP.from_function(moves, actions=4, start=[(0, 0)])
    rule = am.simplify(lake, am.solve(lake, discount=0.99), depth=2, effort=0.5)
    most = max(values(lake, policy, discount=0.99)[0] for policy in all_trees(lake, 2))
    assert rule.solution.value[0] == pytest.approx(most, abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"discount_rate": 0.05}])
def test_a_threshold_policy_in_continuous_time_is_recovered(settings):
    queue = am.gallery.service_rate(continuous=True)
    rule = am.simplify(queue, am.solve(queue, **settings), depth=3, effort=0.3)
    assert rule.loss < 1e-3 and rule.parameters["leaves"] <= 5


def test_a_run_that_must_end_is_not_left_to_wait_for_free():
    def moves(place, action):
        return [(1, place + (action == "go"), 1.0 * (action == "go"))]

    mdp = am.MDP.from_function(moves, actions=["wait", "go"], start=[0], terminal={3: 10}, minimize=True)
    best = am.solve(mdp, discount=1)
    assert am.simplify(mdp, best, depth=0).solution.value[0] == pytest.approx(best.value[0], abs=1e-4)


def test_features_replace_the_parts():
    mdp = am.gallery.perishable(3, 4, 2.0)
    rule = am.simplify(mdp, am.solve(mdp), depth=2, features={"stock": sum, "oldest": "life_1"}, effort=0.2)
    assert "stock <=" in rule.text and "life_" not in rule.text
    assert len({(sum(state), state.life_1, rule(state)) for state in mdp.states}) == len(
        {(sum(state), state.life_1) for state in mdp.states}
    )


def test_a_state_without_the_action_takes_the_nearest():
    def moves(stock, order):
        return [(1, (stock + 1) % 4, order if stock else -abs(order - 6))]

    orders = [[0, 6, 9], [0, 1, 2], [3, 5, 8], [4, 7]]
    mdp = am.MDP.from_function(moves, actions=lambda stock: orders[stock], start=[0])
    rule = am.simplify(mdp, am.solve(mdp), depth=0)
    assert (rule.text, [rule(stock) for stock in range(4)]) == ("take 7", [6, 2, 8, 7])
    assert "In 3 states its action is not available" in repr(rule)


def test_a_state_unlike_the_others_is_listed_apart():
    Place = namedtuple("Place", "age load")

    def moves(state, action):
        if state == "broken":
            return [(1, Place(0, 0), -5 if action == "fix" else -9)]
        older = Place(state.age + 1, 1 - state.load) if state.age < 3 else "broken"
        return [(1, Place(0, 0), -2)] if action == "fix" else [(1, older, 1)]

    mdp = am.MDP.from_function(moves, actions=["run", "fix"], start=[Place(0, 0)])
    rule = am.simplify(mdp, am.solve(mdp, discount=0.9), depth=1)
    assert rule.text.startswith("if age <= 2:") and rule("broken") == "fix"
    assert "In state 'broken'" in repr(rule)


def test_numbers_in_text_labels_are_parts():
    mdp, text = grid_model(2), grid_model(2, label=lambda i, j: f"day={i}, stock={j}")
    by_parts, by_text = (am.simplify(m, am.solve(m), depth=2, effort=0.2) for m in (mdp, text))
    assert by_text.text == by_parts.text.replace("state[0]", "day").replace("state[1]", "stock")


def test_the_rule_repeats_and_serves_as_a_policy():
    mdp = am.gallery.tandem(6)
    rule, again = (am.simplify(mdp, am.solve(mdp), effort=0.1) for _ in range(2))
    assert repr(rule) == repr(again) == repr(pickle.loads(pickle.dumps(rule)))
    assert am.evaluate(mdp, rule).value == pytest.approx(rule.solution.value)
    assert am.evaluate(mdp, rule, horizon=3).value == pytest.approx(am.evaluate(mdp, rule.solution, horizon=3).value)
    assert am.occupancy(mdp, rule) == pytest.approx(am.occupancy(mdp, lambda state: rule(state)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": -1}, "depth is -1"),
        ({"depth": 40}, "at most 10"),
        ({"effort": 0}, "effort is 0"),
        ({"features": []}, "features is"),
        ({"features": ["frist"]}, "Did you mean 'first'"),
        ({"features": {"both": list}}, "'both' is"),
    ],
)
def test_bad_arguments_are_named(settings, message):
    mdp = am.gallery.tandem(2)
    with pytest.raises(am.ModelError, match=message):
        am.simplify(mdp, am.solve(mdp), **settings)


def test_a_solution_of_other_states_is_refused():
    with pytest.raises(am.ModelError, match="no state"):
        am.simplify(am.gallery.tandem(2), am.solve(am.gallery.forest()))
