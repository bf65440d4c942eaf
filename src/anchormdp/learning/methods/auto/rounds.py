"""One round's work: choose a policy, bound it, and prepare the evidence for the next batch."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from anchormdp.core.policies import Policy
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.allocation import policy_doubt, samples_forecast
from anchormdp.learning.methods.auto.caution import cautious_policy
from anchormdp.learning.methods.auto.comparison import with_differences
from anchormdp.learning.methods.auto.differences import with_loss
from anchormdp.learning.methods.auto.empirical import EmpiricalModel, Estimate
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.interval import Interval, bound_interval
from anchormdp.learning.methods.auto.multichain import Multichain
from anchormdp.learning.methods.auto.stakes import with_pools
from anchormdp.learning.methods.auto.state import LearnerState, Needs
from anchormdp.learning.sources.declaring import value_range


def review(
    evidence: Evidence, last: LearnerState, goal: Goal, pulse: Pulse, *, final: bool
) -> tuple[Evidence, LearnerState]:
    """Return the evidence, ready for the next batch, and the bounds that it proves. `final` says the samples end."""
    model, tight = EmpiricalModel(evidence, pulse), final or goal.distance(last) < 1.6
    given = [model.following(policy) for policy in goal.policies]
    if goal.evaluated:
        state, intervals = _bound(evidence, last, goal, [(estimate, estimate) for estimate in given], pulse, tight)
    else:
        favourite = model.best()
        own = given[0] if given else _choose(evidence, last, goal, favourite)
        state, intervals = _bound(evidence, last, goal, [(favourite, own)], pulse, tight)
        if final and not (given or goal.steered) and own is not favourite and goal.distance(state) > 1:
            state, intervals = _bound(evidence, state, goal, [(favourite, favourite)], pulse, tight)
    if goal.distance(state) > 1:
        earlier, (evidence, state) = state, with_pools(evidence, state, goal, intervals, pulse)
        evidence, state = with_differences(evidence, state, pulse)
        renewed = any(new.occupancy_at > old.occupancy_at for new, old in zip(state.sides, earlier.sides, strict=True))
        if renewed and goal.distance(state) < tuning.ENDGAME:  # the sharper bounds may save a round
            state, intervals = _bound(evidence, state, goal, [found.estimates for found in intervals], pulse, tight)
    return _prepare(evidence, state, goal, intervals)


def last_review(evidence: Evidence, goal: Goal, pulse: Pulse) -> LearnerState:
    """Return the bounds on the goal's policies, where no round came before and none is to follow."""
    model, state = EmpiricalModel(evidence, pulse), LearnerState.empty(evidence.declared.space, len(goal.policies))
    least, most = value_range(evidence.declared, evidence.criterion)  # on few samples, a search may prove less
    ends = (end + 1e-9 * abs(end) for end in (most, -least) * len(goal.policies))
    sides = (replace(side, bound=np.full_like(side.bound, end)) for side, end in zip(state.sides, ends, strict=True))
    state = replace(state, sides=tuple(sides))
    given = [model.following(policy) for policy in goal.policies]
    subjects = [(estimate if goal.evaluated else model.best(), estimate) for estimate in given]
    return _bound(evidence, state, goal, subjects, pulse, tight=True)[0]


def _choose(evidence: Evidence, last: LearnerState, goal: Goal, favourite: Estimate) -> Estimate:
    """Return the policy that the counts favour, or the one whose errors are being pooled if that is about as good."""
    if goal.steered:  # as in a log, some pairs stay thin however much they are wanted
        return favourite.model.following(cautious_policy(evidence, favourite.model.pulse).policy)
    pool = evidence.sides[1].pool
    if pool is None or last.actions is None or np.array_equal(last.actions, favourite.policy.numbers):
        return favourite
    kept = favourite.model.following(Policy(evidence.declared.space, last.actions))
    regret = (favourite.value - kept.value)[evidence.declared.owed].max()
    bearable = _bearable_regret(goal.distance(last)) * goal.width(last)
    return kept if pool.is_on(kept.weights) and regret <= bearable else favourite


