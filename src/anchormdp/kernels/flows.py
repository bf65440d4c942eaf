"""Probability flowing forwards along one policy's chain: the transposes of the kernels in `elimination`."""

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.kernels.elimination import Factors
from anchormdp.kernels.jit import kernel, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


@kernel
def substitute_transposed(factors: Factors, ordered: Floats) -> None:
    """Turn what enters each state into its expected visits, in place and in the factors' order."""
    _, starts, ptr, columns, weights, scale = factors
    for block in range(len(starts) - 2, -1, -1):
        first, last = np.int64(starts[block]), np.int64(starts[block + 1])
        for i in range(first, last):
            flow = ordered[i]
            for k in range(np.uint64(ptr[2 * i + 1]), np.uint64(ptr[2 * i + 2])):
                ordered[columns[k]] += weights[k] * flow
        for i in range(last - 1, first - 1, -1):
            flow = ordered[i]
            for k in range(np.uint64(ptr[2 * i]), np.uint64(ptr[2 * i + 1])):
                ordered[columns[k]] += weights[k] * flow
            ordered[i] = flow * scale[i]


@lean_kernel
def apply_transposed(chain: Rows, discount: float, leak: float, mass: Floats, out: Floats) -> None:
    """Set `out = leak * mass + discount * (mass - mass P)`. Loops are skipped, so tiny flows keep their digits."""
    _, indptr, indices, data = chain
    out[:] = 0.0
    for state in range(u64(len(mass))):
        moving, leaving = discount * mass[state], leak * mass[state]
        for k in short_range(indptr[state], indptr[state + u64(1)]):
            if indices[k] != state:
                leaving += moving * data[k]
                out[indices[k]] -= moving * data[k]
        out[state] += leaving
