"""Backups in which chance moves one part of the state and the rest is carried along.

The values lie on a grid, indexed [moved part, carried part]. A pair's expectation is a sparse row times one column of
that grid, and a run of pairs that share the row and have neighbouring columns is a dense product.
"""

import math
from typing import NamedTuple

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import i64, lean_kernel, summing_kernel, u64

_SHORT = 4  # pairs in a run below which a product costs more than their dot products


class SharedRows(NamedTuple):
    """Sparse rows over the moved parts. Rows that have the same indices, or the same probabilities, share them."""

    length: Ints
    first_index: Ints
    first_chance: Ints
    indices: Ints
    chances: Floats


class Runs(NamedTuple):
    """Run i is the pairs from `start[i]` to `start[i + 1]`. They have one `row`, and columns from `column[i]` up."""

    start: Ints
    row: Ints
    column: Ints


@lean_kernel
def _run_of(start: Ints, pair: int) -> int:
    low, high = i64(0), len(start) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if start[middle] <= pair else (low, middle)
    return low


@summing_kernel
def expect(first: int, last: int, runs: Runs, rows: SharedRows, grid: Floats, out: Floats) -> None:
    """Write the expectations of the pairs from `first` to `last` at the start of `out`."""
    run, pair, indices, chances = _run_of(runs.start, first), i64(first), rows.indices, rows.chances
    while pair < last:
        row, stop = u64(runs.row[run]), min(i64(runs.start[run + 1]), i64(last))
        at, size, column = u64(pair - first), u64(stop - pair), u64(runs.column[run] + pair - runs.start[run])
        i, p, length = u64(rows.first_index[row]), u64(rows.first_chance[row]), u64(rows.length[row])
        if size < _SHORT:
            for j in range(size):
                total = 0.0
                for k in range(length):
                    total += chances[p + k] * grid[u64(indices[i + k]), column + j]
                out[at + j] = total
        else:
            for j in range(size):
                out[at + j] = 0.0
            whole = length - length % u64(4)
            for k in range(u64(0), whole, u64(4)):  # four terms for each store
                a, b, c, d = indices[i + k], indices[i + k + u64(1)], indices[i + k + u64(2)], indices[i + k + u64(3)]
                w, x, y, z = chances[p + k], chances[p + k + u64(1)], chances[p + k + u64(2)], chances[p + k + u64(3)]
                for j in range(size):
                    two = w * grid[u64(a), column + j] + x * grid[u64(b), column + j]
                    out[at + j] += two + y * grid[u64(c), column + j] + z * grid[u64(d), column + j]
            for k in range(whole, length):
                a, w = indices[i + k], chances[p + k]
                for j in range(size):
                    out[at + j] += w * grid[u64(a), column + j]
        run, pair = run + 1, stop


@lean_kernel
def choose(
    start: int, stop: int, state_ptr: Ints, reward: Floats, discount: float, expected: Floats, best: Floats, pairs: Ints
) -> None:
    """Write each state's best value and the first pair that attains it. `expected` begins at these states' pairs."""
    first = u64(state_ptr[start])
    for state in range(u64(start), u64(stop)):
        chosen = u64(state_ptr[state])
        most = reward[chosen] + discount * expected[chosen - first]
        for pair in range(chosen + u64(1), u64(state_ptr[state + u64(1)])):
            value = reward[pair] + discount * expected[pair - first]
            chosen = pair if value > most else chosen
            most = value if value > most else most
        best[state], pairs[state] = most, chosen


@lean_kernel
def improve(
    blocks: Ints,
    state_ptr: Ints,
    runs: Runs,
    rows: SharedRows,
    grid: Floats,
    reward: Floats,
    discount: float,
    expected: Floats,
    best: Floats,
    pairs: Ints,
) -> None:
    """Back up each of the `blocks`, a range of states. `expected` is room for a block's pairs, 0 if `grid` is empty."""
    for block in range(len(blocks)):
        start, stop = blocks[block, 0], blocks[block, 1]
        if len(grid):
            expect(i64(state_ptr[start]), i64(state_ptr[stop]), runs, rows, grid, expected)
        choose(start, stop, state_ptr, reward, discount, expected, best, pairs)


