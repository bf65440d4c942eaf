"""Running the pooled bets: when to place one, bounding its policy's occupancy, and weighing the next batch."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.certificate.pooling import PooledBet
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.interval import Interval
from anchormdp.learning.methods.auto.multichain import Multichain
from anchormdp.learning.methods.auto.sides import bound_value
from anchormdp.learning.methods.auto.state import LearnerState, SideState

_LOG_ODDS_ALONE = 12.0  # about what a bet on one pair must win


def with_pools(
    evidence: Evidence, state: LearnerState, goal: Goal, intervals: list[Interval], pulse: Pulse
) -> tuple[Evidence, LearnerState]:
    """Return the evidence with a pooled bet on each policy that is there to stay, and fresh bounds on its occupancy."""
    declared, samples, sides = evidence.declared, evidence.counts.sizes.sum(), list(state.sides)
    near = state.gap <= tuning.COMMIT * goal.width(state)
    settled = near or (bool(goal.policies) and samples >= 50 * declared.space.n_states)
    if not (declared.listed and settled and np.isfinite(state.gap)) or evidence.criterion.horizon:
        return evidence, state
    for k, interval in enumerate(intervals):
        policy, pool, last = interval.estimates[1].weights, evidence.sides[2 * k + 1].pool, sides[2 * k + 1]
        pool = pool if pool is not None and np.array_equal(pool.policy, policy) else None
        if isinstance(interval.searches[1], Multichain) or samples < _renewal(pool, last):
            continue
        occupancy = occupancy_bounds(evidence, 2 * k + 1, policy, last.visits, pulse)
        sides[2 * k + 1] = replace(last, occupancy_at=samples)
        if np.isfinite(occupancy).all():
            for number in (2 * k, 2 * k + 1) if goal.evaluated else (2 * k + 1,):
                side = evidence.sides[number].pooling(policy, occupancy, only=bool(goal.policies))
                evidence = evidence.with_side(number, side)
    return evidence, replace(state, sides=tuple(sides))


def occupancy_bounds(evidence: Evidence, number: int, policy: Floats, visits: Floats, pulse: Pulse) -> Floats:
    """Return, by pair, at least the policy's true occupancy from any start. `visits` estimates it.

    A state is visited no more than its group, whose occupancy is the policy's value for a reward of 1 in the group.
    """
    bellman, declared = evidence.bellman(number, policy), evidence.declared
    by_state = np.add.reduceat(visits, declared.space.state_ptr[:-1]) * ~declared.terminal
    order = np.argsort(-by_state, kind="stable")
    before = (np.cumsum(by_state[order]) - by_state[order]) / (by_state.sum() or 1)
    group, most = np.empty(len(order), int), np.zeros(len(order))
    group[order] = np.minimum(before * tuning.GROUPS, tuning.GROUPS - 1)
    for label in np.unique(group):
        members = group == label
        accuracy = 0.2 * by_state[members].sum() + 0.01 * by_state.sum()
        most[members] = bound_value(evidence, bellman.paying(1.0 * members[bellman.state]), accuracy, pulse).bound.max()
    if evidence.criterion.kind != "average":
        most[declared.terminal] = 0.0
    return np.where(policy > 0, most[declared.space.state], 0.0) * policy * (1 + 1e-9)


def with_stakes(evidence: Evidence, state: LearnerState, goal: Goal, batch: Ints) -> Evidence:
    """Return the evidence with a weight, in each pooled bet, for each draw of the coming `batch`."""
    width = (0.45 if goal.evaluated else 0.25) * goal.width(state)  # about the part of the gap that a pool should take
    foresight = min((goal.max_samples or np.inf) / max(evidence.counts.sizes.sum() + batch.sum(), 1), tuning.FORESIGHT)
    for number, (side, known) in enumerate(zip(evidence.sides, state.sides, strict=True)):
        if side.pool is not None:
            pool = replace(
                side.pool, weight=_weights(evidence, number, side.pool, known.visits, batch, width, foresight)
            )
            evidence = evidence.with_side(number, replace(side, pool=pool))
    return evidence


def _weights(
    evidence: Evidence, number: int, pool: PooledBet, visits: Floats, batch: Ints, width: float, foresight: float
) -> Floats:
    """Return weights that add up to one scale in every pair.

    The pooled bound's width is about log odds / scale + scale * variance / 2. The scale suits that `width`, or else a
    run `foresight` times as long.
    """
    sums, before = evidence.sides[number].bets.sums, np.maximum(evidence.counts.sizes, 1)
    sizes, inverse_reach = before + batch, sums.weights.sum(0) / before
    scored = (inverse_reach > 0) & (pool.occupancy > 0)
    with np.errstate(over="ignore", under="ignore", divide="ignore", invalid="ignore"):
        variance = np.where(scored, (sums.squares + 1) / before / inverse_reach**2, 0)
        pooled_variance = (visits * pool.occupancy * variance / sizes).sum()
        if not 1e-280 < pooled_variance < np.inf:
            return np.zeros(len(sizes))
        best_now = np.sqrt(-2 * np.log(evidence.pooled_risk * pool.share) / pooled_variance)
        pace = np.clip(width / pooled_variance, best_now / np.sqrt(foresight), best_now)
        held = pool.sums.weights.sum(0)
        scale = held.max() + pace * (visits * batch / sizes)[scored].sum() / visits[scored].sum()
        # Past the stake of a bet on the pair alone, pooling would widen its bound.
        alone = np.sqrt(2 * _LOG_ODDS_ALONE / (sizes * variance)) / pool.occupancy
        return np.where(scored & (batch > 0), np.minimum((scale - held) / batch, alone), 0)


def _renewal(pool: PooledBet | None, last: SideState) -> float:
    """Return the samples at which the occupancy is next worth bounding."""
    if pool is None:
        return last.occupancy_at * 1.1
    least = (np.maximum(last.visits, last.visits.sum() / tuning.GROUPS) * last.visits).sum()
    return last.occupancy_at * tuning.OCCUPANCY_GROWTH[bool((pool.occupancy * last.visits).sum() <= 3 * least)]