def _bearable_regret(distance: float) -> float:
    """Return the share of the target that the pooled policy may lose, before a change of policy is the quicker way.

    With a regret r, the samples must grow by ((distance - r) / (1 - r))^2. A new bet starts from nothing.
    """
    distance = min(distance, tuning.COMMIT)
    afresh = math.sqrt(distance**2 + tuning.NEW_POOL)
    return float(np.clip((afresh - distance) / max(afresh - 1, 1e-9), *tuning.REGRETS))


def _bound(
    evidence: Evidence,
    last: LearnerState,
    goal: Goal,
    subjects: list[tuple[Estimate, Estimate]],
    pulse: Pulse,
    tight: bool,
) -> tuple[LearnerState, list[Interval]]:
    """Return the state with new bounds on each of `subjects`. All rounds' bounds hold together, so the best stay."""
    policy, earlier, loss = subjects[0][1].policy, list(last.sides), last.loss
    if not goal.policies and (last.actions is None or not np.array_equal(last.actions, policy.numbers)):
        earlier[1], loss = replace(earlier[1], bound=np.full(policy.n_states, np.inf)), np.inf
    intervals = [
        bound_interval(evidence, k, estimates, (earlier[2 * k], earlier[2 * k + 1]), goal, pulse, tight)
        for k, estimates in enumerate(subjects)
    ]
    furthest = max(intervals, key=lambda found: found.gap / (found.tol or 1) if goal.by_default else found.gap)
    unfinished = [found for found in intervals if found is furthest or found.gap > (goal.tol or found.tol)]
    state = replace(
        last,
        sides=tuple(side for found in intervals for side in found.sides),
        needs=replace(Needs.none(policy.n_pairs), cost=np.sum([found.cost for found in unfinished], axis=0)),
        actions=None if goal.policies else policy.numbers,
        gap=furthest.gap,
        loss=min(loss, furthest.loss),
        tol=furthest.tol,
        noise=furthest.noise,
        forecast=0.0,
    )
    if not goal.policies and not any(isinstance(search, Multichain) for search in furthest.searches):
        favourite = subjects[0][0]
        needs = replace(state.needs, doubt=policy_doubt(favourite, goal))
        state = replace(state, needs=needs, forecast=samples_forecast(favourite, state.sides[1].visits.sum()))
    if goal.max_loss is not None and state.loss > goal.max_loss:
        state = with_loss(evidence, state, goal, subjects[0][1], pulse)
    return state, intervals


def _prepare(
    evidence: Evidence, state: LearnerState, goal: Goal, intervals: list[Interval]
) -> tuple[Evidence, LearnerState]:
    """Return the evidence with fresh references, and the state with the pairs that a narrower gap needs."""
    samples, uncertain = evidence.counts.sizes.sum(), evidence.declared.uncertain
    closeness = min(goal.width(state) / state.gap, 1.0) if state.gap > 0 else 1.0
    renew = samples >= tuning.EPOCH_GROWTH * state.epoch_start
    # A pair that leads out of its strong component is taken only so often, and may be that much wider.
    harmless = intervals[0].estimates[0].model.leaving * min(state.gap, 1e300) * tuning.HARMLESS
    suspect, unsettled = np.zeros((2, len(uncertain)), bool)
    ends = (end for found in intervals for end in zip(found.searches, found.estimates, strict=True))
    for number, (search, estimate) in enumerate(ends):
        sign, pairs = search.bellman.sign, search.bellman.pairs
        vector, value = sign * estimate.vector, sign * estimate.value
        suspect[pairs] |= search.excess(vector, value, max(closeness, tuning.SUSPECT_CLOSENESS)) > harmless[pairs]
        unsettled[pairs] |= search.unsettled()
        if renew:
            reference = search.reference(vector, closeness**tuning.REFERENCE_POWER)
            gain = float(value.max()) if search.bellman.duration is not None else 0.0
            evidence = evidence.with_side(number, evidence.sides[number].along(reference, gain))
    needs = replace(state.needs, suspect=suspect & uncertain, unsettled=unsettled & uncertain)
    state = replace(state, needs=needs, epoch_start=samples if renew else state.epoch_start)
    return evidence, state
