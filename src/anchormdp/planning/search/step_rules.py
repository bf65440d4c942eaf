"""Rules that watch the steps of policy iteration: when to look for traps, and how accurately to solve."""

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.planning.search import tuning


class TrapRule:
    """When to look for traps: once steps creep, and have cost more than the search would."""

    def __init__(self, nonzeros: int) -> None:
        self.least_span = self.least_damping = np.inf
        self._steps_stuck, self._work, self._due = 0, 0, tuning.STEERING_WORK * nonzeros

    def charge(self, work: int) -> None:
        self._work += work

    def creeps(self, span: float, damping: float, few_changes: bool) -> bool:
        """Take note of a step, and return whether the last few have changed little."""
        self._steps_stuck = self._steps_stuck + 1 if few_changes and span > self.least_span / 2 else 0
        self.least_span, self.least_damping = min(self.least_span, span), min(self.least_damping, damping)
        return self._steps_stuck >= tuning.STUCK_STEPS

    def is_due(self) -> bool:
        return self._work > self._due

    def postpone(self) -> None:
        self._due = 3 * self._work  # a bad guess is repeated ever more rarely


class Forcing:
    """The share of its residuals that an iterative solve may leave. It shrinks while the policy swings to no avail.

    Where runs are long, a rough solve can overrate a trap, and the next policy then heads for it.
    """

    def __init__(self) -> None:
        self._share, self._least_span, self._swings = tuning.FORCING, np.inf, 0

    def note(self, span: float, many_changes: bool) -> None:
        """Take note of a step."""
        if span < self._least_span / 2:
            self._least_span = span
        elif many_changes:
            self._swings += 1
            if self._swings > tuning.FREE_SWINGS:
                self._share = max(self._share / 3, tuning.LEAST_FORCING)

    def accuracy(self, residuals: Floats, size: float) -> float:
        """Return the most that a solve may leave of residuals whose largest magnitude is `size`.

        Judged by that alone, it could leave a smooth error under the peaks, which misleads the next policy everywhere.
        """
        return self._share * size * float(np.std(residuals / size)) if size else 0.0
