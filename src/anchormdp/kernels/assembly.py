"""Copying and checking the rows of a new model.

Row i of the source is `data[begin[i]:end[i]]`. Where `indices` is None the rows are dense.
"""

import math

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.jit import lean_kernel

STAY = -1  # as a row's `begin` and `end`: the loop of a terminal state, which has no entry in the source

_TINY = 5e-324


@lean_kernel
def copy_rows(
    start: int,
    stop: int,
    begin: Ints,
    end: Ints,
    indices: Ints | None,
    data: Floats,
    n_states: int,
    room: Ints,
    out_ptr: Ints,
    out_indices: Ints,
    out_data: Floats,
    totals: Floats,
) -> tuple[int, float]:
    """Write rows from `room[start]` on: sorted, merged, without zeros, and scaled to a sum of 1.

    Returns the first faulty row or -1, and the most by which a sum missed 1. Unless `totals` is empty, the entries
    are rates: it receives their sums, and a row may be empty. That, or a `STAY` row, gets one entry, whose successor
    the caller fills in.
    """
    at, worst = np.uint64(room[start]), 0.0
    for row in range(start, stop):
        first, previous, ordered, valid, total, lost = at, -1, True, True, 0.0, 0.0
        for k in range(np.uint64(begin[row]), np.uint64(end[row])):
            entry = np.float64(data[k])
            if entry != 0:
                successor = int(np.int64(k) - begin[row] if indices is None else indices[k])
                valid &= bool(entry > 0) & (0 <= successor < n_states)
                ordered &= successor > previous
                out_indices[at], out_data[at], previous = successor, entry, successor
                total, lost = _add(total, lost, entry)
                at += np.uint64(1)
        if not ordered:
            at, total, lost = np.uint64(_sort_and_merge(out_indices, out_data, np.int64(first), np.int64(at))), 0.0, 0.0
            for k in range(first, at):
                total, lost = _add(total, lost, out_data[k])
        total += lost
        if not (valid and total < math.inf and (total > 0 or len(totals) > 0 or begin[row] == STAY)):
            return row, worst
        if at == first:
            out_data[at] = 1.0
            at += np.uint64(1)
        elif abs(total - 1) > (at - first + 1) * EPS:
            worst = max(worst, abs(total - 1))
            for k in range(first, at):
                out_data[k] = max(out_data[k] / total, _TINY)
        if len(totals) > 0:
            totals[row] = total
        out_ptr[row + 1] = at
    return -1, worst


@lean_kernel
def _add(total: float, lost: float, entry: float) -> tuple[float, float]:
    """One step of a compensated sum, which is exact enough that a stored row is never rescaled a second time."""
    rounded = total + entry
    return rounded, lost + (min(total, entry) - (rounded - max(total, entry)))


@lean_kernel
def _sort_and_merge(indices: Ints, data: Floats, first: np.int64, last: np.int64) -> np.int64:
    """Shell-sort one row by successor and add up repeats. Returns its new end."""
    gap = 1
    while 9 * gap < last - first:
        gap = 3 * gap + 1
    while gap > 0:
        for k in range(first + gap, last):
            successor, entry, hole = indices[k], data[k], k
            while hole - gap >= first and indices[hole - gap] > successor:
                indices[hole], data[hole] = indices[hole - gap], data[hole - gap]
                hole -= gap
            indices[hole], data[hole] = successor, entry
        gap //= 3
    at = first
    for k in range(first, last):
        if at > first and indices[at - 1] == indices[k]:
            data[at - 1] += data[k]
        else:
            indices[at], data[at] = indices[k], data[k]
            at += 1
    return at


@lean_kernel
def weigh_rows(start: int, stop: int, begin: Ints, end: Ints, data: Floats, values: Floats, means: Floats) -> None:
    """Each row's mean of `values` under the weights `data`; exact where the values agree, zero for an empty row."""
    for row in range(start, stop):
        total, weighted, low, high = 0.0, 0.0, math.inf, -math.inf
        for k in range(begin[row], end[row]):
            if data[k] > 0:
                total += data[k]
                weighted += np.float64(data[k]) * values[k]
                low, high = min(low, values[k]), max(high, values[k])
        means[row] = 0.0 if total == 0 else low if low == high and weighted == weighted else weighted / total
