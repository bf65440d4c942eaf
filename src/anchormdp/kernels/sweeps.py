"""Passes over every state at once: the fused backup, and a policy's sweep."""

from typing import Literal

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import atomics
from anchormdp.kernels.jit import fused, i64, inlined, kernel, lean_kernel, summing_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.prefetch import prefetch
from anchormdp.kernels.relay import DONE, LEAST_PATIENCE, OFFERED, TAKEN, Board
from anchormdp.kernels.rows import Rows

_STREAM = 768  # nonzeros fetched before their turn
_SOON = 96  # and their entries of the vector
_UNCACHED = 1_500_000  # entries of an array, beyond which reads of it wait on main memory
_AHEAD = 32  # rows fetched before their turn
_BATCH = 512  # states
_LEAST_RUN = 12  # consecutive successors that are worth vector instructions

Extremes = tuple[float, float, float]  # the least and greatest residual, and the largest |entry| of the vector
Shortcuts = Literal[True] | None  # with None, a kernel is compiled without the tests for long and far-flung rows


def shortcuts_for(rows: Rows, longest: int) -> Shortcuts:
    """Those tests cost short rows a third of their time, so they are left out where none can succeed."""
    return True if longest >= _LEAST_RUN or len(rows.state_ptr) > _UNCACHED else None


