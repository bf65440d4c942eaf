"""Telling what one square matrix is: a Markov chain's probabilities, or the generator of one in continuous time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.errors import ModelError
from anchormdp.model.matrices import Matrix

_CLOSE = 1e-6  # relative to a row's total: enough for a diagonal in single precision


def chain_rates(P: Any, ended: Flags, states: Sequence[Hashable]) -> Matrix | None:
    """Return the rates of a generator, without its diagonal, or None if the square matrix `P` is not one.

    A generator is known by its negative diagonal, which no probability can be, and by rows that sum to 0. The rows of
    `ended` states are not read.
    """
    leaving = np.where(ended, 0.0, -P.diagonal().astype(float))
    if not (leaving > 0).any():
        return None
    sums = _sums(P, axis=1)
    balanced = ended | (np.abs(sums) <= _CLOSE * leaving)
    if not (balanced & (leaving > 0)).any():
        return None
    for state in np.flatnonzero(~balanced)[:1].tolist():
        raise ModelError(
            f"P looks like a generator, but the row of state {states[state]!r} sums to {sums[state]:.12g}, not 0. "
            "Make each diagonal entry minus the sum of the other rates in its row."
        )
    rates = Matrix.of("P", P).to_sparse().tocoo()
    rates.data[rates.row == rates.col] = 0
    return Matrix.of("P", rates)


def check_orientation(P: Any, ended: Flags) -> None:
    """Refuse a chain that is written by columns, which normalising its rows would turn into another chain."""
    if not _all_one(_sums(P, axis=1)[~ended]) and _all_one(_sums(P, axis=0)):
        raise ModelError("The columns of P sum to 1, and its rows do not. Pass its transpose.")


def _sums(P: Any, axis: int) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(P.sum(axis=axis, dtype=float)).reshape(-1)


def _all_one(sums: Floats) -> bool:
    return bool((np.abs(sums - 1) <= _CLOSE).all())
