"""State elimination on one policy's chain: an LU factorisation of `leak + discount * (I - P)` that never subtracts.

A pivot is the sum of what leaves its state (Grassmann, Taksar and Heyman), so tiny probabilities keep their digits.
Strong components are eliminated apart, which makes no fill between them. Small entries may be dropped; the factors
then serve as a preconditioner.
"""

from typing import NamedTuple

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import i64, inlined, lean_kernel, summing_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows

_FREE_WORK = 50_000  # nothing is dropped within this much, which costs less than the calls around it


class Factors(NamedTuple):
    """Sparse LU factors.

    Row i, of state `order[i]`, has lower entries ptr[2i]:ptr[2i + 1] and upper entries up to ptr[2i + 2].
    """

    order: Ints
    starts: Ints  # of the strong components in `order`
    ptr: Ints
    columns: Ints  # positions in `order`
    weights: Floats  # divided by the row's pivot
    scale: Floats  # 1 / pivot


class Dropping(NamedTuple):
    """The rule by which an incomplete factorisation drops entries."""

    below: float  # entries under this share of their row's moves are dropped,
    allowance: float  # but only while the work so far exceeds this much per nonzero, and a little
    lost: float  # this share of what is dropped counts as leaving, and the rest as staying put


class Scratch(NamedTuple):
    """The working arrays of an elimination, which last from one call to the next."""

    position: Ints  # each state's place in `order`
    escape: Floats  # the share of an eliminated row that leaves its component
    row: Floats  # the row at hand; zero between rows
    pending: Ints  # a heap of its lower columns
    ahead: Ints  # its upper columns


@inlined
def _push(heap: Ints, size: int, column: int) -> None:
    while size and heap[u64((size - 1) >> 1)] > column:
        heap[u64(size)] = heap[u64((size - 1) >> 1)]
        size = (size - 1) >> 1
    heap[u64(size)] = column


@inlined
def _pop(heap: Ints, size: int) -> int:
    """Remove the least column. `size` is the heap's size afterwards."""
    least, last, hole = u64(heap[0]), heap[u64(size)], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += heap[u64(child + 1)] < heap[u64(child)]
        if heap[u64(child)] >= last:
            break
        heap[u64(hole)], hole = heap[u64(child)], child
    heap[u64(hole)] = last
    return least


@summing_kernel
def _add_run(row: Floats, first: int, weight: float, weights: Floats, begin: int, length: int) -> None:
    for k in range(length):
        row[first + k] += weight * weights[begin + k]


@lean_kernel
def band_size(chain: Rows, order: Ints, position: Ints, component: Ints) -> tuple[int, int, float]:
    """Return bounds on the lower entries, the upper entries and the products that a `banded` elimination makes."""
    _, indptr, indices, _ = chain
    lower, upper, products, reach = 0, 0, 0.0, 0
    for i in range(len(order)):
        left, reach, state = i, max(reach, i), order[i]
        for k in short_range(indptr[state], indptr[state + u64(1)]):
            if component[indices[k]] == component[state]:
                left, reach = min(left, i64(position[indices[k]])), max(reach, i64(position[indices[k]]))
        lower, upper, products = lower + i - left, upper + reach - i, products + (i - left) * (reach - (i + left) / 2)
    return lower, upper, products


