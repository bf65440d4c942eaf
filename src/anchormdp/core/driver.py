"""The one loop that runs every method: limits, progress, interruption, history and status."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import NotConverged
from anchormdp.core.solution import Record, Solution, Status
from anchormdp.core.space import Space

_USER_LIMITS = ("max_iterations", "max_samples", "max_seconds", "finished", "interrupted")
_HISTORY_LENGTH = 20_000


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A policy with its bounds, as methods see them: maximised, and with the policy as pair numbers."""

    pairs: Ints
    lower: Floats
    upper: Floats
    value: Floats | None = None  # the middle of the interval, unless the method knows better
    bias: Floats | None = None
    notes: tuple[str, ...] = ()
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # passed on as they are, as is `details`
    details: Mapping[str, Any] = field(default_factory=dict)


class Step(NamedTuple):
    """What a method knows after one more iteration."""

    lower: float  # the least lower bound of any state
    upper: float  # the greatest upper bound of any state
    gap: float  # no interval of `answer()` is wider
    tol: float  # the user's, or else the default at the answer's present scale
    answer: Callable[[], Answer]  # called once, for the last step; must survive an interrupted next step
    may_stop: bool = True  # False while a method's own rule says to go on, whatever the gap

    @classmethod
    def of(cls, answer: Answer, tol: float, *, may_stop: bool = True) -> Step:
        gap = float((answer.upper - answer.lower).max())
        return cls(float(answer.lower.min()), float(answer.upper.max()), gap, tol, lambda: answer, may_stop)


Steps = Generator[Step, None, None]


class Progress(NamedTuple):
    """What a `progress=` callback is told."""

    record: Record
    tol: float
    seconds: float
    seconds_left: float | None
    message: str


class Stop(Exception):
    """Raised inside a method to end the run with the last step's answer."""

    def __init__(self, status: Status, advice: str = "") -> None:
        super().__init__(status, advice)
        self.status, self.advice = status, advice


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

    iterations: int = 0
    samples: int = 0
    seconds_left: float | None = None
    history: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    last: Step | None = None
    _began: float = field(default_factory=time.monotonic)
    _stride: int = 1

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

    def pulse(self, message: str = "") -> None:
        """Report progress, and stop if time is up. A long step calls this as it goes."""
        if self.progress:
            self.progress(Progress(self._record(), self._step().tol, self.seconds, self.seconds_left, message))
        if self.max_seconds is not None and self.seconds >= self.max_seconds:
            raise Stop("max_seconds")

    def tick(self) -> None:
        """Count an iteration that leaves the bounds as they were."""
        self._accept(self._step())

    def unbounded(self, pairs: Ints) -> Step:
        """The step that stands until there is a better one: this policy, and nothing proved of it."""

        def answer() -> Answer:
            infinite = np.full(self.space.n_states, np.inf)
            shape = (self.criterion.horizon, len(infinite)) if self.criterion.horizon else infinite.shape
            return Answer(pairs=np.broadcast_to(pairs, shape), lower=-infinite, upper=infinite)

        return Step(-math.inf, math.inf, math.inf, self.tol or 0.0, answer)

    def drive(self, steps: Steps) -> Solution:
        """Take steps until the gap is within `tol`, a limit is met, or the method ends."""
        try:
            with closing(steps):
                for step in steps:
                    self._accept(step)
            stop = Stop("finished")
        except Stop as raised:
            stop = raised
        except KeyboardInterrupt:
            stop = Stop("interrupted")
        solution = self.solution(stop.status, stop.advice)
        if solution.status == "interrupted":
            warnings.warn(f"Interrupted at a gap of {solution.gap:.3g}. The bounds are valid.", stacklevel=3)
        if not solution.converged and solution.status not in _USER_LIMITS:
            reached = f"The gap is {solution.gap:.3g}, above tol = {solution.tol:.3g}."
            raise NotConverged(f"{reached} {stop.advice}".strip(), solution)
        return solution

    def solution(self, status: Status, advice: str = "") -> Solution:
        """The last step's answer, in the user's own sign and numbering."""
        step = self._step()
        answer, sign = step.answer(), self.criterion.sign
        converged = step.gap <= step.tol and status != "failed"
        value = np.clip(_middle(answer) if answer.value is None else answer.value, answer.lower, answer.upper)
        bias = answer.bias
        lower, upper = answer.lower, answer.upper
        if self.criterion.minimize:
            lower, upper, value, bias = 0 - upper, 0 - lower, 0 - value, None if bias is None else sign * bias + 0
        record = self._record()
        return Solution(
            space=self.space,
            criterion=self.criterion,
            policy=self.space.action[answer.pairs].astype(np.int64, copy=False),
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
            details=answer.details,
        )

    def _accept(self, step: Step) -> None:
        self.last = step
        self.iterations += 1
        if self.iterations % self._stride == 0:
            self.history.append(self._record())
            if len(self.history) >= _HISTORY_LENGTH:
                self.history, self._stride = self.history[::2], 2 * self._stride
        self.pulse()
        if step.may_stop and step.gap <= step.tol:
            raise Stop("converged")
        if self.max_iterations is not None and self.iterations >= self.max_iterations:
            raise Stop("max_iterations")

    def _step(self) -> Step:
        return self.last or self.unbounded(self.space.state_ptr[:-1])

    def _record(self) -> Record:
        step = self._step()
        lower, upper = (0 - step.upper, 0 - step.lower) if self.criterion.minimize else (step.lower, step.upper)
        return Record(self.iterations, self.samples, lower, upper, step.gap)


def _middle(answer: Answer) -> Floats:
    """The middle of each interval; zero, for the caller to clip, where an interval is infinite."""
    with np.errstate(invalid="ignore"):
        middle = 0.5 * answer.lower + 0.5 * answer.upper
    middle[~np.isfinite(middle)] = 0.0
    return middle
