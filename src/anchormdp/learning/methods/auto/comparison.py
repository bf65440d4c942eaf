"""Running the bets on the differences between the first of several policies and each other one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.difference import DifferenceBet
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.occupancies import occupancy_surplus
from anchormdp.learning.methods.auto.sides import bound_value
from anchormdp.learning.methods.auto.stakes import level_weights, outcome_variance
from anchormdp.learning.methods.auto.state import LearnerState


def with_differences(evidence: Evidence, state: LearnerState, pulse: Pulse) -> tuple[Evidence, LearnerState]:
    """Return the evidence with the bets placed, once every policy has a pooled bet, and renewed from time to time."""
    samples, pooled = float(evidence.counts.sizes.sum()), all(side.pool is not None for side in evidence.sides)
    if not (evidence.can_pool_differences and pooled and samples >= (state.surplus_at or 0)):
        return evidence, state
    return _renewed(evidence, state, pulse), replace(state, surplus_at=tuning.SURPLUS_GROWTH * samples)


def with_difference_stakes(evidence: Evidence, state: LearnerState, batch: Ints) -> Evidence:
    """Return the evidence with a weight, in each bet on a difference, for each draw of the coming `batch`."""
    counts, sizes = evidence.counts, np.maximum(evidence.counts.sizes, 1) + batch
    for bet in evidence.differences:
        visits, variance, weight = _visits(state, bet), outcome_variance(evidence, bet.sides[0]), np.zeros(len(sizes))
        both = np.add(*(evidence.sides[number].references[-1] for number in bet.sides))
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            joint = counts.by_pair(counts.frequency * (both[counts.successor] - counts.mean(both)[counts.pair]) ** 2)
            noise = bet.surplus.max(0) * np.sqrt(variance) + bet.occupancy.min(0) * np.sqrt(joint)
            pooled_variance = (np.minimum(noise**2, (bet.occupancy * visits).sum(0) * variance) / sizes).sum()
        if 1e-280 < pooled_variance < np.inf:
            pace = tuning.DIFFERENCE_PACE * np.sqrt(-2 * np.log(evidence.difference_risk) / pooled_variance)
            weight = level_weights(bet.sums[0], pace, visits.sum(0), batch, sizes, noise * (variance > 0))
        evidence = evidence.with_difference(replace(bet, weight=weight))
    return evidence


def pooled_leads(evidence: Evidence, state: LearnerState) -> dict[tuple[int, int], Floats]:
    """Return, for each bet on a difference, at least what its policy j earns above its policy k, under (j, k)."""
    if not (any(bet.scale > 0 for bet in evidence.differences) and np.isfinite(state.gap)):
        return {}
    evidence, leads = _renewed(evidence, state, lambda: None), {}
    for bet in (bet for bet in evidence.differences if bet.scale > 0):
        operators, allowance = evidence.pooled_difference(bet, _visits(state, bet))
        upper, lower = (
            bound_value(evidence, bellman, tuning.TIGHT / 4 * state.gap, lambda: None, state.sides[number].vector).bound
            for bellman, number in zip(operators, bet.sides, strict=True)
        )
        rounding = 8 * EPS * (abs(upper) + abs(lower) + allowance)
        leads[bet.sides[0] // 2, bet.sides[1] // 2] = upper + lower + allowance + rounding
    return leads


def _renewed(evidence: Evidence, state: LearnerState, pulse: Pulse) -> Evidence:
    """Return the evidence with all the bets, and with fresh bounds on how far the occupancies differ."""
    pools = [side.pool for side in evidence.sides[::2] if side.pool is not None]
    surplus = occupancy_surplus(evidence, state, [pool.policy for pool in pools if pool.policy is not None], pulse)
    placed = {bet.sides: bet for bet in evidence.differences}
    for j, k in surplus:
        sides, occupancy = (2 * j, 2 * k + 1), np.array([pools[j].occupancy, pools[k].occupancy])
        bet = placed.get(sides) or DifferenceBet.open(sides, occupancy)
        evidence = evidence.with_difference(bet.narrowed(occupancy, np.array([surplus[j, k], surplus[k, j]])))
    return evidence


def _visits(state: LearnerState, bet: DifferenceBet) -> Floats:
    return np.array([state.sides[number].visits for number in bet.sides])
