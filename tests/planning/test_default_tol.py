"""Each state is owed its own accuracy, whatever else the model holds."""

from fractions import Fraction

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets, awkward_model

import anchormdp as am
from anchormdp import gallery

CRITERIA = {
    "average": {},
    "discounted": {"discount": 0.99},
    "total": {"discount": 1},
    "finite": {"horizon": 30},
    "timed average": {},
    "timed discounted": {"discount_rate": 0.02},
}


def workshop(name, *, constant=0.0, penalty=None):
    """Four states that a run moves among, an end, and perhaps two ruinous states that nothing leads to."""
    rng = np.random.default_rng(3)
    P, reward = np.zeros((7, 2, 7)), np.zeros((7, 2))
    P[1:5, :, 1:5], reward[1:5] = rng.dirichlet(np.ones(4), (4, 2)), rng.integers(1, 9, (4, 2))
    P[0, :, 0 if name == "total" else 1] = 1
    P[1:, :, 0], P[5:, :, 5:], reward[5:] = 0.125, rng.dirichlet(np.ones(2), (2, 2)), penalty or 0
    P[5:, :, 0] *= name == "total"
    n = 7 if penalty else 5
    P, reward = (P / P.sum(axis=2, keepdims=True))[:n, :, :n], reward[:n]
    duration = rng.integers(1, 5, (7, 2))[:n] / 2 if "timed" in name else np.ones((n, 2))
    reward = reward + constant * duration
    timing = {"duration": duration.ravel()} if "timed" in name else {}
    mdp = am.MDP.from_pairs(np.repeat(np.arange(n), 2), P.reshape(-1, n), reward.ravel(), **timing)
    return mdp, ExactModel(P.tolist(), reward.tolist(), duration.tolist() if timing else None)


def solved(name, mdp, exact):
    """The solution, checked against the exact optimum, and that optimum."""
    found = am.solve(mdp, **CRITERIA[name], sojourn="exponential" if name == "timed discounted" else None)
    truth = exact.induction(30, [0] * mdp.n_states, 1) if name == "finite" else exact.optimum(**CRITERIA[name])
    assert_brackets(found, truth)
    assert found.converged and found.gap <= found.tol
    return found, np.array(truth, float)


@pytest.mark.parametrize("penalty", [-1e7, 1e13])
@pytest.mark.parametrize("name", CRITERIA)
def test_states_that_are_never_reached_loosen_nothing(name, penalty):
    found, truth = solved(name, *workshop(name, penalty=penalty))
    assert (found.upper - found.lower <= np.maximum(1e-6 * abs(truth), 1e-9)).all()


@pytest.mark.parametrize("constant", [1e5, -1e7])
@pytest.mark.parametrize("name", ["average", "discounted", "finite", "timed average"])
def test_a_constant_in_every_reward_loosens_nothing(name, constant):
    plain, truth = solved(name, *workshop(name))
    found, _ = solved(name, *workshop(name, constant=constant))
    assert found.gap <= 2e-6 * truth.max() and (found.policy == plain.policy).all()


@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_random_policy_is_told_as_closely_beside_a_penalty(discount):
    mdp, exact = workshop("total", penalty=1e12)
    found = am.evaluate(mdp, lambda _: {0: 0.25, 1: 0.75}, discount=discount)
    assert_brackets(found, exact.value([[1, 3]] * 7, discount=discount))
    assert (found.upper - found.lower <= np.maximum(1e-6 * abs(found.value), 1e-9)).all()


def conveyor(reward):
    """Each state leads to the next, and the last to itself."""
    n = len(reward)
    return am.MDP.from_pairs(np.arange(n), np.eye(n)[np.minimum(np.arange(n) + 1, n - 1)], reward)


