"""Saying what a fixed plan of draws will cost on a simulator, and declining one that would take days."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from anchormdp.core.limits import Limits
from anchormdp.core.steps import Stop
from anchormdp.core.wording import time_span
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.methods.task import Task

BUDGET = 10**10  # samples from a simulator, where the user set no limit
_DAY = 86_400.0
_LONG_WAIT = 600.0


def unlimited(limits: Limits) -> bool:
    return limits.max_samples is None and limits.max_seconds is None and limits.max_iterations is None


class Pacer:
    """Times a simulator's draws. The clock can only end a run: it never changes what is drawn."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._timed, self._pace = 0, math.inf  # the fewest seconds a sample so far

    @contextmanager
    def timing(self, size: int) -> Iterator[None]:
        """Time the drawing of `size` samples of every pair."""
        began = time.perf_counter()
        yield
        self._timed += 1
        self._pace = min(self._pace, (time.perf_counter() - began) / (size * self._task.sampler.space.n_pairs))

    def draw(self, size: int) -> Draws:
        """Return `size` fresh draws of every pair."""
        with self.timing(size):
            return self._task.sampler.draw(np.arange(self._task.sampler.space.n_pairs), size)

    def announce(self, title: str, samples: float, total: float, *, chosen: bool = False) -> None:
        """Say that `title` draws `samples` of the `total` still to come, or stop if nobody would wait for them.

        A total that the user has `chosen` is a limit like any other.
        """
        monitor, limits = self._task.monitor, self._task.limits
        # The first draw may include starting workers or compiling the simulator, so it alone proves nothing.
        pace = self._pace if self._timed > 1 else None
        wait = "" if pace is None else f" (up to {time_span(total * pace)})"
        cost = f"{title} will draw about {samples:.2g} samples, of at least {total:.2g} still to come{wait}."
        remedy = 'method="auto" certifies the same tol from far fewer.'
        if unlimited(limits) and not chosen and (total > BUDGET or total * (pace or 0) > _DAY):
            raise Stop("budget", f"{cost} {remedy} To go on regardless, set max_samples or max_seconds.")
        if min(total, limits.max_samples or math.inf) * (pace or 0) > _LONG_WAIT and limits.max_seconds is None:
            warnings.warn(f"{cost} {remedy}", stacklevel=2)
        monitor.announce(None if pace is None else total * pace, cost)
        monitor.pulse()
