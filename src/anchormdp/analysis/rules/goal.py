"""What a rule is judged by, and the proof of what it earns and loses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from anchormdp.analysis.matching import despite_shortfall
from anchormdp.analysis.rules.ranking import Ranking
from anchormdp.core.arrays import Floats, Ints, interval_widths
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.model.mdp import MDP
from anchormdp.planning.problem import Problem, build_problem
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues, with_amounts

_Candidate = TypeVar("_Candidate")


class Proof(NamedTuple):
    """What is certain of a rule."""

    space: Space
    solution: Solution
    optimum: Solution
    loss: float
    starts: Ints  # the states of which `loss` speaks


@dataclass(frozen=True, eq=False)
class Goal:
    """A model with the criterion, the objective and the limits under which rules are compared."""

    mdp: MDP
    criterion: Criterion
    tol: float | None = None
    terminal: StateValues | None = None

    @cached_property
    def optimum(self) -> Solution:
        """The best policy of any form. It is found here, so that no loss rests on another model's bounds."""
        return self._bounds(None)

    @cached_property
    def starts(self) -> Ints:
        """The model's start states, or all states if it names none."""
        initial = self.mdp.initial
        return np.arange(self.mdp.n_states) if initial is None or not len(initial) else np.unique(initial)

    @cached_property
    def start(self) -> Floats:
        """The distribution from which rules are scored. A start with an infinite optimum tells no rules apart."""
        finite = self.starts[np.isfinite(self.optimum.value[self.starts])]
        counted = finite if len(finite) else self.starts
        return np.bincount(counted, minlength=self.mdp.n_states) / len(counted)

    def problems(self) -> tuple[Problem, Floats, Floats]:
        """Return the objective's problem and, by score, each pair's reward and each state's worth at the horizon."""
        problem, final = build_problem(self.mdp, self.criterion), np.zeros(self.mdp.n_states)
        if self.criterion.horizon is not None:
            final = self.criterion.sign * with_amounts(self.mdp, self.optimum.details["terminal"])
        return problem, problem.reward[None], final[None]

    def ranking(self) -> Ranking:
        """Return an empty ranking by this goal."""
        counted = self.start > 0
        best = self.criterion.sign * float(self.start[counted] @ self.optimum.value[counted])
        size = abs(best) if 0 < abs(best) < np.inf else 1.0
        return Ranking(best, np.empty(0), np.array([size]))

    def first_proved(
        self, candidates: Iterable[_Candidate], pairs: Callable[[_Candidate], Ints]
    ) -> tuple[_Candidate, Proof]:
        """Return the first of the rules that is proved to keep the limits, with its bounds."""
        for candidate in candidates:
            space = self.mdp.space
            solution = self._bounds(Policy(space, space.action[pairs(candidate)]))
            return candidate, Proof(space, solution, self.optimum, self._loss(solution), self.starts)
        raise ModelError("none")

    def _bounds(self, policy: Policy | None) -> Solution:
        limits = Limits(tol=self.tol)
        return despite_shortfall(partial(plan, self.mdp, self.criterion, limits, policy=policy, terminal=self.terminal))

    def _loss(self, solution: Solution) -> float:
        """Return a bound on how far the policy falls short of the optimum, from any of the starts."""
        best = self.optimum
        low, high = (best.lower, solution.upper) if self.criterion.minimize else (solution.lower, best.upper)
        loss = float(interval_widths(low[self.starts], high[self.starts]).max())
        return float(np.nextafter(loss, np.inf)) if loss > 0 else 0.0
