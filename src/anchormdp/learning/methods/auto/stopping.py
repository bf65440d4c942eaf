"""When more samples would be wasted, and how long the rest may take."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Stop
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.state import Growth, LearnerState
from anchormdp.learning.methods.pacing import BUDGET
from anchormdp.learning.methods.task import Task
from anchormdp.learning.methods.tolerance import PRECISION

_MODEL_PATIENCE, _MODEL_BUDGET = 100, 10**15  # a run on a known model goes further, since its draws cost nothing
_LOOP_PATIENCE = 1e-3  # of the patience: the draws of each pair in a loop, before it is taken to be one
_GROWTH_PATIENCE, _LEAST_GROWING = 4e-5, 20  # rounds that find states: per sample of patience, and least
_WARNING_ROUNDS, _QUIET_ROUNDS = 5, 4  # such rounds before the user is told, and rounds without that end their count
_FINDING_DRAWS = 100  # of each pair: more than it takes to find the states, unless they keep coming
_MOST_SAMPLES = 2**53  # counts are exact up to here
_GO_ON = "go on with resume= and a larger methods.Auto(patience=...)"


def check(task: Task, evidence: Evidence, state: LearnerState, goal: Goal, patience: int) -> None:
    """Raise `Stop` where more samples would be wasted."""
    samples, free = task.monitor.samples, not task.sampler.costly
    patience, budget = (patience * _MODEL_PATIENCE, _MODEL_BUDGET) if free else (patience, BUDGET)
    if goal.policies and not goal.evaluated and _falls_short(state, goal):
        raise Stop("finished", "More samples would not close the gap: the proposed policy seems that far from optimal.")
    if evidence.criterion.kind == "total":
        looping = evidence.counts.sizes[state.needs.unsettled]
        if state.stuck >= patience or (state.stuck and len(looping) and looping.min() >= _LOOP_PATIENCE * patience):
            raise Stop("stalled", _unbounded_total(evidence, state))
    elif state.stuck >= patience:
        raise Stop("stalled", _several_gains(evidence, state))
    limited = task.limits.max_samples is not None or task.limits.max_seconds is not None
    _check_growth(evidence, state, samples, patience, limited)
    if not limited and (
        samples >= budget or (samples >= patience and _least_needed(samples, state, goal) > 10 * budget)
    ):
        raise Stop(
            "budget",
            f"Reaching it would take more than the default budget of {budget:.0e} samples. Ask for less accuracy, "
            "declare successors=, narrow the range of random rewards, or set max_samples or max_seconds and go on "
            "with resume=.",
        )
    if samples * 3 > _MOST_SAMPLES:
        raise Stop("precision", f"More than {_MOST_SAMPLES:.0e} samples cannot be counted exactly. Loosen tol.")


def growth_after(growth: Growth | None, found: bool, before: int) -> Growth | None:
    """Return the stretch of growth after a round that began at `before` samples; None once it has died down."""
    if growth is None:
        return Growth(since=before) if found else None
    if found:
        return replace(growth, rounds=growth.rounds + 1, quiet=0)
    return replace(growth, quiet=growth.quiet + 1) if growth.quiet < _QUIET_ROUNDS else None


def growth_warning(evidence: Evidence, state: LearnerState) -> str:
    """Return what to tell the user while the states have no end in sight; otherwise nothing."""
    if state.growth is None or state.growth.rounds < _WARNING_ROUNDS or state.growth.quiet > 1:
        return ""
    return (
        f"New states keep turning up, {evidence.declared.space.n_states:,} so far, and the bounds cannot close until "
        "all are found. Cap what grows in the state without end, such as a queue's length, or give a discount and a "
        "range of rewards."
    )


def _check_growth(evidence: Evidence, state: LearnerState, samples: int, patience: int, limited: bool) -> None:
    """Raise `Stop` if states have been turning up for many rounds or, without a limit, for many samples."""
    if state.growth is None or not (warning := growth_warning(evidence, state)):
        return
    spent = samples - state.growth.since >= max(patience, _FINDING_DRAWS * evidence.declared.space.n_pairs)
    if state.growth.rounds >= max(0 if spent and not limited else _GROWTH_PATIENCE * patience, _LEAST_GROWING):
        raise Stop("stalled", f"{warning} If the states do end, {_GO_ON}.")


def is_stuck(evidence: Evidence, state: LearnerState, goal: Goal) -> bool:
    """Return whether the bounds show no sign that they can close."""
    declared, kind = evidence.declared, evidence.criterion.kind
    settling = declared.min_probability is not None and (state.needs.unsettled & ~evidence.sets.complete).any()
    if kind == "total":
        return state.gap == math.inf and not (settling and declared.reward is not None)
    idle = state.noise <= state.gap / 4 and state.gap - state.noise > goal.width(state)
    return kind == "average" and idle and not settling and _separated(evidence, state)


def seconds_left(monitor: Monitor, state: LearnerState, goal: Goal, pace: float) -> float | None:
    """Return the time left if the gap goes on falling as a power of the samples, at `pace` seconds a sample."""
    gap, distance = state.gap, goal.distance(state)
    if goal.by_default and math.isfinite(gap):  # the default tol grows as the values are proved to be larger
        distance = min(distance, gap / (PRECISION * abs(np.add(*state.interval())).max() / 2 or math.inf))
    earlier = next((record for record in reversed(monitor.history) if 2 * gap <= record.gap < math.inf), None)
    if earlier is None or min(gap, earlier.samples) <= 0:
        return None
    power = min(max(math.log(monitor.samples / earlier.samples) / math.log(earlier.gap / gap), 1.5), 2)
    needed = min(monitor.samples * min(distance, 1e50) ** power, monitor.limits.max_samples or math.inf)
    return max(min((needed - monitor.samples) * pace, (monitor.limits.max_seconds or math.inf) - monitor.seconds), 0)


def _falls_short(state: LearnerState, goal: Goal) -> bool:
    """Return whether the gap of a proposed policy is its distance from the optimum, which samples cannot remove."""
    gap, tol = state.gap, goal.width(state)
    return not state.stuck and gap < math.inf and state.noise <= max(gap / 20, min(tol, gap / 4, gap - tol))


def _least_needed(samples: int, state: LearnerState, goal: Goal) -> float:
    """Return the samples that the goal would take even if the bounds fell as fast as 1 / samples; 0 if unknown."""
    if state.stuck or state.gap == math.inf:
        return 0.0
    if not goal.by_default:
        return samples * goal.distance(state)
    return samples * state.gap / (max(PRECISION * float(np.abs(state.interval()).max()), state.tol) or math.inf)


def _separated(evidence: Evidence, state: LearnerState) -> bool:
    """Return whether, for some interval, no transitions seen lead from the pessimist's states to the optimist's."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    counts, space = evidence.counts, evidence.declared.space
    for upper, lower in zip(state.sides[::2], state.sides[1::2], strict=True):
        own = (upper.visits + lower.visits > 0) if len(state.sides) > 2 else evidence.needed
        seen = (counts.counts > 0) & own[counts.pair]
        edges = space.state[counts.pair[seen]], counts.successor[seen]
        graph = csr_array((counts.counts[seen], edges), shape=(space.n_states, space.n_states))
        best, worst = (int(np.bincount(space.state, side.visits).argmax()) for side in (upper, lower))
        if best not in breadth_first_order(graph, worst, return_predecessors=False):
            return True
    return False


