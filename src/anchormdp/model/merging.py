"""Merging rows a block at a time, so that a builder never holds every term of a model."""

from __future__ import annotations

from array import array

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type, pointers
from anchormdp.kernels.assembly import copy_rows
from anchormdp.kernels.pooling import Block, fold
from anchormdp.kernels.rounding import FREE_MISS
from anchormdp.model.raw_rows import RawRows

TERMS = 1 << 16  # that a builder holds before it merges them


def normalized_rows(raw: RawRows, n_columns: int) -> Block:
    """Return the pointers, indices and entries of valid rows, sorted, merged and scaled to a sum of 1."""
    size = int(raw.room[-1])
    indptr, indices, data = np.zeros(len(raw.room), index_type(size)), np.empty(size, np.int32), np.empty(size)
    source = raw.begin, raw.end, raw.indices, raw.data, n_columns, raw.room
    faulty, _ = copy_rows(0, len(raw.begin), *source, indptr, indices, data, np.empty(0))
    assert faulty < 0
    return indptr, indices[: indptr[-1]], data[: indptr[-1]]


class Merger:
    """Adds up the weights with which a row names one successor."""

    def __init__(self, any_sum: bool) -> None:
        self._any_sum, self._slot = any_sum, np.empty(0, np.int64)

    def misses(self, sums: Floats) -> Flags:
        """Return which rows must keep their terms, whose digits will show whether rounding explains their sums."""
        return (abs(sums - 1) > FREE_MISS / 2) & (not self._any_sum)

    def merged(self, block: Block, n_states: int, apart: Flags, earlier: Block | None = None) -> Block:
        """Return these rows, added to `earlier` ones of the same pairs, and merged unless they are to stay `apart`."""
        if len(self._slot) < n_states:
            self._slot = np.full(2 * n_states, -1)
        indptr, indices, data = block
        earlier = earlier or (np.zeros_like(indptr), indices[:0], data[:0])
        size = len(data) + len(earlier[2])
        result = np.zeros_like(indptr), np.empty(size, indices.dtype), np.empty(size)
        fold((earlier, block), apart, self._slot, result)
        return result[0], result[1][: result[0][-1]], result[2][: result[0][-1]]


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

    def arrays(self) -> Block:
        """Return the pointers, indices and entries, which share this object's memory."""
        return pointers(np.asarray(self._lengths)), np.asarray(self._indices), np.asarray(self._data)


class GrowingAmounts:
    """An amount for each row, by name. A name pays 0 in the blocks that lack it."""

    def __init__(self) -> None:
        self._blocks: list[tuple[dict[str | None, Floats], int]] = []

    def extend(self, amounts: dict[str | None, Floats], size: int) -> None:
        self._blocks.append((amounts, size))

    def arrays(self) -> dict[str | None, Floats]:
        return {
            name: np.concatenate([paid[name] if name in paid else np.zeros(size) for paid, size in self._blocks])
            for name in dict.fromkeys(name for paid, _ in self._blocks for name in paid) or [None]
        }
