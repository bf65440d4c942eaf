"""The running totals of one run: its clock, its counts, its history and its best step."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from anchormdp.core.limits import Limits
from anchormdp.core.solution import Record
from anchormdp.core.steps import Step, Stop

_HISTORY_LENGTH = 20_000


class Progress(NamedTuple):
    """What a `progress=` callback is told."""

    record: Record
    tol: float
    seconds: float
    seconds_left: float | None
    message: str
    max_loss: float = math.inf


ProgressCallback = Callable[[Progress], object]


class Monitor:
    """Keeps count of a run, tells its watchers, and raises `Stop` at its limits. Only its own methods change it."""

    def __init__(self, limits: Limits, first: Step, minimize: bool, progress: ProgressCallback | None = None) -> None:
        """`first` is the step that stands until a method has a better one."""
        self.limits, self._minimize, self._watchers = limits, minimize, [progress] if progress else []
        self.best = self.last = first
        self.iterations = self.samples = 0
        self.history: list[Record] = []
        self.stride = 1  # iterations between records, which doubles whenever the history grows long
        self._message, self._began = "", time.monotonic()
        self._seconds_left: float | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def record(self) -> Record:
        """The best bounds so far, in the user's sign."""
        step = self.best
        lower, upper = (0 - step.upper, 0 - step.lower) if self._minimize else (step.lower, step.upper)
        return Record(self.iterations, self.samples, lower, upper, step.gap)

    def pulse(self) -> None:
        """Report progress, and stop if time is up. A long step calls this as it goes."""
        for watcher in self._watchers:
            timing = self.seconds, self._seconds_left
            watcher(Progress(self.record, self.best.tol, *timing, self._message, self.best.max_loss))
        if self.limits.max_seconds is not None and self.seconds >= self.limits.max_seconds:
            raise Stop("max_seconds")

    def accept(self, step: Step) -> None:
        """Count an iteration that ended in `step`, and stop if the run is done."""
        self.last, self.best = step, step if step.supersedes(self.best) else self.best
        self.iterations += 1
        if self.iterations % self.stride == 0:
            self.history.append(self.record)
            if len(self.history) >= _HISTORY_LENGTH:
                self.history, self.stride = self.history[::2], 2 * self.stride
        self.pulse()
        self.stop_if_done()

    def tick(self, count: int = 1) -> None:
        """Count iterations that leave the bounds as they were."""
        self.iterations += count - 1
        self.accept(self.last)

    def stop_if_done(self) -> None:
        """Stop if the last step meets its `tol`, or the iterations are used up."""
        if self.last.may_stop and self.last.converged:
            raise Stop("converged")
        if self.limits.max_iterations is not None and self.iterations >= self.limits.max_iterations:
            raise Stop("max_iterations")

    def stand_on(self, step: Step) -> None:
        """Make `step` the answer so far, without counting an iteration."""
        self.best = self.last = step

    def count_samples(self, drawn: int) -> None:
        self.samples += drawn

    def announce(self, seconds_left: float | None, message: str = "") -> None:
        """Set what is shown with the progress, until it is replaced."""
        self._seconds_left, self._message = seconds_left, message

    def watch(self, watcher: ProgressCallback) -> None:
        """Tell `watcher` of every pulse, before the others."""
        self._watchers.insert(0, watcher)

    def restore(self, iterations: int, samples: int, history: Sequence[Record], stride: int) -> None:
        """Go on from the totals of an earlier run."""
        self.iterations, self.samples, self.history, self.stride = iterations, samples, list(history), stride

    def release(self) -> None:
        """Let go of the steps. They lead back here, and such a cycle would keep the model in memory."""
        del self.best, self.last
        self._watchers.clear()
