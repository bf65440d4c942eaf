"""The layout in which kernels see a model."""

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type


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
    """Wrap arrays, without a copy where their types allow. Pointers are wide only past 2^31 nonzeros."""
    pointer, successor = index_type(len(data)), index_type(len(state_ptr))
    return Rows(_unsigned(state_ptr, pointer), _unsigned(indptr, pointer), _unsigned(indices, successor), data)


def empty_rows(state_ptr: Ints, room: int) -> Rows:
    """Rows for a kernel to fill with at most `room` nonzeros."""
    indptr, indices = np.empty(int(state_ptr[-1]) + 1, index_type(room)), np.empty(room, index_type(len(state_ptr)))
    return as_rows(state_ptr, indptr, indices, np.empty(room))


def trimmed(rows: Rows) -> Rows:
    """Filled `empty_rows`, without the room left over."""
    return rows._replace(indices=rows.indices[: rows.indptr[-1]], data=rows.data[: rows.indptr[-1]])


def per_pair(rows: Rows, by_state: np.ndarray) -> np.ndarray:
    """Each state's entry, once for each of its pairs."""
    return np.repeat(by_state, np.diff(signed(rows.state_ptr)))


def signed(indices: Ints) -> Ints:
    """The same memory as signed integers, which NumPy and SciPy prefer."""
    return indices.view(f"i{indices.itemsize}")


def _unsigned(indices: Ints, width: type[np.signedinteger]) -> Ints:
    return np.require(signed(indices) if indices.dtype.kind == "u" else indices, width, ["C", "W"]).view(
        f"u{np.dtype(width).itemsize}"
    )
