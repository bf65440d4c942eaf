"""Small models on which solvers commonly go wrong. P is by action, state and successor; R by state and action."""

import numpy as np
import pytest

import anchormdp as am
from anchormdp import gallery

STAY, GO = [[1, 0], [0, 1]], [[0, 1], [0, 1]]
THREE = (
    [[[0.25, 0.25, 0.5], [0.75, 0, 0.25], [0.5, 0.5, 0]], [[0, 0.25, 0.75], [0.25, 0, 0.75], [0.25, 0.25, 0.5]]],
    [[0.55, 0.75], [1, 0.8], [1.2, 1]],
)


def model(P, R):
    return am.MDP.from_arrays(np.array(P, float), np.array(R, float), layout="ass")


def check(solution, value, policy=None):
    assert solution.converged
    np.testing.assert_allclose(solution.value, value, rtol=1e-6, atol=1e-9)
    assert (solution.lower - 1e-7 * np.abs(value) <= value).all() and (
        value <= solution.upper + 1e-7 * np.abs(value)
    ).all()
    assert policy is None or solution.policy.tolist() == policy


@pytest.mark.parametrize("method", ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"])
def test_periodic(method, device):
    found = am.solve(model([[[0, 1], [1, 0]]], [[1], [0]]), method=method, device=device)
    check(found, [0.5, 0.5])
    assert found.bias[0] - found.bias[1] == pytest.approx(0.5, abs=1e-5)


def two_futures():
    return am.MDP.from_pairs([0, 0, 1, 2], np.eye(3)[[1, 2, 1, 2]], [2000, 0, 1, 2])


def test_multichain_prefers_the_better_future_to_a_windfall(device):
    found = am.solve(two_futures(), device=device)
    check(found, [2, 1, 2], [1, 0, 0])
    assert 0 + found.bias[2] >= 2000 + found.bias[1]


def test_of_equal_gains_the_better_way_is_taken():
    mdp = am.MDP.from_pairs([0, 0, 1, 2], np.eye(3)[[1, 1, 1, 2]], [0, 5, 1, 2])
    check(am.solve(mdp), [1, 1, 2], [1, 0, 0])


@pytest.mark.parametrize("method", ["value-iteration", "anchored", "modified-policy-iteration", "linear-program"])
def test_a_method_that_cannot_handle_several_gains_says_so(method):
    with pytest.raises(am.NotConverged, match=r"multichain.*'auto'") as caught:
        am.solve(two_futures(), method=method)
    assert (caught.value.solution.lower <= [2, 1, 2]).all() and (caught.value.solution.upper >= 2).all()


@pytest.mark.parametrize(
    ("P", "R", "discount", "value", "policy"),
    [
        ([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]], [[5, 10], [-1, 2]], 0.99, [392.29911, 386.16071], [1, 0]),
        ([STAY, GO], [[1, 0], [1.002, 1.002]], 0.999, [1000.998, 1002], [1, 0]),
        ([STAY], [[1], [1]], 0.9, [10, 10], [0, 0]),
        ([[[0, 1 - 2e-7, 2e-7], [1, 0, 0], [0, 0, 1]]], [[1], [0], [0]], 1, [5e6, 5e6, 0], [0, 0, 0]),
        ([STAY, GO], [[0, 1], [0, 0]], 1, [1, 0], [1, 0]),
        ([STAY, GO], [[-1, -2], [0, 0]], 1, [-2, 0], [1, 0]),
        (*THREE, None, [361 / 370] * 3, [1, 0, 0]),
    ],
    ids=["iterate", "iteration cap", "constant", "small step", "free loop", "singular", "average"],
)
def test_known_answers(P, R, discount, value, policy):
    check(am.solve(model(P, R), discount=discount), value, policy)


def test_discount_one_where_the_average_was_meant():
    with pytest.raises(am.ModelError, match=r"infinite.*average"):
        am.solve(model(*THREE), discount=1)
    check(am.solve(model(*THREE), minimize=True), [0.8425] * 3)


