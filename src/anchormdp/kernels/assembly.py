"""Copying and checking the rows of a new model.

Row i of the source is `data[begin[i]:end[i]]`. Where `indices` is None the rows are dense.
"""

import math

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.jit import kernel

FREE_MISS = 1e-9  # by which any row may miss a sum of 1
LARGEST_MISS = 0.01  # by which rounding may

_SINGLE = 2.0**-23
_MOST_DIGITS = 14
_TINY = 5e-324


@kernel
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
    are rates: it receives their sums, and an empty row gets one entry for the caller to fill.
    """
    at, worst = np.uint64(room[start]), 0.0
    for row in range(start, stop):
        first, previous, ordered, valid = at, -1, True, True
        for k in range(np.uint64(begin[row]), np.uint64(end[row])):
            successor = int(k) - int(begin[row]) if indices is None else int(indices[k])
            out_indices[at], out_data[at] = successor, data[k]
            at += np.uint64(data[k] != 0)
            valid &= (data[k] >= 0) & (successor >= 0) & (successor < n_states)
            ordered &= successor > previous
            previous = successor
        if not ordered:
            at = np.uint64(_sort_and_merge(out_indices, out_data, np.int64(first), np.int64(at)))
        total, lost = 0.0, 0.0
        for k in range(first, at):  # a compensated sum, so that a stored row is never rescaled a second time
            larger, smaller = max(total, out_data[k]), min(total, out_data[k])
            total += out_data[k]
            lost += smaller - (total - larger)
        total += lost
        if not (valid and total < math.inf and (total > 0 or len(totals) > 0)):
            return row, worst
        if abs(total - 1) > (at - first + 1) * EPS:
            worst = max(worst, abs(total - 1))
            for k in range(first, at):
                out_data[k] = max(out_data[k] / total, _TINY)
        if len(totals) > 0:
            totals[row] = total
            if at == first:
                out_data[at] = 1.0
                at += np.uint64(1)
        out_ptr[row + 1] = at
    return -1, worst


@kernel
def _sort_and_merge(indices: Ints, data: Floats, first: int, last: int) -> int:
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


@kernel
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


@kernel
def first_unexplained(start: int, stop: int, begin: Ints, end: Ints, data: Floats) -> int:
    """The first row that misses a sum of 1 by more than the rounding of its entries explains, or -1."""
    for row in range(start, stop):
        total, largest, length, single = 0.0, 0.0, 0, True
        for k in range(begin[row], end[row]):
            total, largest, length = total + data[k], max(largest, data[k]), length + (data[k] > 0)
            single &= np.float32(data[k]) == data[k]
        miss = abs(total - 1)
        if miss <= FREE_MISS:
            continue
        # The entries of a geometric law, such as 0.8, 0.16, 0.032, can be short enough to pass for rounded ones.
        geometric = length > 2 and abs((1 - largest) ** length - (1 - total)) <= 1e-6 * miss
        if geometric or miss > LARGEST_MISS + FREE_MISS:
            return row
        single_error = (2 + math.sqrt(length)) * _SINGLE  # the row may also have been normalised in single precision
        if single and miss <= single_error:
            continue
        if miss > _written_error(data[begin[row] : end[row]], single, single_error) + FREE_MISS:
            return row
    return -1


@kernel
def _written_error(row: Floats, single: bool, single_error: float) -> float:
    """The most that rounding to the row's own number of decimals, or of significant digits, can move its sum."""
    slack = _SINGLE if single else 2 * EPS
    decimals, digits, length, magnitudes = 0, 3, 0, 0.0
    for entry in row:
        if entry > 0:
            magnitude = 10.0 ** math.ceil(math.log10(entry))
            decimals, digits = _places(entry, decimals, slack), _places(entry / magnitude, digits, slack + EPS)
            length, magnitudes = length + 1, magnitudes + magnitude
    by_decimals = length * 0.5 * 10.0**-decimals if decimals >= 3 else 0.0
    by_digits = magnitudes * 0.5 * 10.0**-digits
    printed_single = single_error if digits <= 9 else 0.0  # as 0.33333334 is
    return max(by_decimals, by_digits, printed_single) + (single_error if single else 0.0)


@kernel
def _places(value: float, least: int, slack: float) -> int:
    """The fewest decimals, from `least` up, that write `value`."""
    for places in range(least, _MOST_DIGITS):
        scaled = value * 10.0**places
        if abs(scaled - np.rint(scaled)) <= slack * scaled:
            return places
    return _MOST_DIGITS
