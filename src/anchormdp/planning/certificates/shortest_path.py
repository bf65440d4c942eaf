"""Problems that end in state 0: any U with TU ≤ U, zero at the end, is above the optimum.

That holds where every policy that can avoid the end for ever loses without limit by it. U is kept as a sum of
vectors, each of which is folded into the rewards in turn, so it may have any number of digits.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints, read_only
from anchormdp.kernels import shortest_path
from anchormdp.kernels.copying import longest_row
from anchormdp.kernels.rows import per_pair
from anchormdp.model.structure import Components, closed_components
from anchormdp.planning.bellman import residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup


class Candidate(NamedTuple):
    """A vector U = `base` + `correction` that may bound the optimum, with its residuals. `candidate` makes it."""

    base: Floats
    loose: Flags  # the states in which `base` is not yet known to be a bound
    correction: Floats  # on the end and the loose states; rounded up
    residuals: Problem  # on the same states, with the residuals at U, rounded up, as its rewards
    ends: bool  # whether every state can reach the end. A loop that pays nothing satisfies TU ≤ U at any level

    def moved(self, change: Floats) -> Candidate:
        """Return the candidate that is greater by `change` in the loose states."""
        change = np.r_[0.0, change[1:]]
        total = self.correction + change
        total += EPS * abs(total) * (change != 0)
        return self._replace(correction=total, residuals=residual_problem(self.residuals, change))

    def holds(self) -> bool:
        """Return whether TU ≤ U in every loose state, in exact arithmetic."""
        return self.ends and bool(self.residuals.reward[1:].max(initial=0.0) <= 0)

    def bound(self) -> Floats:
        """Return U, rounded up, or infinity if it proves nothing."""
        if not self.holds():
            return np.full(len(self.base), np.inf)
        bound = self.base + self.correction[places(self.loose)]
        return bound + EPS * abs(bound)


def ceiling_of(problem: Problem, components: Components, guide: shortest_path.Guide) -> Floats:
    """Return a bound on the optimum, one strong component at a time. The `guide` only says where to look for it."""
    ceiling, scratch = np.empty(problem.n_states), np.empty_like(components.order)
    precision = EPS * (2 * (longest_row(problem.rows.indptr) + problem.extra_roundings) + 12)
    shortest_path.ceilings(problem.rows, read_only(problem.reward), precision, *components, guide, scratch, ceiling)
    return ceiling


def candidate(problem: Problem, components: Components, ceiling: Floats, loose: Flags, estimate: Floats) -> Candidate:
    """Return the candidate that is `estimate` in the `loose` states, and in the others `ceiling`, from `ceiling_of`."""
    loose = np.r_[False, loose[1:]]
    base = np.where(loose, estimate, ceiling)
    base[0] = 0.0
    residuals = replace(residual_problem(problem, base), uncertainty=None)
    if not loose[1:].all():
        residuals = regroup(residuals, places(loose), per_pair(problem.rows, loose), np.zeros(1, np.int64)).problem
    # A component with no way out has an infinite ceiling.
    ends = bool(ceiling.max() < np.inf) or not closed_components(problem.rows, components)[1:].any()
    return Candidate(base, loose, np.zeros(residuals.n_states), residuals, ends)


def negated_policy(problem: Problem, pairs: Ints) -> Problem:
    """Return the policy's chain with its least rewards, negated. Minus an upper bound on it is below the policy."""
    least = problem.reward.take(pairs)
    if problem.uncertainty is not None:
        least -= problem.uncertainty.take(pairs)
    return replace(problem, dynamics=problem.dynamics.chain(pairs), reward=np.negative(least, least), uncertainty=None)


def places(loose: Flags) -> Ints:
    """Return each loose state's number among them, from 1. The others count as the end."""
    return np.where(loose, np.cumsum(loose), 0)
