"""Running the pooled bets: when to place one and bound its occupancy, and how to weigh the next batch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.betting import WeightedSums
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.certificate.pooling import PooledBet
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.allocation import lasting_visits
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.interval import Interval
from anchormdp.learning.methods.auto.multichain import Multichain
from anchormdp.learning.methods.auto.occupancies import optimal_occupancy, policy_occupancy
from anchormdp.learning.methods.auto.search import Search
from anchormdp.learning.methods.auto.state import LearnerState, SideState

_LOG_ODDS_ALONE = 12.0  # about what a bet on one pair must win


def with_pools(
    evidence: Evidence, state: LearnerState, goal: Goal, intervals: list[Interval], pulse: Pulse
) -> tuple[Evidence, LearnerState]:
    """Return the evidence with a pooled bet on each policy that is there to stay, and fresh bounds on its occupancy."""
    declared, samples, sides = evidence.declared, evidence.counts.sizes.sum(), list(state.sides)
    if not (declared.listed and np.isfinite(state.gap)) or evidence.criterion.horizon:
        return evidence, state
    if not goal.evaluated and evidence.can_pool_optimum and evidence.has_risk_for_optimum:
        evidence, sides[0] = _pool_optimum(evidence, state, goal, intervals[0].searches[0], pulse)
    near = state.gap <= tuning.COMMIT * goal.width(state)
    settled = near or (bool(goal.policies) and samples >= 50 * declared.space.n_states)
    for k, interval in enumerate(intervals if settled else ()):
        policy, pool, last = interval.estimates[1].weights, evidence.sides[2 * k + 1].pool, sides[2 * k + 1]
        pool = pool if pool is not None and pool.is_on(policy) else None
        if isinstance(interval.searches[1], Multichain) or samples < _renewal(pool, last):
            continue
        occupancy = policy_occupancy(evidence, 2 * k + 1, policy, last.visits, pulse)
        sides[2 * k + 1] = replace(last, occupancy_at=samples)
        if not np.isfinite(occupancy).all():
            continue
        if goal.evaluated:
            evidence = evidence.pooling_given(k, policy, occupancy)
        else:
            evidence = evidence.pooling_chosen(policy, occupancy, coupled=goal.loss_binds)
    return evidence, replace(state, sides=tuple(sides))


def with_stakes(evidence: Evidence, state: LearnerState, goal: Goal, batch: Ints) -> Evidence:
    """Return the evidence with a weight, in each pooled bet, for each draw of the coming `batch`."""
    foresight = min((goal.max_samples or np.inf) / max(evidence.counts.sizes.sum() + batch.sum(), 1), tuning.FORESIGHT)
    for number, (side, known) in enumerate(zip(evidence.sides, state.sides, strict=True)):
        if side.pool is not None:
            width = _part_of_gap(side.pool, goal) * goal.width(state)
            weight = _weights(evidence, number, side.pool, known.visits, batch, width, foresight)
            evidence = evidence.with_side(number, replace(side, pool=replace(side.pool, weight=weight)))
    return evidence


def _pool_optimum(
    evidence: Evidence, state: LearnerState, goal: Goal, optimist: Search, pulse: Pulse
) -> tuple[Evidence, SideState]:
    """Return the evidence with the bet on the optimum placed or renewed, if it is time, and the upper side's state."""
    last, width, samples = state.sides[0], goal.width(state), evidence.counts.sizes.sum()
    if isinstance(optimist, Multichain) or not 0 < state.gap <= tuning.OPTIMUM_COMMIT * width:
        return evidence, last
    if evidence.most_steps > tuning.SHORT_EPISODES * state.sides[1].visits.sum():
        return evidence, last  # the stakes would have to suit a policy that never ends, and so be too small
    evidence = evidence.pooling_optimum(coupled=goal.loss_binds)
    # The bound on the occupancy goes with the gap, so it is renewed as that falls.
    due = not last.occupancy_gap or state.gap < tuning.OCCUPANCY_FALL * last.occupancy_gap
    if not (due and state.gap <= tuning.ENDGAME * width):
        return evidence, last
    evidence = evidence.pooling_optimum(optimal_occupancy(evidence, state, optimist, pulse))
    return evidence, replace(last, occupancy_at=samples, occupancy_gap=state.gap)


def _part_of_gap(pool: PooledBet, goal: Goal) -> float:
    """Return about the part of the target that a pooled bet's width should come to."""
    if goal.evaluated:
        return 0.45
    if pool.policy is not None:
        return 0.25
    return 0.6 if goal.loss_binds else 0.5  # in the loss, the policy's own bet takes less


def _weights(
    evidence: Evidence, number: int, pool: PooledBet, visits: Floats, batch: Ints, width: float, foresight: float
) -> Floats:
    """Return weights that add up to one scale in every pair.

    The pooled bound's width is about log odds / scale + scale * variance / 2. The scale suits that `width`, or else a
    run `foresight` times as long.
    """
    sizes, occupancy = np.maximum(evidence.counts.sizes, 1) + batch, pool.occupancy
    if pool.policy is None:  # go by where the optimist, and the bounds on the occupancy, will be at the end
        state = evidence.declared.space.state
        occupancy = np.minimum(occupancy, np.bincount(state, visits)[state] + tuning.FINAL_OCCUPANCY * visits.sum())
        visits = lasting_visits(evidence, visits, sizes)
    variance = outcome_variance(evidence, number)
    with np.errstate(over="ignore", under="ignore"):
        pooled_variance = (visits * occupancy * variance / sizes).sum()
    if not 1e-280 < pooled_variance < np.inf:
        return np.zeros(len(sizes))
    best_now = np.sqrt(2 * pool.log_odds(evidence.pooled_risk) / pooled_variance)
    pace = np.clip(width / pooled_variance, best_now / np.sqrt(foresight), best_now)
    return level_weights(pool.sums, pace, visits, batch, sizes, occupancy * np.sqrt(variance))


def outcome_variance(evidence: Evidence, number: int) -> Floats:
    """Return, by pair, a generous estimate of the variance of a side's outcomes; 0 where none was scored."""
    sums, before = evidence.sides[number].bets.sums, np.maximum(evidence.counts.sizes, 1)
    inverse_reach = sums.weights.sum(0) / before
    with np.errstate(over="ignore", under="ignore", divide="ignore"):
        return np.where(inverse_reach > 0, (sums.squares + 1) / before / inverse_reach**2, 0)


def level_weights(sums: WeightedSums, pace: float, visits: Floats, batch: Ints, sizes: Floats, noise: Floats) -> Floats:
    """Return the weights that bring every pair up to one scale, which grows by `pace` times the samples' growth.

    `sizes` includes the batch. `noise` is about the deviation of what a weight of 1 wins on one draw.
    """
    held, scored = sums.weights.sum(0), noise > 0
    scale = held.max() + pace * (visits * batch / sizes)[scored].sum() / visits[scored].sum()
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        # Past the stake of a bet on the pair alone, pooling would widen its bound.
        alone = np.sqrt(2 * _LOG_ODDS_ALONE / sizes) / noise
        return np.where(scored & (batch > 0), np.minimum((scale - held) / batch, alone), 0)


def _renewal(pool: PooledBet | None, last: SideState) -> float:
    """Return the samples at which a policy's occupancy is next worth bounding."""
    if pool is None:
        return last.occupancy_at * 1.1
    least = (np.maximum(last.visits, last.visits.sum() / tuning.GROUPS) * last.visits).sum()
    return last.occupancy_at * tuning.OCCUPANCY_GROWTH[bool((pool.occupancy * last.visits).sum() <= 3 * least)]
