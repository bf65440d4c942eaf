"""A hash table that numbers tuples of integers."""

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import lean_kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@lean_kernel
def number_tuples(keys: Ints, weights: Floats, table: Ints, known: Ints, count: int, numbers: Ints) -> int:
    """Look up each column of `keys` among the first `count` rows of `known`, and append those that are new.

    A column whose weight is zero is given the number 0. `table` holds row numbers or -1; its length is a power of
    two, at least twice that of `known`. Returns the new count, or `-1 - column` if `known` is full at that column.
    """
    width, mask, half = len(keys), np.uint64(len(table) - 1), np.uint64(32)
    for column in range(len(numbers)):
        numbers[column] = 0
        if weights[column] == 0:
            continue
        mixed = slot = np.uint64(0)
        for part in range(width):  # the last part is not scrambled, so that neighbours share a cache line
            slot = mixed + np.uint64(keys[part, column])
            mixed = (slot + np.uint64(1)) * _GOLDEN
            mixed ^= mixed >> half
        while True:
            row = table[slot & mask]
            if row < 0:
                if count == len(known):
                    return -1 - column
                row = table[slot & mask] = count
                count += 1
                for part in range(width):
                    known[row, part] = keys[part, column]
            same = True
            for part in range(width):
                same &= known[row, part] == keys[part, column]
            if same:
                numbers[column] = row
                break
            slot += mixed | np.uint64(1)
    return count
