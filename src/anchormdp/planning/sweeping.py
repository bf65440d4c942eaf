"""Batches of sweeps over the greedy policy's rows, which tune themselves to how the chain mixes."""

from __future__ import annotations

import math

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman

_FIRST_BATCH = 6
_SLOW_RATE = 0.8  # per sweep; above this, momentum is worth trying
_MOST_MOMENTUM = 0.75
_TRIAL = 5  # sweeps, over which momentum must keep up with plain sweeps


class Sweeping:
    """Momentum speeds up a chain that diffuses, and unsettles one that drifts or cycles: it is tried, then judged."""

    def __init__(self, bellman: Bellman) -> None:
        self.bellman = bellman
        self.overhead = min(len(bellman.reward) // bellman.n_states, 100) + 5  # of a backup and a copy, in sweeps
        self.spent = 0  # in sweeps, with that overhead
        self.rate = 0.0  # by which a sweep has lately shrunk the span of the residuals
        self.reached = math.inf  # that span, at the end of the last batch
        self._started = math.inf
        self._batch, self._cut = _FIRST_BATCH, 0.05
        self._momentum, self._plain_rate, self._burnt = 0.0, 0.0, False

    def advance(self, backup: Backup, most: int | None = None) -> Vector:
        """Sweep until the policy's residuals meet the goal, or until a backup would be of more use."""
        self._plan(backup)
        sweeper = self.bellman.operator.fix(backup.pairs)
        vector = backup.improved - backup.improved[0]  # a constant changes no bound, and would cost digits
        spare, gain, spans, since = self.bellman.xp.empty_like(vector), 0.0, [backup.span], 2
        enough = max(self.bellman.goal / 2, self._cut * backup.span, backup.rounding / 4)
        for count in range(most or self._batch):
            # Half steps stop the swings of a periodic chain, which nothing else damps without a discount.
            halve = count % 2 and self._burnt and self._momentum == 0 and self.bellman.leak == 0
            low, high = sweeper.sweep(vector, gain, 0.5 if halve else 1.0, self._momentum if count > 1 else 0.0, spare)
            vector, spare, gain = spare, vector, (low + high) / 2
            spans.append(high - low)
            if not spans[-1] > enough:
                break
            if self._momentum and count >= since + _TRIAL and spans[-1] >= spans[-1 - _TRIAL] * self._pace():
                self._momentum, self._burnt, since = self._momentum / 2 if self._momentum > 0.2 else 0.0, True, count
        self.spent += len(spans) - 1 + self.overhead
        self._started, self.reached = backup.span, spans[-1]
        self._judge(spans, max(min(len(spans) - since - 1, len(spans) * 2 // 3), 1))
        return vector

    def is_settled(self, backup: Backup) -> bool:
        """Whether the backup after a batch found little that the sweeps had not."""
        return backup.span < 1.5 * self.reached

    def _pace(self) -> float:
        return min(self.bellman.discount, self._plain_rate**0.5) ** _TRIAL

    def _plan(self, backup: Backup) -> None:
        """While the policy is settled, batches grow."""
        if self._started < math.inf:
            settled = self.is_settled(backup)
            self._batch = min(max(2 * self._batch, 3 * self.overhead), 500) if settled else 2 * self.overhead
            self._cut = 0.0 if settled else min(0.05, (backup.span / self._started) ** 2)

    def _judge(self, spans: list[float], back: int) -> None:
        rate = (spans[-1] / spans[-1 - back]) ** (1 / back) if spans[-1 - back] > 0 else 0.0
        momentum = self._momentum
        self.rate = min(rate, self.bellman.discount) if back >= 3 else self.rate
        if not self._burnt and rate > _SLOW_RATE and rate**2 > momentum:
            # What plain sweeps would do to the slowest mode, and the momentum that suits it.
            self._plain_rate = min(max(self._plain_rate, rate + momentum / rate - momentum), self.bellman.discount)
            self._momentum = min((1 - math.sqrt(1 - self._plain_rate)) ** 2, _MOST_MOMENTUM)
