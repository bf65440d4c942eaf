"""Approximate inverses of `leak * I + discount * (I - P)`: what the solver asks of one, and incomplete LU."""

from __future__ import annotations

from typing import Literal, Protocol

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import elimination, flows
from anchormdp.kernels.components import Components
from anchormdp.kernels.elimination import Dropping, Factors, Scratch
from anchormdp.kernels.rows import Rows, signed
from anchormdp.kernels.threads import Pulse

# Heuristics. They decide time and memory, never a bound. `benchmarks/race.py` and `scale.py` show their effect.
_FIRST_DROP = 0.03  # only a start: the solver moves it until making and using the factors cost about the same
_COARSEST_DROP = 0.2  # a state of a plane mesh has moves of about 1/4, and those must stay
_EXACT_WORK = 20.0  # per nonzero, for which nothing is dropped: less than a few Krylov steps cost
LOST = 0.1  # the share of a dropped entry that leaves: 0 suits smooth errors best, but can make the factors singular
_BAND_PRODUCTS = 600  # per nonzero: as many, by vector instructions, cost what an iterative solve does
_BAND_ENTRY = 20  # products that cost as much as making and using one entry of a band
CALL_WORK = 30_000_000  # in one compiled call: a fraction of a second, so that Ctrl-C is heard
MOST_FILL = 200_000_000  # entries of 12 bytes, so 2.4 GB, unless the chain itself has more

Fill = Literal["if cheap", "large", "all or nothing"]
"""Which entries of the exact factors to keep.

"if cheap": all, while that costs little, and then the large ones. "large": those alone, or all of a narrow band.
"all or nothing": give up at the first that would be dropped, which leaves the preconditioner unusable.
"""


class Preconditioner(Protocol):
    """An approximate inverse that `ChainSolver` sets up for one chain after another. Work counts nonzeros visited."""

    exact: bool  # whether `solve` is the inverse itself, up to rounding
    setup_work: int
    solve_work: int

    def setup(self, chain: Rows, components: Components, discount: float, leak: float, fill: Fill) -> None:
        """Prepare for this chain, whose states are best taken in the order of `components`."""

    def solve(self, right: Floats, transposed: bool) -> Floats:
        """Return the approximate inverse, or its transpose, times `right`, as a new array."""

    def strengthen(self, factor: float) -> None:
        """Make the next setup about `factor` times as accurate. A factor below 1 makes it cheaper."""


class IncompleteLU:
    """Gaussian elimination that drops entries below the share `drop` of their row. A long one calls `pulse`.

    Of what is dropped, the share `lost` counts as leaving the chain, and the rest as staying put.
    """

    def __init__(self, pulse: Pulse = lambda: None, drop: float = _FIRST_DROP) -> None:
        self.pulse, self.drop, self.lost = pulse, drop, LOST
        self.exact, self.setup_work, self.solve_work = True, 0, 0
        self._finest = 0.0  # the least `drop` whose factors fit in memory
        self._entries: tuple[Ints, Floats] = np.empty(0, int), np.empty(0)  # memory that the next factors reuse

    def setup(self, chain: Rows, components: Components, discount: float, leak: float, fill: Fill) -> None:
        """Eliminate every state. Factors on course to outgrow their limit drop more from there on."""
        n, index = len(components.of), components.order.dtype
        scratch = Scratch(np.empty(n, index), np.empty(n), np.zeros(n), np.empty(n + 1, index), np.empty(n, index))
        scratch.position[components.order] = np.arange(n, dtype=index)
        band = _band_entries(chain, components, scratch.position) if fill == "large" else 0
        room, ptr = len(chain.data) + band + 2 * n + 1024, np.zeros(2 * n + 1, np.int64)
        if len(self._entries[1]) < room:
            self._entries = np.empty(room, index), np.empty(room)
        factors = Factors(components.order, components.starts, ptr, *self._entries, np.empty(n))
        dropping, most = Dropping(self.drop, 0.0 if fill == "large" else _EXACT_WORK, self.lost), max(MOST_FILL, room)
        done, work, self.exact, self.setup_work = 0, 0, True, 0
        while done < n:
            pause = work + CALL_WORK
            arguments = chain, discount, leak, dropping, components.of, factors, scratch, work, pause
            done, work, exact = elimination.eliminate(done, *arguments, fill == "all or nothing", band > 0)
            self.exact &= exact
            if fill == "all or nothing" and not exact:
                return
            if done < n:
                self.pulse()
                projected = int(ptr[2 * done]) * n // max(done, 1)
                if projected > most and not band:  # a share of 2 drops everything
                    self._finest = 2.0 if ptr[2 * done] > most else min(self.drop * 2 * projected / most, 2.0)
                    self.drop, dropping = self._finest, Dropping(self._finest, 0.0, self.lost)
                if work <= pause:
                    factors = _enlarged(factors, done, min(projected, most) * 5 // 4)
        self.factors, self._ordered, self._entries = factors, scratch.escape, (factors.columns, factors.weights)
        self.setup_work, self.solve_work = 3 * work + 4 * len(chain.data), int(ptr[-1]) + 6 * n

    def solve(self, right: Floats, transposed: bool) -> Floats:
        out = np.empty_like(right)
        if transposed:
            order = signed(self.factors.order)
            flows.substitute_transposed(self.factors, ordered := right[order])
            out[order] = ordered
        else:
            elimination.substitute(self.factors, right, self._ordered, out)
        return out

    def strengthen(self, factor: float) -> None:
        self.drop = max(min(self.drop / factor, _COARSEST_DROP), self._finest)


def _band_entries(chain: Rows, components: Components, position: Ints) -> int:
    """Return the size of exact banded factors, or 0 if they would cost more than an iterative solve, or not fit."""
    lower, upper, products = elimination.band_size(chain, components.order, position, components.of)
    cheap = products + _BAND_ENTRY * (lower + upper) <= _BAND_PRODUCTS * len(chain.data)
    return lower + upper if cheap and lower + upper <= MOST_FILL else 0


def _enlarged(factors: Factors, done: int, room: int) -> Factors:
    """Return the first `done` rows of the factors, with room for at least `room` entries."""
    used, room = factors.ptr[2 * done], max(room, len(factors.weights) * 3 // 2)
    columns, weights = np.empty(room, factors.columns.dtype), np.empty(room)
    columns[:used], weights[:used] = factors.columns[:used], factors.weights[:used]
    return factors._replace(columns=columns, weights=weights)
