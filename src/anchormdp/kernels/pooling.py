"""Collecting rows an outcome at a time, merging them, and keeping each distinct row once."""

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import i64, lean_kernel, u64

Block = tuple[Ints, Ints, Floats]  # the pointers, indices and entries of some sparse rows

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@lean_kernel
def append(places: Ints, values: Ints, cursor: Ints, out: Ints) -> None:
    """Add a value to the row at each of `places`, whose next free slot `cursor` holds."""
    for k in range(len(places)):
        out[u64(cursor[u64(places[k])])] = values[k]
        cursor[u64(places[k])] += 1


@lean_kernel
def tally(places: Ints, amounts: Floats, context: Ints, chances: Floats, sums: Floats) -> None:
    """Add one outcome to the rows at `places`. `sums[row]` is a weighted sum, its extreme terms, and their count."""
    for k in range(len(places)):
        row, amount = u64(places[k]), amounts[k]
        sums[row, 0] += chances[u64(context[row])] * amount
        sums[row, 1], sums[row, 2] = min(sums[row, 1], amount), max(sums[row, 2], amount)
        sums[row, 3] += 1


@lean_kernel
def merge(indptr: Ints, indices: Ints, first_chance: Ints, chances: Floats, slot: Ints, data: Floats) -> None:
    """Merge repeats in each row, in place, and write its chances scaled to a sum of 1.

    Row i's own are `chances[first_chance[i]:]`. `slot` has -1 for every index.
    """
    at, begin = 0, 0
    for row in range(len(indptr) - 1):
        first, shift, total = at, first_chance[row] - begin, 0.0
        for k in range(begin, indptr[row + 1]):
            index = u64(indices[u64(k)])
            if slot[index] < first:
                slot[index], indices[u64(at)], data[u64(at)], at = at, index, 0.0, at + 1
            data[u64(slot[index])] += chances[u64(shift + k)]
        for k in range(u64(first), u64(at)):
            total += data[k]
        for k in range(u64(first), u64(at)):
            data[k] /= total
        begin, indptr[row + 1] = indptr[row + 1], at


@lean_kernel
def fold(blocks: tuple[Block, Block], apart: Flags, slot: Ints, merged: Block) -> None:
    """Write the sum of two blocks of rows, with one entry for each index, except in rows that are to stay `apart`.

    Zeros are dropped. An entry that is not positive stays alone, so that it can be refused. `slot` has -1 for every
    index, before and after.
    """
    indptr, indices, data = merged
    at = 0
    for row in range(len(indptr) - 1):
        for pointer, successors, weights in blocks:
            for k in range(u64(pointer[row]), u64(pointer[row + 1])):
                index, weight = u64(successors[k]), weights[k]
                if weight > 0 and slot[index] >= 0:
                    data[u64(slot[index])] += weight
                elif weight != 0:
                    indices[u64(at)], data[u64(at)] = index, weight
                    slot[index] = at if weight > 0 and not apart[row] else slot[index]
                    at += 1
        for k in range(u64(indptr[row]), u64(at)):
            slot[u64(indices[k])] = -1
        indptr[row + 1] = at


@lean_kernel
def digest(indptr: Ints, words: Ints, codes: Ints) -> None:
    """Write a hash of each row."""
    for row in range(len(codes)):
        code = u64(0)
        for k in range(u64(indptr[row]), u64(indptr[row + 1])):
            code += (u64(words[k]) ^ (u64(words[k]) >> u64(29))) * (_MIXER + u64(2) * (k - u64(indptr[row])))
        codes[row] = i64(code)


@lean_kernel
def intern(indptr: Ints, words: Ints, numbers: Ints, known: Ints, pool: Ints, size: int, starts: Ints) -> int:
    """Write where each row begins in `pool`, appending those that it lacks. Return its new size.

    `known[numbers[row]]` is where a row with the same hash begins, or 0. A hash is never trusted.
    """
    for row in range(len(starts)):
        begin, length, start = u64(indptr[row]), u64(indptr[row + 1] - indptr[row]), known[numbers[row]]
        same = start + i64(length) <= size
        for k in range(length if same else u64(0)):
            same &= pool[u64(start) + k] == words[begin + k]
        if not same:
            for k in range(length):
                pool[u64(size) + k] = words[begin + k]
            start, known[numbers[row]], size = size, size, size + i64(length)
        starts[row] = start
    return size
