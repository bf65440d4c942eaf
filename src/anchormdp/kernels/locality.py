"""Orders of the states in which successors lie close together."""

from anchormdp.core.arrays import Ints
from anchormdp.kernels.jit import i64, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.prefetch import prefetch
from anchormdp.kernels.rows import Rows

_SAMPLED_STATES, _SAMPLED_MOVES = 300, 30


@lean_kernel
def near_share(rows: Rows, label: Ints | None) -> float:
    """Of a sample of moves, the share that go less than a tenth of the way along the states, numbered by `label`."""
    state_ptr, indptr, indices, _ = rows
    n, near, moves = len(state_ptr) - 1, 0, 0
    for sample in range(_SAMPLED_STATES):
        state = i64(sample * 0.6180339887498949 % 1 * n)  # even steps could fall in line with a grid's edge
        begin, end = i64(indptr[state_ptr[state]]), i64(indptr[state_ptr[state + 1]])
        for k in range(begin, end, (end - begin) // _SAMPLED_MOVES + 1):
            there = i64(indices[k])
            distance = abs(there - state if label is None else i64(label[there]) - i64(label[state]))
            near, moves = near + (0 < 10 * distance < n), moves + (distance > 0)
    return near / max(moves, 1)


@lean_kernel
def breadth_first(rows: Rows, states: int, widest_allowed: int, order: Ints, label: Ints) -> int:
    """Number the states as a search meets them, and return the most that waited at once. `label` must be -1.

    The search ends after so many `states`, or once more wait than are allowed.
    """
    state_ptr, indptr, indices, _ = rows
    count, root, widest = 0, len(label) - 1, 0  # where successors come first, the last state reaches most
    for done in range(min(len(label), states)):
        if done == count:
            while label[root] >= 0:
                root -= 1
            order[count], label[root], count = root, count, count + 1
        prefetch(state_ptr, order[min(done + 24, count - 1)])
        prefetch(indptr, state_ptr[u64(order[min(done + 16, count - 1)])])
        prefetch(indices, indptr[state_ptr[u64(order[min(done + 8, count - 1)])]])
        state = u64(order[done])
        for k in short_range(indptr[state_ptr[state]], indptr[state_ptr[state + u64(1)]]):
            if label[indices[k]] < 0:
                order[u64(count)], label[indices[k]], count = indices[k], count, count + 1
        widest = max(widest, count - done)
        if widest > widest_allowed:
            break
    return widest
