"""Problems that end: the total reward until state 0, where no policy can put that off for free."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.ordered_passes import estimate
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup, Bellman, residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.damped_policy_iteration import DampedPolicyIteration
from anchormdp.planning.search.long_runs import refine
from anchormdp.planning.search.patience import Patience


class Estimate(NamedTuple):
    """Values that are not yet proved."""

    value: Floats
    slack: Floats  # by how much each state's bounds may miss it
    problem: Problem  # the one that was solved last, with `best` as its last backup
    best: Backup
    slow: bool = True  # whether backups in order may not have sufficed, as where runs linger
    refined: bool = False  # whether it took iterative refinement, which its bounds then need too


class ShortestPath:
    """The solver for one such problem's rows, whose strong components serve for several rewards. It proves nothing."""

    def __init__(self, components: Components, pulse: Pulse, tick: Pulse | None = None) -> None:
        """`pulse` is called during long work, and `tick` at each step."""
        self.components, self._pulse, self._tick = components, pulse, tick or pulse
        self._stepped = False

    def estimates(self, problem: Problem, slack_at: Callable[[Floats], Floats]) -> Iterator[Estimate]:
        """Yield a plain solution of `problem`; then, afresh, solutions under a penalty per step; then a refined one.

        Where a run can linger for 10^15 steps, rounding decides between ways that differ by next to nothing. A
        penalty keeps runs short, and each solution only corrects the last. Where runs must be long, they are refined.
        """
        best = self.settle(problem)
        yield Estimate(best.vector, slack := slack_at(best.vector), problem, best, slow=self._stepped)
        value = np.zeros(problem.n_states)
        for step_penalty in tuning.STEP_PENALTIES:
            rest = residual_problem(problem, value, widest=0.0)
            rest.reward[1:] -= step_penalty * per_pair(problem.rows, slack)[1:]
            best = self.settle(rest)
            value = value + best.vector
            slack = slack_at(value)
            yield Estimate(value, slack, rest, best)
        if found := refine(problem, self.components, best.pairs, slack_at, self._pulse):
            bound, pairs = found
            best = Bellman(bound.residuals).backup(np.zeros_like(value))._replace(pairs=pairs)
            yield Estimate(bound.correction, slack_at(bound.correction), bound.residuals, best, refined=True)

    def settle(
        self,
        problem: Problem,
        goal: float = 0.0,
        done: Callable[[Backup], bool] = lambda _: False,
        policy: Ints | None = None,
        likely: Flags | None = None,
        size: float = 0.0,
    ) -> Backup:
        """Return the last backup after solving `problem` until it is `done`, or within `goal` or rounding.

        Where only `likely` pairs are expected to be best, they set the order of work. Should backups in that order not
        do, `policy` is the first to be evaluated. Steps toward values of up to `size` are hardly damped.
        """
        bellman = Bellman(problem.paying(problem.reward), origin_size=size)
        vector = np.zeros(problem.n_states)
        components = self.components if likely is None else strong_components(problem.rows, likely)
        settled = estimate(problem.rows, problem.reward, components, goal, vector)
        backup = bellman.backup(vector)
        if settled and max(backup.high, -backup.low) <= goal + 3 * backup.rounding:  # a solve would add no digit
            self._tick()
            return backup
        search = DampedPolicyIteration(bellman, None, self._pulse, None if settled else policy)
        patience = Patience(tuning.SETTLING_PATIENCE, 0.9)
        while True:
            self._tick()
            span = search.span(backup)
            if done(backup):
                return backup
            if span <= 8 * backup.rounding and search.is_cautious:  # the greedy policy would break ties by rounding
                vector, pairs = search.last_values(backup)
                return bellman.backup(vector)._replace(pairs=pairs)
            if not span > max(goal, backup.rounding / 8) or patience.has_stalled(bellman, backup, span):
                return backup
            backup, self._stepped = bellman.backup(search.step(backup, goal)), True
