"""Aggregation multigrid: the preconditioner for wide meshes, on which incomplete factors leave smooth errors.

A cycle solves for those errors on a coarser chain, whose states are aggregates of about sixteen, and then removes the
rough errors by incomplete factors. The coarser chain is solved in the same way, by a few cycles of its own.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import aggregation
from anchormdp.kernels.components import Components
from anchormdp.kernels.row_transforms import leaving_mass
from anchormdp.kernels.rows import Rows, empty_rows, signed, trimmed
from anchormdp.kernels.threads import Pulse
from anchormdp.linalg.equations import left_side
from anchormdp.linalg.preconditioners import LOST, Fill, IncompleteLU
from anchormdp.model.structure import sorted_states

# Heuristics. They decide time, never a bound. `benchmarks/meshes.py` shows their effect.
_PAIRINGS, _STRONG = 4, 0.25  # each pairing about halves the states, along moves with this share of the likeliest
_COARSE_CYCLES, _OVERCORRECTION = 3, 1.4  # aggregates diffuse faster than their members, so corrections fall short
_LEAST_SHRINKING = 4  # of the nonzeros, from one chain to the next. With less, a cycle's cost is not linear
_SMOOTHER_LOST = 0.6  # see `IncompleteLU`. With much less, the factors overshoot and rough errors grow
_FINEST_DROP = 2e-3  # asked for more, multigrid has failed, and gives way to factors that can become exact
_LEAST_LEAK = 1e-10  # as a share of the moves. The solution's level is 1 / leak, and must leave digits for the rest
_LEAST_WEIGHT = 1e-100  # beside a state that is never left, the others' visits would underflow


class Multigrid:
    """The `Preconditioner` that runs one cycle. Where the factors are exact, or no coarser chain helps, it is those."""

    def __init__(self, pulse: Pulse = lambda: None) -> None:
        self.smoother = IncompleteLU(pulse)
        self.exact, self.setup_work, self.solve_work = True, 0, 0
        self._coarser: Multigrid | None = None  # kept, so that the next chain reuses its memory
        self._aggregates: _Aggregates | None = None
        self._coarsens = True

    def setup(self, chain: Rows, components: Components, discount: float, leak: float, fill: Fill) -> None:
        smoother, self._aggregates = self.smoother, None
        suitable = fill != "all or nothing" and self._coarsens and smoother.drop >= _FINEST_DROP
        smoother.lost = _SMOOTHER_LOST if suitable else LOST
        smoother.setup(chain, components, discount, leak, fill)
        self.exact, self.setup_work, self.solve_work = smoother.exact, smoother.setup_work, smoother.solve_work
        if self.exact or not suitable:
            return
        leaving_mass(chain, moves := np.empty(len(components.of)))
        self._chain, self._discount, self._leak = chain, discount, max(leak, _LEAST_LEAK * moves.mean())
        # An aggregate moves as its members do, weighted by how often runs that start everywhere soon visit them.
        visits = np.ones_like(moves)
        for _ in range(2):
            visits = smoother.solve(visits, True)
            visits = np.maximum(visits / visits.max(), _LEAST_WEIGHT)
        aggregates = _aggregated(chain, visits)
        self._coarsens = _LEAST_SHRINKING * len(aggregates.chain.data) <= len(chain.data)
        if not self._coarsens:
            return
        coarser = self._coarser = self._coarser or Multigrid(smoother.pulse)
        coarser.setup(aggregates.chain, _by_number(aggregates.chain), discount, self._leak, "large")
        self._aggregates = aggregates
        self.setup_work += 2 * smoother.solve_work + 8 * len(chain.data) + coarser.setup_work
        self.solve_work += len(chain.data) + _COARSE_CYCLES * coarser.solve_work

    def solve(self, right: Floats, transposed: bool) -> Floats:
        if self._aggregates is None:
            return self.smoother.solve(right, transposed)
        first, second = (self.smoother.solve, self._correct) if transposed else (self._correct, self.smoother.solve)
        estimate = first(right, transposed)
        estimate += second(self._residual(self._chain, right, estimate, transposed), transposed)
        return estimate

    def strengthen(self, factor: float) -> None:
        self.smoother.strengthen(factor)

    def _correct(self, right: Floats, transposed: bool) -> Floats:
        """Return the solution that the coarser chain gives. Values are averaged over an aggregate, and visits add."""
        assert self._aggregates and self._coarser
        (chain, aggregate, share), coarser = self._aggregates, self._coarser
        merged, out = np.zeros(len(chain.indptr) - 1), np.empty_like(right)
        aggregation.restrict(aggregate, None if transposed else share, right, merged)
        estimate = coarser.solve(merged, transposed)
        for _ in range(0 if coarser.exact else _COARSE_CYCLES - 1):
            estimate += coarser.solve(self._residual(chain, merged, estimate, transposed), transposed)
        aggregation.prolong(aggregate, share if transposed else None, _OVERCORRECTION * estimate, out)
        return out

    def _residual(self, chain: Rows, right: Floats, estimate: Floats, transposed: bool) -> Floats:
        out = left_side(chain, self._discount, self._leak, estimate, transposed)
        return np.subtract(right, out, out=out)


class _Aggregates(NamedTuple):
    chain: Rows  # theirs. It lists no loops, and a row's successors come in any order
    of: Ints  # each state's aggregate
    share: Floats  # each state's weight within it


def _aggregated(chain: Rows, weight: Floats) -> _Aggregates:
    """Return the aggregates that come of pairing the states, then the pairs, and so on."""
    aggregate, total = np.arange(len(weight), dtype=chain.indices.dtype), weight
    for _ in range(_PAIRINGS):
        pair, before = np.full(len(total), len(total), chain.indices.dtype), total
        size = aggregation.pair_up(chain, _STRONG, pair, np.empty(len(pair), np.uint8))
        coarse, total = empty_rows(np.arange(size + 1), len(chain.data)), np.empty(size)
        place = np.full(size, -1, signed(chain.indptr).dtype)
        aggregation.merge(chain, before, pair, *sorted_states(pair, size), place, coarse, total)
        chain, aggregate = trimmed(coarse), pair.take(signed(aggregate))
    return _Aggregates(chain, aggregate, weight / total.take(signed(aggregate)))


def _by_number(chain: Rows) -> Components:
    """Return all the states as one component, in the order of their numbers."""
    n, index = len(chain.indptr) - 1, chain.indices.dtype
    return Components(np.zeros(n, index), np.arange(n, dtype=index), np.array([0, n], index))
