"""Probability flowing forwards along one policy's chain: the transposes of the kernels in `elimination`."""

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.kernels.elimination import Factors
from anchormdp.kernels.jit import kernel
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


@kernel
def net_outflow(chain: Rows, mass: Floats, out: Floats) -> None:
    """Add `mass - mass P` to `out`. Staying put is left out, so that tiny probabilities keep their digits."""
    _, indptr, indices, data = chain
    for state in range(len(mass)):
        leaving = 0.0
        for k in range(indptr[state], indptr[state + 1]):
            if indices[k] != state:
                leaving += mass[state] * data[k]
                out[indices[k]] -= mass[state] * data[k]
        out[state] += leaving
