"""New rows from old: slowed down to equal steps, or with states merged."""

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import i64, inlined, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.prefetch import prefetch
from anchormdp.kernels.rows import Rows


@lean_kernel
def leaving_mass(rows: Rows, mass: Floats) -> None:
    """Each pair's probability of changing state, summed so that nothing cancels."""
    state_ptr, indptr, indices, data = rows
    for state in range(len(state_ptr) - 1):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            mass[row] = 0.0
            for k in short_range(indptr[row], indptr[row + 1]):
                mass[row] += data[k] if indices[k] != state else 0.0


@lean_kernel
def slow_down(rows: Rows, factor: Floats, slowed: Rows) -> None:
    """Scale each pair's moves by its factor, and let it stay put otherwise."""
    state_ptr, indptr, indices, data = rows
    _, new_indptr, new_indices, new_data = slowed
    size = new_indptr[0] = 0
    for state in range(len(state_ptr) - 1):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            stay, moved = -1, 0.0
            for k in short_range(indptr[row], indptr[row + 1]):
                if stay < 0 and indices[k] >= state:
                    stay, size = size, size + 1
                if indices[k] != state:
                    new_indices[size], new_data[size] = indices[k], max(factor[row] * data[k], 5e-324)
                    moved += new_data[size]
                    size += 1
            if stay < 0:
                stay, size = size, size + 1
            new_indices[stay], new_data[stay] = state, 1.0 - moved
            new_indptr[row + 1] = size


@lean_kernel
def number_in_order(
    order: Ints, starts: Ints, group: Ints, label: Ints, group_label: Ints, run_of: Ints, new_starts: Ints
) -> None:
    """Number states from 1 in `order`; a group takes one number, at its first member. `group_label` must be zero.

    `starts` cuts `order` into runs, and `new_starts` is filled with the number at which each begins. `run_of` is filled
    with each number's run, counted from 1.
    """
    used = 0
    for run in range(len(starts) - 1):
        new_starts[run] = used + 1
        for i in short_range(starts[run], starts[run + 1]):
            state = order[i]
            if group[state] < 0 or group_label[group[state]] == 0:
                used += 1
                label[state], run_of[used] = used, run + 1
                if group[state] >= 0:
                    group_label[group[state]] = used
            else:
                label[state] = group_label[group[state]]
    new_starts[-1] = used + 1


@lean_kernel
def sort_states(label: Ints, starts: Ints, order: Ints) -> None:
    """List the states by label, and by number within one. `starts` must be zero, with two more entries than labels."""
    for state in range(len(label)):
        starts[label[state] + u64(2)] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    for state in range(len(label)):
        order[starts[label[state] + u64(1)]] = state
        starts[label[state] + u64(1)] += 1


@lean_kernel
def list_pairs(rows: Rows, order: Ints, starts: Ints, kept: Flags, stops: Flags, copy: Rows, pairs: Ints) -> None:
    """List the `kept` pairs of each run in `order`, after a -1 where it `stops`. Fills `copy`'s pointers."""
    state_ptr, indptr, _, _ = rows
    count = size = copy.indptr[0] = copy.state_ptr[0] = 0
    for run in range(len(stops)):
        if stops[run]:
            pairs[count], copy.indptr[count + 1], count, size = -1, size + 1, count + 1, size + 1
        for i in short_range(starts[run], starts[run + 1]):
            prefetch(state_ptr, order[min(i + 32, len(order) - 1)])
            prefetch(indptr, state_ptr[order[min(i + 16, len(order) - 1)]])
            for row in short_range(state_ptr[order[i]], state_ptr[order[i] + u64(1)]):
                if kept[row]:
                    size += i64(indptr[row + 1] - indptr[row])
                    pairs[u64(count)], copy.indptr[u64(count + 1)], count = row, size, count + 1
        copy.state_ptr[run + 1] = count


@lean_kernel
def less_by_state(state_ptr: Ints, by_pair: Floats, by_state: Floats, out: Floats) -> None:
    """Each pair's entry, less that of its state."""
    for state in short_range(0, len(by_state)):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            out[row] = by_pair[row] - by_state[state]


@lean_kernel
def carry(values: Floats, pairs: Ints, taken: Floats) -> None:
    """Take the values of `pairs`, and zero for a pair of -1."""
    for i in short_range(0, len(pairs)):
        taken[i] = values[u64(pairs[i])] if pairs[i] >= 0 else 0.0


@inlined
def _insert_in_order(indices: Ints, data: Floats, first: int, last: int, gap: int) -> None:
    """Sort by insertion the entries that lie `gap` apart."""
    for k in short_range(first + gap, last):
        hole, successor, probability = k, indices[k], data[k]
        while hole >= first + gap and indices[u64(hole - gap)] > successor:
            indices[u64(hole)], data[u64(hole)] = indices[u64(hole - gap)], data[u64(hole - gap)]
            hole -= gap
        indices[u64(hole)], data[u64(hole)] = successor, probability


@inlined
def _sort_row(indices: Ints, data: Floats, first: int, last: int) -> None:
    """Shell's method, which is an insertion sort on short rows."""
    gap = 1
    while 9 * gap < last - first:
        gap = 3 * gap + 1
    while gap > 1:
        _insert_in_order(indices, data, first, last, gap)
        gap //= 3
    _insert_in_order(indices, data, first, last, 1)


@lean_kernel
def relabel(start: int, stop: int, rows: Rows, pairs: Ints, label: Ints, copy: Rows) -> int:
    """Copy `pairs` with successors renamed by `label`, and merged where that makes them one.

    A pair of -1 becomes a sure step to state 0. Merging leaves gaps, marked by -1. Returns the most in one row.
    """
    _, old_indptr, old_indices, old_data = rows
    _, indptr, indices, data = copy
    most = 0
    for i in short_range(start, stop):
        soon = old_indptr[u64(max(pairs[u64(min(i + 12, stop - 1))], 0))]
        prefetch(old_indptr, pairs[u64(min(i + 24, stop - 1))])
        prefetch(old_indices, soon)
        prefetch(old_data, soon)
        first, last = i64(indptr[i]), i64(indptr[i + 1])
        if pairs[i] < 0:
            indices[first], data[first] = 0, 1.0
            continue
        shift = i64(old_indptr[u64(pairs[i])]) - first
        for k in short_range(first, last):
            indices[k], data[k] = label[old_indices[u64(k + shift)]], old_data[u64(k + shift)]
        if last > first + 1:
            _sort_row(indices, data, first, last)
            gaps = 0
            for k in short_range(first, last - 1):
                if indices[k] == indices[k + 1]:
                    data[k], data[k + 1], gaps = -1.0, data[k] + data[k + 1], gaps + 1
            most = max(most, gaps)
    return most


@lean_kernel
def close_gaps(rows: Rows) -> None:
    _, indptr, indices, data = rows
    size = end = u64(0)
    for row in range(len(indptr) - 1):
        begin, end = end, u64(indptr[row + 1])
        for k in short_range(begin, end):
            indices[size], data[size] = indices[k], data[k]
            size += u64(data[k] >= 0)
        indptr[row + 1] = size
