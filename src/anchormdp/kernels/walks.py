"""Following a known model, one random step after another."""

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import kernel
from anchormdp.kernels.rows import Rows


@kernel
def pick(weights: Floats, start: np.int64, stop: np.int64, chance: float) -> int:
    """Return the first entry whose cumulative weight exceeds `chance`, or else the last of positive weight."""
    picked = int(start)
    for k in range(start, stop):
        if weights[k] > 0:
            picked, chance = k, chance - weights[k]
            if chance < 0:
                break
    return picked


@kernel
def walk(rows: Rows, weights: Floats, chances: Floats, states: Ints, pairs: Ints) -> None:
    """From `states[0]`, fill in the later states and the pairs taken. Step t of run i uses `chances[t, i]`."""
    state_ptr, indptr, indices, data = rows
    for step in range(len(pairs)):
        for run in range(pairs.shape[1]):
            state, chance = states[step, run], chances[step, run]
            pair = pick(weights, np.int64(state_ptr[state]), np.int64(state_ptr[state + 1]), chance[0])
            entry = pick(data, np.int64(indptr[pair]), np.int64(indptr[pair + 1]), chance[1])
            pairs[step, run], states[step + 1, run] = pair, indices[entry]