def _several_gains(evidence: Evidence, state: LearnerState) -> str:
    declared = evidence.declared
    remedy = "declare successors= or min_probability=, or give a discount"
    if declared.support is not None:
        remedy = "list only successors that are possible, or declare min_probability="
    return (
        f"The bounds are valid, but may never close: in the last {state.stuck:.2g} samples, no transition led from "
        "the states that set the worst case towards those that set the best. Either the gain differs between states "
        "(the model is multichain), or a very rare transition has not been seen yet, and samples cannot tell which. "
        f"For the first, {remedy}. For the second, {_GO_ON}."
    )


def _unbounded_total(evidence: Evidence, state: LearnerState) -> str:
    """Return why the total has no finite bound, and which declaration would give it one."""
    declared, looping = evidence.declared, np.flatnonzero(state.needs.unsettled)
    rare = f"If a way out is only very rare, {_GO_ON}."
    unpaid = looping[evidence.counts.reward.mean[looping] == 0]
    if not len(unpaid):
        place = f" through {declared.space.describe(looping[0])}" if len(looping) else ""
        return (
            f"The total seems to be infinite: a run can go on for ever{place}. Name the states where it ends in "
            f"terminal=, or leave out discount=1 for the long-run average. {rare}"
        )
    missing = ["the expected amounts, in reward= or cost="] * (declared.reward is None)
    missing += ["successors= or min_probability="] * (not evidence.sets.complete[unpaid].all())
    return (
        f"A run can circle for nothing through {declared.space.describe(unpaid[0])}, and samples cannot show that such "
        f"a loop never pays or leads on. To bound the total, declare {' and '.join(missing) or 'terminal='}, or give "
        f"a discount below 1. {rare}"
    )
