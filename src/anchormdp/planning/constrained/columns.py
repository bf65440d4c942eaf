"""Column generation: solve the Lagrangian at the master problem's prices, and offer it the policy that results."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import pair_weights
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Measure
from anchormdp.model.structure import reachable
from anchormdp.planning.certificates.constrained import dual_bound, lagrangian
from anchormdp.planning.constrained.evaluation import where_reached
from anchormdp.planning.constrained.master import Mixture, best_mixture
from anchormdp.planning.constrained.occupation import ConstrainedProblem, Flow

Solver = Callable[[MDP, Criterion, float | None, Solution | None], Solution]  # given a `tol` and a warm start

_LEAST_WEIGHT = 1e-8  # under the total, in units of the scales: enough to make a policy leave a loop that costs
_RAY_BONUS = 1e-9  # of a ray's values, so that at the master's prices its loop is seen to lose


class Column(NamedTuple):
    """A deterministic policy or, under the total, a ray: a loop that a mixture may go round any number of times."""

    pairs: Ints
    values: Floats
    sizes: Floats  # the values, had every amount been positive
    ray: Flow | None = None


class Relaxation(NamedTuple):
    """A solution of the Lagrangian, and the bound on the constrained optimum that it proves."""

    bound: float
    weights: Floats
    solution: Solution
    pairs: Ints


class Impossible(Exception):
    """It is proved that no policy keeps the limits."""


class ColumnPool:
    """The policies found so far, and the best bound. `columns` may come from the same model with other ceilings."""

    def __init__(self, problem: ConstrainedProblem, solver: Solver, columns: list[Column]) -> None:
        self.problem, self.columns, self._solver = problem, columns, solver
        self.best: Relaxation | None = None
        self._last: Solution | None = None
        self.scales = self._usual_sizes()

    @property
    def bound(self) -> float:
        return math.inf if self.best is None else self.best.bound

    @property
    def values(self) -> Floats:
        return np.array([column.values for column in self.columns])

    @property
    def rays(self) -> Flags:
        return np.array([column.ray is not None for column in self.columns], bool)

    def _usual_sizes(self) -> Floats:
        """Return the size of each value: its limit, or else the least that is not zero among the columns."""
        sizes = np.array([np.full(len(self.problem.amounts), np.inf), *(column.sizes for column in self.columns)])
        least = sizes.min(0, where=sizes > 1e-12 * sizes[1:].max(0, initial=0), initial=np.inf)
        least[least == np.inf] = 1.0
        given = abs(np.append(0.0, self.problem.ceilings))
        return np.where(given > 0, given, least)

    def mixture(self, targets: Floats) -> Mixture:
        """Return the best mixture of the columns."""
        values, rays = self.values, self.rays
        values[rays] += _RAY_BONUS * abs(values[rays]) * np.append(1.0, -np.ones(len(targets)))
        found = best_mixture(values, rays, targets, self.scales)
        return found._replace(values=found.shares @ self.values) if rays.any() else found

    def add_first(self) -> None:
        """Add the best policy without limits or, if its total is infinite, one under which every total is finite."""
        problem = self.problem
        self.add(np.eye(len(problem.amounts))[0], None)
        if self.rays.all():
            policy = self._best_for(-(1 / self.scales) @ abs(problem.amounts), problem.criterion)
            if problem.is_infinite(flow := problem.flow(policy)):
                raise _no_finite_total(problem)
            self._keep(self._column(np.flatnonzero(policy), flow))

    def add(self, weights: Floats, tol: float | None) -> Column:
        """Add the best column at these weights, found to within `tol`, and return it."""
        column = self._priced(weights, tol)
        if column is None:  # its policy circles for ever at a cost that had no weight
            scales = self.scales
            if weights[0]:
                weights = np.append(1.0, np.maximum(weights[1:], _LEAST_WEIGHT * scales[0] / scales[1:]))
            else:
                prices = np.maximum(weights[1:], _LEAST_WEIGHT * (weights * scales).max() / scales[1:])
                weights = np.append(1.0, prices * scales[0] / (_LEAST_WEIGHT * (weights * scales).max()))
            column = self._priced(weights, tol)
        if column is None:
            raise _no_finite_total(self.problem)
        self._keep(column)
        return column

    def _keep(self, column: Column) -> None:
        self.columns.append(column)
        self.scales = self._usual_sizes()

    def _priced(self, weights: Floats, tol: float | None) -> Column | None:
        """Return the column that is best at these weights, or None if one of its totals is infinite."""
        problem = self.problem
        model = lagrangian(problem.mdp, problem.criterion, problem.limits, weights)
        try:
            relaxed = self._solver(model, problem.criterion, tol, self._last if weights[0] else None)
        except ModelError:
            if problem.criterion.kind != "total":
                raise
            if (ray := self._gaining_loop(weights)) is not None:
                return ray
            reached = reachable(model.rows, problem.initial > 0)
            relaxed = where_reached(model, reached, lambda near: self._solver(near, problem.criterion, tol, None))
        bound = dual_bound(relaxed, problem.limits, weights, problem.initial)
        if bound < 0 and not weights[0]:
            raise Impossible
        pairs = np.flatnonzero(pair_weights(problem.mdp, relaxed.policy))
        if weights[0]:
            self._last = relaxed
            self.best = Relaxation(bound, weights, relaxed, pairs) if bound <= self.bound else self.best
        flow = problem.sure_flow(pairs, routes=False)
        return None if problem.is_infinite(flow) or bound == -math.inf else self._column(pairs, flow)

    def _gaining_loop(self, weights: Floats) -> Column | None:
        """Return as a ray the loops that make the Lagrangian's total infinite, if there are any."""
        problem, signed = self.problem, np.append(weights[0], -weights[1:])
        policy = self._best_for(signed @ problem.amounts, Criterion())
        loops = np.where(problem.space.terminal[problem.space.state], 0.0, problem.flow(policy).lasting)
        ray = Flow(loops, np.zeros(len(loops)))
        if signed @ problem.values(ray) <= 0:
            return None
        return self._column(np.flatnonzero(policy), ray)._replace(ray=ray)

    def _best_for(self, reward: Floats, criterion: Criterion) -> Floats:
        """Return by pair the policy that is best for this reward per decision, whatever the decisions' durations."""
        steps = replace(self.problem.mdp.paying(Measure(criterion.sign * reward)), duration=None)
        return pair_weights(steps, self._solver(steps, criterion, None, None).policy)

    def _column(self, pairs: Ints, flow: Flow) -> Column:
        problem, values = self.problem, self.problem.values(flow)
        sizes = abs(problem.amounts[:, pairs]) @ problem.counted(flow)[pairs]
        return Column(pairs, values, np.maximum(sizes, abs(values)))


def _no_finite_total(problem: ConstrainedProblem) -> ModelError:
    names = ", ".join(dict.fromkeys(repr(limit.measure) for limit in problem.limits))
    return ModelError(
        f"No policy was found under which the totals of the objective and of {names} are all finite from the start: a "
        "run may go on paying for ever. Make the states where it stays terminal, or give a discount below 1."
    )
