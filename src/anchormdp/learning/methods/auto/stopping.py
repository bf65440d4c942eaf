"""When to stop: the default tol, the stall rule, the budget, and the time left."""

from __future__ import annotations

import math

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Stop
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto.allocation import Blame
from anchormdp.learning.methods.auto.state import LearnerState
from anchormdp.learning.methods.tolerance import PRECISION, ValueScale


def target(monitor: Monitor, standing: LearnerState) -> float:
    """The user's tol, or the default at the size that the answer is proven to have."""
    return monitor.limits.tol or ValueScale(standing.shared, standing.floor).tol(standing.lower, standing.upper)


def value_scale(evidence: Evidence, policy: Floats, visits: Floats) -> ValueScale:
    """Return what the default tol is measured against. States that nothing leads to have no say."""
    tally, optimist, pessimist = evidence.tally, *evidence.questions
    state = optimist.space.state
    entered = np.zeros(optimist.space.n_states, bool)
    entered[tally.successor[(tally.counts > 0) & (tally.successor != state[tally.pair])]] = True
    pairs = (entered[state] | ~entered.any()) & evidence.needed
    deviation = np.sqrt(tally.scatter / np.maximum(tally.sizes, 1))
    taken = policy * 1e-9 + visits if optimist.discount == 1 else policy
    paid = abs(tally.reward[tally.reward != 0])
    fallback = paid.min() if len(paid) else (optimist.best_reward or 0) + (pessimist.best_reward or 0)
    return ValueScale.of(
        tally.reward[pairs], deviation[pairs], taken[pairs], 1 / (1 - optimist.discount or 1), fallback
    )


def separated(evidence: Evidence, blame: Blame) -> bool:
    """Whether no transitions seen lead from where the pessimist expects to be to where the optimist does."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    tally, space = evidence.tally, evidence.questions[0].space
    seen = tally.counts > 0
    edges = space.state[tally.pair[seen]], tally.successor[seen]
    graph = csr_array((tally.counts[seen], edges), shape=(space.n_states, space.n_states))
    best, worst = (int(np.bincount(space.state, visits).argmax()) for visits in blame.visits)
    return best not in breadth_first_order(graph, worst, return_predecessors=False)


def stalled(standing: LearnerState) -> Stop:
    return Stop(
        "stalled",
        f"The bounds are valid, but may never close: in the last {standing.stuck:.2g} samples, no transition led from "
        "the states that set the worst case towards those that set the best. Either the gain differs between states "
        "(the model is multichain), or a very rare transition has not been seen yet, and samples cannot tell which. "
        "For the first, give a discount or leave out the states that the system never enters. For the second, go on "
        "with resume= and a larger methods.Auto(patience=...).",
    )


def falls_short(monitor: Monitor, standing: LearnerState) -> Stop | None:
    """Stop where the gap of a proposed policy is its distance from the optimum, which samples cannot remove."""
    gap, tol = standing.gap, target(monitor, standing)
    if standing.stuck or standing.noise > max(gap / 20, min(tol, gap / 4, gap - tol)):
        return None
    return Stop("finished", "More samples would not close the gap: the proposed policy seems that far from optimal.")


def over_budget(monitor: Monitor, standing: LearnerState, budget: float, patience: float) -> Stop | None:
    """Stop at the budget, or once even a gap that fell as fast as 1 / samples would need ten times the budget."""
    largest = max(float(abs(standing.lower).max()), float(abs(standing.upper).max()), float(standing.floor))
    least_needed = monitor.samples * standing.gap / (monitor.limits.tol or PRECISION * largest or math.inf)
    hopeless = monitor.samples >= patience and least_needed >= 10 * budget and not standing.stuck
    if monitor.samples < budget and not hopeless:
        return None
    return Stop(
        "budget",
        f"Reaching it would take more than the default budget of {budget:.0e} samples. Loosen tol, declare "
        "successors=, narrow the range of random rewards, or set max_samples or max_seconds and go on with resume=.",
    )


def seconds_left(monitor: Monitor, standing: LearnerState, pace: float) -> float | None:
    """Extrapolate the gap as a power of the samples, at `pace` seconds a sample."""
    gap, middle = standing.gap, float(abs(standing.lower + standing.upper).max()) / 2
    tol = monitor.limits.tol or PRECISION * max(middle, float(standing.floor))
    earlier = next((record for record in reversed(monitor.history) if 2 * gap <= record.gap < math.inf), None)
    if earlier is None or min(gap, tol, earlier.samples) <= 0:
        return None
    power = min(max(math.log(monitor.samples / earlier.samples) / math.log(earlier.gap / gap), 1.5), 2)
    needed = min(monitor.samples * min(gap / tol, 1e50) ** power, monitor.limits.max_samples or math.inf)
    return max(min((needed - monitor.samples) * pace, (monitor.limits.max_seconds or math.inf) - monitor.seconds), 0)
