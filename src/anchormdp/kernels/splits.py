"""The best test for one node of a decision tree, from what each state would gain by each choice."""

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import kernel


@kernel
def gains_by_value(codes: Ints, size: int, members: Ints, gain: Floats) -> tuple[Floats, Ints]:
    """Return, for each of a feature's `size` values, the summed gains of the members with it, and their number."""
    sums, counts = np.zeros((size, gain.shape[1])), np.zeros(size, np.int64)
    for state in members:
        code = codes[state]
        counts[code] += 1
        for choice in range(gain.shape[1]):
            sums[code, choice] += gain[state, choice]
    return sums, counts


@kernel
def best_threshold(codes: Ints, size: int, members: Ints, gain: Floats) -> tuple[float, int, int, int]:
    """Return the greatest gain of one threshold, the last value below it, and the best choice on each side.

    The gain is minus infinity if all members have the same value.
    """
    sums, counts = gains_by_value(codes, size, members, gain)
    choices = gain.shape[1]
    below, total = np.zeros(choices), np.zeros(choices)
    for code in range(size):
        for choice in range(choices):
            total[choice] += sums[code, choice]
    most, last, yes, no, remaining = -np.inf, 0, 0, 0, len(members)
    for code in range(size):
        remaining -= counts[code]
        if counts[code] and remaining:
            left, right = 0, 0
            for choice in range(choices):
                below[choice] += sums[code, choice]
                if below[choice] > below[left]:
                    left = choice
                if total[choice] - below[choice] > total[right] - below[right]:
                    right = choice
            found = below[left] + total[right] - below[right]
            if found > most:
                most, last, yes, no = found, code, left, right
    return most, last, yes, no
