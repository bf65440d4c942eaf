"""What a method hands to the driver: its answer after each iteration, or a reason to stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, interval_widths
from anchormdp.core.solution import Status
from anchormdp.core.space import Space


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A policy with its bounds, as methods see them: maximised, and with the policy as pair numbers."""

    pairs: Ints
    lower: Floats
    upper: Floats
    value: Floats | None = None  # the middle of the interval, unless the method knows better
    bias: Floats | None = None
    pair_probabilities: Floats | None = None  # of a policy that is random
    loss: float = math.inf  # at least what the policy loses, where that is proved to be less than the gap
    starts: Ints | None = None  # the states that the gap and the loss speak of; all, if None
    space: Space | None = None  # the states and actions, where they were found in the course of the run
    notes: tuple[str, ...] = ()
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # passed on as they are, as is `details`
    details: Mapping[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Answer] = field(default_factory=dict)  # bounds on each, under the same policy

    def knowing(self, known: Flags, values: Floats | float) -> Answer:
        """Return this answer with the value and both bounds of each `known` state set to its entry of `values`."""
        lower, upper = np.where(known, values, self.lower), np.where(known, values, self.upper)
        value = None if self.value is None else np.where(known, values, self.value)
        return replace(self, lower=lower, upper=upper, value=value)


class Step(NamedTuple):
    """What a method knows after one more iteration."""

    lower: float  # the least lower bound of any state
    upper: float  # the greatest upper bound of any state
    gap: float  # no interval of `answer()` is wider
    tol: float  # the user's, or else the default at the answer's present scale
    answer: Callable[[], Answer]  # called for the step that is returned; later steps must not change it
    may_stop: bool = True  # False while a method's own rule says to go on, whatever the gap
    method: str = ""  # how the step was found, where that says more than the method's name
    loss: float = math.inf  # at least what the policy loses
    max_loss: float = math.inf  # the most that the user allows
    latest: bool = False  # whether it replaces every earlier step, as its policy has had more samples

    @classmethod
    def of(cls, answer: Answer, tol: float, *, may_stop: bool = True) -> Step:
        gap = float(interval_widths(answer.lower, answer.upper).max())
        return cls(float(answer.lower.min()), float(answer.upper.max()), gap, tol, lambda: answer, may_stop)

    @classmethod
    def unbounded(cls, pairs: Ints, horizon: int | None, tol: float | None) -> Step:
        """Return the step that stands until there is a better one: this policy, and nothing proved of it."""

        def answer() -> Answer:
            infinite = np.full(pairs.shape[-1], np.inf)
            shape = (horizon, len(infinite)) if horizon else infinite.shape
            return Answer(pairs=np.broadcast_to(pairs, shape), lower=-infinite, upper=infinite)

        return cls(-math.inf, math.inf, math.inf, tol or 0.0, answer)

    @property
    def converged(self) -> bool:
        return self.gap <= self.tol and self.loss <= self.max_loss

    def revised(self, change: Callable[[Answer], Answer]) -> Step:
        """Return this step, with `change` applied to its answer if that is ever asked for."""
        return self._replace(answer=lambda: change(self.answer()))

    def supersedes(self, earlier: Step) -> bool:
        """Return whether this step is the better answer: narrower, within `tol`, or the end of a method's own plan."""
        completes = self.may_stop and (self.converged or not earlier.may_stop)
        return self.latest or completes or self.gap <= earlier.gap


Steps = Generator[Step, None, None]


class Stop(Exception):
    """Raised inside a method to end the run with the best answer so far."""

    def __init__(self, status: Status, advice: str = "") -> None:
        super().__init__(status, advice)
        self.status, self.advice = status, advice
