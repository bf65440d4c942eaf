"""Blocks drawn since a learner's last step, kept in case the run is cut short.

A resumed learner asks for them again. A kept block is used only where it is the very block that would be drawn, so
the journal saves calls and can change no result.
"""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.learning.sampling.counts import Counts

_MOST_BYTES = 2**28  # of earlier requests; they are drawn again if need be
_LEAST_BYTES = 2**20  # worth merging
_PART_BYTES = 2**11  # what a part costs beside its arrays' contents


class RequestCounts:
    """One request's blocks so far."""

    def __init__(self, start: Counts) -> None:
        self.parts = [start]
        self._room = _LEAST_BYTES

    def add(self, counts: Counts) -> None:
        self.parts.append(counts)
        self._room -= counts.nbytes + _PART_BYTES
        if self._room < 0:
            self._room = max(self.total().nbytes, _LEAST_BYTES)

    def total(self) -> Counts:
        filled = [part for part in self.parts if len(part.pair)]
        self.parts = [Counts.joined(filled or self.parts).by_pair()]
        return self.parts[0]


class Journal:
    def __init__(self, kept: Counts) -> None:
        self.unclaimed = kept  # from an earlier run
        self._requests: list[RequestCounts] = []
        self._bytes = 0

    def open(self, pairs: Ints, first: Ints, sizes: Ints, vector: int, block_size: int) -> RequestCounts:
        """Return the counts of a new request, which start with the kept blocks that answer it."""
        if self._requests:
            self._bytes += self._requests[-1].total().nbytes + _PART_BYTES
            if self._bytes > _MOST_BYTES:
                self._requests, self._bytes = [], 0
        kept = claimed = self.unclaimed
        if len(kept.pair):
            row = np.searchsorted(pairs, kept.pair).clip(max=len(pairs) - 1)
            fits = (kept.size == sizes[row]) | ((kept.size < sizes[row]) & (kept.size % block_size == 0))
            fits &= (pairs[row] == kept.pair) & (first[row] == kept.block) & (kept.vector == vector)
            claimed, self.unclaimed = kept.rows(fits), kept.rows(~fits)
            claimed = _once_each(claimed)
        self._requests.append(RequestCounts(claimed))
        return self._requests[-1]

    def contents(self) -> Counts:
        return Counts.joined([*(request.total() for request in self._requests), self.unclaimed])


def _once_each(claimed: Counts) -> Counts:
    """Runs with different requests may each have kept a pair's first blocks. The longest run of them is used."""
    order = np.lexsort((-claimed.size, claimed.pair))
    longest = np.zeros(len(order), bool)
    longest[order[np.diff(claimed.pair[order], prepend=-1) > 0]] = True
    return claimed.rows(longest)
