"""Solving for one policy's values: exactly where the fill is small, and otherwise by a preconditioned Krylov method."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import elimination
from anchormdp.kernels.elimination import Factors, Scratch, combine, dot
from anchormdp.kernels.rows import Rows
from anchormdp.kernels.threads import over, split
from anchormdp.model.structure import Components

DROP, ALLOW, LOST = 0.01, 10.0, 0.05
_CALL_WORK = 30_000_000  # in one compiled call, so that Ctrl-C is heard
_MOST_FILL = 300_000_000  # entries of 12 bytes
_MOST_STEPS = 60


class Blocks:
    """Runs of consecutive states that each have a gain of their own."""

    def __init__(self, starts: Ints) -> None:
        self.first, self.sizes = starts[:-1], np.diff(starts)

    def spread(self, values: Floats) -> Floats:
        """One value per block, as something that broadcasts over the states."""
        return values if len(values) == 1 else np.repeat(values, self.sizes)

    def leading(self, vector: Floats) -> Floats:
        return self.spread(vector[self.first])

    def least(self, vector: Floats) -> Floats:
        return np.minimum.reduceat(vector, self.first)

    def greatest(self, vector: Floats) -> Floats:
        return np.maximum.reduceat(vector, self.first)


class ChainSolver:
    """Solves `leak * x + discount * (x - P x) + gain = right` for one chain after another.

    With `blocks`, each has an unknown gain and x is zero at its first state. Without, the gain is zero.
    The solver learns from each chain how much to drop from the next factorisation.
    """

    def __init__(self, discount: float, blocks: Blocks | None, pulse: Callable[[], None] = lambda: None) -> None:
        self.discount, self.blocks, self.pulse = discount, blocks, pulse
        self.drop = DROP
        self.work = 0  # of the last solve, in passes over one nonzero
        self.exact = True

    def apply(self, chain: Rows, leak: float, vector: Floats) -> Floats:
        out = np.empty_like(vector)
        over(split(chain.indptr), elimination.apply, chain, self.discount, leak, vector, out)
        return out

    def solve(
        self, chain: Rows, components: Components, leak: float, right: Floats, accuracy: float
    ) -> tuple[Floats, Floats]:
        """Returns x and the gain. `accuracy` is the largest residual that will do, should the solve be iterative."""
        factors, factor_work = self._factor(chain, components, leak)
        ordered, blocks = np.empty(len(right)), self.blocks
        pass_work = int(factors.ptr[-1]) + len(chain.data) + 8 * len(right)

        def substitute(vector: Floats) -> Floats:
            out = np.empty_like(ordered)
            elimination.substitute(factors, vector, ordered, out)
            return out

        if self.exact:
            self.work = 2 * factor_work + pass_work
            solution = substitute(right)
            if not blocks:
                return solution, np.zeros(1)
            gain = leak * blocks.leading(solution)
            if leak < 1e-6:  # the gain, divided by the leak, has swamped the digits that matter
                solution = substitute(right - gain)
            solution -= blocks.leading(solution)
            return solution, gain

        if blocks:
            # The gain takes the place of each block's first unknown, a change of rank one (Sherman and Morrison).
            time = substitute(np.ones(len(right)))
            time /= 1 + blocks.leading(time)

        def precondition(vector: Floats) -> Floats:
            out = substitute(vector)
            if blocks:
                out -= blocks.leading(out) * time
            return out

        def multiply(vector: Floats) -> Floats:
            self.pulse()
            out = self.apply(chain, leak, vector)
            if blocks:
                out += blocks.leading(vector)
            return out

        solution, steps = _bicgstab(multiply, precondition, right, accuracy)
        self.work = 2 * factor_work + steps * pass_work
        self.log = (steps, factor_work / len(right), factors.ptr[-1] / len(right), self.drop)
        if steps >= _MOST_STEPS or steps * pass_work > 8 * factor_work:
            self.drop /= 3
        elif steps * pass_work < factor_work:
            self.drop = min(2 * self.drop, 0.1)
        gain = blocks.leading(solution) if blocks else np.zeros(1)
        return solution - gain, gain * (1 + leak)

    def _factor(self, chain: Rows, components: Components, leak: float) -> tuple[Factors, int]:
        n, index = len(components.of), components.order.dtype
        room = 2 * len(chain.data) + 2 * n + 1024
        factors = Factors(
            components.order,
            components.starts,
            np.zeros(2 * n + 1, np.int64),
            np.empty(room, index),
            np.empty(room),
            np.empty(n),
        )
        scratch = Scratch(np.empty(n, index), np.empty(n), np.zeros(n), np.empty(n + 1, index), np.empty(n, index))
        scratch.position[components.order] = np.arange(n, dtype=index)
        done, work, self.exact = 0, 0, True
        while True:
            pause = work + _CALL_WORK
            done, work, exact = elimination.eliminate(
                done, chain, self.discount, leak, self.drop, ALLOW, LOST, components.of, factors, scratch, work, pause
            )
            self.exact &= exact
            if done == n:
                return factors, work + 2 * len(chain.data)
            self.pulse()
            if work <= pause:
                factors = _enlarged(factors, done)


def _enlarged(factors: Factors, done: int) -> Factors:
    used, room = factors.ptr[2 * done], 3 * len(factors.weights)
    columns, weights = np.empty(room, factors.columns.dtype), np.empty(room)
    columns[:used], weights[:used] = factors.columns[:used], factors.weights[:used]
    return factors._replace(columns=columns, weights=weights)


def _bicgstab(
    multiply: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], right: Floats, accuracy: float
) -> tuple[Floats, int]:
    """The iterate of least residual, and the number of products taken. A breakdown ends the search."""
    solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
    best, least, steps = solution.copy(), np.inf, 0
    shadow = np.cos(np.arange(len(right)))  # `right` is often too sparse to serve
    overlap = dot(shadow, residual)

    def advance(length: float, step: Floats, image: Floats) -> bool:
        nonlocal least, steps
        combine(solution, solution, length, step)
        combine(residual, residual, -length, image)
        size, steps = max(residual.max(), -residual.min()), steps + 1
        if size < least:
            best[:], least = solution, size
        return not size > accuracy or steps >= _MOST_STEPS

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
    return best, steps
