"""Numbering the labels of a table, as 64-bit hashes in an open-addressing table.

The table has a power of two of rows, each a hash and its number plus 1. Zero there marks a free row.
"""

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.kernels.jit import kernel


@kernel
def intern_hashes(hashes: Ints, table: Ints, numbers: Ints, firsts: Ints) -> int:
    """Number hashes in order of appearance. Returns how many are distinct, or -1 once `firsts` cannot list them."""
    count = 0
    for at in range(len(hashes)):
        row = _row(table, hashes[at])
        if table[row, 1] == 0:
            if count == len(firsts):
                return -1
            firsts[count] = at
            count += 1
            table[row, 0], table[row, 1] = hashes[at], count
        numbers[at] = table[row, 1] - 1
    return count


@kernel
def look_up_hashes(start: int, stop: int, hashes: Ints, table: Ints, numbers: Ints) -> None:
    """The number of each hash, or -1 where the table lacks it."""
    for at in range(start, stop):
        numbers[at] = table[_row(table, hashes[at]), 1] - 1


@kernel
def _row(table: Ints, key: int) -> int:
    last = len(table) - 1
    row = key & last
    while table[np.uint64(row), 1] != 0 and table[np.uint64(row), 0] != key:
        row = (row + 1) & last
    return row


@kernel
def mark_entered(bounds: Ints, state: Ints, successor: Ints, entered: Flags) -> None:
    """Flag each state that a row of another state leads to. The rows `bounds[k]:bounds[k + 1]` are of `state[k]`."""
    for run in range(len(state)):
        for row in range(bounds[run], bounds[run + 1]):
            if successor[row] != state[run]:
                entered[successor[row]] = True