@pytest.mark.parametrize("method", ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"])
def test_a_far_fortune_does_not_blur_the_start(method):
    found = am.solve(conveyor([1.0] * 79 + [1e12]), discount=0.5, method=method)
    assert_brackets(found, [2 + Fraction(2 * 10**12 - 2, 2 ** (79 - state)) for state in range(80)])
    assert found.upper[0] - found.lower[0] <= 2e-6


def test_values_that_decay_to_nothing_converge():
    found = am.solve(conveyor([0.0] * 699 + [1.0]), discount=0.5)
    assert_brackets(found, [Fraction(2, 2 ** (699 - state)) for state in range(700)])
    assert found.upper[0] <= 1e-9 and found.iterations < 20 and found.lower.min() == 0


def test_a_value_that_cancels_to_zero_converges():
    found = am.solve(conveyor([1e-30, -3e11, 3e11]), discount=0.5)
    assert_brackets(found, [Fraction(1e-30), 0, 6 * 10**11])
    assert found.converged and found.upper[1] - found.lower[1] < 0.01


@pytest.mark.parametrize("settings", [{}, {"discount": 0.9}, {"discount": 0.9, "max_iterations": 2}, {"horizon": 4}])
def test_converged_means_a_gap_within_tol_and_values_stay_in_range(settings):
    steps = settings.get("horizon") or 1 / (1 - settings.get("discount", 0))
    for seed in range(100):
        mdp = awkward_model(seed).mdp
        found = am.solve(mdp, **settings)
        assert found.converged == (found.gap <= found.tol)
        least, most = steps * mdp.reward.min(), steps * mdp.reward.max()
        assert least - 1e-14 * abs(least) <= found.lower.min() and found.upper.max() <= most + 1e-14 * abs(most)


def test_a_tiny_unavailability_is_positive_and_has_digits():
    fail, mend = 3e-6, 0.5
    P = [[1 - fail, fail, 0], [mend, 1 - mend - fail, fail], [0, mend, 1 - mend]]
    found = am.solve(am.MDP.from_pairs([0, 1, 2], P, cost=[0, 0, 1]))
    assert_brackets(found, ExactModel([[row] for row in P], [[0], [0], [1]]).optimum())
    assert found.gap < 1e-3 * found.lower[0]


@pytest.mark.parametrize("settings", [{}, {"discount": 0.99, "method": "momentum"}, {"discount": 0.9999}])
def test_a_longer_run_never_returns_wider_bounds(settings):
    mdp, gaps = gallery.river_swim(300), []
    for limit in range(1, 16):
        found = am.solve(mdp, max_iterations=limit, **settings)
        assert found.history[-1].gap == pytest.approx(found.gap, abs=1e-9)
        earned = am.evaluate(mdp, found, discount=settings.get("discount"))
        assert (found.lower <= earned.upper).all()
        gaps.append(found.gap)
    recorded = [record.gap for record in found.history]
    assert (np.diff(gaps) <= 1e-9).all() and (np.diff(recorded) <= 0).all()


@pytest.mark.parametrize("settings", [{"discount": 0.98}, {"discount": 0.98, "method": "value-iteration"}])
def test_many_unreached_states_of_another_scale_do_not_hide_a_constant(settings):
    core, rng = am.gallery.garnet(20, 3, 4, seed=2), np.random.default_rng(1)
    P = np.block([[core.P.toarray(), np.zeros((60, 300))], [np.zeros((300, 20)), np.eye(300)]])
    reward = np.r_[3e5 + rng.random(60), 1e8 * (1 + rng.random(300))]
    found = am.solve(am.MDP.from_pairs(np.r_[core.space.state, 20:320], P, reward), **settings)
    assert (found.upper - found.lower)[:20].max() < 1e-3


def test_a_series_of_terminal_values_is_read_by_label():
    pandas = pytest.importorskip("pandas")
    stay = am.MDP.from_pairs([0, 1, 2], np.eye(3), [0, 0, 0])
    found = am.solve(stay, horizon=1, terminal=pandas.Series([7.0, 1.0], index=[2, 0]))
    assert found.value == pytest.approx([1, 0, 7])
