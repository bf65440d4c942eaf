"""`tune` against every combination of values."""

import itertools

import numpy as np
import pytest
from dense_rules import CRITERIA, grid_model, values

import anchormdp as am


def by_row(state, actions):
    return actions[state[0]]


def reorder(stock, low, high):
    return high - stock if stock <= low else 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", CRITERIA)
def test_few_combinations_are_all_tried(criterion, seed):
    mdp, settings = grid_model(seed, ends=criterion == "total"), CRITERIA[criterion]
    rule = am.tune(mdp, by_row, actions=[range(3)] * 3, **settings)
    earned = {
        actions: values(mdp, [0 if state == "end" else by_row(state, actions) for state in mdp.states], **settings)[0]
        for actions in itertools.product(range(3), repeat=3)
    }
    assert earned[rule.parameters["actions"]] == pytest.approx(max(earned.values()), abs=1e-9)
    assert rule.solution.lower[0] - 1e-9 <= max(earned.values()) <= rule.solution.upper[0] + 1e-9
    assert rule.exhaustive and "all 27 combinations" in repr(rule)


def test_the_worth_of_states_at_the_horizon_counts():
    mdp = am.MDP.from_function(lambda state, to: [(1, to, -to)], actions=2, start=[0])
    for worth, chosen in ((2, 0), (4, 1)):
        rule = am.tune(mdp, lambda state, to: to, to=[0, 1], horizon=3, terminal={0: 0, 1: worth})
        assert rule.parameters == {"to": chosen}


def test_the_average_weighs_each_recurrent_class_by_its_chance():
    def moves(state, action):
        if state == "start":
            return [(1, "fair", 0)] if action == "safe" else [(0.3, "good", 0), (0.7, "bad", 0)]
        return [(1, state, {"good": 10, "fair": 2.9, "bad": 0}[state])]

    mdp = am.MDP.from_function(moves, actions=["safe", "bold"], start=["start"])
    assert am.tune(mdp, lambda state, way: way, way=["safe", "bold"]).parameters == {"way": "bold"}


def test_a_search_finds_what_trying_all_does():
    mdp = am.gallery.lost_sales(capacity=40, demand=7.0)
    whole = am.tune(mdp, reorder, low=range(12), high=range(12, 41))
    searched = am.tune(mdp, reorder, low=range(12), high=range(12, 41), effort=0.01)
    assert whole.exhaustive and not searched.exhaustive and "that a search tried" in repr(searched)
    assert whole.loss < 1e-4 and searched.loss < 1e-4  # such a rule is optimal here
    finer = am.tune(mdp, reorder, low=np.linspace(0, 11, 2001), high=range(12, 41))
    assert not finer.exhaustive and finer.loss < 1e-4


def test_a_search_over_many_parameters_reaches_the_optimum():
    mdp = grid_model(5, shape=(12, 1))
    rule = am.tune(mdp, by_row, actions=[range(3)] * 12, discount=0.9)
    assert not rule.exhaustive and rule.tried < 3000 and rule.loss < 1e-4


def test_orders_that_do_not_fit_are_cut_and_the_result_says_so():
    mdp = am.gallery.lost_sales(capacity=10, max_order=4)
    rule = am.tune(mdp, lambda stock, level: level - stock, level=[7])
    assert [rule(stock) for stock in range(11)] == [4, 4, 4, 4, 3, 2, 1, 0, 0, 0, 0]
    assert "In 5 states its action is not available" in repr(rule)


@pytest.mark.parametrize(
    ("rule", "given", "message"),
    [
        (lambda wear, at: "run", {}, "nothing to tune"),
        ("run", {"at": [1]}, "given as a str"),
        (lambda wear, at: "run", {"at": 3}, "at is 3"),
        (lambda wear, at: "run", {"at": []}, "no values"),
        (lambda wear, at: "run", {"at": itertools.count()}, "too many values"),
        (lambda wear, at: "run", {"at": [1], "discont": 0.9}, "discont"),
        (lambda wear, at: "repiar", {"at": [1]}, "In state 0 with {'at': 1}.*Did you mean 'repair'"),
        (lambda wear, at: {"run": 1}, {"at": [1]}, "label of one action"),
        (lambda wear, at: None, {"at": [1]}, "None is not an action"),
    ],
)
def test_bad_arguments_are_named(rule, given, message):
    with pytest.raises(am.ModelError, match=message):
        am.tune(am.gallery.maintenance(), rule, **given)


def test_the_rules_own_error_names_the_state():
    with pytest.raises(ZeroDivisionError) as caught:
        am.tune(am.gallery.lost_sales(), lambda stock, n: n // stock, n=[4])
    assert "in state 0 with {'n': 4}" in caught.value.__notes__[0]