@lean_kernel
def eliminate(
    start: int,
    chain: Rows,
    discount: float,
    leak: float,
    dropping: Dropping,
    component: Ints,
    factors: Factors,
    scratch: Scratch,
    work: int,
    pause: int,
    only_exact: bool,
    banded: bool,
) -> tuple[int, int, bool]:
    """Factor rows from `start` until all are done, `work` passes `pause`, or the next might not fit.

    If `banded`, a row's upper entries are one run with its zeros, for vector instructions, and nothing is dropped.
    Return the next row, the work so far, and whether nothing was dropped.
    """
    _, indptr, indices, data = chain
    drop, allowance, lost = dropping
    order, starts, ptr, columns, weights, scale = factors
    position, escape, row, pending, ahead = scratch
    n, exact, one = len(order), True, u64(1)
    for i in range(u64(start), u64(n)):
        state, size = order[i], u64(ptr[i + i])
        block, length = component[state], indptr[state + one] - indptr[state]
        full = i64(size) + i64(starts[block + one] - starts[block]) + i64(length) > len(weights)
        if full or work > pause or (only_exact and not exact):
            return i64(i), work, exact
        first = starts[block]
        lower, upper, leaving, moves, dropped = 0, 0, leak, leak, 0.0
        for k in short_range(indptr[state], indptr[state + one]):
            column, weight = position[indices[k]], discount * data[k] + 1e-300
            if column != i:
                moves += weight
                if column < first:
                    columns[size], weights[size] = column, weight
                    size += one
                    leaving += weight
                else:
                    row[column] = weight
                    if column < i:
                        _push(pending, lower, column)
                        lower += 1
                    else:
                        ahead[upper] = column
                        upper += 1
        cutoff = drop * moves if work > allowance * (len(data) * (i + 1.0) / n + n / 2) + _FREE_WORK else 0.0
        if banded:
            reach = i
            for j in range(upper):
                reach = max(reach, u64(ahead[j]))
            for pivot in range(u64(pending[0]) if lower else i, i):
                weight, row[pivot] = row[pivot], 0.0
                if weight:
                    columns[size], weights[size] = pivot, weight
                    size += one
                    leaving += weight * escape[pivot]
                    begin, end = u64(ptr[pivot + pivot + one]), u64(ptr[pivot + pivot + one + one])
                    _add_run(row, pivot + one, weight, weights, begin, end - begin)
                    reach, work = max(reach, pivot + end - begin), work + 2 + i64(end - begin) // 8
            lower, upper, cutoff = 0, i64(reach - i), 0.0
            for j in range(upper):
                ahead[j] = i64(i) + 1 + j
        while lower:
            lower -= 1
            pivot = _pop(pending, lower)
            weight, row[pivot] = row[pivot], 0.0
            work += 4
            if weight < cutoff:
                dropped += weight
                continue
            columns[size], weights[size] = pivot, weight
            size += one
            leaving += weight * escape[pivot]
            begin, end = u64(ptr[pivot + pivot + one]), u64(ptr[pivot + pivot + one + one])
            work += i64(end - begin)
            for entry in short_range(begin, end):
                column = columns[entry]
                if row[column] == 0.0:
                    if column < i:
                        _push(pending, lower, column)
                        lower += 1
                    elif column > i:
                        ahead[upper] = column
                        upper += 1
                row[column] += weight * weights[entry] + 1e-300
        row[i], ptr[i + i + one], total = 0.0, size, 0.0
        for j in range(upper):
            column = ahead[j]
            weight, row[column] = row[column], 0.0
            if weight < cutoff:
                dropped += weight
            else:
                columns[size], weights[size] = column, weight
                size += one
                total += weight
        leaving += lost * dropped
        exact &= dropped == 0
        scale[i] = inverse = 1.0 / (leaving + total)
        escape[i], ptr[i + i + one + one] = leaving * inverse, size
        for entry in short_range(u64(ptr[i + i]), size):
            weights[entry] *= inverse
    return n, work, exact


@summing_kernel
def substitute(factors: Factors, right: Floats, ordered: Floats, out: Floats) -> None:
    """Solve with the factors, one strong component after another. `ordered` is scratch space."""
    order, starts, ptr, columns, weights, scale = factors
    one = u64(1)
    for block in range(len(starts) - 1):
        first, last = u64(starts[block]), u64(starts[block + 1])
        for i in range(first, last):
            total = right[order[i]] * scale[i]
            for k in short_range(ptr[i + i], ptr[i + i + one]):
                total += weights[k] * ordered[columns[k]]
            ordered[i] = total
        for back in range(last - first):
            i = last - one - back
            total = ordered[i]
            for k in short_range(ptr[i + i + one], ptr[i + i + one + one]):
                total += weights[k] * ordered[columns[k]]
            ordered[i] = out[order[i]] = total


@lean_kernel
def apply(start: int, stop: int, chain: Rows, discount: float, leak: float, vector: Floats, out: Floats) -> None:
    """Set `out = leak * vector + discount * (vector - P vector)`, from differences, which keep their digits."""
    _, indptr, indices, data = chain
    for state in range(u64(start), u64(stop)):
        here, change = vector[state], 0.0
        for k in short_range(indptr[state], indptr[state + u64(1)]):
            change += data[k] * (here - vector[indices[k]])
        out[state] = leak * here + discount * change


@summing_kernel
def dot(left: Floats, right: Floats) -> float:
    """Return the inner product. BLAS would give other digits on another number of threads."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@lean_kernel
def combine(out: Floats, first: Floats, factor: float, second: Floats) -> None:
    """Set `out = first + factor * second`."""
    for i in range(len(out)):
        out[i] = first[i] + factor * second[i]
