"""Drawing from a known model: one multinomial has exactly the law of that many single draws."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.multinomial import multinomial_means, multinomials, sum_before
from anchormdp.kernels.rows import Rows, signed
from anchormdp.kernels.threads import Piece, parallel_map, split
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sampling.counts import pointers

_BINOMIAL_COST = 25  # in nonzeros of a backup, by which pieces are sized


class KnownModel:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def draw(self, key: Ints, pairs: Ints, blocks: Ints, sizes: Ints) -> Draws:
        rows, indptr = self._rows, signed(self._rows.indptr)
        ptr = pointers(indptr[pairs + 1] - indptr[pairs])
        counts = np.zeros(ptr[-1], np.int64)
        arguments = key, pairs, blocks, sizes, rows.indptr, rows.data, self._before, ptr, counts
        parallel_map(split(ptr * _BINOMIAL_COST), multinomials, *arguments)
        seen = np.flatnonzero(counts)
        seen_ptr = np.searchsorted(seen, ptr)
        places = seen + np.repeat(indptr[pairs] - ptr[:-1], np.diff(seen_ptr))
        return Draws(seen_ptr, rows.indices[places].astype(np.int64), counts[seen])

    def mean(self, key: Ints, vector: Floats, blocks: Ints, size: int) -> Floats:
        rows, means = self._rows, np.empty(len(blocks))
        arguments = key, blocks, size, rows.indptr, rows.indices, rows.data, self._before, vector, means
        parallel_map(self._pieces, multinomial_means, *arguments)
        return means

    @cached_property
    def _pieces(self) -> list[Piece]:
        return split(self._rows.indptr.astype(np.int64) * _BINOMIAL_COST)

    @cached_property
    def _before(self) -> Floats:
        before = np.empty_like(self._rows.data)
        sum_before(self._rows.indptr, self._rows.data, before)
        return before
