"""Measuring rows, and copying some of them."""

from anchormdp.core.arrays import Ints
from anchormdp.kernels.jit import i64, lean_kernel, u64
from anchormdp.kernels.prefetch import prefetch
from anchormdp.kernels.rows import Rows

_AHEAD = 32  # rows fetched before their turn


@lean_kernel
def row_offsets(indptr: Ints, pairs: Ints, offsets: Ints) -> None:
    """Where each of `pairs` starts in a compact copy."""
    total = offsets[0] = 0
    for i in range(len(pairs)):
        total += i64(indptr[pairs[i] + 1]) - i64(indptr[pairs[i]])
        offsets[i + 1] = total


@lean_kernel
def copy_rows(start: int, stop: int, rows: Rows, pairs: Ints, copy: Rows) -> None:
    _, indptr, indices, data = rows
    _, offsets, new_indices, new_data = copy
    for i in range(u64(start), u64(stop)):
        soon = u64(indptr[pairs[min(i + u64(_AHEAD), u64(stop - 1))]])
        prefetch(indices, soon)
        prefetch(indices, soon + u64(9))
        prefetch(data, soon)
        prefetch(data, soon + u64(8))
        source, target = u64(indptr[pairs[i]]), u64(offsets[i])
        for k in range(u64(offsets[i + u64(1)]) - target):
            new_indices[target + k], new_data[target + k] = indices[source + k], data[source + k]


@lean_kernel
def longest_row(indptr: Ints) -> int:
    longest = 0
    for row in range(len(indptr) - 1):
        longest = max(longest, i64(indptr[row + 1]) - i64(indptr[row]))
    return longest
