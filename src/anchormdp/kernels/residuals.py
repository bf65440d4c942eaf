"""Enclosures of each pair's residual `reward + discount * P vector - vector`, as `[most - width, most]`.

Both sum differences of the vector, so the error is relative to its local steps and not to its size.
`extra_roundings` counts those that the probabilities and rewards have been through since the user gave them.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints
from anchormdp.kernels.jit import inlined, lean_kernel
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows

Terms = tuple[float, float, float]  # discount, leak and extra_roundings


@inlined
def _plainly(rows: Rows, row: int, reward: float, terms: Terms, vector: Floats, here: float) -> tuple[float, float]:
    """The residual, and a bound on its error."""
    _, indptr, indices, data = rows
    discount, leak, extra_roundings = terms
    change, travel, exact = 0.0, 0.0, reward == 0 and (leak == 0 or here == 0)
    for k in short_range(indptr[row], indptr[row + 1]):
        term = data[k] * (vector[indices[k]] - here)
        change += term
        travel += abs(term)
        exact &= vector[indices[k]] == here
    roundings = 4.0 * (indptr[row + 1] - indptr[row]) + 2 * extra_roundings + 16
    error = EPS * roundings * (travel + abs(reward) + leak * abs(here)) + (0.0 if exact else UNDERFLOW)
    return reward + discount * change - leak * here, error


@intrinsic
def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once on every processor."""
    return types.float64(types.float64, types.float64, types.float64), lambda _, builder, __, given: builder.fma(*given)


@inlined
def _plus(high: float, low: float, term: float) -> tuple[float, float]:
    """`high + low + term`, with what the leading sum rounds away kept in `low` (Knuth)."""
    total = high + term
    taken = total - high
    return total, low + ((high - (total - taken)) + (term - taken))


@inlined
def _plus_product(high: float, low: float, a: float, b: float, b_low: float) -> tuple[float, float]:
    """`high + low + a * (b + b_low)`, with what the leading product rounds away kept in `low`."""
    product = a * b
    return _plus(high, low + (_multiply_add(a, b, -product) + a * b_low), product)


@inlined
def _closely(rows: Rows, row: int, reward: float, terms: Terms, vector: Floats, here: float) -> tuple[float, float]:
    """The same in twice the precision, for residuals whose terms cancel."""
    _, indptr, indices, data = rows
    discount, leak, extra_roundings = terms
    paid, paid_low = _plus_product(reward, 0.0, -leak, here, 0.0)
    total = total_low = ahead = ahead_low = travel = spread = 0.0
    for k in short_range(indptr[row], indptr[row + 1]):  # the residual, times the row's exact sum
        step, step_low = _plus(vector[indices[k]], 0.0, -here)
        ahead, ahead_low = _plus_product(ahead, ahead_low, data[k], step, step_low)
        total, total_low = _plus_product(total, total_low, data[k], paid, paid_low)
        travel += data[k] * abs(step)
    total, total_low = _plus_product(total, total_low, discount, ahead, ahead_low)
    for k in short_range(indptr[row], indptr[row + 1]):  # scaling a row to a sum of 1 rounded each entry once
        spread += data[k] * abs(vector[indices[k]] - here - ahead)
    residual, roundings = total + total_low, 2.0 * (indptr[row + 1] - indptr[row]) + 8
    size = travel + abs(reward) + leak * abs(here)
    error = roundings * abs(residual) + spread + (2 * extra_roundings + 4 * EPS * roundings**2) * size
    return residual, EPS * (error + (leak * abs(here) if discount < 0.5 else 0.0)) + UNDERFLOW  # 1 - discount rounds


@lean_kernel
def enclose(
    start: int,
    stop: int,
    rows: Rows,
    reward: Floats,
    terms: Terms,
    vector: Floats,
    widest: float | None,
    most: Floats,
    width: Floats,
) -> None:
    """An enclosure that is not narrower than `widest` is worked out again, more closely."""
    for state in short_range(start, stop):
        for row in short_range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            residual, error = _plainly(rows, row, reward[row], terms, vector, vector[state])
            if widest is not None and not 2 * error < widest:
                residual, error = _closely(rows, row, reward[row], terms, vector, vector[state])
            most[row], width[row] = residual + error, 2 * error


@lean_kernel
def regrets(
    start: int,
    stop: int,
    rows: Rows,
    reward: Floats,
    terms: Terms,
    vector: Floats,
    pairs: Ints,
    least: float,
    out: Floats,
) -> None:
    """How far each pair's residual falls short of that of its state's entry in `pairs`; zero unless above `least`."""
    for state in short_range(start, stop):
        first, last = rows.state_ptr[state], rows.state_ptr[state + 1]
        out[first] = 0.0
        if last - first > 1:
            for row in short_range(first, last):
                residual, error = _plainly(rows, row, reward[row], terms, vector, vector[state])
                out[row] = residual + error
            best = out[pairs[state]]
            for row in short_range(first, last):
                out[row] = best - out[row] if best - out[row] > least else 0.0


@lean_kernel
def greatest_ratio(
    start: int,
    stop: int,
    rows: Rows,
    reward: Floats,
    terms: Terms,
    vector: Floats,
    regret: Floats,
    least: tuple[float, float],
) -> float:
    """The greatest ratio of a pair's residual to its `regret`, among those where both pass their `least`; or zero."""
    greatest = 0.0
    for state in short_range(start, stop):
        for row in short_range(rows.state_ptr[state], rows.state_ptr[state + 1]):
            if regret[row] > least[1]:
                residual, error = _plainly(rows, row, reward[row], terms, vector, vector[state])
                if residual + error > least[0]:
                    greatest = max(greatest, (residual + error) / regret[row])
    return greatest


@inlined
def _sum_rounded_up(first: float, second: float) -> float:
    total = first + second
    return total + EPS * abs(total)


@lean_kernel
def step_outward(
    start: int, stop: int, rows: Rows, reward: Floats, uncertainty: Floats, terms: Terms, pairs: Ints, bounds: Floats
) -> None:
    """Back up an upper bound on the optimum and a lower bound on the plan `pairs`, from its last step to its first.

    `bounds[step]` holds the two, and the last is given. With several steps, `start` to `stop` must be all the states.
    """
    for step in range(len(pairs) - 1, -1, -1):
        lower, upper = bounds[step + 1, 0], bounds[step + 1, 1]
        for state in short_range(start, stop):
            best, taken = -np.inf, pairs[step, state]
            for row in short_range(rows.state_ptr[state], rows.state_ptr[state + 1]):
                residual, error = _plainly(rows, row, reward[row], terms, upper, upper[state])
                best = max(best, residual + error if error < np.inf else np.inf)
            residual, error = _plainly(rows, taken, reward[taken], terms, lower, lower[state])
            shortfall = _sum_rounded_up(error + uncertainty[taken] * (1 + 8 * EPS), -residual)
            bounds[step, 0, state] = 0 - _sum_rounded_up(-lower[state], shortfall)
            bounds[step, 1, state] = _sum_rounded_up(upper[state], best)