def test_the_average_where_the_total_was_meant():
    assert "discount=1" in str(am.solve(model([STAY, GO], [[-1, -2], [0, 0]])))
    assert not am.solve(model([[[0, 1], [1, 0]]], [[1], [-1]])).notes


def test_a_total_that_swings_is_undefined():
    with pytest.raises(am.ModelError, match=r"undefined.*state 0"):
        am.solve(model([[[0, 1], [1, 0]]], [[1], [-1]]), discount=1)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_neither_scale_nor_an_unused_penalty_loosens_the_default(scale):
    P, R = THREE
    found = am.solve(model([*P, np.eye(3)], np.c_[np.array(R) * scale, [-1e12] * 3]))
    assert found.gap <= 1e-6 * scale * 361 / 370


def test_a_gain_of_zero_converges():
    found = am.solve(model([[[0.3, 0.7], [0.7, 0.3]]], [[1], [-1]]))
    assert found.lower[0] <= 0 <= found.upper[0] and found.gap <= 1e-9


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.9}, {"horizon": 5}])
def test_a_tolerance_below_rounding_is_refused(criterion):
    with pytest.raises(am.NotConverged, match=r"floating point.*Raise tol") as caught:
        am.solve(model(*THREE), tol=1e-20, **criterion)
    assert caught.value.solution.gap < 1e-12 and caught.value.solution.iterations < 50


def test_fixed_durations_discount_exactly():
    mdp = am.MDP.from_pairs([0], [[1]], [3], duration=[2], reward_rate=[0.5])
    check(am.solve(mdp, discount_rate=0.1, sojourn="fixed"), [3 / (1 - np.exp(-0.2)) + 0.5 / 0.1])


@pytest.mark.parametrize(
    ("timed", "options", "message"),
    [
        (True, {"discount": 0.9}, "discount_rate="),
        (True, {"discount_rate": 0.1}, "sojourn='exponential'"),
        (True, {"horizon": 3}, "continuous time"),
        (False, {"discount_rate": 0.1}, "use discount="),
        (False, {"discount": 1.5}, "between 0 and 1"),
        (False, {"tol": 0}, "positive"),
        (False, {"tol": float("nan")}, "positive"),
        (False, {"horizon": 0}, "whole number"),
        (False, {"horizon": 10**12}, "limit"),
        (False, {"terminal": 1}, "horizon"),
        (False, {"horizon": 2, "terminal": [1, 2]}, "each of the 1 states"),
        (False, {"method": "polcy-iteration"}, "Did you mean 'policy-iteration'"),
        (False, {"method": "anchored", "discount": 1}, "cannot prove a total"),
        (False, {"device": "gpu"}, "'cpu' or 'cuda'"),
    ],
)
def test_bad_settings_are_named(timed, options, message):
    with pytest.raises(am.ModelError, match=message):
        am.solve(am.MDP.from_pairs([0], [[1]], [3], duration=[2] if timed else None), **options)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 0], "shape"),
        ([0, 5, 0], "state 1 .* action number 5"),
        (["a", "b", "c"], "mapping"),
        ({0: 0, 1: 0}, "no action for state 2"),
        (lambda _: "fly", "action 'fly'. The actions there are 0, 1"),
        (np.full((3, 2), 0.4), "sum to 0.8"),
        ([[1.5, -0.5]] * 3, "probability -0.5"),
    ],
)
def test_bad_policies_are_named(policy, message):
    with pytest.raises(am.ModelError, match=message):
        am.evaluate(model(*THREE), policy)


def test_a_start_is_matched_by_label():
    cold, earlier = am.solve(gallery.tandem(30), tol=1e-6), am.solve(gallery.tandem(29))
    assert am.solve(gallery.tandem(30), tol=1e-6, start=cold).iterations == 1
    warm = am.solve(gallery.tandem(30), tol=1e-6, start=earlier)
    assert warm.iterations < cold.iterations and warm.value == pytest.approx(cold.value, abs=1e-6)
