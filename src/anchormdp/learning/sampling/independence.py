"""Tests that the samples of a batch share no random draw.

A shared draw moves a whole batch one way, so batches of one pair differ more than their own spread explains. The
tests compare batch means of the amount, and of a few features of the next state. They assume nothing about the law.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Hashable, Sequence

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.homogeneity import ROUNDING, TINY, pool_until_outlier, summarise
from anchormdp.learning.errors import BoundsCrossed
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.lookup import label_array
from anchormdp.learning.sampling.system import SimulatedSystem

SHARED_DRAW = (
    "repeats one random draw through a batch, or through part of it: its batches differ far more than independent "
    "samples would. The n samples must be independent: pass size=n to every method of rng."
)

_FALSE_ALARM = 1e-10  # of one call of `proven_dependent`, or of one monitor over its whole life
_MOST_FOUND_PAIRS = 10**9  # that the false alarms are shared among, where pairs are not listed
_MOST_PARTS = 6  # of a tuple state, that are watched one by one
# In standard deviations. These decide only where more samples go.
_SUSPICIOUS_PAIR, _SUSPICIOUS_TOTAL, _STILL_SUSPICIOUS = 3.0, 2.3, 1.5


class BatchStatistics:
    """The means and scatters by which the batches of one simulator are compared, and the probe's tests on them."""

    def __init__(self, simulator: SimulatedSystem, found: FoundStates | None) -> None:
        self._found, self._example = found, simulator.states[0]
        self._features = (
            _features(simulator.states) if found is None else _own_features(simulator.states, self._example)
        )
        self.width = self._features.shape[1] + len(simulator.ranges)

    def of(self, blocks: Counts) -> tuple[Floats, Floats]:
        """Return the means and the scatters, by block and feature."""
        if self._found is not None and len(self._found) > len(self._features):
            fresh = _own_features(self._found.labels(len(self._features)), self._example)
            self._features = np.concatenate([self._features, fresh])
        means, scatters = np.empty((2, len(blocks.pair), self.width))
        summarise(blocks.length, blocks.successor, blocks.times, blocks.moments, self._features, means, scatters)
        return means, scatters

    def proven_dependent(self, blocks: Counts) -> int | None:
        """Return a pair whose batches are not independent samples, if these blocks prove it.

        The blocks come in couples of one pair and size, by rising pair. Matching a couple's samples gives symmetric
        differences, so their sum over the root of their squares is sub-Gaussian whatever the law. `scores` is at most
        its square, and a sum of scores obeys Chernoff's bound for a chi-square.
        """
        (means, scatters), size = self.of(blocks), blocks.size[::2, None]
        between = size * _resolved(means[::2] - means[1::2], means[::2]) ** 2
        scores = _ratio(size * between, between + (np.sqrt(scatters[::2]) + np.sqrt(scatters[1::2])) ** 2)
        pairs, starts, couples = np.unique(blocks.pair[::2], return_index=True, return_counts=True)
        by_pair = np.add.reduceat(scores, starts)
        totals, terms = np.vstack([by_pair, by_pair.sum(axis=0)]), np.append(couples, couples.sum())[:, None]
        excess = np.maximum(totals / terms, 1)
        log_odds = terms / 2 * (excess - 1 - np.log(excess))
        if log_odds.max() <= math.log(log_odds.size / _FALSE_ALARM):
            return None
        return int(pairs[by_pair.max(axis=1).argmax()])

    def suspects(self, blocks: Counts, *, again: bool) -> Ints:
        """Return the pairs that an analysis of variance singles out, more readily if they are suspected `again`.

        The blocks are of one size, by rising pair.
        """
        means, scatters = self.of(blocks)
        pairs, starts, batches = np.unique(blocks.pair, return_index=True, return_counts=True)
        size, k = blocks.size[0], batches[:, None]
        centres = np.repeat(np.add.reduceat(means, starts) / k, batches, axis=0)
        between = size * np.add.reduceat(_resolved(means - centres, centres) ** 2, starts)
        total = between + np.add.reduceat(scatters, starts)
        chi_square, degrees = _ratio((k * size - 1) * between, total), (k - 1) * (total > 0)
        surprise = _normal_score(chi_square, degrees).max(axis=1)
        suspect = surprise > (_STILL_SUSPICIOUS if again else _SUSPICIOUS_PAIR)
        if _normal_score(chi_square.sum(axis=0), degrees.sum(axis=0)).max() > _SUSPICIOUS_TOTAL:
            suspect[surprise.argmax()] = True
        return pairs[suspect]


