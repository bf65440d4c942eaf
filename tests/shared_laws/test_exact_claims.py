"""Intervals, losses and differences from outcomes, against every policy's value in exact fractions."""

import numpy as np
import pytest
from scipy import special
from shared_traps import TRAPS, Trap, failures, false_claims, random_trap, true_value, within

import anchormdp as am
from anchormdp.learning.certificate.shared.laws import LawSets

CRITERIA = {
    "average": {},
    "discounted": {"discount": 0.9},
    "nearly undiscounted": {"discount": 0.9999},
    "total": {"discount": 1},
    "horizon": {"horizon": 4},
    "discounted horizon": {"horizon": 3, "discount": 0.5},
}


@pytest.mark.parametrize("name", CRITERIA)
def test_claims_hold_on_random_rules(name):
    for seed in range(12):
        rng, minimize = np.random.default_rng(seed), seed % 4 == 1
        trap = random_trap(rng, contexts=1 + seed % 2, ends=name == "total" or seed % 3 == 0)
        history = trap.system(minimize).with_history(trap.history(rng, [3, 100, 20_000][seed // 4]))
        assert not false_claims(trap, history, {"delta": 0.001}, minimize, **CRITERIA[name]), seed


def misses(trap, history, delta):
    """Whether a true law is outside its set."""
    outcomes = history.values() if trap.context else [history]
    counts = np.array([np.bincount(own, minlength=trap.law.shape[1]) for own in outcomes], float)
    sets, sums = LawSets.of(counts, delta, fixed_size=not (trap.context or trap.ends)), trap.law.cumsum(axis=1)[:, :-1]
    outside_band = (sums < sets.low[:, :-1]) | (sums > sets.high[:, :-1])
    return outside_band.any() or (special.rel_entr(sets.centre, trap.law).sum(axis=1) > sets.radius).any()


@pytest.mark.parametrize("name", TRAPS)
def test_at_a_large_delta_a_claim_fails_only_where_a_set_misses(name):
    trap, held = TRAPS[name], 0
    for seed in range(30):
        history, criterion = trap.history(np.random.default_rng(seed), 400), [{}, {"horizon": 3}, {"discount": 0.9}]
        if not misses(trap, history, 0.7):
            assert not false_claims(trap, trap.system().with_history(history), {"delta": 0.7}, **criterion[seed % 3])
            held += 1
    assert held >= 6


def test_the_judge_does_find_false_claims():
    assert min(failures("near tie", range(10), delta=0.99)) >= 5


def test_a_sampler_that_stops_on_its_bounds_fails_no_more_often_than_delta():
    assert max(failures("near tie", range(15), delta=0.4, sampled=True, discount=0.8)) <= 6


@pytest.mark.parametrize("name", CRITERIA)
def test_the_loss_is_far_below_the_gap_under_every_criterion(name):
    trap = random_trap(np.random.default_rng(3), ends=name == "total")
    found = am.learn(trap.system().with_history(trap.history(np.random.default_rng(0), 100_000)), **CRITERIA[name])
    assert 0 < found.gap < np.inf and found.loss < found.gap / 5


def test_the_loss_covers_a_difference_of_second_order():
    trap = TRAPS["second order"]
    found = am.learn(trap.system().with_history(np.random.default_rng(0).permutation([0, 1] * 200)))
    worst = trap.exact().value([1, 0, 0])[0]
    assert found.loss >= trap.exact().optimum()[0] - worst > 0.1


def test_an_outcome_that_was_never_seen_stays_possible():
    trap = TRAPS["rare disaster"]
    found = am.learn(trap.system().with_history([0] * 400))
    assert found.action(0) == 0 and found.loss >= 0.5 and found.lower[0] <= -1.5


def test_each_closed_class_gets_its_own_gain():
    trap = Trap(
        [[[1, 2], [2, 2]], [[1, 1], [1, 1]], [[2, 2], [2, 2]]],
        [[[0, 0], [0, 0]], [[10, 6], [0, 0]], [[1, 2], [0, 0]]],
        np.array([[0.3, 0.7]]),
    )
    found = am.learn(trap.system().with_sampler(trap.sampler()), tol=0.1)
    assert found.converged and within(found.lower, true_value(trap.exact(), None), found.upper)


def test_a_total_allows_a_loop_that_pays_nothing_and_ends_that_pay():
    def step(state, action, coin):
        return (state, 0) if action == "wait" else (("won", "lost")[coin], -1)

    game = am.System(step, outcomes=2, actions=["wait", "play"], start=["in"], terminal={"won": 10, "lost": -4})
    found = am.learn(game.with_sampler(lambda rng, n: rng.integers(2, size=n)), discount=1, tol=0.2)
    assert found.converged and found.action("in") == "play" and found.lower[0] <= 2 <= found.upper[0]


def test_a_random_policy_is_bounded():
    trap = TRAPS["stock with a thin tail"]
    history = trap.system().with_history(trap.history(np.random.default_rng(0), 50_000))
    found = am.evaluate(history, lambda stock: {0: 0.25, 1: 0.75})
    assert found.gap < 0.2 and within(found.lower, trap.exact().value([[0.25, 0.75]] * 3), found.upper)


def test_a_huge_penalty_on_an_unused_action_costs_nothing():
    trap = TRAPS["stock with a thin tail"]
    barred = trap._replace(reward=trap.reward - 1e15 * (np.indices(trap.reward.shape)[:2].sum(axis=0) == 3))
    outcomes = trap.history(np.random.default_rng(0), 5000)
    plain, found = (am.learn(rules.system().with_history(outcomes)) for rules in (trap, barred))
    assert found.gap <= 1.05 * plain.gap and found.loss <= 1.05 * plain.loss
