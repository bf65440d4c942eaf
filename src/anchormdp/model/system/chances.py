"""The second stage under a law: for each exposed part, a row of chances of the moved parts, and its mean amounts."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from anchormdp.core.arrays import Floats, Ints, pointers, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels import pooling
from anchormdp.kernels.hash_table import HashTable
from anchormdp.kernels.products import SharedRows
from anchormdp.model.arguments import describe_call
from anchormdp.model.numbering import BATCH, Batch, Numbering, grown, label_at, subset
from anchormdp.model.system.calls import CHANCE, Caller, Paid, well_formed
from anchormdp.model.system.stages import Stages
from anchormdp.model.system.staging import chance

_ENTRIES = 8_000_000  # outcomes with a chance, in all the rows of one batch


class ChanceRows:
    """Rows as they are added, after so many `loops`, of which row i stays at moved part i and pays nothing."""

    def __init__(self, caller: Caller, stages: Stages, law: Floats, moved: Numbering, loops: int) -> None:
        self._caller, self._stages, self._moved = caller, stages, moved
        self._law, self._possible = np.array(law.T, order="C"), np.array(law.T > 0, order="C")  # [outcome, context]
        self._counts, self._chances = np.count_nonzero(law, axis=1), law[law > 0]
        self._indices, self._data, self._size = _Pool(np.int32), _Pool(np.float64), 0
        self._blocks: list[tuple[Ints, Ints, Ints]] = []
        self.batch = min(max(int(_ENTRIES / self._counts.mean()), 1), BATCH)  # rows to add at a time
        self.means: Paid = {}  # by row, with room for more
        if loops:
            self._keep(np.arange(loops + 1, dtype=np.int32), np.arange(loops, dtype=np.int32), np.ones(loops), {})

    def add(self, exposed: Batch, context: Ints) -> None:
        """Add the rows of these exposed parts. An outcome without a chance in a row's context is never tried."""
        indptr, context = pointers(self._counts[context]), context.astype(np.intp)
        cursor, indices = indptr[:-1].copy(), np.empty(indptr[-1], np.int32)
        possible = self._possible[:, np.unique(context)]
        sums: Paid = defaultdict(lambda: np.tile([0, np.inf, -np.inf, 0], (len(context), 1)))
        for k in np.flatnonzero(possible.any(axis=1)).tolist():
            places = np.arange(len(context)) if possible[k].all() else np.flatnonzero(self._possible[k].take(context))
            batch = exposed if len(places) == len(context) else subset(exposed, places)
            moved, paid = self._moves(batch, len(places), k)
            pooling.append(places, moved, cursor, indices)
            for name, amounts in paid.items():
                plain = read_only(np.ascontiguousarray(amounts, float))
                pooling.tally(places, plain, context, self._law[k], sums[name])
        # A mean is exact where all the amounts agree, which matters where it cancels the decision's.
        agree = {name: (own[:, 1] == own[:, 2]) & (own[:, 3] == np.diff(indptr)) for name, own in sums.items()}
        means = {name: np.where(agree[name], own[:, 1], own[:, 0]) for name, own in sums.items()}
        data, slot = np.empty(len(indices)), np.full(len(self._moved), -1, np.int32)
        pooling.merge(indptr, indices, pointers(self._counts)[context], self._chances, slot, data)
        self._keep(indptr, indices, data, means)

    def rows(self) -> SharedRows:
        length, first_index, first_chance = map(np.concatenate, zip(*self._blocks, strict=True))
        return SharedRows(length, first_index, first_chance, self._indices.entries(), self._data.entries())

    def _moves(self, exposed: Batch, size: int, k: int) -> tuple[Ints, Paid]:
        outcome = self._caller.outcomes[k]
        moved, amounts = chance(self._caller, self._stages, exposed, size, outcome)
        with well_formed(CHANCE, exposed, outcome):
            numbers = self._moved.number(moved, size, add=False)
        if numbers.min() < 0:
            place = int(numbers.argmin())
            call = describe_call((label_at(exposed, place), outcome), CHANCE)
            raise ModelError(
                f"For {call}, chance gives {label_at(moved, place)!r}, but none of the system's states begins with "
                "that. Keep within them, or give start= alone."
            )
        return numbers, amounts

    def _keep(self, indptr: Ints, indices: Ints, data: Floats, means: Paid) -> None:
        length = np.diff(indptr).astype(np.int32)
        self._blocks.append((length, self._indices.add(indptr, indices), self._data.add(indptr, data)))
        start, self._size = self._size, self._size + len(length)
        for name in self.means | means:
            self.means[name] = grown(self.means.get(name, np.empty(0)), self._size)
            self.means[name][start : self._size] = means.get(name, 0.0)


class _Pool:
    """Rows of numbers laid end to end as 32-bit words, each distinct row once."""

    def __init__(self, kind: type) -> None:
        self._kind, self._words, self._size = kind, np.empty(0, np.uint32), 0
        self._hashes, self._known = HashTable(1, 1024), np.empty(0, np.int64)

    def add(self, indptr: Ints, entries: np.ndarray) -> Ints:
        """Return where each of these rows begins in the pool."""
        width, n = entries.itemsize // 4, len(indptr) - 1
        words, indptr = entries.view(np.uint32), width * indptr
        codes, starts, numbers = np.empty((n, 1), np.int64), np.empty(n, np.int64), np.empty(n, np.int32)
        pooling.digest(indptr, words, codes[:, 0])
        self._hashes.add(codes, numbers)
        self._known = grown(self._known, self._hashes.count)
        self._words = grown(self._words, self._size + int(indptr[-1]))
        self._size = pooling.intern(indptr, words, numbers, self._known, self._words, self._size, starts)
        return starts // width

    def entries(self) -> np.ndarray:
        return self._words[: self._size].view(self._kind).copy()