@lean_kernel
def extremes(start: int, stop: int, improved: Floats, vector: Floats) -> tuple[float, float, float]:
    """Return the least and greatest residual, NaN if any is not finite, and the largest |entry| of `vector`."""
    low, high, size, finite = math.inf, -math.inf, 0.0, True
    for state in range(u64(start), u64(stop)):
        residual = improved[state] - vector[state]
        finite &= abs(residual) < math.inf
        low, high, size = min(low, residual), max(high, residual), max(size, abs(vector[state]))
    return (low, high, size) if finite else (math.nan, math.nan, size)


@lean_kernel
def relax(
    start: int, stop: int, improved: Floats, vector: Floats, gain: float, step: float, momentum: float, out: Floats
) -> None:
    """Take the step of `Sweeper.sweep`."""
    for state in range(u64(start), u64(stop)):
        push = momentum * (vector[state] - out[state]) if momentum else 0.0
        out[state] = vector[state] + step * (improved[state] - vector[state] - gain) + push


@lean_kernel
def scatter(start: int, stop: int, cell: Ints, vector: Floats, grid: Floats) -> None:
    """Write each state's value into its cell of the flat grid."""
    for state in range(u64(start), u64(stop)):
        grid[u64(cell[state])] = vector[state]


@lean_kernel
def locate(start: int, stop: int, runs: Runs, pairs: Ints, row: Ints, column: Ints) -> None:
    """Write the row and the column of each of these rising pairs."""
    run = _run_of(runs.start, i64(pairs[start]))
    for k in range(start, stop):
        while runs.start[run + 1] <= pairs[k]:
            run += 1
        row[k], column[k] = runs.row[run], runs.column[run] + pairs[k] - runs.start[run]


@lean_kernel
def count_terms(runs: Runs, length: Ints) -> int:
    """Return the number of terms in all the pairs' expectations."""
    count = 0
    for run in range(len(runs.row)):
        count += i64(runs.start[run + 1] - runs.start[run]) * length[u64(runs.row[run])]
    return count


@lean_kernel
def add_by_row(runs: Runs, values: Floats, out: Floats) -> None:
    """Add to each pair's entry of `out` the value of its row."""
    for run in range(len(runs.row)):
        for pair in range(u64(runs.start[run]), u64(runs.start[run + 1])):
            out[pair] += values[u64(runs.row[run])]


@lean_kernel
def write_rows(
    start: int, stop: int, runs: Runs, rows: SharedRows, state_of: Ints, indptr: Ints, indices: Ints, data: Floats
) -> None:
    """Write the sparse rows of a range of pairs. `state_of` is the grid of state numbers."""
    run = _run_of(runs.start, start)
    for pair in range(start, stop):
        run += runs.start[run + 1] <= pair
        row, column = runs.row[run], runs.column[run] + pair - runs.start[run]
        for k in range(rows.length[row]):
            indices[indptr[pair] + k] = state_of[rows.indices[rows.first_index[row] + k], column]
            data[indptr[pair] + k] = rows.chances[rows.first_chance[row] + k]


@lean_kernel
def reach(row: Ints, column: Ints, moved: Ints, seen: Flags, new: Ints) -> int:
    """Mark in `seen[column, moved part]` where some pairs can lead. List the new cells in `new`; return how many."""
    count = 0
    for k in range(len(row)):
        for part in moved[row[k]]:
            if part < 0:
                break
            if not seen[u64(column[k]), u64(part)]:
                seen[u64(column[k]), u64(part)] = True
                new[count, 0], new[count, 1], count = part, column[k], count + 1
    return count
