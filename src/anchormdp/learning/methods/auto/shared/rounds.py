"""The rounds of a run on outcomes: draw for every law, and bound the policies anew."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.core.steps import Step, Steps, Stop
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.shared.evidence import SharedDeclarations, SharedEvidence
from anchormdp.learning.certificate.shared.laws import ROUND_SIZES
from anchormdp.learning.errors import BoundsCrossed
from anchormdp.learning.methods.auto.allocation import within
from anchormdp.learning.methods.auto.shared.findings import Bounded, SharedFindings
from anchormdp.learning.methods.pacing import BUDGET
from anchormdp.learning.methods.task import Task

_ALL = 1e12  # outcomes: a source whose requests cost nothing is asked for all that it has
_MOST_GROWTH = 10.0  # of the outcomes in one round
_LEAST_PROGRESS = 0.8  # a tenfold sample that leaves more of the distance to the goal has stalled
_ROUNDING = 1e-9  # about the least gap that can be proved, as a share of the values


def shared_steps(
    task: Task,
    declared: SharedDeclarations,
    policies: tuple[Policy, ...],
    as_step: Callable[[SharedFindings], Step],
    patience: int,
) -> Steps:
    """Yield `as_step` of each round's findings, on the given `policies` or else on the best that the outcomes show."""
    monitor, sampler, memory = task.monitor, task.sampler, task.memory
    counts = memory.get("counts", np.zeros((declared.n_laws, declared.successor.shape[1])))
    band = (memory["band.low"], memory["band.high"]) if memory else None
    evidence = SharedEvidence(declared=declared, criterion=task.criterion, delta=task.delta, counts=counts, band=band)
    step, growth, progress = None, 1.0, math.inf
    if counts.any():
        monitor.stand_on(step := as_step(_review(task, evidence, policies, lambda: None)))
        monitor.stop_if_done()
    while True:
        if step is not None and sampler.costly:
            _check(task, step, patience, stalled=growth >= _MOST_GROWTH and progress > _LEAST_PROGRESS)
        growth, began = 1.0 if step is None else min(_growth_needed(step), _MOST_GROWTH), time.perf_counter()
        wanted = _next_sizes(evidence.counts.sum(axis=1), growth) if sampler.costly else np.full(len(counts), _ALL)
        batch = sampler.request(np.arange(len(counts)), within(wanted, sampler.remaining))
        if not len(batch.pairs):
            raise Stop("max_samples" if sampler.remaining == 0 else "finished")
        pace = (time.perf_counter() - began) / batch.draws.counts.sum()
        evidence = evidence.add(batch.pairs, batch.draws)
        # The first round is seen through whatever the time, so that there are bounds.
        last, step = step, as_step(_review(task, evidence, policies, monitor.pulse if step else lambda: None))
        progress = 1.0 if last is None or _distance(last) == math.inf else _distance(step) / _distance(last)
        needed = min(monitor.samples * _growth_needed(step), task.limits.max_samples or math.inf)
        monitor.announce(max(needed - monitor.samples, 0) * pace if needed < math.inf and sampler.costly else None)
        memory.update({"counts": evidence.counts, "band.low": evidence.laws.low, "band.high": evidence.laws.high})
        yield step


def _review(task: Task, evidence: SharedEvidence, policies: tuple[Policy, ...], pulse: Pulse) -> SharedFindings:
    if (evidence.laws.low > evidence.laws.high).any():
        raise _contradiction(task.delta)
    bounded = tuple(Bounded.of(evidence, policy, pulse) for policy in policies or (None,))
    if any((one.lower > one.upper).any() for one in bounded):
        raise _contradiction(task.delta)
    return SharedFindings(evidence, bounded, task.limits, task.evaluated)


def _contradiction(delta: float) -> BoundsCrossed:
    return BoundsCrossed(
        "No one law fits both the earlier outcomes and the later ones, so no bound can be trusted. The likely causes: "
        "the outcomes of one call share a random draw (pass size=n to every method of rng), or the sampler changed "
        f"during the run. A sound sampler does this with a chance below delta = {delta:g}. Mend it, and start afresh."
    )


def _distance(step: Step) -> float:
    """Return the factor by which the bounds miss the goal."""
    return max(_excess(step.gap, step.tol), _excess(step.loss, step.max_loss))


def _growth_needed(step: Step) -> float:
    """Return about the factor by which the outcomes must grow. A gap falls as its square root, and a loss as itself."""
    return max(min(_excess(step.gap, step.tol), 1e100) ** 2, _excess(step.loss, step.max_loss))


def _excess(amount: float, most: float) -> float:
    return 0.0 if most == math.inf or not amount else amount / most if most else math.inf


def _next_sizes(sizes: Floats, growth: float) -> Floats:
    """Return the draws that take every law to the next round size, where its set is sharpest."""
    aim = max(growth * sizes.max(), sizes.max() + 1)
    return (ROUND_SIZES[np.searchsorted(ROUND_SIZES, aim)] if aim <= ROUND_SIZES[-1] else 2 * sizes.max()) - sizes


def _check(task: Task, step: Step, patience: int, *, stalled: bool) -> None:
    """Raise `Stop` where more outcomes would be wasted."""
    samples, limits = task.monitor.samples, task.limits
    if stalled and step.gap <= _ROUNDING * max(abs(step.lower), abs(step.upper)) < math.inf:
        raise Stop("precision", "What is left is rounding, which more outcomes do not remove. Ask for less accuracy.")
    if stalled and samples >= patience:
        remedy = "name the states where a run ends in terminal=" if step.gap == math.inf else "give a discount"
        raise Stop(
            "stalled",
            f"The bounds are valid, but barely moved on the way to {samples:.2g} outcomes. A declared outcome that "
            "never comes stays possible, and may lead to a lasting trap, or a run may never end. Take impossible "
            f"outcomes out of outcomes=, or {remedy}. If an outcome is only very rare, go on with resume= and a larger "
            "methods.Auto(patience=...).",
        )
    hopeless = samples >= BUDGET or (samples >= patience and samples * _distance(step) > 10 * BUDGET)
    if hopeless and limits.max_samples is None and limits.max_seconds is None:
        raise Stop(
            "budget",
            f"Reaching it would take more than the default budget of {BUDGET:.0e} outcomes. Ask for less accuracy, "
            "or set max_samples or max_seconds and go on with resume=.",
        )
