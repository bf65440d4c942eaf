"""What learners draw from."""

from __future__ import annotations

from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.driver import Run, Stop
from anchormdp.learning.draws import Draws
from anchormdp.model.mdp import MDP

__all__ = ["Draws", "Sampler"]


class Sampler:
    """Hides the probabilities and counts the draws. It speaks in pair numbers, and in rewards to be maximised."""

    def __init__(self, source: Any, run: Run, seed: int) -> None:
        self._source, self._run, self._seed, sign = source, run, seed, run.criterion.sign
        self.space = source.space
        self.black_box = not isinstance(source, MDP)
        self.reward: Floats | None = None if source.reward is None else sign * source.reward
        span = source.reward_range if self.black_box else None
        self.reward_range = None if span is None else (min(sign * x for x in span), max(sign * x for x in span))
        self.support: tuple[Ints, Ints] | None = source.support if self.black_box else None
        self.calls = 0

    @property
    def samples(self) -> int:
        return self._run.samples

    @property
    def remaining(self) -> int | None:
        return None if self._run.max_samples is None else max(self._run.max_samples - self.samples, 0)

    def draw(self, pairs: Ints, sizes: Ints) -> Draws:
        """`sizes[i]` fresh draws of `pairs[i]`."""
        total = sum(np.asarray(sizes).tolist())
        if self.remaining is not None and total > self.remaining:
            raise Stop("max_samples")
        self._run.pulse()
        self.calls += 1
        rng = np.random.default_rng([self._seed, self.calls])
        rows = [self._row(int(p), int(n), rng) for p, n in zip(pairs, sizes, strict=True)]
        self._run.samples += total
        return Draws(np.cumsum([0, *(len(row[0]) for row in rows)]), *map(np.concatenate, zip(*rows, strict=True)))

    def mean(self, vector: Floats, size: int) -> Floats:
        """For every pair, the mean of `vector` over `size` fresh successors."""
        draws = self.draw(np.arange(self.space.n_pairs), np.full(self.space.n_pairs, size))
        return np.add.reduceat(vector[draws.successors] * draws.counts, draws.ptr[:-1]) / size

    def _row(self, pair: int, n: int, rng: np.random.Generator) -> tuple[Any, ...]:
        source, space = self._source, self.space
        if not self.black_box:
            row = slice(*source.rows.indptr[pair : pair + 2])
            counts = rng.multinomial(n, source.rows.data[row])
            return source.rows.indices[row][counts > 0].astype(np.int64), counts[counts > 0]
        s, a = space.labels(pair)
        out = source.step(s, a, rng, n) if source.batched else [source.step(s, a, rng) for _ in range(n)]
        if self.reward is None:
            out, rewards = out if source.batched else zip(*out, strict=True)
        if not isinstance(space.states, range):
            out = [space.state_number(tuple(x) if isinstance(x, np.ndarray) else x) for x in out]
        numbers = np.asarray(out, np.int64)
        tally = np.bincount(numbers)
        seen = np.flatnonzero(tally)
        if self.reward is not None:
            return seen, tally[seen]
        rewards = self._run.criterion.sign * np.asarray(rewards, float)
        mean = np.bincount(numbers, rewards) / np.maximum(tally, 1)
        return seen, tally[seen], mean[seen], np.bincount(numbers, (rewards - mean[numbers]) ** 2)[seen]
