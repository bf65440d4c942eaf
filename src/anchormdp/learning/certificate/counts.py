"""Every sample drawn so far, as counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws


@dataclass(frozen=True)
class Tally:
    """One entry for each transition that was seen or declared, in order of pair and then of successor."""

    n_states: int
    declared: Flags  # by pair: whether its entries are all its possible successors
    keys: Ints  # pair * n_states + successor
    counts: Floats
    reward: Floats  # by pair: the known reward, or the mean of the draws
    scatter: Floats  # by pair: the sum of the squared deviations of its rewards from that mean

    @classmethod
    def of(cls, known: Declarations, saved: Mapping[str, np.ndarray]) -> Tally:
        """The `saved` counts, if there are any, with what is known beforehand."""
        space, zeros = known.space, np.zeros(known.space.n_pairs)
        keys, counts = saved.get("keys", np.zeros(0, np.int64)), saved.get("counts", np.zeros(0))
        declared = zeros > 0
        if known.support is not None:
            listed = _keys(space.n_states, np.arange(space.n_pairs), *known.support)
            declared, (keys, counts) = np.diff(known.support[0]) > 0, _merged(keys, counts, listed, 0)
        reward = saved.get("reward", zeros) if known.reward is None else known.reward
        return cls(space.n_states, declared, keys, counts, reward, saved.get("scatter", zeros))

    def saved(self) -> dict[str, np.ndarray]:
        return {"keys": self.keys, "counts": self.counts, "reward": self.reward, "scatter": self.scatter}

    @cached_property
    def pair(self) -> Ints:
        return self.keys // self.n_states

    @cached_property
    def successor(self) -> Ints:
        return self.keys - self.pair * self.n_states

    @cached_property
    def ptr(self) -> Ints:
        return np.searchsorted(self.pair, np.arange(len(self.reward) + 1))

    @cached_property
    def sizes(self) -> Floats:
        """How often each pair was drawn."""
        return self.by_pair(self.counts)

    @cached_property
    def frequency(self) -> Floats:
        return self.counts / np.maximum(self.sizes, 1)[self.pair]

    def by_pair(self, entries: Floats) -> Floats:
        return np.bincount(self.pair, entries, len(self.reward)).astype(float, copy=False)

    def mean(self, vector: Floats) -> Floats:
        """For each pair, the mean of a vector over the successors drawn."""
        return self.by_pair(self.frequency * vector[self.successor])

    def top(self, vector: Floats) -> Floats:
        """For each pair, the largest value of a vector at any possible successor."""
        if not self.declared.any():
            return np.full(len(self.reward), vector.max())
        listed = np.maximum.reduceat(np.append(vector[self.successor], -np.inf), self.ptr[:-1])
        return np.where(self.declared, listed, vector.max())

    def add(self, pairs: Ints, draws: Draws) -> Tally:
        fresh = _keys(self.n_states, pairs, draws.ptr, draws.successors)
        keys, counts = _merged(self.keys, self.counts, fresh, draws.counts)
        reward, scatter = self.reward, self.scatter
        if draws.reward_mean is not None:
            reward, scatter = reward.copy(), scatter.copy()
            before, (size, mean, within) = self.sizes[pairs], moments(draws, draws.reward_mean)
            shift = mean - reward[pairs]
            reward[pairs] += shift * size / (before + size)
            scatter[pairs] += within + shift**2 * before * size / (before + size)
        return Tally(self.n_states, self.declared, keys, counts, reward, scatter)


def moments(draws: Draws, outcome: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's size, mean and scatter, for an outcome that includes the random reward if there is one."""
    first = draws.ptr[:-1]
    size = np.add.reduceat(draws.counts, first).astype(float)
    mean = np.add.reduceat(draws.counts * outcome, first) / size
    squares = draws.counts * (outcome - np.repeat(mean, np.diff(draws.ptr))) ** 2
    if draws.reward_scatter is not None:
        squares += draws.reward_scatter
    return size, mean, np.add.reduceat(squares, first)


def _keys(n_states: int, pairs: Ints, ptr: Ints, successors: Ints) -> Ints:
    return np.repeat(pairs.astype(np.int64) * n_states, np.diff(ptr)) + successors.astype(np.int64)


def _merged(keys: Ints, counts: Floats, fresh: Ints, more: Ints | int) -> tuple[Ints, Floats]:
    place = np.searchsorted(keys, fresh)
    new = np.append(keys, -1)[place] != fresh
    counts = np.insert(counts, place[new], 0)
    counts[place + np.cumsum(new) - new] += more
    return np.insert(keys, place[new], fresh[new]), counts
