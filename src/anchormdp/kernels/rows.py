"""A model's transition probabilities as compressed sparse rows: the layout that kernels read."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type, read_only

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SIGNED, _UNSIGNED = ({size: np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8)} for kind in "iu")


class Rows(NamedTuple):
    """Compressed sparse rows, grouped by state. Indices are unsigned, which spares Numba's wraparound checks.

    Every row is non-empty, lists distinct successors in rising order, and holds positive probabilities whose sum
    is within `(length + 2) * EPS` of 1. The model is each row divided by its exact sum.
    """

    state_ptr: Ints
    indptr: Ints
    indices: Ints
    data: Floats


def as_rows(state_ptr: Ints, indptr: Ints, indices: Ints, data: Floats) -> Rows:
    """Return the arrays as `Rows`, without a copy where their types allow. Pointers widen past 2^31 nonzeros."""
    pointer, successor = index_type(len(data)), index_type(len(state_ptr))
    return Rows(_unsigned(state_ptr, pointer), _unsigned(indptr, pointer), _unsigned(indices, successor), data)


def to_csr(rows: Rows) -> csr_array:
    """Return the rows as a SciPy matrix, pairs by states: a read-only view of the same memory."""
    from scipy.sparse import csr_array

    arrays = rows.data, signed(rows.indices), signed(rows.indptr)
    return csr_array(tuple(map(read_only, arrays)), shape=(len(rows.indptr) - 1, len(rows.state_ptr) - 1))


def empty_rows(state_ptr: Ints, room: int) -> Rows:
    """Return rows for a kernel to fill with at most `room` nonzeros."""
    indptr, indices = np.empty(int(state_ptr[-1]) + 1, index_type(room)), np.empty(room, index_type(len(state_ptr)))
    return as_rows(state_ptr, indptr, indices, np.empty(room))


def trimmed(rows: Rows) -> Rows:
    """Return `empty_rows` that a kernel has filled, without the room left over."""
    return rows._replace(indices=rows.indices[: rows.indptr[-1]], data=rows.data[: rows.indptr[-1]])


def per_pair(rows: Rows, by_state: np.ndarray) -> np.ndarray:
    """Return each state's entry, once for each of its pairs."""
    return np.repeat(by_state, np.diff(signed(rows.state_ptr)))


def signed(indices: Ints) -> Ints:
    """Return the same memory as signed integers, which NumPy and SciPy prefer."""
    return indices.view(_SIGNED[indices.itemsize])


def _unsigned(indices: Ints, width: type[np.signedinteger]) -> Ints:
    found = np.ascontiguousarray(signed(indices) if indices.dtype.kind == "u" else indices, width)
    return (found if found.flags.writeable else found.copy()).view(_UNSIGNED[found.itemsize])
