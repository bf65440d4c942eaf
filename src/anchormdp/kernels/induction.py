"""Many steps of backward induction in one call, for models so small that a call costs more than a step."""

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.jit import lean_kernel
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


@lean_kernel
def back_up_steps(rows: Rows, reward: Floats, discount: float, values: Floats, pairs: Ints, magnitudes: Floats) -> None:
    """Fill in each row of `values` and `pairs` from the next row of `values`, whose last is given.

    A step's magnitude is the largest |entry| of its vector plus the largest |residual|, or NaN if one is not finite.
    """
    state_ptr, indptr, indices, data = rows
    for step in range(len(pairs) - 1, -1, -1):
        vector, size, change, poison = values[step + 1], 0.0, 0.0, 0.0
        for state in short_range(0, len(vector)):
            best, choice = -np.inf, np.int64(state_ptr[state])
            for row in short_range(state_ptr[state], state_ptr[state + 1]):
                ahead = 0.0
                for k in short_range(indptr[row], indptr[row + 1]):
                    ahead += data[k] * vector[indices[k]]
                value = reward[row] + discount * ahead
                best, choice = value if value > best else best, row if value > best else choice
            values[step, state], pairs[step, state] = best, choice
            size, change = max(size, abs(vector[state])), max(change, abs(best - vector[state]))
            poison += 0.0 * (best - vector[state])
        magnitudes[step] = size + change + poison


@lean_kernel
def carry(error: float, discount: float, roundings: Floats) -> None:
    """Add to each step's rounding the discounted error of the next, rounded up. `error` is that after the last."""
    for step in range(len(roundings) - 1, -1, -1):
        roundings[step] = error = (discount * error + roundings[step]) * (1 + 4 * EPS)
