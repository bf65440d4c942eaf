"""Problems that end in state 0: any U with TU ≤ U, zero at the end, is above the optimum.

That holds where every policy that can avoid the end for ever loses without limit by it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints, read_only
from anchormdp.kernels import shortest_path
from anchormdp.kernels.copying import longest_row
from anchormdp.kernels.rows import per_pair
from anchormdp.model.structure import Components
from anchormdp.planning.bellman import residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup


class UpperBound(NamedTuple):
    """A bound on the optimum that is proved, and the test that proves a closer one. `upper_bound` makes it."""

    ceiling: Floats
    loose: Flags  # the states in which the ceiling is far above the estimate
    base: Floats  # the estimate in those states, and the ceiling in the others
    residuals: Problem | None  # on the end and the loose states, with the residuals at `base` as its rewards

    def holds(self, correction: Floats) -> bool:
        """Return whether w is zero at the end, and residual + P w < w for every other pair, in exact arithmetic."""
        assert self.residuals is not None
        return correction[0] == 0 and residual_problem(self.residuals, correction).reward[1:].max() < 0

    def corrected(self, correction: Floats) -> Floats | None:
        """Return the bound that a proposed correction to `base` proves, or None if it proves nothing."""
        if not self.holds(correction):
            return None
        bound = self.base + correction[_places(self.loose)]
        return np.minimum(self.ceiling, bound + EPS * abs(bound))


def upper_bound(problem: Problem, components: Components, estimate: Floats, slack: Floats) -> UpperBound:
    """Return a bound on the optimum, one strong component at a time. `estimate` and `slack` only say where to stop."""
    ceiling, target = np.empty(len(estimate)), estimate + slack / 16
    precision = EPS * (2 * (longest_row(problem.rows.indptr) + problem.extra_roundings) + 12)
    shortest_path.ceilings(problem.rows, read_only(problem.reward), precision, *components, target, ceiling)
    loose = ~(ceiling - estimate <= slack / 4)
    loose[0] = False  # the end is worth exactly zero
    if not loose.any():
        return UpperBound(ceiling, loose, ceiling, None)
    base = np.where(loose, estimate, ceiling)
    residuals = replace(residual_problem(problem, base), uncertainty=None)
    if not loose[1:].all():
        residuals = regroup(residuals, _places(loose), per_pair(problem.rows, loose), np.zeros(1, np.int64)).problem
    return UpperBound(ceiling, loose, base, residuals)


def negated_policy(problem: Problem, pairs: Ints) -> Problem:
    """Return the policy's chain with its least rewards, negated. Minus an upper bound on it is below the policy."""
    least = problem.reward[pairs] if problem.uncertainty is None else problem.reward[pairs] - problem.uncertainty[pairs]
    return replace(problem, dynamics=problem.dynamics.chain(pairs), reward=-least, uncertainty=None)


def _places(loose: Flags) -> Ints:
    """Return each loose state's number among them, from 1. The others count as the end."""
    return np.where(loose, np.cumsum(loose), 0)
