"""The search under limits: generate columns until their mixture is near the bound, then make it a stationary policy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.planning.accuracy import NEAR_ZERO, Accuracy
from anchormdp.planning.constrained.columns import ColumnPool, Impossible
from anchormdp.planning.constrained.crossing import with_crossings
from anchormdp.planning.constrained.master import Mixture
from anchormdp.planning.constrained.occupation import Flow
from anchormdp.planning.constrained.randomisation import Aim, policy_of, purified, thinned

# Heuristics. They decide time, and how far inside a limit the policy stays; never a bound.
_MARGIN, _MARGIN_WITH_TOL = 1e-7, 1e-3  # the most, as a share of the limit
_SHARE = 1 / 8  # of `tol`, for each of: the margins, pricing, simplifying, crossing and evaluation
_INEXACT = 1 / 20  # of the gap: how closely the Lagrangian is solved on the way
_SMALL = 2000  # nonzeros, up to which a rough solve takes as long as a close one
_EASING = 100.0  # of the default `tol`, where rare crossings or huge values elsewhere leave no six digits
_NO_GAIN = 1e-13  # of the values' sizes
_MOST_COLUMNS = 2000


class Proposal(NamedTuple):
    """A stationary policy by pair, and the values that it is expected to have."""

    policy: Floats
    values: Floats
    crossing_time: float | None = None  # where it moves between regions only rarely: the time for a round trip


class ConstrainedSearch:
    """Dantzig-Wolfe decomposition of the dual linear program. `tick` is called after each new column."""

    def __init__(self, pool: ColumnPool, accuracy: Accuracy, tick: Callable[[], None]) -> None:
        self.pool, self.problem, self._accuracy, self._tick = pool, pool.problem, accuracy, tick
        self.margins = np.zeros(len(self.problem.limits))  # how far inside each limit the mixture aims
        self._caution, self._worth = np.ones(len(self.margins)), np.full(len(self.margins), np.inf)
        self._eased = 1.0

    def tol(self, value: float) -> float:
        """Return the width that the interval from the start is owed, if it holds `value`."""
        return self._eased * self._accuracy.shared_tol(abs(value), abs(value), NEAR_ZERO * self.pool.scales[0])

    def mixture(self) -> Mixture:
        """Return the best mixture so far, a margin inside each limit so that keeping it can be proved."""
        pool, ceilings = self.pool, self.problem.ceilings
        widest = (self._eased * _MARGIN if self._accuracy.given is None else _MARGIN_WITH_TOL) * pool.scales[1:]
        spare = np.maximum(ceilings - pool.values[~pool.rays, 1:].min(0), 0) / 2  # a limit may be met only exactly
        spare[(pool.values[pool.rays, 1:] < 0).any(0)] = np.inf
        for _ in range(2):
            self.margins = np.minimum(self._caution * np.minimum(widest, self._worth), spare)
            found = pool.mixture(ceilings - self.margins)
            if not found.feasible:
                break
            self._worth = _SHARE * self.tol(found.values[0]) / (len(ceilings) * found.weights[1:])
            if (self.margins <= 1.5 * self._caution * self._worth).all():
                break
        return found

    def converge(self) -> Mixture:
        """Return a mixture that keeps the limits, and is near the bound unless no column can improve on it."""
        pool, exactly, small = self.pool, False, self.problem.mdp.dynamics.work <= _SMALL
        if not pool.columns:
            pool.add_first()
            self._tick()
        while True:
            mixture = self.mixture()
            size, tol = float(mixture.weights @ pool.scales), self.tol(mixture.values[0])
            gap = pool.bound - mixture.values[0] - self.margins @ mixture.weights[1:]
            if mixture.feasible and (gap <= 2 * _SHARE * tol or len(pool.columns) > _MOST_COLUMNS):
                return mixture
            if mixture.feasible:
                accuracy = max(_SHARE * tol, 0.0 if exactly or small else _INEXACT * min(gap, size))
            else:
                accuracy = size * (100 * _NO_GAIN if exactly else 1e-3)
            column = pool.add(mixture.weights, accuracy)
            self._tick()
            gain = mixture.worth(column.values - mixture.values if column.ray is None else column.values)
            if gain > _NO_GAIN * size and len(pool.columns) <= _MOST_COLUMNS:
                exactly = False
            elif not exactly:
                exactly = True
            elif mixture.feasible:
                return self.mixture()
            elif (self.margins > _NO_GAIN * pool.scales[1:]).any():  # the limits together leave less room than that
                self._caution /= 100
            else:
                raise Impossible

    def back_off(self, limit: int, excess: float) -> None:
        """Aim further inside a limit, which evaluation could not show to be kept and perhaps passed by `excess`."""
        if self.margins[limit] > 0:
            self._caution[limit] *= max(4.0, 3 * excess / self.margins[limit])
        self.pool.add(np.eye(len(self.margins) + 1)[limit + 1], None)

    def ease(self) -> bool:
        """Ask for fewer digits, once, unless the user set `tol`. Return whether that was done."""
        if self._accuracy.given is not None or self._eased > 1:
            return False
        self._eased, self._worth = _EASING, _EASING * self._worth
        return True

    def propose(self, mixture: Mixture) -> Proposal | None:
        """Return a stationary policy with the mixture's values, or None if none is found."""
        problem, pool = self.problem, self.pool
        room = np.append(_SHARE * self.tol(mixture.values[0]), self.margins / 4)
        binding = (mixture.weights[1:] > 0) & (self.margins > 0)
        aim = Aim(problem.ceilings - self.margins, room, pool.scales, binding)
        members = [(share, column) for share, column in zip(mixture.shares, pool.columns, strict=True) if share > 0]
        for column in pool.columns:  # one that does as well alone needs no chance
            if column.ray is None and aim.is_met(column.values, mixture.values[0]):
                members = [(1.0, column)]
        elsewhere = members[0][1].pairs if pool.best is None else pool.best.pairs
        if any(column.ray is not None for _, column in members):
            flow = Flow(np.zeros(problem.space.n_pairs), np.zeros(problem.space.n_pairs))
            for share, column in members:
                flow = flow.plus(share, column.ray or problem.sure_flow(column.pairs))
        else:
            flow = thinned(problem, [column.pairs for _, column in members], aim, elsewhere)
        values = problem.values(flow)

        def achieves(policy: Floats) -> bool:
            own = problem.flow(policy, routes=False)
            return not problem.is_infinite(own) and aim.is_met(problem.values(own), values[0])

        policy = policy_of(problem, flow, elsewhere)
        if problem.criterion.kind == "discounted" or achieves(policy):
            return Proposal(purified(problem, policy, aim, problem.initial), values)
        if problem.criterion.kind == "total":
            return None
        # The mixture shares its time between recurrent classes, and a run of this policy would stay in one.
        spread = problem.time(flow.lasting)
        flow = flow._replace(lasting=problem.flow(purified(problem, policy, aim, spread), spread).lasting)
        crossed = with_crossings(problem, policy_of(problem, flow, elsewhere), flow, 0.9 * room)
        policy = policy_of(problem, flow if crossed is None else crossed[0], elsewhere)
        aim = aim._replace(room=2 * room)
        return Proposal(policy, values, None if crossed is None else crossed[1]) if achieves(policy) else None

    def best_column(self) -> Proposal:
        """Return the best deterministic policy found that keeps the limits, or else the one that passes them least."""
        pool = self.pool
        excess = np.maximum((pool.values[:, 1:] - self.problem.ceilings) / pool.scales[1:], 0).sum(1)
        column = pool.columns[np.lexsort((-pool.values[:, 0], np.where(pool.rays, math.inf, excess)))[0]]
        return Proposal(self.problem.sure(column.pairs), column.values)
