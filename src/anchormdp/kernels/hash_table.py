"""The one hash table: it numbers rows of 64-bit integers in order of appearance.

Every kernel that probes it is in this file, since Numba's cache would miss an edit to a callee in another.
"""

from functools import cache

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type
from anchormdp.kernels.jit import i64, inlined, lean_kernel, u64

_Parts = tuple[np.uint64, ...]  # an odd multiplier for each part of a key: a tuple, so that loops over it are unrolled

_GROWTH = 4  # so that moving keys to larger tables adds at most a third to the last move
_NO_WEIGHTS = np.empty(0)


class HashTable:
    """Numbers keys, each a row of `width` integers, by open addressing. It grows as keys are added.

    The methods write the number of each row of `keys` into `numbers`. A row whose weight is zero is passed over,
    and gets 0. Threads may call `find` at once. In a `local` table, keys that differ by little in their last part
    share a cache line, which suits the states of a large grid.
    """

    def __init__(self, width: int, capacity: int, local: bool = False) -> None:
        self.count, self._parts, self._local = 0, _multipliers(width), local
        self._allocate(1 << capacity.bit_length())

    @property
    def keys(self) -> Ints:
        """The distinct keys, by number."""
        return self._keys[: self.count]

    def add(self, keys: Ints, numbers: Ints, weights: Floats = _NO_WEIGHTS) -> Ints:
        """Give each new key the next number. Return the rows in which the new keys first appear."""
        done, firsts = 0, []
        while True:
            rows = np.empty(len(self._keys) - self.count, np.int64)
            done, added = _add(self._slots, self._keys, self._parts, keys, weights, done, numbers, rows)
            self.count += added
            firsts.append(rows[:added])
            if done == len(keys):
                return np.concatenate(firsts)
            known, self.count = self.keys, 0
            self._allocate(_GROWTH * len(self._keys))
            self.add(known, np.empty(len(known), self._slots.dtype))

    def find(self, start: int, stop: int, keys: Ints, numbers: Ints, weights: Floats = _NO_WEIGHTS) -> None:
        """Look up the rows from `start` to `stop`. A key that the table lacks gets -1."""
        _find(self._slots, self._keys, self._parts, keys, weights, start, stop, numbers)

    def _allocate(self, capacity: int) -> None:
        self._slots = np.full(2 * capacity, -1, index_type(capacity))  # each a key's number, or -1
        self._keys = np.empty((capacity, len(self._parts)), np.int64)
        if self._local:  # one more in the last part is one slot further
            self._parts = *self._parts[:-1], np.uint64(2**63 // capacity + 1)


@cache
def _multipliers(width: int) -> _Parts:
    return tuple(np.random.SeedSequence(0).generate_state(width, np.uint64) | np.uint64(1))


@inlined
def _probe(slots: Ints, known: Ints, parts: _Parts, keys: Ints, row: np.uint64) -> np.uint64:
    """Return the slot that holds `keys[row]`, or the free one where it would go."""
    code, size = u64(0), u64(len(slots))
    for part in range(len(parts)):
        code += u64(keys[row, part]) * parts[part]
    slot = (code >> u64(32)) * size >> u64(32)  # a product's high bits are its best mixed
    while slots[slot] >= 0:
        differences = 0
        for part in range(len(parts)):
            differences |= known[u64(slots[slot]), part] ^ keys[row, part]
        if differences == 0:
            break
        # Keys that meet part ways by the rest of their codes. Once those are spent, the steps visit every slot.
        slot, code = (u64(5) * slot + u64(1) + code) & (size - u64(1)), code >> u64(8)
    return slot


@lean_kernel
def _find(
    slots: Ints, known: Ints, parts: _Parts, keys: Ints, weights: Floats, start: int, stop: int, numbers: Ints
) -> None:
    for row in range(u64(start), u64(stop)):
        if len(weights) and weights[row] == 0:
            numbers[row] = 0
        else:
            numbers[row] = slots[_probe(slots, known, parts, keys, u64(row))]


@lean_kernel
def _add(
    slots: Ints, known: Ints, parts: _Parts, keys: Ints, weights: Floats, start: int, numbers: Ints, firsts: Ints
) -> tuple[int, int]:
    """Number rows from `start` until `known` is full. `firsts` is as long as its free end, and lists what fills that.

    Return the next row, and how many keys were added.
    """
    count, added = len(known) - len(firsts), 0
    for row in range(u64(start), u64(len(keys))):
        if len(weights) and weights[row] == 0:
            numbers[row] = 0
            continue
        slot = _probe(slots, known, parts, keys, u64(row))
        if slots[slot] < 0:
            if added == len(firsts):
                return i64(row), added
            for part in range(len(parts)):
                known[count + added, part] = keys[row, part]
            slots[slot], firsts[added] = count + added, row
            added += 1
        numbers[row] = slots[slot]
    return len(keys), added
