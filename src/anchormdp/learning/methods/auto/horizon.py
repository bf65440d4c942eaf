"""The bound over a finite horizon, which needs no search: backward induction is exact."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.learning.certificate.bellman import Backup
from anchormdp.learning.certificate.horizon import horizon_bounds
from anchormdp.learning.methods.auto.search import Search, Setting, Usage

_MOST_KEPT = 2 * 10**7  # entries of worst cases. Over a longer horizon, one stands for several steps


class Induction(Search):
    """Bounds the value of `plan`, or else the optimum, over `horizon` steps."""

    def __init__(self, setting: Setting, horizon: int, plan: Policy | None) -> None:
        super().__init__(setting)
        self._horizon, self._given = horizon + self.bellman.declared.instant_start, plan is not None
        self._stride = 1 + horizon * (len(self.bellman.sets.row) + 8 * len(self.bellman.pairs)) // _MOST_KEPT
        steps = range(horizon - 1, -1, -1)
        backups = horizon_bounds(self.bellman, horizon, None if plan is None else map(plan.pair_weights, steps))
        self._kept: list[Backup] = []
        for step, backup in zip(range(self._horizon - 1, -1, -1), backups, strict=True):
            self.pulse()
            if step % self._stride == 0:
                self._kept.append(backup)
        self._kept.reverse()
        self.backup = self._kept[0]

    def improve(self, accuracy: float) -> None:
        """Leave the bound as it is."""

    def usage(self, start: Floats, gap: float) -> Usage:
        bellman, n = self.bellman, len(start)
        visits, cost = np.zeros((2, len(bellman.pairs)))
        for number, backup in enumerate(self._kept):
            width = self.widths(backup) * ~bellman.declared.terminal[bellman.state]
            policy = backup.policy if self._given else self.softened(backup, width)
            moves = self.moves(backup, policy)
            for _ in range(min(self._stride, self._horizon - number * self._stride)):
                taken = start[bellman.state] * policy
                visits, cost = visits + taken, cost + taken * width
                listed, escaped = (np.bincount(to, start[at] * chance, n + 1)[:n] for at, to, chance in moves)
                start = bellman.discount * (listed + escaped)
        return Usage(visits, cost, self.backup.policy)

    def excess(self, estimate: Floats, value: Floats, closeness: float) -> Floats:
        """Return the widths of the rows that some step's worst case comes near to taking."""
        widths = [(backup, self.widths(backup)) for backup in self._kept[:: max(len(self._kept) // 4, 1)]]
        return np.max([width * (self.softened(backup, width) > 0) for backup, width in widths], axis=0)

    def reference(self, estimate: Floats, closeness: float) -> Floats:
        """Return the mean of the steps' vectors, since each draw serves them all."""
        vector, unseen = np.mean([backup.vector for backup in self._kept], axis=0), self.bellman.unseen_reward
        steps = np.sum(self.bellman.discount ** np.arange(self._horizon // 2))
        return self.as_reference(vector, None if unseen is None else unseen * steps)
