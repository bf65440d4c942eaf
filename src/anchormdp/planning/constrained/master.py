"""The master problem of column generation: the best mixture of the policies found so far, by the simplex method.

It has one row per limit. HiGHS would take longer to start than a small model takes to solve, and its tolerances are
coarser than the margin that is kept inside a limit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints

# For rows whose entries are near 1.
_FEASIBLE, _IMPROVING, _PIVOT = 1e-13, 1e-14, 1e-11
_MOST_PIVOTS = 500


class Mixture(NamedTuple):
    """The best mixture or, if none keeps the limits, the one that passes them least."""

    shares: Floats  # by column
    values: Floats  # the objective, and then the limited measures
    weights: Floats  # the dual solution: 1 for the objective, or 0 if infeasible, and then the prices

    @property
    def feasible(self) -> bool:
        return bool(self.weights[0])

    def worth(self, values: Floats) -> float:
        """Return the Lagrangian of a column's values, at this mixture's prices."""
        return float(self.weights[0] * values[0] - self.weights[1:] @ values[1:])


class Unbounded(Exception):
    """A ray raises the objective without limit, and keeps the limits."""


def best_mixture(columns: Floats, rays: Flags, targets: Floats, scales: Floats) -> Mixture:
    """Return the mixture of the rows of `columns` with the greatest first entry, whose others are within `targets`.

    The shares sum to 1, but for those of `rays`, which may be any size. `scales` are the entries' usual sizes.
    """
    size, count, first = len(targets), len(columns), int(np.flatnonzero(~rays)[-1])
    centred = (columns - np.outer(~rays, np.r_[columns[first, 0], targets])) / scales
    # The variables are the shares, each limit's slack, and each limit's excess. The last row sums the shares.
    matrix = np.zeros((size + 1, count + 2 * size))
    matrix[:size] = np.hstack([centred[:, 1:].T, np.eye(size), -np.eye(size)])
    matrix[size, :count] = ~rays
    basis = np.append(count + np.arange(size) + size * (centred[first, 1:] > 0), first)

    levels, duals = _maximise(matrix, np.repeat([0.0, -1.0], [count + size, size]), basis)
    excess = basis >= count + size
    feasible = levels[excess].sum() <= _FEASIBLE
    if feasible:
        basis[excess] -= size
        levels, duals = _maximise(matrix[:, : count + size], np.append(centred[:, 0], np.zeros(size)), basis)
    shares = np.zeros(count + 2 * size)
    shares[basis] = np.where(levels > _FEASIBLE / abs(matrix[:, basis]).max(0), levels, 0.0)
    shares = shares[:count] / shares[:count][~rays].sum()
    prices = np.maximum(duals[:size], 0) / scales[1:] * (scales[0] if feasible else 1)
    prices[basis[(basis >= count) & (basis < count + size)] - count] = 0.0  # exactly, where a limit has slack
    return Mixture(shares, shares @ columns, np.append(float(feasible), prices))


def _maximise(matrix: Floats, gains: Floats, basis: Ints) -> tuple[Floats, Floats]:
    """Pivot the feasible `basis` in place to the optimum of `matrix @ x = (0, ..., 0, 1)`. Return x and the duals."""
    for pivots in range(_MOST_PIVOTS + 1):
        inverse = np.linalg.inv(matrix[:, basis])
        levels, duals = np.maximum(inverse[:, -1], 0), gains[basis] @ inverse
        reduced = gains - duals @ matrix
        reduced -= _IMPROVING * (1 + abs(gains) + abs(duals) @ abs(matrix)) + abs(reduced[basis]).max()
        entering = int(reduced.argmax() if pivots < _MOST_PIVOTS // 5 else (reduced > 0).argmax())  # Bland's, late
        if reduced[entering] <= 0 or pivots == _MOST_PIVOTS:
            break
        change = inverse @ matrix[:, entering]
        blocking = np.flatnonzero(change > _PIVOT * abs(change).max())
        if not len(blocking):
            raise Unbounded
        basis[blocking[np.lexsort((basis[blocking], levels[blocking] / change[blocking]))[0]]] = entering
    return levels, duals
