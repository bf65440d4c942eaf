"""Rough values and occupancies of a chain that is given by its entries. They guide a search: no bound rests on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.rows import as_rows
from anchormdp.linalg.chain_solver import ChainSolver, GainBlocks

_ROUNDING = 1e-6  # rows that together lack less than this each sum to 1

# Heuristics. They decide how well a search is steered, and at what cost.
_DENSE_STATES = 99  # past this, BLAS takes threads, and the digits would depend on their number
_VALUE_RESIDUAL = 1e-3  # as a share of the rewards: the caller's next Newton step corrects the rest
_SHARE_ERROR = 1e-2  # in all: samples are allotted more coarsely than that
_LEAKS = 1e-10, 1e-2  # the residual allowed is in proportion to the leak within these. Below, rounding would hide it
_SETUPS = 3  # of preconditioners. A chain that mixes fast needs none


class Edges(NamedTuple):
    """Entries of a transition matrix, in any order. Those in the same place add up."""

    source: Ints
    target: Ints
    chance: Floats


class _Centred(GainBlocks):
    """One block whose values have mean zero. With several closed classes, BiCGSTAB then needs fewer steps."""

    def leading(self, vector: Floats) -> Floats:
        return vector.sum(keepdims=True) / len(vector)


class Chain:
    """A Markov chain on `n` states, with a discount below 1. What a row lacks of 1 is the chance that the run ends.

    A long solve calls `pulse` as it goes.
    """

    def __init__(self, n: int, discount: float, *parts: Edges, pulse: Callable[[], None] = lambda: None) -> None:
        loops = Edges(states := np.arange(n), states, np.zeros(n))  # so that no row is empty
        source, target, chance = map(np.concatenate, zip(loops, *parts, strict=True))
        size = n + bool(n - chance.sum() > _ROUNDING)
        self._n, self._size, self._leak, self._dense = n, size, 1 - discount, None
        if size > n:  # the end is one more state, which absorbs
            lacking = 1 - np.bincount(source, chance, size)
            ends = np.flatnonzero(lacking > _ROUNDING / n)
            source, target, chance = np.r_[source, ends], np.r_[target, [n] * len(ends)], np.r_[chance, lacking[ends]]
        if size <= _DENSE_STATES:  # adding the mean moves the eigenvalue near zero to about 1
            moves = np.bincount(source * size + target, chance, size * size).reshape(size, size)
            self._dense = np.eye(size) - discount * moves + 1 / size
            return
        from scipy.sparse import csr_array

        matrix = csr_array((chance, (source, target)), shape=(size, size))
        self._rows = as_rows(np.arange(size + 1), matrix.indptr, matrix.indices, matrix.data)
        self._solver = ChainSolver(discount, _Centred(np.array([0, size])), pulse)

    def values(self, reward: Floats) -> Floats:
        """Return the discounted values, less a constant."""
        right = self._padded(reward) - reward.mean()
        if self._dense is not None:
            return np.linalg.solve(self._dense, right)[: self._n]
        enough = _VALUE_RESIDUAL * abs(right).max()
        return self._solver.converge(self._rows, self._leak, right, lambda _: enough, setups=_SETUPS)[0][: self._n]

    def occupancy(self, start: Floats) -> Floats:
        """Return the discounted share of the time spent in each state, from the distribution `start`."""
        right, even = self._leak * self._padded(start), np.full(self._size, 1 / self._size)
        if self._dense is not None:
            shares = np.linalg.solve(self._dense.T, right + even)
        else:  # from a guess that sums to 1, the residual has no part along the eigenvalue near zero
            enough = _SHARE_ERROR * min(max(self._leak, _LEAKS[0]), _LEAKS[1])
            shares, _ = self._solver.converge(
                self._rows, self._leak, right, lambda _: enough, setups=_SETUPS, transposed=True, guess=even
            )
        shares = np.maximum(shares[: self._n], 0)
        return shares / shares.sum() if shares.sum() > 0 else start

    def _padded(self, vector: Floats) -> Floats:
        return np.append(vector, 0.0) if self._size > self._n else vector
