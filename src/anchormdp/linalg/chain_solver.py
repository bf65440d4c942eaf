"""Solving for one policy's values: exactly where the fill is small, and otherwise by a preconditioned Krylov method."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import elimination
from anchormdp.kernels.elimination import Dropping, Factors, Scratch
from anchormdp.kernels.flows import substitute_transposed
from anchormdp.kernels.rows import Rows, signed
from anchormdp.kernels.threads import parallel_map, split
from anchormdp.linalg.krylov import bicgstab
from anchormdp.model.structure import Components

_FIRST_DROP = 0.03
_EXACT_WORK = 20.0  # per nonzero: elimination drops nothing while it costs no more than this
_LOST = 0.1  # of what is dropped: 0 would suit smooth errors best, but can leave the factors singular
_BAND_PRODUCTS = 600  # per nonzero: as many, by vector instructions, cost what an iterative solve does
_BAND_ENTRY = 20  # products, for making and using one entry
_CALL_WORK = 30_000_000  # in one compiled call, so that Ctrl-C is heard
MOST_FILL = 200_000_000  # entries of 12 bytes, unless the chain itself has more

Fill = Literal["if cheap", "large", "all or nothing"]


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

    def __init__(self, discount: float, blocks: Blocks | None = None, pulse: Callable[[], None] = lambda: None) -> None:
        self.discount, self.blocks, self.pulse = discount, blocks, pulse
        self.work = 0  # since the caller last reset it
        self.exact = True
        self.reusable = False  # whether the factors would serve a similar chain for less than new ones cost
        self.drop, self._finest = _FIRST_DROP, 0.0
        self._entries: tuple[Ints, Floats] = np.empty(0, int), np.empty(0)  # room that factors leave to the next
        self._time: Floats | None = None  # what the factors make of a constant right-hand side

    def apply(self, chain: Rows, leak: float, vector: Floats) -> Floats:
        out = np.empty_like(vector)
        parallel_map(split(chain.indptr), elimination.apply, chain, self.discount, leak, vector, out)
        return out

    def solve(self, chain: Rows, leak: float, right: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """Returns x and the gain. Exact factors must be this chain's; with others, `accuracy` bounds the residual."""
        blocks = self.blocks
        if not self.exact:
            return self._iterate(chain, leak, right, accuracy)
        solution = self.substitute(right)
        if not blocks:
            return solution, np.zeros(1)
        gain = leak * blocks.leading(solution)
        if leak < 1e-6:  # the gain, divided by the leak, has swamped the digits that matter
            solution = self.substitute(right - gain)
        solution -= blocks.leading(solution)
        return solution, gain

    def substitute_transposed(self, entering: Floats) -> Floats:
        """Apply the factors from the left: the discounted visits to each state, by runs that enter as given."""
        order, visits = signed(self.factors.order), np.empty_like(entering)
        ordered = entering[order]
        substitute_transposed(self.factors, ordered)
        visits[order] = ordered
        return visits

    def substitute(self, right: Floats) -> Floats:
        out = np.empty_like(right)
        elimination.substitute(self.factors, right, self._scratch.escape, out)
        self.work += int(self.factors.ptr[-1]) + 6 * len(right)
        return out

    def _iterate(self, chain: Rows, leak: float, right: Floats, accuracy: float) -> tuple[Floats, Floats]:
        """The gain takes the place of each block's first unknown: a change of rank one (Sherman and Morrison)."""
        blocks, before = self.blocks, self.work
        if blocks and self._time is None:
            time = self.substitute(np.ones(len(right)))
            self._time = time / (1 + blocks.leading(time))

        def precondition(vector: Floats) -> Floats:
            out = self.substitute(vector)
            if blocks and self._time is not None:
                out -= blocks.leading(out) * self._time
            return out

        def multiply(vector: Floats) -> Floats:
            self.pulse()
            self.work += len(chain.data) + 4 * len(vector)
            out = self.apply(chain, leak, vector)
            if blocks:
                out += blocks.leading(vector)
            return out

        solution, reached = bicgstab(multiply, precondition, right, accuracy)
        ratio = (self.work - before) / self._factor_work
        self.reusable = reached and ratio < 3
        if not reached or ratio > 4:
            self.drop = max(self.drop / 3, self._finest)
        elif ratio < 0.5:
            self.drop = max(min(2 * self.drop, 0.2), self._finest)
        gain = blocks.leading(solution) if blocks else np.zeros(1)
        return solution - gain, gain * (1 + leak)

    def factor(self, chain: Rows, components: Components, leak: float, fill: Fill = "if cheap") -> None:
        """Eliminate every state. Factors on course to outgrow their limit drop more from there on.

        `fill` says which entries are kept. "if cheap": all, while that costs little, and then the large ones.
        "large": those alone, or all of a narrow band. "all or nothing": the work ends when one is dropped.
        """
        n, index = len(components.of), components.order.dtype
        scratch = Scratch(np.empty(n, index), np.empty(n), np.zeros(n), np.empty(n + 1, index), np.empty(n, index))
        scratch.position[components.order] = np.arange(n, dtype=index)
        band = _band_entries(chain, components, scratch.position) if fill == "large" else 0
        room, ptr = len(chain.data) + band + 2 * n + 1024, np.zeros(2 * n + 1, np.int64)
        if len(self._entries[1]) < room:
            self._entries = np.empty(room, index), np.empty(room)
        factors = Factors(components.order, components.starts, ptr, *self._entries, np.empty(n))
        dropping, most = Dropping(self.drop, 0.0 if fill == "large" else _EXACT_WORK, _LOST), max(MOST_FILL, room)
        done, work, self.exact, self.reusable, self._time = 0, 0, True, False, None
        while done < n:
            pause = work + _CALL_WORK
            arguments = chain, self.discount, leak, dropping, components.of, factors, scratch, work, pause
            done, work, exact = elimination.eliminate(done, *arguments, fill == "all or nothing", band > 0)
            self.exact &= exact
            if fill == "all or nothing" and not exact:
                return
            if done < n:
                self.pulse()
                projected = int(ptr[2 * done]) * n // max(done, 1)
                if projected > most and not band:
                    self.drop = self._finest = (
                        2.0 if ptr[2 * done] > most else min(self.drop * 2 * projected / most, 2.0)
                    )
                    dropping = Dropping(self.drop, 0.0, _LOST)
                if work <= pause:
                    factors = _enlarged(factors, done, min(projected, most) * 5 // 4)
        self.factors, self._scratch, self._factor_work = factors, scratch, 3 * work + 4 * len(chain.data)
        self._entries, self.work = (factors.columns, factors.weights), self.work + self._factor_work


def _band_entries(chain: Rows, components: Components, position: Ints) -> int:
    """Of exact factors that fill in a band; 0 where those would cost more than an iterative solve, or not fit."""
    lower, upper, products = elimination.band_size(chain, components.order, position, components.of)
    cheap = products + _BAND_ENTRY * (lower + upper) <= _BAND_PRODUCTS * len(chain.data)
    return lower + upper if cheap and lower + upper <= MOST_FILL else 0


def _enlarged(factors: Factors, done: int, room: int) -> Factors:
    used, room = factors.ptr[2 * done], max(room, len(factors.weights) * 3 // 2)
    columns, weights = np.empty(room, factors.columns.dtype), np.empty(room)
    columns[:used], weights[:used] = factors.columns[:used], factors.weights[:used]
    return factors._replace(columns=columns, weights=weights)
