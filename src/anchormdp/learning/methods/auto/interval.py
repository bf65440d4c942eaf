"""Bounding one policy from both sides, and seeing what the gap is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, interval_widths
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.empirical import Estimate
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.search import Search, Usage, near_top
from anchormdp.learning.methods.auto.sides import open_side
from anchormdp.learning.methods.auto.state import SideState
from anchormdp.learning.methods.tolerance import ValueScale


@dataclass(frozen=True, kw_only=True)
class Interval:
    """One round's work on one interval. Each tuple has the upper end first."""

    estimates: tuple[Estimate, Estimate]  # of what each end bounds
    searches: tuple[Search, Search]
    sides: tuple[SideState, SideState]
    gap: float
    loss: float  # at most the gap
    tol: float  # the default
    noise: float  # how much of the gap the widths of the pairs' bounds explain
    cost: Floats  # by pair: its part of the gap


def bound_interval(
    evidence: Evidence,
    number: int,
    estimates: tuple[Estimate, Estimate],
    earlier: tuple[SideState, SideState],
    goal: Goal,
    pulse: Pulse,
    tight: bool,
) -> Interval:
    """Return new bounds on the policy of `estimates[1]`. The `earlier` ones are kept where they are better."""
    owed, policy = evidence.declared.owed, estimates[1].policy
    upper = open_side(evidence, 2 * number, policy if goal.evaluated else None, earlier[0], pulse)
    lower = open_side(evidence, 2 * number + 1, policy, earlier[1], pulse)
    narrow(upper, lower, owed, tuning.TIGHT if tight else tuning.LOOSE)
    above, below = np.minimum(upper.bound, earlier[0].bound), np.minimum(lower.bound, earlier[1].bound)
    widths, scale = interval_widths(-below, above), _value_scale(evidence, estimates[1], earlier[1])

    # Start from the states that are furthest from the accuracy that they are owed.
    allowed = np.maximum(scale.allowed_widths(-below, above), 1e-280) if goal.by_default else 1.0
    with np.errstate(invalid="ignore", over="ignore"):
        behind = np.where(owed, np.nan_to_num(widths / allowed, nan=np.inf, posinf=np.inf), -np.inf)
    start = near_top(behind, behind.max() / 20)
    gap = _at_stake(upper, lower, widths[start > 0].max())
    usages = upper.usage(start, gap), lower.usage(start, gap)
    return Interval(
        estimates=estimates,
        searches=(upper, lower),
        sides=(_side_state(earlier[0], above, upper, usages[0]), _side_state(earlier[1], below, lower, usages[1])),
        gap=float(widths[owed].max()),
        loss=float(np.minimum(widths, _coupled_loss(evidence, upper, lower))[owed].max()),
        tol=scale.tol(-below[owed], above[owed]),
        noise=float(usages[0].cost.sum() + usages[1].cost.sum()),
        cost=gap_attribution(evidence, (upper, lower), usages, estimates, start, gap),
    )


def gap_attribution(
    evidence: Evidence,
    searches: tuple[Search, Search],
    usages: tuple[Usage, Usage],
    estimates: tuple[Estimate, Estimate],
    start: Floats,
    gap: float,
) -> Floats:
    """Return each pair's part of the gap: its width times its visits, scaled to each bound's lead over its estimate."""
    space, owed = evidence.declared.space, start > 0
    cost, visits = np.zeros(space.n_pairs), np.zeros(space.n_states)
    for search, usage, estimate in zip(searches, usages, estimates, strict=True):
        value = search.bellman.sign * estimate.value
        one_gain = evidence.criterion.kind == "average" and search.bound.min() == search.bound.max()
        lead = search.bound[0] - value.max() if one_gain else (start[owed] * (search.bound - value)[owed]).sum()
        unexplained = max(min(lead, gap) - usage.cost.sum(), 0)
        shares = usage.cost if usage.cost.sum() > 0.1 * unexplained else usage.visits
        cost[search.bellman.pairs] += usage.cost + unexplained * (shares / (shares.sum() or 1))
        visits += np.add.reduceat(usage.visits, search.bellman.first) / (usage.visits.sum() or 1)
    if cost.sum() < 0.9 * gap:
        # The counts show no way from one side's states to the other's. Look for one where the optimist would.
        upper = searches[0].bellman
        cost[upper.pairs] += (gap - cost.sum()) * visits[upper.state] * usages[0].policy / 2
    return cost * evidence.declared.uncertain


def narrow(upper: Search, lower: Search, owed: Flags, share: float) -> None:
    """Improve both searches, until what is left to gain is about `share` of the gap."""
    aimed = np.inf
    while 0 < (gap := _at_stake(upper, lower, (upper.bound + lower.bound)[owed].max())) < aimed / 2:
        aimed = gap
        upper.improve(share * gap)
        lower.improve(share * gap)


def _coupled_loss(evidence: Evidence, upper: Search, lower: Search) -> Floats | float:
    """Return, by state, at least the optimum less the policy's value, where the two bets share one allowance."""
    if upper.bellman.pooled is None or lower.bellman.pooled is None or not evidence.shared_allowance:
        return np.inf
    rounding = 8 * EPS * (abs(upper.bound) + abs(lower.bound))
    return np.maximum(upper.bound + lower.bound - evidence.shared_allowance + rounding, 0)


def _at_stake(upper: Search, lower: Search, gap: float) -> float:
    """Return the gap or, where that is infinite, the size of the amounts."""
    if np.isfinite(gap):
        return max(float(gap), 0.0)
    amounts = np.concatenate([upper.bellman.reward, lower.bellman.reward, upper.bellman.end_values])
    return float(abs(amounts).max()) or 1.0


def _side_state(earlier: SideState, bound: Floats, search: Search, usage: Usage) -> SideState:
    visits = np.zeros(len(earlier.visits))
    visits[search.bellman.pairs] = usage.visits
    state = replace(earlier, bound=bound, visits=visits, step_width=float(usage.cost.sum() / (visits.sum() or 1)))
    if not np.isfinite(search.bound).all():  # that vector is no place to start from
        return state
    return replace(state, vector=search.backup.vector, gain=search.backup.gain)


def _value_scale(evidence: Evidence, estimate: Estimate, lower: SideState) -> ValueScale:
    """Return what the default tol is measured against. States that nothing leads to have no say."""
    counts, declared, criterion = evidence.counts, evidence.declared, evidence.criterion
    state, average = declared.space.state, criterion.kind == "average"
    entered = np.zeros(declared.space.n_states, bool)
    entered[counts.successor[(counts.counts > 0) & (counts.successor != state[counts.pair])]] = True
    entered &= ~declared.terminal
    pairs = (entered[state] | ~entered.any()) & evidence.needed
    taken = estimate.weights * (1e-9 + lower.visits if average else 1)
    mean, deviation = counts.reward.mean, np.sqrt(counts.reward.scatter / np.maximum(counts.sizes, 1))
    if (duration := estimate.model.duration) is not None:
        mean, deviation = mean / duration, deviation / duration
    paid = abs(np.append(mean, declared.end_values(1.0)))
    fallback = paid[paid > 0].min() if paid.any() else np.ptp(declared.reward_range or 0.0)
    ends = not average and (bool(declared.terminal.any()) or criterion.kind == "total")
    steps = 1.0 if average else min(1 / (1 - evidence.discount or 1e-18), criterion.horizon or np.inf)
    steps = min(steps, max(lower.visits.sum(), 1)) if ends else steps
    return ValueScale.of(mean[pairs], deviation[pairs], taken[pairs], steps, fallback, ends)
