"""Compressed sparse rows as a user or a file gives them, before they are checked and copied."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Floats, Ints, pointers, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels.assembly import STAY, weigh_rows
from anchormdp.kernels.rounding import sum_rows
from anchormdp.kernels.threads import parallel_map, split


@dataclass(frozen=True)
class RawRows:
    """Rows in the caller's own memory, unchecked: row i is `data[begin[i]:end[i]]`. Without `indices` it is dense."""

    begin: Ints
    end: Ints
    indices: Ints | None
    data: Floats
    room: Ints  # where each row would start if they all lay end to end, dense ones without their zeros

    @classmethod
    def of(cls, indptr: Ints, indices: Ints | None, data: Floats) -> RawRows:
        indptr, data = _view(indptr, np.int32, np.int64), _view(data, np.float32, np.float64)
        size = len(data) if indices is None else min(len(data), len(indices))
        if indptr[0] != 0 or indptr[-1] > size or (indptr[1:] < indptr[:-1]).any():
            raise ModelError(f"The row pointers do not rise from 0 to at most {size}: the sparse matrix is damaged.")
        if indices is not None:
            return cls(indptr[:-1], indptr[1:], _view(indices, np.int32, np.int64), data, indptr)
        lengths = np.count_nonzero(data.reshape(len(indptr) - 1, -1), axis=1)
        return cls(indptr[:-1], indptr[1:], None, data, _room(lengths, indptr.dtype))

    def take(self, rows: Ints, least: int = 0) -> RawRows:
        """Return these rows in order, each with room for `least` entries or more. `STAY` is a terminal loop."""
        begin, end = pick(self.begin, rows, STAY), pick(self.end, rows, STAY)
        room = _room(np.maximum(pick(np.diff(self.room), rows, 1), least), self.room.dtype)
        return RawRows(read_only(begin), read_only(end), self.indices, self.data, room)

    def sums(self) -> Floats:
        """Return the sum of each row."""
        sums = np.empty(len(self.begin))
        parallel_map(split(self.room), sum_rows, self.begin, self.end, self.data, sums)
        return sums

    def means(self, values: Floats) -> Floats:
        """Return each row's expectation of `values`, which has one entry for each of `data`."""
        means = np.empty(len(self.begin))
        parallel_map(split(self.room), weigh_rows, self.begin, self.end, self.data, _view(values, np.float64), means)
        return means


def pick(values: np.ndarray, rows: Ints, stay: float) -> np.ndarray:
    """Return the entries of `values` at `rows`, and `stay` where the row is `STAY`."""
    picked = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    picked[rows == STAY] = stay
    return picked


def _room(lengths: Ints, narrowest: np.dtype) -> Ints:
    room = pointers(lengths)
    return read_only(room.astype(np.result_type(narrowest, room), copy=False))


def _view(array: np.ndarray, *types: type) -> np.ndarray:
    """Return the array contiguous, read-only and of one of `types` (else the last), so that few kernels compile."""
    array = np.asarray(array)
    return read_only(np.require(array, array.dtype if array.dtype in types else types[-1], ["C", "A"]))
