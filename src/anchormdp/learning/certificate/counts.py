"""Every sample drawn so far, as counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws

_BITS = 32  # of a key that hold the successor


@dataclass(frozen=True)
class Moments:
    """By pair: the mean of an amount over the draws, and the sum of its squared deviations from that mean."""

    mean: Floats
    scatter: Floats

    def add(self, pairs: Ints, before: Floats, size: Floats, mean: Floats, scatter: Floats) -> Moments:
        """Return the moments with a batch merged in, for `pairs` that had `before` draws."""
        merged, shift = Moments(self.mean.copy(), self.scatter.copy()), mean - self.mean[pairs]
        merged.mean[pairs] += shift * size / (before + size)
        merged.scatter[pairs] += scatter + shift**2 * before * size / (before + size)
        return merged

    def grown(self, places: Ints, n_pairs: int) -> Moments:
        return Moments(spread(self.mean, places, n_pairs), spread(self.scatter, places, n_pairs))


@dataclass(frozen=True)
class TransitionCounts:
    """One entry for each transition that was seen or declared, in order of pair and then of successor."""

    keys: Ints  # the pair in the high bits, and the successor in the low ones
    counts: Floats
    reward: Moments  # a known reward has no scatter
    duration: Moments
    measures: tuple[Moments, ...] | None = None  # of each random measure, in the order declared

    @classmethod
    def empty(cls, declared: Declarations) -> TransitionCounts:
        """Return the counts before any draw."""
        nothing = Moments(np.zeros(0), np.zeros(0))
        counts = cls(np.zeros(0, np.int64), np.zeros(0), nothing, nothing, (nothing,) * declared.random_measures)
        return counts.grown(declared, np.zeros(0, np.int64))

    def grown(self, declared: Declarations, places: Ints) -> TransitionCounts:
        """Return the counts over more states and pairs. `places` gives the new number of each old pair, rising."""
        space = declared.space
        keys, counts = transition_keys(places[self.pair], self.successor), self.counts
        ends = np.flatnonzero(declared.terminal)
        keys, counts = _merged(keys, counts, transition_keys(space.state_ptr[ends], ends), 0)
        if declared.support is not None:
            ptr, successors = declared.support
            listed = transition_keys(np.repeat(np.arange(space.n_pairs), np.diff(ptr)), successors)
            keys, counts = _merged(keys, counts, listed, 0)
        reward, duration = (moments.grown(places, space.n_pairs) for moments in (self.reward, self.duration))
        if declared.reward is not None:
            reward = Moments(declared.reward, reward.scatter)
        measures = tuple(moments.grown(places, space.n_pairs) for moments in self.measures or ())
        return TransitionCounts(keys, counts, reward, duration, measures)

    def add(self, pairs: Ints, draws: Draws) -> TransitionCounts:
        """Return the counts with a batch added, whose rows belong to `pairs`."""
        fresh = transition_keys(np.repeat(pairs, np.diff(draws.ptr)), draws.successors)
        reward, duration, before = self.reward, self.duration, self.sizes[pairs]
        if draws.reward_mean is not None:
            reward = reward.add(pairs, before, *draws.row_moments(draws.reward_mean, draws.reward_scatter))
        if draws.duration_mean is not None:
            duration = duration.add(pairs, before, *draws.row_moments(draws.duration_mean, draws.duration_scatter))
        measures = tuple(
            moments.add(pairs, before, *draws.row_moments(*drawn))
            for moments, drawn in zip(
                self.measures or (), () if draws.measures is None else draws.measures, strict=True
            )
        )
        return TransitionCounts(*_merged(self.keys, self.counts, fresh, draws.counts), reward, duration, measures)

    @property
    def n_pairs(self) -> int:
        return len(self.reward.mean)

    @cached_property
    def pair(self) -> Ints:
        return self.keys >> _BITS

    @cached_property
    def successor(self) -> Ints:
        return self.keys & (2**_BITS - 1)

    @cached_property
    def ptr(self) -> Ints:
        return np.searchsorted(self.pair, np.arange(self.n_pairs + 1))

    @cached_property
    def sizes(self) -> Floats:
        """How often each pair was drawn."""
        return self.by_pair(self.counts)

    @cached_property
    def frequency(self) -> Floats:
        """Each entry's share of its pair's draws. A pair that was never drawn has equal shares."""
        drawn = self.sizes > 0
        return np.where(drawn[self.pair], self.counts, 1) / np.where(drawn, self.sizes, np.diff(self.ptr))[self.pair]

    def by_pair(self, entries: Floats) -> Floats:
        """Return the sum of each pair's entries."""
        return np.bincount(self.pair, entries, self.n_pairs).astype(float, copy=False)

    def mean(self, vector: Floats) -> Floats:
        """Return, for each pair, the mean of a vector over the successors drawn."""
        return self.by_pair(self.frequency * vector[self.successor])


def transition_keys(pairs: Ints, successors: Ints) -> Ints:
    """Return one number for each transition, which sorts by pair and then by successor."""
    return (pairs.astype(np.int64) << _BITS) + successors.astype(np.int64)


def spread(values: Floats, places: Ints, size: int) -> Floats:
    """Return an array whose last axis has `size` entries: `values` at `places`, and zero elsewhere."""
    wider = np.zeros((*values.shape[:-1], size))
    wider[..., places] = values
    return wider


def _merged(keys: Ints, counts: Floats, fresh: Ints, more: Ints | int) -> tuple[Ints, Floats]:
    place = np.searchsorted(keys, fresh)
    new = np.append(keys, -1)[place] != fresh
    counts = np.insert(counts, place[new], 0)
    counts[place + np.cumsum(new) - new] += more
    return np.insert(keys, place[new], fresh[new]), counts
