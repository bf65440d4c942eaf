"""New rows from old: slowed down to equal steps, or with states merged."""

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import inlined, lean_kernel, u64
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
def number_in_order(order: Ints, group: Ints, label: Ints, group_label: Ints) -> None:
    """Number states from 1 in `order`; a group takes one number, at its first member. `group_label` must be zero."""
    used = 0
    for state in order:
        if group[state] < 0 or group_label[group[state]] == 0:
            used += 1
            label[state] = used
            if group[state] >= 0:
                group_label[group[state]] = used
        else:
            label[state] = group_label[group[state]]


@lean_kernel
def sort_pairs(state_ptr: Ints, label: Ints, kept: Flags, stopping: Ints, starts: Ints, pairs: Ints) -> None:
    """List the `kept` pairs by their state's label, after a -1 for each label in `stopping`.

    `starts` must be zero, with two more entries than labels; it ends as the new `state_ptr` and a spare entry.
    """
    for state in stopping:
        starts[state + 2] = 1
    for state in range(len(label)):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            starts[label[state] + 2] += kept[row]
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    for state in stopping:
        pairs[starts[state + 1]] = -1
        starts[state + 1] += 1
    for state in range(len(label)):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            if kept[row]:
                pairs[starts[label[state] + 1]] = row
                starts[label[state] + 1] += 1


@inlined
def _sort_row(indices: Ints, data: Floats, first: int, last: int) -> None:
    """Shell's method, which is an insertion sort on short rows."""
    gap = 1
    while 9 * gap < last - first:
        gap = 3 * gap + 1
    while gap:
        for k in range(first + gap, last):
            hole, successor, probability = k, indices[k], data[k]
            while hole >= first + gap and indices[hole - gap] > successor:
                indices[hole], data[hole] = indices[hole - gap], data[hole - gap]
                hole -= gap
            indices[hole], data[hole] = successor, probability
        gap //= 3


@lean_kernel
def relabel(rows: Rows, pairs: Ints, label: Ints, copy: Rows) -> int:
    """Copy `pairs` with successors renamed by `label`, and merged where that makes them one.

    A pair of -1 becomes a sure step to state 0. Returns the most entries that a row lost by merging.
    """
    _, old_indptr, old_indices, old_data = rows
    _, indptr, indices, data = copy
    size = merged = indptr[0] = 0
    for i in range(len(pairs)):
        soon, later = max(pairs[min(i + 12, len(pairs) - 1)], 0), pairs[min(i + 24, len(pairs) - 1)]
        prefetch(old_indptr, later)
        prefetch(old_indices, old_indptr[u64(soon)])
        prefetch(old_data, old_indptr[u64(soon)])
        first, indices[u64(size)], data[u64(size)] = size, 0, 1.0
        for k in short_range(old_indptr[u64(max(pairs[i], 0))], old_indptr[u64(pairs[i] + 1)]):
            indices[u64(size)], data[u64(size)] = label[old_indices[k]], old_data[k]
            size += 1
        last, size = size, first + 1
        if last > size:
            _sort_row(indices, data, first, last)
            for k in range(first + 1, last):
                if indices[k] == indices[size - 1]:
                    data[size - 1] += data[k]
                else:
                    indices[size], data[size], size = indices[k], data[k], size + 1
            merged = max(merged, last - size)
        indptr[i + 1] = size
    return merged
