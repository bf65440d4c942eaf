"""Estimates for a problem that ends, by backups in place: one strong component at a time, successors first.

Component 0 is the end. No bound rests on these values.
"""

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, read_only
from anchormdp.kernels.components import Components
from anchormdp.kernels.jit import fused, inlined, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows

_MOST_PASSES = 500
_FAST = 0.6  # four passes that shrink the step by this much will finish sooner than policy iteration
_SLOW_PASSES = 8  # over each state, on average: a fraction of what policy iteration would cost
_MOST_FOLDED = 2**16  # nonzeros. A copy of a larger component gains little, as its passes wait on memory anyway


class _Inner(NamedTuple):
    """One component's moves within itself. What lies beyond it does not change, and is folded into the rewards."""

    leaving: Floats  # by member: the best value of a pair that is sure to leave
    state_ends: Ints  # by member: where its other pairs end
    reward: Floats  # by such pair, as is the next
    row_ends: Ints
    indices: Ints
    data: Floats


def estimate(rows: Rows, reward: Floats, components: Components, goal: float, vector: Floats) -> bool:
    """Back up each component of `vector` until its steps are within `goal` or rounding. Return whether all got there.

    Once that proves slow, the remaining components get one pass each.
    """
    size = min(len(rows.data), _MOST_FOLDED)
    floats, ints = np.empty((3, size)), np.empty((3, size), rows.indices.dtype)
    room = _Inner(floats[0], ints[0], floats[1], ints[1], ints[2], floats[2])
    return _estimate(rows, read_only(reward), *components, goal, vector, room)


@fused
def _plain_pass(rows: Rows, reward: Floats, members: Ints, halve: bool, vector: Floats) -> tuple[float, float]:
    """Back up `members` in place, or go half of that way. Return the largest full step, and the largest value."""
    state_ptr, indptr, indices, data = rows
    step, size = 0.0, 0.0
    for i in short_range(0, len(members)):
        state, best = members[i], -np.inf
        old, end = vector[state], indptr[state_ptr[state]]
        for row in short_range(state_ptr[state], state_ptr[state + u64(1)]):
            total, begin, end = reward[row], end, indptr[row + 1]
            for k in short_range(begin, end):
                total += data[k] * vector[indices[k]]
            best = max(best, total)
        step, size = max(step, abs(best - old)), max(size, abs(best))
        vector[state] = (old + best) / 2 if halve else best
    return step, size


@inlined
def _is_cyclic(rows: Rows, members: Ints) -> bool:
    cyclic, state = len(members) > 1, members[0]
    for k in short_range(rows.indptr[rows.state_ptr[state]], rows.indptr[rows.state_ptr[state + u64(1)]]):
        cyclic |= rows.indices[k] == state
    return cyclic


@fused
def _fold(rows: Rows, reward: Floats, component: Ints, members: Ints, vector: Floats, inner: _Inner) -> bool:
    """Fill `inner` for the component of these `members`. Return whether there was room."""
    state_ptr, indptr, indices, data = rows
    here, pairs, size = component[members[0]], u64(0), u64(0)
    for i in short_range(0, len(members)):
        leaving, first, last = -np.inf, state_ptr[members[i]], state_ptr[members[i] + u64(1)]
        if max(size + u64(indptr[last] - indptr[first]), u64(len(members))) > u64(len(inner.data)):
            return False
        for row in short_range(first, last):
            total, before = reward[row], size
            for k in short_range(indptr[row], indptr[row + 1]):
                if component[indices[k]] == here:
                    inner.indices[size], inner.data[size], size = indices[k], data[k], size + u64(1)
                else:
                    total += data[k] * vector[indices[k]]
            if size > before:
                inner.reward[pairs], inner.row_ends[pairs], pairs = total, size, pairs + u64(1)
            else:
                leaving = max(leaving, total)
        inner.leaving[i], inner.state_ends[i] = leaving, pairs
    return True


@fused
def _inner_pass(inner: _Inner, members: Ints, halve: bool, vector: Floats) -> tuple[float, float]:
    """`_plain_pass`, on the folded copy."""
    leaving, state_ends, reward, row_ends, indices, data = inner
    step, size, row, k, one = 0.0, 0.0, u64(0), u64(0), u64(1)
    for i in short_range(0, len(members)):
        best, last, old = leaving[i], u64(state_ends[i]), vector[members[i]]
        while row < last:
            total, end, row = reward[row], u64(row_ends[row]), row + one
            while True:  # two exits keep the compiler from unrolling, which costs short rows more than it saves
                total, k = total + data[k] * vector[indices[k]], k + one
                if k == end:
                    break
                total, k = total + data[k] * vector[indices[k]], k + one
                if k == end:
                    break
            best = max(best, total)
        step, size = max(step, abs(best - old)), max(size, abs(best))
        vector[members[i]] = (old + best) / 2 if halve else best
    return step, size


@inlined
def _is_settled(step: float, size: float, goal: float) -> bool:
    return not step > max(goal, 32 * EPS * size)


@lean_kernel
def _settle(
    rows: Rows, reward: Floats, component: Ints, members: Ints, goal: float, vector: Floats, inner: _Inner, spare: int
) -> int:
    """Make the later passes over a component. Return what is left of the `spare` backups, or -1 if it is too slow."""
    earlier, slow, folded = np.inf, False, _fold(rows, reward, component, members, vector, inner)
    for passes in range(2, _MOST_PASSES + 1):
        halve = slow and passes % 4 == 1  # half steps stop the swings of a periodic loop
        if folded:
            step, size = _inner_pass(inner, members, halve, vector)
        else:
            step, size = _plain_pass(rows, reward, members, halve, vector)
        if _is_settled(step, size, goal):
            return spare
        if passes % 4 == 0:
            slow, earlier = not step < _FAST * earlier, step
            spare -= 4 * len(members) if slow else 0
        if spare < 0:
            break
    return -1


@lean_kernel
def _estimate(
    rows: Rows, reward: Floats, component: Ints, order: Ints, starts: Ints, goal: float, vector: Floats, inner: _Inner
) -> bool:
    spare = len(vector)  # backups that slow components may yet take
    for c in short_range(1, len(starts) - 1):
        members = order[starts[c] : starts[c + 1]]
        step, size = _plain_pass(rows, reward, members, False, vector)
        if spare >= 0:
            spare += _SLOW_PASSES * len(members)
            if _is_cyclic(rows, members) and not _is_settled(step, size, goal):
                spare = _settle(rows, reward, component, members, goal, vector, inner, spare)
    return spare >= 0
