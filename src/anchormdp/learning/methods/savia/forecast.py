"""On a simulator, pricing each stage before it is paid for."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.methods.pacing import Pacer
from anchormdp.learning.methods.savia.recursion import RULE, Recursion, Stage
from anchormdp.learning.methods.task import Task

_PILOT = 64  # samples per pair
_LOOK_AHEAD = 256  # steps


class Forecaster:
    """SAMPLE(d, m), with the first few samples of a batch kept apart. A rehearsal on them prices the run.

    They count towards the batch like the rest, so no sample is spent on the forecast alone.
    """

    def __init__(self, task: Task, recursion: Recursion, *, doubling: bool) -> None:
        self._sampler, self._pacer = task.sampler, Pacer(task)
        self._recursion, self._doubling = recursion, doubling
        self._announced: Stage | None = None

    def sample(self, stage: Stage, vector: Floats, size: int) -> Floats:
        first = min(size, _PILOT)
        pilot = self._pacer.draw(first)
        if size > 1 and stage != self._announced:
            self._announced = stage
            self._pacer.announce(f"Stage {stage.number} (n = {stage.n})", *self._price(stage, pilot, first))
        total = _sums(pilot, vector)
        if size > first:
            with self._pacer.timing(size - first):
                total += (size - first) * self._sampler.mean(vector, size - first)
        return total / size

    def _price(self, stage: Stage, pilot: Draws, pilot_size: int) -> tuple[float, float]:
        """Return the samples of this stage, and of it together with those that must follow."""
        sizes: list[int] = []

        def rehearse(vector: Floats, size: int) -> Floats:
            sizes.append(size)
            return _sums(pilot, vector) / pilot_size

        iterate, enough = self._recursion.origin(), RULE * stage.epsilon
        while iterate.k < stage.n or (self._doubling and iterate.k < _LOOK_AHEAD and iterate.residual > enough):
            iterate = self._recursion.advance(stage, iterate, rehearse)

        def cost(n: int) -> float:
            # Past the rehearsal, naive batches stay level and recursive ones fade.
            beyond = max(n - iterate.k, 0) * (sizes[-1] if self._recursion.naive else 1)
            return float(sum(sizes[: n + 1]) + beyond) * self._sampler.space.n_pairs

        n, total = stage.n, cost(stage.n)
        needed = iterate.k * max(iterate.residual / enough, 1)  # the residual falls as 1/k
        while self._doubling and n < needed:
            n *= 2
            total += cost(n)
        return cost(stage.n), total


def _sums(draws: Draws, vector: Floats) -> Floats:
    return np.add.reduceat(vector[draws.successors] * draws.counts, draws.ptr[:-1])
