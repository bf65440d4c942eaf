"""The one loop that runs every method: limits, progress, interruption, history and status."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import Monitor, ProgressCallback
from anchormdp.core.solution import NotConverged, Solution, Status
from anchormdp.core.space import Space
from anchormdp.core.steps import Answer, Step, Steps, Stop

_USER_LIMITS = ("max_iterations", "max_samples", "max_seconds", "finished", "interrupted")


@dataclass(frozen=True, kw_only=True)
class Question:
    """What a run is asked, and what its result says whatever the method finds."""

    space: Space
    criterion: Criterion
    method: str
    delta: float | None = None  # None where the bounds are certain
    evaluated: bool = False  # whether the policy is given
    value_range: tuple[float, float] = (-math.inf, math.inf)  # what the rewards allow, if the bounds may pass it
    objective: Mapping[str, float] | None = None  # the weights of the measures, where the amounts have names
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    pair_probabilities: Floats | None = None  # of a given policy that is random
    look_up: Callable[[Ints, Ints], Ints] = np.take  # a caller may bring one that uses every core

    def monitor(self, limits: Limits, progress: ProgressCallback | None = None) -> Monitor:
        """Return the monitor of a new run."""
        first = Step.unbounded(self.space.state_ptr[:-1], self.criterion.horizon, limits.tol)
        return Monitor(limits, first, self.criterion.minimize, progress)


def drive(steps: Steps, question: Question, monitor: Monitor) -> Solution:
    """Return the solution after taking steps until the gap is within `tol`, a limit is met, or the method ends."""
    status: Status = "finished"
    advice = ""
    try:
        with closing(steps):
            for step in steps:
                monitor.accept(step)
    except Stop as stop:  # kept past this block, it and this frame would hold each other, and the run's arrays
        status, advice = stop.status, stop.advice
    except KeyboardInterrupt:
        status = "interrupted"
    solution = solution_so_far(question, monitor, status, advice)
    monitor.release()
    if solution.status == "interrupted":
        warnings.warn(f"Interrupted at a gap of {solution.gap:.3g}. The bounds are valid.", stacklevel=3)
    if not solution.converged and solution.status not in _USER_LIMITS:
        reached = f"The gap is {solution.gap:.3g}, above tol = {solution.tol:.3g}."
        if solution.gap <= solution.tol and solution.max_loss is not None:
            reached = f"The loss is proved to be at most {solution.loss:.3g}, above max_loss = {solution.max_loss:.3g}."
        raise NotConverged(f"{reached} {advice}".strip(), solution)
    return solution


def solution_so_far(question: Question, monitor: Monitor, status: Status, advice: str = "") -> Solution:
    """Return the best step's answer, in the user's own sign and numbering."""
    step, record = monitor.best, monitor.record
    answer, converged = step.answer(), step.converged and status != "failed"
    status = "finished" if status == "converged" else status  # only the gap can say that, never a method
    space = answer.space or question.space
    solution = Solution(
        space=space,
        criterion=question.criterion,
        **_results(answer, space, question),
        tol=step.tol,
        max_loss=step.max_loss if step.max_loss < math.inf else None,
        status="converged" if converged else status,
        method=step.method or question.method,
        iterations=monitor.iterations,
        samples=monitor.samples,
        delta=question.delta,
        evaluated=question.evaluated,
        history=(*monitor.history, *([] if monitor.history[-1:] == [record] else [record])),
        notes=(*question.notes, *answer.notes, *([advice] if advice and not converged else [])),
        details={**question.details, **answer.details},
        objective=question.objective,
    )
    return _with_measures(solution, answer)


def restated(solution: Solution, answer: Answer) -> Solution:
    """Return the solution of the same run for another policy that it bounded."""
    question = Question(space=solution.space, criterion=solution.criterion, method=solution.method)
    details = {name: entry for name, entry in solution.details.items() if name != "pair_probabilities"}
    results, details = _results(answer, solution.space, question), {**details, **answer.details}
    return _with_measures(replace(solution, **results, notes=answer.notes, details=details, measures={}), answer)


def _with_measures(solution: Solution, answer: Answer) -> Solution:
    """Return the solution with the measures that its answer has. No accuracy was asked of those."""

    def find(name: str) -> Solution:
        given = replace(solution, evaluated=True, objective={name: 1.0}, max_loss=None, history=())
        if solution.objective == given.objective:
            return given
        return restated(replace(given, tol=math.inf), answer.measures[name])

    return replace(solution, measures=LazyMeasures(answer.measures, find)) if answer.measures else solution


def _results(answer: Answer, space: Space, question: Question) -> dict[str, Any]:
    """Return the fields of a solution that describe the policy."""
    minimize, weights = question.criterion.minimize, answer.pair_probabilities
    lower, value, upper = _in_users_sign(answer, question.value_range, minimize)
    return {
        "policy": question.look_up(space.action, answer.pairs).astype(np.int64, copy=False),
        "pair_probabilities": question.pair_probabilities if weights is None else weights,
        "value": value,
        "lower": lower,
        "upper": upper,
        "bias": 0 - answer.bias if minimize and answer.bias is not None else answer.bias,
        "loss_bound": answer.loss,
        "starts": answer.starts,
        "columns": answer.columns,
    }


def _in_users_sign(answer: Answer, value_range: tuple[float, float], minimize: bool) -> Iterable[Floats]:
    """Return the lower bound, a value inside the interval, and the upper bound."""
    lower, value, upper = answer.lower, answer.value, answer.upper
    if value is None and lower.strides == upper.strides == (0,):  # one interval for all states
        lower, upper = lower[:1], upper[:1]
    if value is None:
        with np.errstate(invalid="ignore", over="ignore"):
            value = lower + (upper - lower) / 2
        value[~np.isfinite(value)] = 0.0
    value = np.fmin(np.fmax(value.clip(*value_range), lower), upper)  # which is infinite where both bounds are
    arrays = (0 - upper, 0 - value, 0 - lower) if minimize else (lower, value, upper)
    return arrays if len(lower) == len(answer.lower) else np.broadcast_to(arrays, (3, len(answer.lower)))
