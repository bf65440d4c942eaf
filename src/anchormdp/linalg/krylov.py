"""BiCGSTAB. Unlike SciPy's, it gives the same digits on any number of threads, and its best iterate at any stop."""

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.kernels.elimination import combine, dot

_Operator = Callable[[Floats], Floats]

_SHADOW = np.cos(np.arange(1009))  # the usual choice, the right-hand side, is often too sparse to serve


def bicgstab(
    multiply: _Operator, precondition: _Operator, right: Floats, accuracy: float, products: int
) -> tuple[Floats, bool]:
    """Return the iterate of least residual, and whether no entry of that exceeds `accuracy`.

    The search also ends at a breakdown, and after `products` calls of `multiply`.
    What `precondition` returns is overwritten.
    """
    solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
    best, least, steps = solution, np.inf, 0
    shadow = np.resize(_SHADOW, len(right))
    overlap = dot(shadow, residual)

    def advance(length: float, step: Floats, image: Floats) -> bool:
        nonlocal solution, best, least, steps
        combine(residual, residual, -length, image)
        size, steps = max(residual.max(), -residual.min()), steps + 1
        combine(step, solution, length, step)  # into the step's memory, which spares a copy of the best iterate
        solution = step
        if size < least:
            best, least = solution, size
        return not size > accuracy or steps >= products

    with np.errstate(all="ignore"):
        while True:
            step = precondition(direction)
            image = multiply(step)
            alpha = np.divide(overlap, dot(shadow, image))
            if advance(alpha, step, image):
                break
            step = precondition(residual)
            second = multiply(step)
            omega = np.divide(dot(second, residual), dot(second, second))
            if advance(omega, step, second):
                break
            previous, overlap = overlap, dot(shadow, residual)
            combine(direction, direction, -omega, image)
            combine(direction, residual, np.divide(overlap, previous) * alpha / omega, direction)
    return best, least <= accuracy
