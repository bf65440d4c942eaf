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

_FIRST_DROP = 0.03
_EXACT_WORK = 10.0  # per nonzero: elimination drops nothing while it costs no more than this
_LOST = 0.1  # of what is dropped: 0 would suit smooth errors best, but can leave the factors singular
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
    Work is counted in passes over one nonzero. From it the solver learns how much to drop from the next factors.
    """

    def __init__(self, discount: float, blocks: Blocks | None, pulse: Callable[[], None]) -> None:
        self.discount, self.blocks, self.pulse = discount, blocks, pulse
        self.work = 0  # since the caller last reset it
        self.exact = True
        self.reusable = False  # whether the factors would serve a similar chain for less than new ones cost
        self._drop = _FIRST_DROP

    def apply(self, chain: Rows, leak: float, vector: Floats) -> Floats:
        out = np.empty_like(vector)
        over(split(chain.indptr), elimination.apply, chain, self.discount, leak, vector, out)
        return out

    def solve(self, chain: Rows, leak: float, right: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """Returns x and the gain. Exact factors must be this chain's; with others, `accuracy` bounds the residual."""
        blocks = self.blocks
        if not self.exact:
            return self._iterate(chain, leak, right, accuracy)
        solution = self._substitute(right)
        if not blocks:
            return solution, np.zeros(1)
        gain = leak * blocks.leading(solution)
        if leak < 1e-6:  # the gain, divided by the leak, has swamped the digits that matter
            solution = self._substitute(right - gain)
        solution -= blocks.leading(solution)
        return solution, gain

    def _substitute(self, right: Floats) -> Floats:
        out = np.empty_like(right)
        elimination.substitute(self._factors, right, self._scratch.escape, out)
        self.work += int(self._factors.ptr[-1]) + 6 * len(right)
        return out

    def _iterate(self, chain: Rows, leak: float, right: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """The gain takes the place of each block's first unknown: a change of rank one (Sherman and Morrison)."""
        blocks, before = self.blocks, self.work
        if blocks and self._time is None:
            self._time = self._substitute(np.ones(len(right)))
            self._time /= 1 + blocks.leading(self._time)

        def precondition(vector: Floats) -> Floats:
            out = self._substitute(vector)
            if blocks:
                out -= blocks.leading(out) * self._time
            return out

        def multiply(vector: Floats) -> Floats:
            self.pulse()
            self.work += len(chain.data) + 4 * len(vector)
            out = self.apply(chain, leak, vector)
            if blocks:
                out += blocks.leading(vector)
            return out

        solution, reached = _bicgstab(multiply, precondition, right, accuracy)
        ratio = (self.work - before) / self._factor_work
        self.reusable = reached and ratio < 3
        if (not reached or ratio > 4) and self._factors.ptr[-1] < _MOST_FILL:
            self._drop /= 3
        elif ratio < 0.5:
            self._drop = min(2 * self._drop, 0.2)
        gain = blocks.leading(solution) if blocks else np.zeros(1)
        return solution - gain, gain * (1 + leak)

    def factor(self, chain: Rows, components: Components, leak: float) -> None:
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
                done,
                chain,
                self.discount,
                leak,
                self._drop,
                _EXACT_WORK,
                _LOST,
                components.of,
                factors,
                scratch,
                work,
                pause,
            )
            self.exact &= exact
            if done == n:
                break
            self.pulse()
            if work <= pause:
                factors = _enlarged(factors, done)
        self._factors, self._scratch, self._factor_work = factors, scratch, 3 * work + 4 * len(chain.data)
        self._time: Floats | None = None
        self.work, self.reusable = self.work + self._factor_work, False


def _enlarged(factors: Factors, done: int) -> Factors:
    used, room = factors.ptr[2 * done], 3 * len(factors.weights)
    columns, weights = np.empty(room, factors.columns.dtype), np.empty(room)
    columns[:used], weights[:used] = factors.columns[:used], factors.weights[:used]
    return factors._replace(columns=columns, weights=weights)


def _bicgstab(
    multiply: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], right: Floats, accuracy: float
) -> tuple[Floats, bool]:
    """The iterate of least residual, and whether that is within `accuracy`. A breakdown ends the search."""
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
    return best, least <= accuracy
