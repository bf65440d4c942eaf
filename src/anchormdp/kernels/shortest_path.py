"""Passes over a problem that ends, one strong component at a time, successors first. Component 0 is the end."""

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Flags, Floats, Ints
from anchormdp.kernels.jit import fused, i64, inlined, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows

_MOST_PASSES = 500
_SLOW_PASSES = 8  # over each state, on average: a fraction of what policy iteration would cost


@inlined
def _rounded_up(total: float, size: float, precision: float) -> float:
    """Return an upper bound on a sum, given that of its terms' sizes. If those overflow, it is infinite."""
    return total + precision * size + UNDERFLOW if size < np.inf else np.inf


@fused
def _backed_up(rows: Rows, reward: Floats, vector: Floats, state: int, precision: float) -> float:
    """The state's best value. With a `precision`, rounded up."""
    state_ptr, indptr, indices, data = rows
    best, end = -np.inf, indptr[state_ptr[state]]
    for row in short_range(state_ptr[state], state_ptr[state + u64(1)]):
        total, size, begin, end = reward[row], abs(reward[row]), end, indptr[row + 1]
        for k in short_range(begin, end):
            total += data[k] * vector[indices[k]]
            size += data[k] * abs(vector[indices[k]])
        best = max(best, _rounded_up(total, size, precision) if precision else total)
    return best


@lean_kernel
def estimate(rows: Rows, reward: Floats, order: Ints, starts: Ints, goal: float, vector: Floats) -> bool:
    """Back up each component in place until its steps are within `goal` or rounding. Returns whether all got there.

    Once that proves slow, the remaining components get one pass each.
    """
    state_ptr, indptr, indices, _ = rows
    spare = len(vector)  # backups that slow components may yet take
    for c in range(1, len(starts) - 1):
        first, last, earlier, slow = u64(starts[c]), u64(starts[c + 1]), np.inf, False
        spare += _SLOW_PASSES * i64(last - first) if spare >= 0 else 0
        cyclic, state = last - first > 1, order[first]
        for k in short_range(indptr[state_ptr[state]], indptr[state_ptr[state + u64(1)]]):
            cyclic |= indices[k] == state
        for passes in range(1, _MOST_PASSES + 1):
            step, size, halve = 0.0, 0.0, slow and passes % 4 == 1  # half steps stop the swings of a periodic loop
            for i in range(first, last):
                best = _backed_up(rows, reward, vector, order[i], 0.0)
                step, size = max(step, abs(best - vector[order[i]])), max(size, abs(best))
                vector[order[i]] = (vector[order[i]] + best) / 2 if halve else best
            if not (cyclic and step > max(goal, 32 * EPS * size)):
                break
            if passes % 4 == 0:
                slow, earlier = not step < 0.1 * earlier, step
                spare -= 4 * i64(last - first) if slow else 0
            if spare < 0 or passes == _MOST_PASSES:
                spare = -1
                break
    return spare >= 0


@lean_kernel
def ceilings(
    rows: Rows,
    reward: Floats,
    precision: float,
    component: Ints,
    order: Ints,
    starts: Ints,
    target: Floats,
    ceiling: Floats,
) -> None:
    """An upper bound on the total reward, lowered toward `target` for as long as that is quick.

    On a component, a constant c will do if every pair has reward + Σ_out p·ceiling ≤ c·Σ_out p, the sums being over
    successors in other components. That is tight for a single state. A backup of an upper bound is one too.
    """
    state_ptr, indptr, indices, data = rows
    ceiling[0], spare = 0.0, len(ceiling)
    for c in range(1, len(starts) - 1):
        best, first, last = -np.inf, u64(starts[c]), u64(starts[c + 1])
        for i in range(first, last):
            for row in short_range(state_ptr[order[i]], state_ptr[order[i] + u64(1)]):
                total, size, mass = reward[row], abs(reward[row]), 0.0
                for k in short_range(indptr[row], indptr[row + 1]):
                    if component[indices[k]] != c:
                        term = data[k] * ceiling[indices[k]]
                        total, size, mass = total + term, size + abs(term), mass + data[k]
                        total += UNDERFLOW if abs(term) < UNDERFLOW and ceiling[indices[k]] != 0 else 0.0
                if mass > 0:
                    best = max(best, (_rounded_up(total, size, precision) if size else total) / mass)
                elif total > 0:
                    best = np.inf
        best = best if best > -np.inf else np.inf  # with no way out, nothing is known
        excess, earlier = 0.0, np.inf
        for i in range(first, last):
            ceiling[order[i]], excess = best, max(excess, best - target[order[i]])
        while 0 < excess < earlier and 1 < last - first <= spare // 4:  # a large component may be very slow from above
            earlier, spare = excess, spare - 4 * i64(last - first)
            for _ in range(4):
                excess = 0.0
                for i in range(first, last):
                    ceiling[order[i]] = min(ceiling[order[i]], _backed_up(rows, reward, ceiling, order[i], precision))
                    excess = max(excess, ceiling[order[i]] - target[order[i]])


@lean_kernel
def level_edges(
    rows: Rows, reward: Floats, value: Floats, among: Flags, share: float, ptr: Ints, successors: Ints
) -> None:
    """List, as compressed rows, the moves `among` some states that pay nothing and change `value` by under `share`."""
    state_ptr, indptr, indices, _ = rows
    size = ptr[0] = 0
    for state in range(len(value)):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            if among[state] and reward[row] == 0:
                for k in short_range(indptr[row], indptr[row + 1]):
                    if abs(value[indices[k]] - value[state]) <= share * abs(value[state]) and among[indices[k]]:
                        successors[size] = indices[k]
                        size += 1
        ptr[state + 1] = size
