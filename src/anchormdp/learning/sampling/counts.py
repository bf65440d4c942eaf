"""What blocks of samples come to, and how they are added up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.counting import fold

_ROW_FIELDS = 7
MOMENTS = (0, 2, 5)  # columns, by the number of amounts that a step returns


def pointers(lengths: Ints) -> Ints:
    """Where rows of these lengths start, and where the last one ends."""
    ptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=ptr[1:])
    return ptr


class Counts(NamedTuple):
    """A row for each run of consecutive blocks of one pair, and in each row an entry for each successor seen."""

    pair: Ints
    block: Ints  # the first of the run
    size: Ints
    clipped: Ints
    vector: Ints  # zero, or the digest of a vector: the row then has no entries, but that vector's `total`
    total: Floats
    length: Ints

    successor: Ints
    times: Ints
    moments: Floats  # the mean and scatter of each random amount, and with two the sum of their products of deviations
    measures: Floats  # the mean and scatter of each named amount. Columns that are missing are zero

    @classmethod
    def empty(cls, n_amounts: int) -> Counts:
        none = np.zeros(0, np.int64)
        return cls(
            none,
            none,
            none,
            none,
            none,
            np.zeros(0),
            none,
            none,
            none,
            np.zeros((0, MOMENTS[n_amounts])),
            np.zeros((0, 0)),
        )

    @classmethod
    def certain(cls, pairs: Ints, sizes: Ints, successors: Ints, n_amounts: int) -> Counts:
        """Return the counts of pairs that each have one successor, and whose amounts are all zero."""
        zeros, moments = np.zeros(len(pairs), np.int64), np.zeros((len(pairs), MOMENTS[n_amounts]))
        return cls(
            pairs,
            zeros,
            sizes,
            zeros,
            zeros,
            zeros.astype(float),
            zeros + 1,
            zeros + successors,
            sizes,
            moments,
            moments[:, :0],
        )

    @classmethod
    def joined(cls, parts: Sequence[Counts]) -> Counts:
        if len(parts) == 1:
            return parts[0]
        if width := max(part.measures.shape[1] for part in parts):
            parts = [part.widened(width) for part in parts]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def restored(cls, saved: Mapping[str, np.ndarray], name: str) -> Counts:
        saved = {f"{name}.measures": saved[f"{name}.moments"][:, :0], **saved}  # format 1 has none
        return cls(*(saved[f"{name}.{field}"] for field in cls._fields))

    def widened(self, width: int) -> Counts:
        """Return the counts with this many columns of measures."""
        missing = width - self.measures.shape[1]
        return self._replace(measures=np.pad(self.measures, ((0, 0), (0, missing)))) if missing else self

    def saved(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.{field}": array for field, array in self._asdict().items()}

    @property
    def samples(self) -> int:
        return int(self.size.sum())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def rows(self, wanted: Flags) -> Counts:
        entries = np.repeat(wanted, self.length)
        return Counts(*(a[wanted] for a in self[:_ROW_FIELDS]), *(a[entries] for a in self[_ROW_FIELDS:]))

    def with_successors(self, successor: Ints) -> Counts:
        """Return the counts with other numbers for the entries' successors, and each row sorted again."""
        rows = np.repeat(np.arange(len(self.pair)), self.length)
        order = np.argsort((rows << 32) + successor, kind="stable")
        return self._replace(
            successor=successor[order],
            times=self.times[order],
            moments=self.moments[order],
            measures=self.measures[order],
        )

    def varied(self) -> Flags:
        """Return whether a row's samples differ among themselves."""
        varied = self.length > 1
        if self.moments.shape[1]:
            varied[np.repeat(np.arange(len(varied)), self.length)[self.moments[:, 1:4:2].any(axis=1)]] = True
        return varied

    def along(self, vector: Floats, digest: int) -> Counts:
        """Return the same samples, kept only as the sum of `vector` over each row's successors."""
        total = np.add.reduceat(vector[self.successor] * self.times, pointers(self.length)[:-1])
        none = self.empty(self.moments.shape[1] // 2)
        rows = *self[:4], np.full(len(total), digest), total, np.zeros_like(self.length)
        return Counts._make((*rows, *none[_ROW_FIELDS:]))

    def by_pair(self) -> Counts:
        """Return one row per pair, rising. Rows are added in order, so it does not matter how often this is done."""
        if (self.pair[1:] > self.pair[:-1]).all():
            return self
        order = np.argsort(self.pair, kind="stable")
        groups = np.flatnonzero(np.diff(self.pair[order], prepend=-1, append=-1))
        starts, length = groups[:-1], np.empty(len(groups) - 1, np.int64)
        successor, times = np.empty_like(self.successor), np.empty_like(self.times)
        n_states, rows = self.successor.max(initial=0) + 1, (order, groups, pointers(self.length))

        def folded(moments: Floats) -> Floats:
            scratch, merged = (
                (np.zeros(n_states, np.int64), np.empty((n_states, moments.shape[1]))),
                np.empty_like(moments),
            )
            fold(*rows, self.successor, self.times, moments, *scratch, length, successor, times, merged)
            return merged

        measures = [folded(self.measures[:, k : k + 2].copy()) for k in range(0, self.measures.shape[1], 2)]
        entries = successor, times, folded(self.moments), np.hstack(measures) if measures else self.measures
        first, filled = order[starts], length.sum()
        return Counts(
            self.pair[first],
            self.block[first],
            np.add.reduceat(self.size[order], starts),
            np.add.reduceat(self.clipped[order], starts),
            self.vector[first],
            np.bincount(np.repeat(np.arange(len(starts)), np.diff(groups)), self.total[order]).astype(float),
            length,
            *(a[:filled].copy() for a in entries),
        )
