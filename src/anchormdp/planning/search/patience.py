"""When a search by policy iteration has stalled."""

from __future__ import annotations

import math

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.planning.bellman import Backup, Bellman


class Patience:
    """Counts the steps in which the residuals do not shrink, and asks at the end whether the policy has moved on.

    A policy that creeps leaves ever more of its old actions behind. One that cycles, or follows rounding, does not.
    """

    def __init__(self, steps: int, shrinkage: float) -> None:
        self.steps, self._shrinkage = steps, shrinkage
        self._least, self._waited, self._outdone = math.inf, 0, 0
        self._old: Ints | None = None

    def has_stalled(self, bellman: Bellman, backup: Backup, span: float) -> bool:
        """Take note of a step that left this `span`, and return whether to give up."""
        self._waited += 1
        if self._old is None or span < self._shrinkage * self._least:
            self._least, self._waited, self._outdone, self._old = span, 0, 0, backup.pairs
        if self._waited < self.steps:
            return False
        download = bellman.operator.download
        advantage = download(backup.improved) - bellman.pair_values(backup.vector)[download(self._old)]
        before, self._outdone = self._outdone, int(np.count_nonzero(advantage > 4 * backup.rounding))
        self._waited = 0
        return self._outdone <= before