@summing_kernel
def _run_product(data: Floats, begin: int, vector: Floats, first: int, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += data[begin + k] * vector[first + k]
    return total


@inlined
def _is_run(indices: Ints, begin: int, end: int) -> bool:
    """Consecutive successors, as in stock and dense models: vector instructions, and no indices to read."""
    return end - begin >= _LEAST_RUN and indices[end - u64(1)] - indices[begin] == end - begin - u64(1)


@fused
def _expectation(indices: Ints, data: Floats, begin: int, end: int, vector: Floats, shortcuts: Shortcuts) -> float:
    one = u64(1)
    if shortcuts is not None and _is_run(indices, begin, end):
        return _run_product(data, begin, vector, u64(indices[begin]), end - begin)
    even = odd = 0.0
    while True:  # two exits keep the compiler from unrolling, which costs short rows more than it saves
        even += data[begin] * vector[indices[begin]]
        if begin + one == end:
            return even + odd
        odd += data[begin + one] * vector[indices[begin + one]]
        begin += u64(2)
        if begin == end:
            return even + odd


@inlined
def _fetch_stream(indices: Ints, data: Floats, begin: int, end: int, vector: Floats, shortcuts: Shortcuts) -> None:
    """For rows read in turn. Scattered reads of the vector crowd out the hardware's own fetching ahead."""
    _fetch_sixteen(indices, data, begin + u64(_STREAM))
    if shortcuts is not None:
        if end - begin > 16 and not _is_run(indices, begin, end):
            for k in range(begin + u64(_STREAM + 16), end + u64(_STREAM), u64(16)):
                _fetch_sixteen(indices, data, k)
        if len(vector) > _UNCACHED and indices[end - u64(1)] - indices[begin] > _UNCACHED // 8:
            _fetch_entries(indices, begin + u64(_SOON), min(end + u64(_SOON), u64(len(indices))), vector)


@inlined
def _fetch_sixteen(indices: Ints, data: Floats, first: int) -> None:
    prefetch(data, first)
    prefetch(data, first + u64(8))
    prefetch(indices, first)


@inlined
def _fetch_entries(indices: Ints, begin: int, end: int, vector: Floats) -> None:
    for k in short_range(begin, end):
        prefetch(vector, indices[k])


@lean_kernel
def backup(
    start: int,
    stop: int,
    rows: Rows,
    reward: Floats,
    discount: float,
    vector: Floats | None,
    improved: Floats,
    pairs: Ints,
    shortcuts: Shortcuts,
) -> Extremes:
    """Fill in each state's best value and the first pair that attains it. A NaN shows in the extremes."""
    state_ptr, indptr, indices, data = rows
    low, high, size, poison, one = np.inf, -np.inf, 0.0, 0.0, u64(1)
    row = u64(state_ptr[start])
    end = u64(indptr[row])
    for state in range(u64(start), u64(stop)):
        best, choice, last = -np.inf, row, u64(state_ptr[state + one])
        while True:
            value = reward[row]
            if vector is not None:
                begin, end = end, u64(indptr[row + one])
                _fetch_stream(indices, data, begin, end, vector, shortcuts)
                value += discount * _expectation(indices, data, begin, end, vector, shortcuts)
            choice = row if value > best else choice
            best = value if value > best else best
            row += one
            if row == last:
                break
        improved[state], pairs[state] = best, choice
        here = 0.0 if vector is None else vector[state]
        low, high, size = min(low, best - here), max(high, best - here), max(size, abs(here))
        poison += 0.0 * (best - here)
    return low + poison, high + poison, size


@inlined
def _fetch_row(indptr: Ints, indices: Ints, data: Floats, row: int) -> None:
    begin = u64(indptr[row])
    _fetch_sixteen(indices, data, begin)
    prefetch(indices, begin + u64(9))
    k, end = begin + u64(16), min(u64(indptr[u64(row) + u64(1)]), begin + u64(64))
    while k < end:
        _fetch_sixteen(indices, data, k)
        k += u64(16)


@inlined
def _values(rows: Rows, reward: Floats, discount: float, vector: Floats, listed: Ints, count: int, out: Floats) -> None:
    _, indptr, indices, data = rows
    for i in range(count):
        if i + _AHEAD < count:
            prefetch(indptr, listed[min(i + 2 * _AHEAD, count - 1)])
            prefetch(reward, listed[i + _AHEAD])
            _fetch_row(indptr, indices, data, listed[i + _AHEAD])
            if len(vector) > _UNCACHED:
                soon = listed[i + _AHEAD // 2]
                _fetch_entries(indices, u64(indptr[soon]), u64(indptr[soon + u64(1)]), vector)
        begin, end = u64(indptr[listed[i]]), u64(indptr[listed[i] + u64(1)])
        out[i] = reward[listed[i]] + discount * _expectation(indices, data, begin, end, vector, True)


@kernel
def screened_backup(
    start: int,
    stop: int,
    rows: Rows,
    reward: Floats,
    discount: float,
    vector: Floats,
    improved: Floats,
    pairs: Ints,
    favourites: Ints,
    ceiling: Floats,
    drift: float,
) -> Extremes:
    """`backup`, skipping each pair whose value, at most `ceiling + drift`, cannot match its state's favourite.

    States go in batches: listing the pairs to read before reading them lets their rows be fetched ahead.
    """
    state_ptr, one = rows.state_ptr, u64(1)
    room = 1
    for first in range(start, stop, _BATCH):
        room = max(room, i64(state_ptr[min(first + _BATCH, stop)]) - i64(state_ptr[first]) + 1)
    listed, owner, values = np.empty(room, pairs.dtype), np.empty(room, np.uint64), np.empty(room)
    low, high, size, poison = np.inf, -np.inf, 0.0, 0.0
    for first in range(start, stop, _BATCH):
        last, count = min(first + _BATCH, stop), u64(0)
        _values(rows, reward, discount, vector, favourites[first:last], last - first, improved[first:last])
        for state in range(u64(first), u64(last)):
            favourite, bar = favourites[state], improved[state]
            pairs[state] = favourite
            for row in range(u64(state_ptr[state]), u64(state_ptr[state + one])):
                listed[count], owner[count] = row, state
                count += u64((ceiling[row] + drift >= bar) & (row != favourite))
            ceiling[favourite] = bar - drift
        _values(rows, reward, discount, vector, listed, i64(count), values)
        for i in range(count):
            row, state, value = listed[i], owner[i], values[i]
            ceiling[row] = value - drift
            if value > improved[state] or (value == improved[state] and row < pairs[state]):
                improved[state], pairs[state] = value, row
        for state in range(u64(first), u64(last)):
            residual = improved[state] - vector[state]
            low, high, size = min(low, residual), max(high, residual), max(size, abs(vector[state]))
            poison += 0.0 * residual
    return low + poison, high + poison, size


@lean_kernel
def sweep(
    start: int,
    stop: int,
    chain: Rows,
    reward: Floats,
    discount: float,
    gain: float,
    step: float,
    momentum: float,
    vector: Floats,
    out: Floats,
    shortcuts: Shortcuts,
) -> tuple[float, float]:
    """One step under one row per state; see `Sweeper.sweep`."""
    _, indptr, indices, data = chain
    low, high, end = np.inf, -np.inf, u64(indptr[start])
    for state in range(u64(start), u64(stop)):
        here, begin, end = vector[state], end, u64(indptr[state + u64(1)])
        _fetch_stream(indices, data, begin, end, vector, shortcuts)
        residual = reward[state] - here + discount * _expectation(indices, data, begin, end, vector, shortcuts)
        push = momentum * (here - out[state]) if momentum else 0.0
        out[state] = here + step * (residual - gain) + push
        low, high = min(low, residual), max(high, residual)
    return low, high


@lean_kernel
def relayed_sweep(
    offer: int, leading: bool, board: Board, chain: Rows, reward: Floats, discount: float, shortcuts: Shortcuts
) -> bool:
    """Put `offer` pieces on the board, and sweep those found there until none has come for a while.

    The `leading` thread returns True as soon as all are done. A helper stays for the next sweep.
    """
    counts, cuts, settings, extremes, vectors = board
    pieces, idle = len(extremes), 0
    atomics.add(counts, OFFERED, offer)
    while idle < LEAST_PATIENCE + len(chain.data) // (2 * pieces):
        taken, offered = atomics.read(counts, TAKEN), atomics.read(counts, OFFERED)
        if taken < offered and atomics.replace_if(counts, TAKEN, taken, taken + 1):
            i, turn, idle = taken % pieces, taken // pieces % 2, 0
            gain, step, momentum, vector, out = settings[0], settings[1], settings[2], vectors[turn], vectors[1 - turn]
            extremes[i, 0], extremes[i, 1] = sweep(
                cuts[i], cuts[i + 1], chain, reward, discount, gain, step, momentum, vector, out, shortcuts
            )
            atomics.add(counts, DONE, 1)
        elif leading and atomics.read(counts, DONE) == offered:
            return True
        idle += 1
    return False


@fused
def ordered_backup(
    order: Ints,
    backwards: bool,
    rows: Rows,
    reward: Floats,
    discount: float,
    gain: Floats,
    margin: float,
    vector: Floats,
    pairs: Ints,
    shortcuts: Shortcuts,
) -> tuple[int, float]:
    """Back up the states in `order` (if it is empty, by number), in place, less their `gain`.

    A state leaves its pair only for one that is better by `margin`. Returns how many did, and the largest step.
    """
    state_ptr, indptr, indices, data = rows
    n, changes, largest = len(vector), 0, 0.0
    stride = -_AHEAD // 2 if backwards else _AHEAD // 2
    for count in range(n):
        i = n - 1 - count if backwards else count
        state = u64(order[u64(i)] if len(order) else i)
        if len(order) and count + 2 * _AHEAD < n:
            far, mid, near = (
                order[u64(i + 3 * stride)],
                order[u64(i + 2 * stride)],
                order[u64(i + stride)],
            )
            prefetch(state_ptr, far)
            prefetch(indptr, state_ptr[mid])
            prefetch(reward, state_ptr[mid])
            prefetch(pairs, mid)
            prefetch(gain, mid)
            _fetch_row(indptr, indices, data, state_ptr[near])
        held = i64(pairs[state])
        best, choice, kept = -np.inf, held, 0.0
        end = u64(indptr[state_ptr[state]])
        for row in short_range(state_ptr[state], state_ptr[state + u64(1)]):
            begin, end = end, u64(indptr[row + 1])
            value = reward[row] - gain[state]
            if shortcuts is None:  # a state waits for the one before it, so do the least after reading the vector
                for k in short_range(begin, end):
                    value += (discount * data[k]) * vector[indices[k]]
            else:
                value += discount * _expectation(indices, data, begin, end, vector, shortcuts)
            kept = value if row == held else kept
            choice = row if value > best else choice
            best = value if value > best else best
        moved = best > kept + margin
        changes += moved
        largest = max(largest, abs(best - vector[state]))
        vector[state], pairs[state] = best, choice if moved else held
    return changes, largest
