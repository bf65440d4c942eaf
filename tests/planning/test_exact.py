"""Bounds against enumeration in exact fractions. Hypothesis is seeded: see conftest.py."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import assert_brackets, awkward_model

import anchormdp as am
from anchormdp.planning.methods import PLANNER_NAMES

seeds = st.integers(0, 10**6)
EACH_DEVICE = {"max_examples": 150}


def attempt(verb, *arguments, **options):
    """The solution, whether or not it met its tolerance."""
    try:
        return verb(*arguments, **options)
    except am.NotConverged as error:
        return error.solution


@pytest.mark.parametrize("discount", [None, 0.0, 0.3, 0.99, 1 - 1e-9])
@pytest.mark.parametrize("limit", [1, 3, None])
@settings(**EACH_DEVICE)
@given(seed=seeds)
def test_bounds_hold_the_optimum_and_the_policy(seed, discount, limit, device):
    mdp, exact, best = awkward_model(seed)
    found = attempt(am.solve, mdp, discount=discount, max_iterations=limit, device=device)
    policy = exact.value(found.policy.tolist(), discount=discount)
    assert_brackets(found, exact.optimum(best, discount=discount), policy)


@pytest.mark.parametrize("discount", [None, 0.99])
def test_defaults_give_six_digits_and_a_greedy_policy(discount, device):
    for seed in range(300):
        mdp, exact, best = awkward_model(seed)
        found = am.solve(mdp, discount=discount, device=device)
        size = max(map(abs, exact.optimum(best, discount=discount)))
        assert found.gap <= 1.001e-6 * size or size == 0
        if discount is None:
            sign, first = (-1 if mdp.minimize else 1), mdp.space.state_ptr[:-1]
            q = mdp.reward + mdp.P @ found.bias
            top = sign * np.maximum.reduceat(sign * q, first)
            allowed = 2 * found.tol + 1e-14 * abs(found.bias).max()
            assert abs(top - found.bias - found.value).max() <= allowed
            assert abs(q[first + found.policy] - top).max() <= allowed


@pytest.mark.parametrize("method", PLANNER_NAMES)
@pytest.mark.parametrize("discount", [None, 0.9])
@settings(max_examples=25)
@given(seed=seeds, limit=st.integers(1, 40))
def test_every_method_is_sound_at_every_stop(seed, limit, method, discount, device):
    if discount is None and ("accelerated" in method or "momentum" in method):
        discount = 0.999
    mdp, exact, best = awkward_model(seed)
    found = attempt(am.solve, mdp, discount=discount, method=method, max_iterations=limit, device=device)
    policy = exact.value(found.policy.tolist(), discount=discount)
    assert_brackets(found, exact.optimum(best, discount=discount), policy)


@pytest.mark.parametrize("rate", [None, 1e-7, 3.0])
@settings(**EACH_DEVICE)
@given(seed=seeds)
def test_timed_models(seed, rate, device):
    mdp, exact, best = awkward_model(seed, timed=True)
    found = attempt(am.solve, mdp, discount_rate=rate, sojourn="exponential", device=device)
    policy = exact.value(found.policy.tolist(), discount_rate=rate)
    assert_brackets(found, exact.optimum(best, discount_rate=rate), policy)


@settings(max_examples=500)
@given(seed=seeds)
def test_total_reward_is_bracketed_or_refused_for_the_right_reason(seed):
    mdp, exact, best = awkward_model(seed, ending=True)
    good, bad = ("+inf", "-inf") if best is max else ("-inf", "+inf")
    by_state = list(zip(*(exact.value(policy, discount=1) for policy in exact.policies()), strict=True))
    met = {value for values in by_state for value in values}
    dead = [set(values) == {bad} for values in by_state]
    if good in met or "undefined" in met or all(dead):
        with pytest.raises(am.ModelError, match="undefined" if "undefined" in met and good not in met else "infinite"):
            am.solve(mdp, discount=1)
    else:
        optimum = [best(float(value) if value == bad else value for value in values) for values in by_state]
        try:
            found = am.solve(mdp, discount=1)
        except am.ModelError:  # only dead ends and ends
            assert any(dead) and all(lost or set(values) == {0} for lost, values in zip(dead, by_state, strict=True))
            return
        assert_brackets(found, optimum, exact.value(found.policy.tolist(), discount=1))


@settings(**EACH_DEVICE)
@given(seed=seeds, horizon=st.integers(1, 12), discount=st.sampled_from([None, 0.7]))
def test_finite_horizon(seed, horizon, discount, device):
    mdp, exact, best = awkward_model(seed)
    terminal = np.random.default_rng(seed).normal(size=mdp.n_states)
    options = {"horizon": horizon, "terminal": terminal, "discount": discount, "device": device}
    found = am.solve(mdp, **options)
    earned = exact.induction(horizon, terminal, discount or 1, policy=found.policy)
    assert found.policy.shape == (horizon, mdp.n_states)
    assert_brackets(found, exact.induction(horizon, terminal, discount or 1, best), earned)
    assert_brackets(am.evaluate(mdp, found, **options), earned)


@pytest.mark.parametrize("criterion", [{}, {"discount": 0.999}, {"timed": True}, {"timed": True, "discount_rate": 0.1}])
@settings(max_examples=80)
@given(seed=seeds, randomised=st.booleans())
def test_evaluate(seed, randomised, criterion, device):
    criterion = dict(criterion)
    mdp, exact, _ = awkward_model(seed, timed=criterion.pop("timed", False))
    rng = np.random.default_rng(seed)
    policy = [
        rng.dirichlet(np.ones(len(rows))).tolist() if randomised else int(rng.integers(len(rows))) for rows in exact.P
    ]
    given_as = {s: dict(enumerate(choice)) if randomised else choice for s, choice in enumerate(policy)}
    found = attempt(am.evaluate, mdp, given_as, sojourn="exponential", device=device, **criterion)
    assert found.evaluated
    assert_brackets(found, exact.value(policy, **criterion))
