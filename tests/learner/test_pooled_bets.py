"""The bets on the optimum, on a loss and on a difference.

A statement "error <= allowance" follows from Ville's inequality if exp(scale * (error - allowance)) / risk has a mean
of at most 1. Those means are computed exactly here, over every outcome of a batch.
"""

from dataclasses import replace

import numpy as np
import pytest
from evidence_aids import along, draws_of, evidence_on
from scipy import stats

import anchormdp as am
from anchormdp.learning.certificate.difference import DifferenceBet
from anchormdp.learning.certificate.evidence import Evidence

ROW, SIZE, BOTH = np.array([0.3, 0.7]), 40, np.ones(2)
UPPER = np.array([1.0, 0.0])
LOWERS = {"opposed": -UPPER, "skewed": -0.6 * UPPER, "alike": UPPER}  # references for the lower side


def prepared(intervals, references):
    """Two states with one row. Earlier samples give the guesses, and each side gets its reference."""
    evidence = evidence_on(np.array([ROW, ROW]), [0, 1], intervals=intervals)
    evidence = evidence.add(np.arange(2), draws_of(np.array([[3000, 7000]] * 2)))
    for side, reference in references.items():
        evidence = along(evidence, reference, side)
    return evidence


def mean_over_batches(evidence, log_wealth):
    """The exact mean of the wealth, after a batch of the first pair."""
    batches = (draws_of(np.array([[k, SIZE - k]])) for k in range(SIZE + 1))
    logs = [log_wealth(evidence.add(np.zeros(1, int), draws)) for draws in batches]
    return stats.binom.pmf(np.arange(SIZE + 1), SIZE, ROW[0]) @ np.exp(logs)


def staked(evidence, number, weight):
    side = evidence.sides[number]
    return evidence.with_side(number, replace(side, pool=replace(side.pool, weight=weight * BOTH)))


@pytest.mark.parametrize("lower", LOWERS)
@pytest.mark.parametrize("weights", [(0.3, 0.3), (0.1, 0.5), (0.5, 0.2), (5, 5)], ids=str)
def test_the_two_bets_behind_a_loss_multiply(lower, weights):
    references, occupancy = (UPPER, LOWERS[lower]), (0.8, 0.6)
    evidence = prepared(1, dict(enumerate(references))).pooling_optimum(occupancy[0] * BOTH, coupled=True)
    evidence = evidence.pooling_chosen(BOTH, occupancy[1] * BOTH, coupled=True)
    evidence = staked(staked(evidence, 0, weights[0]), 1, weights[1])

    def log_wealth(after):
        pools, total, allowances = [side.pool for side in after.sides], 0.0, 0.0
        for pool, reference, visits in zip(pools, references, occupancy, strict=True):
            share, mean, allowance = pool.bound(np.arange(2), after.pooled_risk)
            total += pool.scale * visits * (share[0] * ROW @ reference - mean[0])
            allowances += allowance
        # The loss has the product's allowance at the larger scale, and the smaller bet's own for what that leaves.
        larger, smaller = sorted(pools, key=lambda pool: -pool.scale)
        product_odds = -np.log(after.pooled_risk * pools[1].share / 2)
        rest = smaller.log_odds(after.pooled_risk) * (1 / smaller.scale - 1 / larger.scale)
        assert allowances - after.shared_allowance == pytest.approx(product_odds / larger.scale + rest)
        return total

    assert 0.5 * (lower == "alike" and max(weights) < 1) < mean_over_batches(evidence, log_wealth) <= 1


@pytest.mark.parametrize("lower", LOWERS)
@pytest.mark.parametrize("occupancy", [(0.5, 0.5), (0.6, 0.4), (0.1, 0.7), (0.6, 0.0)], ids=str)
@pytest.mark.parametrize("fixed", [True, False], ids=["fixed penalty", "penalty by visit"])
def test_the_bet_on_a_difference_gains_nothing_on_average(lower, occupancy, fixed):
    references, most = (UPPER, LOWERS[lower]), np.outer(occupancy, BOTH)
    evidence, means = prepared(2, {0: references[0], 3: references[1]}), []

    def log_wealth(after):
        (bet,) = after.differences
        share, mean, allowance = bet.bound(1.0, most * (1e9 if fixed else 0))
        error = occupancy @ (share[0] * (np.array(references) @ ROW) - mean[:, 0])
        return bet.scale * (error - allowance)

    for weight in (0.3, 1.0, 30.0):
        bet = DifferenceBet.open((0, 3), most).narrowed(most, most - most[::-1] + 1e-3)
        means.append(mean_over_batches(evidence.with_difference(replace(bet, weight=weight * BOTH)), log_wealth))
    assert max(means) <= 1
    assert means[0] > 0.8 or (lower != "alike" and not fixed)  # so the penalty has little to spare


