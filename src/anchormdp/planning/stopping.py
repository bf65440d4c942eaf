"""Problems that end: the total reward until state 0, where no policy can put that off for free."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints, read_only
from anchormdp.kernels import ending
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.sweeps import longest_row
from anchormdp.kernels.threads import Pulse, meanwhile
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup, Bellman, shaped
from anchormdp.planning.policy_search import PolicySearch
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup

_PATIENCE = 50  # steps in which the residuals do not shrink, nor the values rise
_TOLLS = (0.0, 1e-2, 1e-5, 1e-8, 1e-11, 1e-14, 1e-17)  # of the slack
_FIRST_BONUS = 1e-7  # of the slack, per step: enough for runs of millions of steps


class Estimate(NamedTuple):
    value: Floats
    slack: float  # by how much each bound may miss it
    problem: Problem  # the one that was solved last, with `best` as its last backup
    best: Backup


class Stopping:
    """The rows of such a problem, which serve for several rewards."""

    def __init__(self, problem: Problem, pulse: Pulse, tick: Pulse | None = None) -> None:
        """`pulse` is called during long work, and `tick` at each step."""
        self.problem, self._pulse, self._tick = problem, pulse, tick or pulse

    @cached_property
    def _components(self) -> Components:
        return strong_components(self.problem.rows)

    def estimates(self, problem: Problem, slack_at: Callable[[float], float]) -> Iterator[Estimate]:
        """A plain solution of `problem`; then, afresh, solutions under a toll per step that falls toward nothing.

        Where a run can linger for 10^15 steps, rounding decides between ways that differ by next to nothing, and
        sustains values that are too high. A toll keeps runs short, and each solution only corrects the last.
        """
        value, slack = np.zeros(problem.n_states), 0.0
        for toll in _TOLLS:
            rest = problem
            if toll:
                value = np.zeros_like(value) if toll == _TOLLS[1] else value
                rest = shaped(problem, value, closely=True)
                rest.reward[1:] -= toll * slack
            best = self.settle(rest)
            value = value + best.vector
            slack = slack_at(float(abs(value).max()))
            yield Estimate(value, slack, rest, best)

    def settle(
        self,
        problem: Problem,
        goal: float = 0.0,
        done: Callable[[Backup], bool] = lambda _: False,
        policy: Ints | None = None,
        likely: Flags | None = None,
    ) -> Backup:
        """Solve `problem`, which has these rows, until its residuals are within `goal` or rounding. Proves nothing.

        Where only `likely` pairs are expected to be best, they set the order of work. Should backups in that order not
        do, `policy` is the first to be evaluated.
        """
        bellman = Bellman(replace(problem, uncertainty=None))
        bellman.pulse = self._pulse
        search, vector = PolicySearch(bellman, None), np.zeros(problem.n_states)
        _, order, starts = self._components if likely is None else strong_components(problem.rows, likely)
        if not ending.estimate(problem.rows, read_only(problem.reward), order, starts, goal, vector):
            search.policy = policy
        backup = bellman.backup(vector)
        least, level, waited = np.inf, -np.inf, 0
        while waited < _PATIENCE:
            self._tick()
            span = search.span(backup)
            if not span > max(goal, backup.rounding / 8) or done(backup):
                break
            mean, waited = backup.vector.mean(), waited + 1
            if span < 0.9 * least or mean > level + 0.01 * abs(level):
                least, level, waited = min(least, span), max(level, mean), 0
            backup = bellman.backup(search.step(backup, goal))
        return backup

    def upper_bound(
        self, problem: Problem, estimate: Floats, slack: float
    ) -> AbstractContextManager[Callable[[], Floats]]:
        """Work out `_upper_bound` on another core while the caller sees to the policy."""

        def bound(pulse: Pulse) -> Floats:
            apart = copy(self)
            apart._pulse = apart._tick = pulse
            return apart._upper_bound(problem, estimate, slack)

        return meanwhile(len(problem.rows.data), bound, self._pulse)

    def _upper_bound(self, problem: Problem, estimate: Floats, slack: float) -> Floats:
        """A proven upper bound on the optimum of `problem`, within `slack` of a good `estimate` if possible.

        Any U with TU ≤ U will do. Where the ceiling is not already close, U is the estimate plus the value of
        a problem whose rewards are the estimate's residuals and a small bonus per step, which absorbs rounding.
        """
        ceiling = self._ceiling(problem, estimate + slack / 16)
        loose = ~(ceiling - estimate <= slack / 4)
        if not loose.any():
            return ceiling
        base = np.where(loose, estimate, ceiling)
        rest, label, solver = shaped(problem, base), np.where(loose, np.cumsum(loose), 0), self
        if not loose[1:].all():
            kept = np.repeat(loose, np.diff(problem.rows.state_ptr))
            rest = regroup(rest, label, kept, np.zeros(1, np.int64)).problem
            solver = Stopping(rest, self._pulse)
        correction = solver._correction(replace(rest, uncertainty=None), slack / 2)
        if correction is None:
            return ceiling
        bound = base + correction[label]
        return np.minimum(ceiling, bound + EPS * abs(bound))

    def lower_bound(self, problem: Problem, pairs: Ints, estimate: Floats, slack: float) -> Floats:
        """A proven lower bound on the value of the policy `pairs`: the upper bound of its mirror image."""
        least = (
            problem.reward[pairs] if problem.uncertainty is None else problem.reward[pairs] - problem.uncertainty[pairs]
        )
        mirror = replace(problem, rows=take_rows(problem.rows, pairs), reward=-least, uncertainty=None)
        return 0 - Stopping(mirror, self._pulse)._upper_bound(mirror, -estimate, slack)

    def _ceiling(self, problem: Problem, target: Floats) -> Floats:
        ceiling, precision = np.empty(len(target)), EPS * (2 * (longest_row(problem.rows.indptr) + problem.blur) + 12)
        ending.ceilings(problem.rows, read_only(problem.reward), precision, *self._components, target, ceiling)
        return ceiling

    def _correction(self, problem: Problem, slack: float) -> Floats | None:
        """The least w found with reward + P w < w for every pair, in exact arithmetic."""

        def holds(backup: Backup) -> bool:
            likely = backup.high <= 2 * bonus + 2 * backup.rounding and backup.vector[0] == 0
            return likely and shaped(problem, backup.vector).reward[1:].max() < 0

        best, bonus = None, _FIRST_BONUS * slack
        for _ in range(4):
            reward = problem.reward + 2 * bonus
            reward[0] = 0.0
            backup = self.settle(replace(problem, reward=reward), bonus, holds)
            if holds(backup):
                best = backup.vector if best is None else np.minimum(best, backup.vector)
                if best.max() <= slack:
                    break
            smaller = max(bonus * slack / (4 * max(backup.size, slack)), 2 * EPS * min(backup.size, slack))
            if not smaller < bonus:
                break
            bonus = smaller
        return best
