"""Merging rows a block at a time, so that a builder never holds every term of a model."""

from __future__ import annotations

from array import array

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type
from anchormdp.kernels.assembly import copy_rows
from anchormdp.model.raw_rows import RawRows


def normalized_rows(raw: RawRows, n_columns: int) -> tuple[Ints, Ints, Floats]:
    """Return the pointers, indices and entries of valid rows, sorted, merged and scaled to a sum of 1."""
    size = int(raw.room[-1])
    indptr, indices, data = np.zeros(len(raw.room), index_type(size)), np.empty(size, np.int32), np.empty(size)
    source = raw.begin, raw.end, raw.indices, raw.data, n_columns, raw.room
    faulty, _ = copy_rows(0, len(raw.begin), *source, indptr, indices, data, np.empty(0))
    assert faulty < 0
    return indptr, indices[: indptr[-1]], data[: indptr[-1]]


class GrowingRows:
    """Sparse rows that grow in place, where joining blocks at the end would hold them twice."""

    def __init__(self) -> None:
        self._lengths, self._indices, self._data = array("i"), array("i"), array("d")

    def __len__(self) -> int:
        """Return the number of entries."""
        return len(self._data)

    def extend(self, indptr: Ints, indices: Ints, data: Floats) -> None:
        for own, new in ((self._lengths, np.diff(indptr)), (self._indices, indices), (self._data, data)):
            own.frombytes(np.ascontiguousarray(new, own.typecode).view(np.uint8).data)

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """Return the pointers, indices and entries, which share this object's memory."""
        indptr = np.zeros(len(self._lengths) + 1, index_type(len(self)))
        np.cumsum(np.asarray(self._lengths), out=indptr[1:])
        return indptr, np.asarray(self._indices), np.asarray(self._data)