def test_the_shares_of_the_pooled_bets_fit_their_risk():
    evidence, shares = prepared(1, {}).pooling_optimum(), []
    for k in range(30):
        evidence = evidence.pooling_chosen(BOTH / (k + 1), BOTH, coupled=False)
        shares.append(evidence.sides[1].pool.share)
    assert evidence.sides[0].pool.share + sum(shares) <= 1
    for count in (2, 3, 10):
        evidence = prepared(count, {}).pooling_given(0, BOTH, BOTH)
        spent = (
            2 * count * evidence.sides[0].pool.share * evidence.pooled_risk + 2 * (count - 1) * evidence.difference_risk
        )
        assert spent == pytest.approx(2 * count * evidence.pooled_risk)


def true_occupancy(mdp, policy, discount):
    """Starts by pairs."""
    pairs = mdp.space.state_ptr[:-1] + policy
    chain, occupancy = mdp.P.toarray()[pairs], np.zeros((mdp.n_states, mdp.n_pairs))
    lazy = (chain + np.eye(mdp.n_states)) / 2
    occupancy[:, pairs] = (
        np.linalg.matrix_power(lazy, 4096) if discount is None else np.linalg.inv(np.eye(len(chain)) - discount * chain)
    )
    return occupancy


@pytest.fixture
def evidences(monkeypatch):
    """The evidence before each batch of a run."""
    seen, add = [], Evidence.add
    monkeypatch.setattr(Evidence, "add", lambda self, *batch: seen.append(self) or add(self, *batch))
    return seen


@pytest.mark.parametrize("first, then", [("tol", "max_loss"), ("max_loss", "tol")])
def test_a_new_goal_on_resuming_does_not_decide_which_bets_multiply(evidences, first, then):
    """Were they multiplied only after a lucky start of the bet on the optimum, the product would start above 1."""
    mdp = am.gallery.garnet(15, 3, 4, seed=1)
    early = am.learn(mdp, **{first: 0.004}, max_iterations=1)
    while evidences[-1].sides[0].pool is None:
        early = am.learn(mdp, **{first: 0.004}, max_iterations=early.iterations + 1, resume=early)
    assert not any("sides.1.pool" in name for name in early.memory)
    am.learn(mdp, **{then: 0.004}, resume=early)
    assert (evidences[-1].sides[1].pool.coupling is not None) == (first == "max_loss")


def test_the_optimum_is_not_pooled_where_saved_bets_have_spent_its_risk(evidences):
    mdp = am.gallery.garnet(15, 3, 4, seed=1)
    early = am.learn(mdp, tol=0.05)
    saved = {name: array for name, array in early.memory.items() if "sides.0.pool" not in name}
    (share,) = (name for name in saved if name.endswith("sides.1.pool.share"))
    saved[share] = np.array(0.25)  # after a first bet of 0.5, which leaves less than the optimum's 0.3
    assert am.learn(mdp, tol=0.01, resume=replace(early, memory=saved)).converged
    assert evidences[-1].sides[0].pool is None


@pytest.mark.parametrize("discount", [None, 0.9])
def test_an_optimal_policy_keeps_to_the_bounds_on_its_occupancy(evidences, discount):
    mdp, steps = am.gallery.garnet(15, 3, 4, seed=1), 1 / (1 - (discount or 0))
    found = am.learn(mdp, discount=discount, tol=0.004 * steps)
    truth = true_occupancy(mdp, am.solve(mdp, discount=discount, tol=1e-9).policy, discount).max(0)
    spare = evidences[-1].sides[0].pool.occupancy - truth
    assert found.converged and spare.min() >= 0 and np.median(spare[truth > 0]) < 0.2 * steps


@pytest.mark.parametrize("discount", [None, 0.9])
def test_two_policies_keep_to_the_bounds_on_their_surplus(evidences, discount):
    mdp, policies = am.gallery.garnet(8, 3, 4, seed=1), np.array([[0] * 8, [1] + [0] * 7, [2] * 8])
    am.compare(
        am.Simulator.from_model(mdp), dict(enumerate(policies)), discount=discount, tol=1e-6, max_samples=400_000
    )
    truth, bets = [true_occupancy(mdp, policy, discount) for policy in policies], evidences[-1].differences
    assert len(bets) == 4
    for bet in bets:
        ahead, behind = (truth[number // 2] for number in bet.sides)
        assert (bet.occupancy >= [ahead.max(0), behind.max(0)]).all()
        assert (bet.surplus >= [(ahead - behind).max(0), (behind - ahead).max(0)]).all()
    near = next(bet for bet in bets if bet.sides == (0, 3))
    assert np.median((near.surplus / near.occupancy.clip(1e-9))[0, 3::3]) < 0.5
