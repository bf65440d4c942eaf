"""Linear solves on the Markov chains that planning meets. They guide the search: no bound rests on them."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.auto.side import Side

_DENSE_STATES = 200
_KRYLOV_STEPS = 50
_MOST_FILL = 20  # entries of the factors for each entry of the chain


class Edges(NamedTuple):
    """Entries of a transition matrix. Those in the same place add up."""

    source: Ints
    target: Ints
    chance: Floats

    @classmethod
    def of(cls, side: Side, policy: Floats, rows: Floats) -> Edges:
        """The moves under `policy`, where `rows` gives a chance to each entry of the tally."""
        tally = side.tally
        chance = policy[tally.pair] * rows
        used = np.flatnonzero(chance)
        return cls(side.question.space.state[tally.pair[used]], tally.successor[used], chance[used])


class Chain:
    """Solves with `I - discount * P`, for a discount below 1."""

    def __init__(self, n: int, discount: float, *parts: Edges) -> None:
        self._n, self._discount = n, discount
        rows = np.concatenate([np.arange(n), *(part.source for part in parts)])
        columns = np.concatenate([np.arange(n), *(part.target for part in parts)])
        entries = np.concatenate([np.ones(n), *(-discount * part.chance for part in parts)])
        self._matrix: Any
        if n <= _DENSE_STATES:
            self._matrix = np.bincount(rows * n + columns, entries, n * n).reshape(n, n)
        else:
            from scipy.sparse import csc_array

            self._matrix = csc_array((entries, (rows, columns)), shape=(n, n))

    def values(self, reward: Floats) -> Floats:
        """The discounted values, less a constant."""
        return self._solve(reward - reward.mean(), 0.0, "N")

    def occupancy(self, start: Floats) -> Floats:
        """The discounted share of the time spent in each state."""
        shares = np.maximum(self._solve((1 - self._discount) * start, 1.0, "T"), 0)
        return shares / shares.sum() if shares.sum() > 0 else start

    def _solve(self, right: Floats, total: float, form: str) -> Floats:
        """Plain Krylov steps suit chains that mix fast. The others are mostly local, and factor with little fill."""
        matrix = self._matrix.T if form == "T" else self._matrix
        if self._n <= _DENSE_STATES:
            return np.linalg.solve(matrix, right)
        from scipy.sparse.linalg import LinearOperator, bicgstab, gmres

        # Adding the mean removes the eigenvalue near zero, and moves the solution by a constant at most.
        deflated = LinearOperator(matrix.shape, lambda x: matrix @ x + x.sum() / self._n, dtype=float)
        scale = abs(right + total / self._n).max() or 1.0
        with np.errstate(all="ignore"):
            solution, failed = bicgstab(deflated, (right + total / self._n) / scale, rtol=1e-4, maxiter=_KRYLOV_STEPS)
        if not failed:
            return solution * scale
        first = self._factors.solve(right, form)
        inverse = LinearOperator(matrix.shape, lambda x: self._factors.solve(x, form), dtype=float)
        return gmres(matrix, right, first, rtol=1e-4, restart=_KRYLOV_STEPS, maxiter=1, M=inverse)[0]

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse.linalg import spilu

        return spilu(self._matrix, drop_tol=1e-12, fill_factor=_MOST_FILL, diag_pivot_thresh=0)


def horizon_discount(side: Side) -> float:
    """The discount of the solves. For the average, one whose horizon is longer than any that the counts resolve."""
    return min(side.question.discount, 1 - 1 / min(10 * side.tally.sizes.max() + 100, 1e11))
