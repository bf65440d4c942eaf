"""Policy improvement during state elimination.

A greedy step compares actions by the values of the old policy, so one better action shows only to its neighbours.
Here each state chooses in the chain from which the states before it are eliminated, with their new actions. An
improvement then travels any distance in one pass. For optimal stopping on a line, this is the method of Brennan and
Schwartz.
"""

from typing import NamedTuple

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import i64, inlined, lean_kernel
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


class Censored(NamedTuple):
    """The eliminated states, by place in the order. Each one's value rises by `rise` plus a mean over later places."""

    position: Ints  # each state's place
    ptr: Ints
    columns: Ints
    weights: Floats
    rise: Floats
    escape: Floats  # what the weights lack of 1
    row: Floats  # the row at hand; zero between rows
    ahead: Ints  # its later columns


@inlined
def _one_step(rows: Rows, pair: int, state: int, reward: Floats, discount: float, vector: Floats) -> float:
    total = 0.0
    for k in short_range(rows.indptr[pair], rows.indptr[pair + 1]):
        total += rows.data[k] * (vector[rows.indices[k]] - vector[state])
    return reward[pair] + discount * total


@inlined
def _censor(
    rows: Rows, pair: int, i: int, first: int, discount: float, done: Censored
) -> tuple[float, float, int, int]:
    """Put in `done.row` the pair's chances of going on to each place after i. Places before `first` are final.

    Return the rise that it meets on the way, its chance of leaving for a final place, how many places, and the work.
    """
    position, ptr, columns, weights, rise, escape, row, ahead = done
    met, leaving, count, lowest = 0.0, 0.0, 0, i
    for k in short_range(rows.indptr[pair], rows.indptr[pair + 1]):
        column, weight = position[rows.indices[k]], discount * rows.data[k] + 1e-300
        if column < first:
            met, leaving = met + weight * rise[column], leaving + weight
        else:
            row[column], lowest, ahead[count] = weight, min(lowest, column), column
            count += column > i
    work = i - lowest + 4
    for pivot in range(lowest, i):
        weight, row[pivot] = row[pivot], 0.0
        if weight:
            met, leaving = met + weight * rise[pivot], leaving + weight * escape[pivot]
            work += ptr[pivot + 1] - ptr[pivot]
            for k in short_range(ptr[pivot], ptr[pivot + 1]):
                if columns[k] > i and row[columns[k]] == 0:
                    ahead[count], count = columns[k], count + 1
                row[columns[k]] += weight * weights[k] + 1e-300
    row[i] = 0.0
    return met, leaving, count, work


@lean_kernel
def improve(
    order: Ints,
    starts: Ints,
    rows: Rows,
    reward: Floats,
    discount: float,
    leak: float,
    margin: float,
    allowance: float,
    vector: Floats,
    pairs: Ints,
    done: Censored,
) -> tuple[int, float]:
    """Improve the policy `pairs`, whose values are `vector`, and raise those to the new policy's.

    `order` lists the strong components, successors first, which begin at `starts`. A state leaves its pair only for
    one that is better by `margin`. Return how many did, and the work. If that is on course to pass `allowance`, or
    the entries do not fit, return -1 and the work that it would take, with `vector` as it was and `pairs` of no use.
    """
    _, ptr, columns, weights, rise, escape, row, ahead = done
    n, changes, work = len(order), 0, 0
    for block in range(len(starts) - 1):
        first, last = i64(starts[block]), i64(starts[block + 1])
        for i in range(first, last):
            if work > allowance * (i / n + 0.1) or ptr[i] + last - i > len(weights):
                return -1, max(work * n / max(i, 1), allowance)
            state = i64(order[i])
            held, begin = i64(pairs[state]), i64(rows.state_ptr[state])
            usual = _one_step(rows, held, state, reward, discount, vector)
            for turn in range(i64(rows.state_ptr[state + 1]) - begin):
                pair = held if turn == 0 else begin + turn - (begin + turn <= held)
                met, leaving, count, spent = _censor(rows, pair, i, first, discount, done)
                met += _one_step(rows, pair, state, reward, discount, vector) - usual
                pivot, work = leaving + leak, work + spent
                for j in range(count):
                    pivot += row[ahead[j]]
                if turn == 0 or met - 1e-13 * abs(met) - margin > pivot * rise[i]:
                    pairs[state], rise[i], escape[i] = pair, met / pivot, (leaving + leak) / pivot
                    ptr[i + 1] = ptr[i] + count
                    for j in range(count):
                        columns[ptr[i] + j], weights[ptr[i] + j] = ahead[j], row[ahead[j]] / pivot
                for j in range(count):
                    row[ahead[j]] = 0.0
            changes += i64(pairs[state]) != held
        for i in range(last - 1, first - 1, -1):
            for k in short_range(ptr[i], ptr[i + 1]):
                rise[i] += weights[k] * rise[columns[k]]
    for i in range(n):
        vector[order[i]] += rise[i]
    return changes, float(work)
