"""The one loop that runs every method: limits, progress, interruption, history and status."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import NotConverged
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import Monitor, Progress, ProgressCallback
from anchormdp.core.solution import Record, Solution, Status
from anchormdp.core.space import Space
from anchormdp.core.steps import Answer, Step, Steps, Stop

_USER_LIMITS = ("max_iterations", "max_samples", "max_seconds", "finished", "interrupted")
_HISTORY_LENGTH = 20_000


@dataclass(frozen=True, kw_only=True)
class Question:
    """What a run is asked, and what its result says whatever the method finds."""

    space: Space
    criterion: Criterion
    method: str
    delta: float | None = None  # None where the bounds are certain
    evaluated: bool = False  # whether the policy is given
    value_range: tuple[float, float] = (-math.inf, math.inf)  # what the rewards allow, if the bounds may pass it
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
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
        raise NotConverged(f"{reached} {advice}".strip(), solution)
    return solution


def solution_so_far(question: Question, monitor: Monitor, status: Status, advice: str = "") -> Solution:
    """Return the best step's answer, in the user's own sign and numbering."""
    step, record, minimize = monitor.best, monitor.record, question.criterion.minimize
    answer, converged = step.answer(), step.converged and status != "failed"
    status = "finished" if status == "converged" else status  # only the gap can say that, never a method
    lower, value, upper = _in_users_sign(answer, question.value_range, minimize)
    return Solution(
        space=question.space,
        criterion=question.criterion,
        policy=question.look_up(question.space.action, answer.pairs).astype(np.int64, copy=False),
        value=value,
        lower=lower,
        upper=upper,
        bias=0 - answer.bias if minimize and answer.bias is not None else answer.bias,
        tol=step.tol,
        status="converged" if converged else status,
        method=step.method or question.method,
        iterations=monitor.iterations,
        samples=monitor.samples,
        delta=question.delta,
        evaluated=question.evaluated,
        history=(*monitor.history, *([] if monitor.history[-1:] == [record] else [record])),
        notes=(*question.notes, *answer.notes, *([advice] if advice and not converged else [])),
        columns=answer.columns,
        details={**question.details, **answer.details},
    )


@dataclass(kw_only=True)
class Run:
    """One call's settings and running totals. Methods update the totals; `drive` makes the `Solution`."""

    space: Space
    criterion: Criterion
    method: str
    tol: float | None = None
    delta: float | None = None
    evaluated: bool = False
    max_iterations: int | None = None
    max_samples: int | None = None
    max_seconds: float | None = None
    progress: Callable[[Progress], object] | None = None
    look_up: Callable[[Ints, Ints], Ints] = np.take  # a caller may bring one that uses every core

    value_range: tuple[float, float] = (-math.inf, math.inf)  # what the rewards allow, if the bounds may pass it
    iterations: int = 0
    samples: int = 0
    seconds_left: float | None = None
    message: str = ""  # shown with the progress until it is replaced
    history: list[Record] = field(default_factory=list)
    stride: int = 1  # iterations between records, which doubles whenever the history grows long
    notes: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    last: Step | None = None  # a method may set it, to the step that it starts from
    _earlier: Step | None = None  # the best step before `last`
    _began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        for name, check in (
            ("tol", check_number),
            ("max_seconds", check_number),
            ("max_iterations", check_count),
            ("max_samples", check_count),
        ):
            if (given := getattr(self, name)) is not None:
                setattr(self, name, check(name, given))
        if self.delta is not None:
            self.delta = check_number("delta", self.delta, "between 0 and 1, exclusive", lambda x: 0 < x < 1)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def best(self) -> Step:
        """The step that the run would return if it stopped here."""
        last = self.last or self.unbounded(self.space.state_ptr[:-1])
        return last if self._earlier is None or last.supersedes(self._earlier) else self._earlier

    def pulse(self) -> None:
        """Report progress, and stop if time is up. A long step calls this as it goes."""
        if self.progress:
            self.progress(Progress(self._record(), self.best.tol, self.seconds, self.seconds_left, self.message))
        if self.max_seconds is not None and self.seconds >= self.max_seconds:
            raise Stop("max_seconds")

    def tick(self) -> None:
        """Count an iteration that leaves the bounds as they were."""
        self._accept(self.last or self.best)

    def unbounded(self, pairs: Ints) -> Step:
        """The step that stands until there is a better one: this policy, and nothing proved of it."""

        def answer() -> Answer:
            infinite = np.full(self.space.n_states, np.inf)
            shape = (self.criterion.horizon, len(infinite)) if self.criterion.horizon else infinite.shape
            return Answer(pairs=np.broadcast_to(pairs, shape), lower=-infinite, upper=infinite)

        return Step(-math.inf, math.inf, math.inf, self.tol or 0.0, answer)

    def drive(self, steps: Steps) -> Solution:
        """Take steps until the gap is within `tol`, a limit is met, or the method ends."""
        status: Status = "finished"
        advice = ""
        try:
            with closing(steps):
                for step in steps:
                    self._accept(step)
        except Stop as stop:  # kept past this block, it and this frame would hold each other, and the run's arrays
            status, advice = stop.status, stop.advice
        except KeyboardInterrupt:
            status = "interrupted"
        solution = self.solution(status, advice)
        self.last = self._earlier = None  # steps lead back here, and a cycle would keep the model in memory
        if solution.status == "interrupted":
            warnings.warn(f"Interrupted at a gap of {solution.gap:.3g}. The bounds are valid.", stacklevel=3)
        if not solution.converged and solution.status not in _USER_LIMITS:
            reached = f"The gap is {solution.gap:.3g}, above tol = {solution.tol:.3g}."
            raise NotConverged(f"{reached} {advice}".strip(), solution)
        return solution

    def solution(self, status: Status, advice: str = "") -> Solution:
        """Return the best step's answer, in the user's own sign and numbering."""
        step = self.best
        answer, converged = step.answer(), step.gap <= step.tol and status != "failed"
        status = "finished" if status == "converged" else status  # only the gap can say that, never a method
        lower, value, upper = _in_users_sign(answer, self.value_range, self.criterion.minimize)
        bias = 0 - answer.bias if self.criterion.minimize and answer.bias is not None else answer.bias
        record = self._record()
        return Solution(
            space=self.space,
            criterion=self.criterion,
            policy=self.look_up(self.space.action, answer.pairs).astype(np.int64, copy=False),
            value=value,
            lower=lower,
            upper=upper,
            bias=bias,
            tol=step.tol,
            status="converged" if converged else status,
            method=self.method,
            iterations=self.iterations,
            samples=self.samples,
            delta=self.delta,
            evaluated=self.evaluated,
            history=(*self.history, *([] if self.history[-1:] == [record] else [record])),
            notes=(*self.notes, *answer.notes, *([advice] if advice and not converged else [])),
            columns=answer.columns,
            details={**self.details, **answer.details},
        )

    def _accept(self, step: Step) -> None:
        self._earlier, self.last = self.last and self.best, step
        self.iterations += 1
        if self.iterations % self.stride == 0:
            self.history.append(self._record())
            if len(self.history) >= _HISTORY_LENGTH:
                self.history, self.stride = self.history[::2], 2 * self.stride
        self.pulse()
        if step.may_stop and step.gap <= step.tol:
            raise Stop("converged")
        if self.max_iterations is not None and self.iterations >= self.max_iterations:
            raise Stop("max_iterations")

    def _record(self) -> Record:
        step = self.best
        lower, upper = (0 - step.upper, 0 - step.lower) if self.criterion.minimize else (step.lower, step.upper)
        return Record(self.iterations, self.samples, lower, upper, step.gap)


def _in_users_sign(answer: Answer, value_range: tuple[float, float], minimize: bool) -> Iterator[Floats]:
    """The lower bound, a value inside the interval, and the upper bound."""
    lower, value, upper = answer.lower, answer.value, answer.upper
    if value is None and lower.strides == upper.strides == (0,):  # one interval for all states
        lower, upper = lower[:1], upper[:1]
    if value is None:
        with np.errstate(invalid="ignore", over="ignore"):
            value = np.nan_to_num(lower + (upper - lower) / 2, copy=False, posinf=0.0, neginf=0.0)
    value = np.fmin(np.fmax(value.clip(*value_range), lower), upper)  # which is infinite where both bounds are
    for array in (0 - upper, 0 - value, 0 - lower) if minimize else (lower, value, upper):
        yield array if array.shape == answer.lower.shape else np.broadcast_to(array, answer.lower.shape)
