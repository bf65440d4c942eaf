"""Textbook models, built as a user would build them, against their known optima."""

import math

import numpy as np
import pytest
from scipy import stats

import anchormdp as am


def assert_brackets(solution, value, slack=1e-10):
    assert (solution.lower - slack <= value).all() and (value <= solution.upper + slack).all()


@pytest.mark.parametrize(("arrival", "service", "price"), [(1, 1, 11), (3, 2, 7.3), (0.004, 0.01, 2000)])
def test_admission_to_an_mm1_queue(arrival, service, price):
    def gain(threshold):
        share = (arrival / service) ** np.arange(threshold + 1)
        share /= share.sum()
        return price * arrival * (1 - share[-1]) - share @ np.arange(threshold + 1)

    def events(n, action):
        yield service * (n > 0), n - 1, 0
        yield arrival * (action == "admit"), n + 1, price

    mdp = am.MDP.from_rates(
        events, actions=lambda n: ["refuse", "admit"] if n < 30 else ["refuse"], start=[0], reward_rate=lambda n: -n
    )
    threshold = max(range(31), key=gain)
    best = am.solve(mdp, tol=1e-9)
    assert_brackets(best, gain(threshold))
    assert [best.action(n) for n in range(threshold + 1)] == ["admit"] * threshold + ["refuse"]
    for continuous in (False, True):
        ready_made = am.gallery.admission(30, arrival, service, reward=price, continuous=continuous)
        assert_brackets(am.solve(ready_made, tol=1e-7), gain(threshold))


def test_age_replacement():
    """Renewal reward: replacing at age T costs (planned + (failure - planned) F(T)) / E min(life, T)."""
    planned, failure, step, last = 1.0, 6.0, 0.05, 40

    def survival(k):
        return math.exp(-((k * step) ** 2))

    def lived(k):
        return math.sqrt(math.pi) / 2 * math.erf(k * step)

    def transitions(k, action):
        age, cost = (0, planned) if action == "replace" else (k, 0)
        survives = survival(age + 1) / survival(age)
        return [(survives, age + 1, cost), (1 - survives, 0, cost + failure)]

    def duration(k, action):
        age = 0 if action == "replace" else k
        return (lived(age + 1) - lived(age)) / survival(age)

    def actions(k):
        return ["keep", "replace"] if k < last else ["replace"]

    best = am.solve(
        am.MDP.from_function(transitions, actions=actions, start=[0], duration=duration, minimize=True), tol=1e-9
    )
    cost, age = min(((planned + (failure - planned) * (1 - survival(k))) / lived(k), k) for k in range(1, last + 1))
    assert_brackets(best, cost)
    assert [best.action(k) for k in range(age + 1)] == ["keep"] * age + ["replace"]


@pytest.mark.parametrize(
    ("mean", "s", "S", "cost"),
    [(10, 6, 40, 35.022), (21, 15, 65, 50.406), (23, 17, 52, 52.757), (52, 44, 112, 72.246), (64, 55, 74, 78.402)],
)
def test_published_reorder_policies(mean, s, S, cost):
    """Zheng and Federgruen (1991): Poisson demand, backlogs, h = 1, p = 9, K = 64, as stockpyl's tests quote them."""
    low, high, demand = -10, 160, np.arange(200)
    law = stats.poisson.pmf(demand, mean)

    def transitions(level, up_to):
        left = up_to - demand
        period = np.maximum(left, -9 * left)
        return [(p, max(x, low), c + 64 * (up_to > level)) for p, x, c in zip(law, left, period, strict=True)]

    mdp = am.MDP.from_function(
        transitions,
        actions=range(high + 1),
        available=lambda level, up_to: up_to >= level,
        states=range(low, high + 1),
        minimize=True,
        vectorized=True,
    )
    best = am.solve(mdp, tol=1e-7)
    assert_brackets(best, cost, slack=5e-4)
    assert (best.action(s), best.action(s + 1)) == (S, s + 1)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_state_without_events_earns_its_rate_for_ever(vectorized):
    mdp = am.MDP.from_rates(
        lambda s, a: [(2.0 * (s == 0), 1, 5)], actions=1, start=[0], reward_rate=lambda s: 1 + s, vectorized=vectorized
    )
    assert_brackets(am.solve(mdp, tol=1e-9), 2)
    assert_brackets(am.solve(mdp, discount_rate=0.5, tol=1e-9), np.array([(1 + 2 * (5 + 4)) / 2.5, 4]))
