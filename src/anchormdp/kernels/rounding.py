"""Whether the rounding of a row's entries explains why they miss a sum of 1.

Entries are rounded to some number of decimals or of significant digits, three at least, or to single precision. One
that was rounded lost less than half a unit of its last digit, or gained at most that. One that stops short of the
others' digits, as 0.1 does beside 0.899, is exact, unless most entries of its row or of the model show them all: then
it may be a rounded number that ends in zeros.
"""

import math

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.jit import lean_kernel

FREE_MISS = 1e-9  # by which any row may miss a sum of 1
LARGEST_MISS = 0.01  # by which rounding may
MOST_DIGITS = 14

_LEAST_DIGITS = 3
_SINGLE = 2.0**-23
_POWERS = 10.0 ** np.arange(MOST_DIGITS + 1)


@lean_kernel
def sum_rows(start: int, stop: int, begin: Ints, end: Ints, data: Floats, sums: Floats) -> None:
    """Write the sum of each row `data[begin[i]:end[i]]`."""
    for row in range(start, stop):
        total = 0.0
        for k in range(begin[row], end[row]):
            total += data[k]
        sums[row] = total


@lean_kernel
def count_digits(entries: Floats, counts: Ints) -> None:
    """Count the entries by their number of decimals, in `counts[0]`, and of significant digits, in `counts[1]`."""
    slack = _SINGLE if _all_single(entries) else 3 * EPS
    for entry in entries:
        for significant in range(2):
            counts[significant, _places(entry / _scale(entry, significant), 0, slack)] += 1


@lean_kernel
def first_unexplained(
    start: int, stop: int, begin: Ints, end: Ints, data: Floats, sums: Floats, usual: tuple[int, int]
) -> int:
    """Return the first row whose sum misses 1 by more than rounding explains, or -1.

    `usual` holds the number of decimals, and of significant digits, that most of the model's entries show, or 0.
    """
    for row in range(start, stop):
        miss = abs(sums[row] - 1)
        if miss <= FREE_MISS:
            continue
        if miss > LARGEST_MISS + FREE_MISS:
            return row
        entries = data[begin[row] : end[row]]
        single, length, largest = _all_single(entries), 0, 0.0
        for entry in entries:
            length, largest = length + (entry > 0), max(largest, entry)
        # A geometric law without its tail, such as 1/2, 1/4, 1/8 and on, can pass for single precision.
        if length > 2 and abs((1 - largest) ** length - (1 - sums[row])) <= 1e-6 * miss:
            return row
        single_error = (2 + math.sqrt(length)) * _SINGLE  # the row may also have been normalised in single precision
        if single and miss <= FREE_MISS + single_error:
            continue
        # A half is rounded up, so a row may be over by the whole allowance, but must be short by less.
        noise, slack = (_SINGLE, _SINGLE) if single else (length * EPS, 3 * EPS)
        needed = miss - noise if sums[row] > 1 else miss + noise
        if needed <= _allowance(entries, 0, usual[0], slack) or needed <= _allowance(entries, 1, usual[1], slack):
            continue
        if not (miss <= 2 * single_error and _printed_single(entries)):
            return row
    return -1


@lean_kernel
def _allowance(entries: Floats, significant: int, usual: int, slack: float) -> float:
    """Return the most by which rounding to the row's number of decimals, or significant digits, can move its sum."""
    digits, length, full, every_scale, full_scale = 0, 0, 0, 0.0, 0.0
    for entry in entries:
        if entry > 0:
            scale = _scale(np.float64(entry), significant)
            shown = _places(entry / scale, max(digits - 1, 0), slack)
            if shown > digits:
                digits, full, full_scale = shown, 0, 0.0
            if shown == digits:
                full, full_scale = full + 1, full_scale + scale
            length, every_scale = length + 1, every_scale + scale
    in_model = 0.5 * every_scale / _POWERS[usual] if usual >= max(digits, _LEAST_DIGITS) else 0.0
    if digits < _LEAST_DIGITS or full < 2:  # one long entry does not show how a row was written
        return in_model
    return 0.5 * (every_scale if 2 * full > length or usual == digits else full_scale) / _POWERS[digits]


@lean_kernel
def _all_single(entries: Floats) -> bool:
    single = True
    for entry in entries:
        single &= np.float32(entry) == entry
    return single


@lean_kernel
def _printed_single(entries: Floats) -> bool:
    """Return whether each entry is a single-precision number written in a few digits, as 0.33333334 is."""
    for entry in entries:
        if entry > 0:
            magnitude = _scale(np.float64(entry), 1)
            digits = _places(entry / magnitude, 0, 3 * EPS)
            if digits > 9 or abs(np.float32(entry) - entry) > 0.501 * magnitude / _POWERS[digits]:
                return False
    return True


@lean_kernel
def _scale(value: float, significant: int) -> float:
    """Return the unit that digits are counted from: 1, or for significant ones the least power of ten above `value`."""
    return min(10.0 ** (math.floor(math.log10(value)) + 1), 1.0) if significant else 1.0


@lean_kernel
def _places(value: float, least: int, slack: float) -> int:
    """Return the fewest decimals, from `least` up, that write `value`."""
    for places in range(least, MOST_DIGITS):
        scaled = value * _POWERS[places]
        if abs(scaled - np.rint(scaled)) <= slack * scaled:
            return places
    return MOST_DIGITS