class BatchMonitor:
    """Compares each batch of a run with its pair's earlier ones. It draws nothing, and gains power as batches grow."""

    def __init__(self, simulator: SimulatedSystem, found: FoundStates | None) -> None:
        self._system, self._statistics = found or simulator, BatchStatistics(simulator, found)
        n_pairs, width = simulator.n_pairs, self._statistics.width
        self._pools = np.zeros(n_pairs), *np.zeros((3, n_pairs, width))
        self._log_odds = math.log((n_pairs if found is None else _MOST_FOUND_PAIRS) * width / _FALSE_ALARM)

    def watch(self, blocks: Counts) -> None:
        """Raise `BoundsCrossed` if one of these blocks contradicts the earlier ones."""
        summaries = self._statistics.of(blocks)
        if missing := self._system.space.n_pairs - len(self._pools[0]):
            self._pools = tuple(np.concatenate([pool, np.zeros((missing, *pool.shape[1:]))]) for pool in self._pools)
        outlier = pool_until_outlier(blocks.pair, blocks.size, *summaries, self._log_odds, *self._pools)
        if outlier >= 0:
            pair = self._system.space.describe(blocks.pair[outlier])
            raise BoundsCrossed(
                f"In {pair}, the simulator {SHARED_DRAW} If they are, the step "
                "depends on more than its state and action. No bound of this run can be trusted: start afresh."
            )


def _features(states: Sequence[Hashable]) -> Floats:
    """Return for each state its number, that number's parity, and a code for each part if the states are tuples."""
    numbers = np.arange(len(states))
    columns: list[Ints] = [numbers, numbers % 2]
    if isinstance(states[0], tuple):
        array = label_array(states)
        if array is not None and array.dtype.kind == "i":
            columns += list(array.T[:_MOST_PARTS])
        else:
            columns += [_codes(states, place) for place in range(min(len(states[0]), _MOST_PARTS))]
    return np.ascontiguousarray(np.column_stack(columns), float)


def _own_features(states: Sequence[Hashable], example: Hashable) -> Floats:
    """Return features of the labels alone. The number of a state that was found depends on the very samples."""
    n_parts = min(len(example), _MOST_PARTS) if isinstance(example, tuple) else 0
    rows = []
    for state in states:
        whole, parts = _size(state), (*state, *[0] * n_parts) if isinstance(state, tuple) else [0] * n_parts
        rows.append([whole, whole % 2, *map(_size, parts[:n_parts])])
    return np.array(rows, float)


def _size(label: Hashable) -> float:
    """Return a number itself, and a checksum of anything else."""
    return label if isinstance(label, int | float) and abs(label) < 1e100 else zlib.crc32(repr(label).encode())


def _codes(states: Sequence[Hashable], place: int) -> Ints:
    """Return for each state a number for its part at `place`, counting in order of first appearance."""
    codes: dict[Hashable, int] = {}
    parts = (state[place : place + 1] if isinstance(state, tuple) else () for state in states)
    return np.array([codes.setdefault(part, len(codes)) for part in parts])


def _resolved(differences: Floats, means: Floats) -> Floats:
    """Return the size of each difference between means, less what rounding could explain."""
    return np.maximum(abs(differences) - ROUNDING * abs(means) - TINY, 0)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def _normal_score(chi_square: Floats, degrees: Ints) -> Floats:
    """Return about how many standard deviations a chi-square lies above its mean, by Wilson and Hilferty's formula."""
    degrees = np.maximum(degrees, 1)
    variance = 2 / (9 * degrees)
    return (np.cbrt(chi_square / degrees) - 1 + variance) / np.sqrt(variance)
