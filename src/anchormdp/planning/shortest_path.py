"""Problems that end: the total reward until state 0, where no policy can put that off for free."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.kernels import shortest_path
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup, Bellman, residual_problem
from anchormdp.planning.policy_search import PolicySearch
from anchormdp.planning.problem import Problem

_PATIENCE = 50  # steps in which the residuals do not shrink, nor the values rise
_TOLLS = (0.0, 1e-2, 1e-5, 1e-8, 1e-11, 1e-14, 1e-17)  # of the slack


class Estimate(NamedTuple):
    value: Floats
    slack: Floats  # by how much each state's bounds may miss it
    problem: Problem  # the one that was solved last, with `best` as its last backup
    best: Backup


class Stopping:
    """The strong components of such a problem's rows, which serve for several rewards."""

    def __init__(self, components: Components, pulse: Pulse, tick: Pulse | None = None) -> None:
        """`pulse` is called during long work, and `tick` at each step."""
        self.components, self._pulse, self._tick = components, pulse, tick or pulse

    def estimates(self, problem: Problem, slack_at: Callable[[Floats], Floats]) -> Iterator[Estimate]:
        """A plain solution of `problem`; then, afresh, solutions under a toll per step that falls toward nothing.

        Where a run can linger for 10^15 steps, rounding decides between ways that differ by next to nothing, and
        sustains values that are too high. A toll keeps runs short, and each solution only corrects the last.
        """
        value, slack = np.zeros((2, problem.n_states))
        for toll in _TOLLS:
            rest = problem
            if toll:
                value = np.zeros_like(value) if toll == _TOLLS[1] else value
                rest = residual_problem(problem, value, widest=0.0)
                rest.reward[1:] -= toll * per_pair(problem.rows, slack)[1:]
            best = self.settle(rest)
            value = value + best.vector
            slack = slack_at(value)
            yield Estimate(value, slack, rest, best)

    def settle(
        self,
        problem: Problem,
        goal: float = 0.0,
        done: Callable[[Backup], bool] = lambda _: False,
        policy: Ints | None = None,
        likely: Flags | None = None,
    ) -> Backup:
        """Solve `problem`, which has these components, to residuals within `goal` or rounding. Proves nothing.

        Where only `likely` pairs are expected to be best, they set the order of work. Should backups in that order not
        do, `policy` is the first to be evaluated.
        """
        bellman = Bellman(replace(problem, uncertainty=None))
        bellman.pulse = self._pulse
        search, vector = PolicySearch(bellman, None), np.zeros(problem.n_states)
        _, order, starts = self.components if likely is None else strong_components(problem.rows, likely)
        if not shortest_path.estimate(problem.rows, read_only(problem.reward), order, starts, goal, vector):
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
