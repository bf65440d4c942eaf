"""Batches of sweeps over the greedy policy's rows, which tune themselves to how the chain mixes."""

from __future__ import annotations

import math
from collections.abc import Mapping

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.search import tuning
from anchormdp.planning.search.ordering import is_scattered


class PartialEvaluation:
    """The evaluation step of modified policy iteration, with momentum where that helps.

    Momentum speeds up a chain that diffuses, and unsettles one that drifts or cycles: it is tried, then judged.
    """

    def __init__(self, bellman: Bellman) -> None:
        self.bellman = bellman
        self.overhead = min(len(bellman.reward) // bellman.n_states, 100) + 5  # of a backup and a copy, in sweeps
        self.spent = 0  # in sweeps, with that overhead
        self.rate = 0.0  # by which a sweep has lately shrunk the span of the residuals
        self.reached = math.inf  # that span, at the end of the last batch
        self._started = math.inf
        self._batch, self._cut = tuning.FIRST_BATCH, tuning.BATCH_CUT
        self._momentum, self._plain_rate, self._failed = 0.0, 0.0, False

    def advance(self, backup: Backup, goal: float, most: int | None = None) -> Vector:
        """Return the vector after sweeps that end when the residuals meet `goal`, or a backup would do more."""
        self._size_batch(backup)
        sweeper = self.bellman.operator.fix(backup.pairs)
        vector = backup.improved - backup.improved[0]  # a constant changes no bound, and would cost digits
        spare, gain, spans, since = self.bellman.xp.empty_like(vector), 0.0, [backup.span], 2
        enough = max(goal / 2, self._cut * backup.span, backup.rounding / 4)
        for count in range(most or self._batch):
            # Half steps stop the swings of a periodic chain, which nothing else damps without a discount.
            halve = count % 2 and self._failed and self._momentum == 0 and self.bellman.leak == 0
            low, high = sweeper.sweep(vector, gain, 0.5 if halve else 1.0, self._momentum if count > 1 else 0.0, spare)
            vector, spare, gain = spare, vector, (low + high) / 2
            spans.append(high - low)
            if not spans[-1] > enough:
                break
            if self._momentum and count >= since + tuning.MOMENTUM_TRIAL and self._falls_behind(spans):
                self._momentum, self._failed, since = self._momentum / 2 if self._momentum > 0.2 else 0.0, True, count
        self.spent += len(spans) - 1 + self.overhead
        self._started, self.reached = backup.span, spans[-1]
        self._tune_momentum(spans, max(min(len(spans) - since - 1, len(spans) * 2 // 3), 1))
        return vector

    def tuned(self) -> dict[str, float]:
        """Return all that it has learnt of the chain."""
        return {name: number for name, number in vars(self).items() if name != "bellman"}

    def restore(self, tuned: Mapping[str, float]) -> None:
        """Go on from what `tuned` returned."""
        vars(self).update({name: tuned.get(name, number) for name, number in self.tuned().items()})

    def is_settled(self, backup: Backup) -> bool:
        """Return whether the backup after a batch found little that the sweeps had not."""
        return backup.span < tuning.SETTLED * self.reached

    def is_scattered(self) -> bool:
        """Return whether moves go all over the model. On such a graph, a slow start says little about the end."""
        return self.bellman.problem.dynamics.stores_rows and is_scattered(self.bellman.rows)

    def _falls_behind(self, spans: list[float]) -> bool:
        """Return whether the last sweeps, with momentum, did clearly worse than plain ones would have."""
        pace = min(self.bellman.discount, self._plain_rate**0.5) ** tuning.MOMENTUM_TRIAL
        return spans[-1] >= spans[-1 - tuning.MOMENTUM_TRIAL] * pace

    def _size_batch(self, backup: Backup) -> None:
        """Set the length of the next batch, which grows while the policy is settled."""
        if self._started < math.inf:
            settled = self.is_settled(backup)
            self._batch = (
                min(max(2 * self._batch, 3 * self.overhead), tuning.LONGEST_BATCH) if settled else 2 * self.overhead
            )
            self._cut = 0.0 if settled else min(tuning.BATCH_CUT, (backup.span / self._started) ** 2)

    def _tune_momentum(self, spans: list[float], back: int) -> None:
        """Measure the rate over the last `back` sweeps, and raise the momentum if that is slow."""
        rate = (spans[-1] / spans[-1 - back]) ** (1 / back) if spans[-1 - back] > 0 else 0.0
        momentum = self._momentum
        self.rate = min(rate, self.bellman.discount) if back >= 3 else self.rate
        slow = rate > tuning.SLOW_RATE and (rate > tuning.SLOW_IF_SCATTERED or not self.is_scattered())
        if not self._failed and slow and rate**2 > momentum:
            # What plain sweeps would do to the slowest mode, and the momentum that suits it.
            self._plain_rate = min(max(self._plain_rate, rate + momentum / rate - momentum), self.bellman.discount)
            self._momentum = min((1 - math.sqrt(1 - self._plain_rate)) ** 2, tuning.MOST_MOMENTUM)
