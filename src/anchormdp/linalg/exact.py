"""Exact elimination of one chain after another, within a budget of work."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.kernels.components import Components
from anchormdp.kernels.refinement import substitute_significant
from anchormdp.kernels.rows import Rows
from anchormdp.linalg.preconditioners import CALL_WORK, IncompleteLU

_LEAK = 1e-298  # keeps the pivot of a closed class above zero


class _TooCostly(Exception):
    pass


class ExactSolver:
    """Solves `x - P x = right` for a chain that ends, however long its runs. `budget` counts products, in all."""

    def __init__(self, budget: float, pulse: Callable[[], None]) -> None:
        self._left, self._pulse = budget, pulse

    def factor(self, chain: Rows, components: Components) -> bool:
        """Eliminate the states in the order of `components`. Return whether the budget and the memory sufficed."""
        left = self._left

        def pause() -> None:
            nonlocal left
            self._pulse()
            if (left := left - CALL_WORK) < 0 or elimination.drop:
                raise _TooCostly

        elimination = IncompleteLU(pause, drop=0.0)
        try:
            elimination.setup(chain, components, 1.0, _LEAK, "large")
        except _TooCostly:
            return False
        self._elimination, self._left = elimination, self._left - elimination.setup_work / 3
        return elimination.exact and self._left > 0

    def solve(self, right: Floats, offset: Floats | float = 0.0) -> Floats:
        """Return x for `right + offset`, without what is due to the rounding of terms that cancel."""
        factors, (ordered, out) = self._elimination.factors, np.empty((2, len(right)))
        substitute_significant(factors, right, offset + np.zeros_like(right), out, ordered)
        out[factors.order] = ordered
        return out

    def visits(self, start: Floats) -> Floats:
        """Return the visits to each state from `start`. In a closed class they are its stationary law, times a lot."""
        return self._elimination.solve(start, True)
