"""What a rule is judged by, and the proof of what it earns and loses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from anchormdp.analysis.measures import despite_shortfall, with_measures
from anchormdp.analysis.rules.ranking import Ranking
from anchormdp.analysis.rules.result import Proof
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.core.arrays import Floats, Ints, interval_widths
from anchormdp.core.constraints import Limit
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.certificates.constrained import from_start
from anchormdp.planning.constrained.evaluation import bound_measure
from anchormdp.planning.constrained.solve import plan_within
from anchormdp.planning.problem import Problem, build_problem
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues, with_amounts
from anchormdp.presentation.formatting import interval

_Candidate = TypeVar("_Candidate")


@dataclass(frozen=True, eq=False, kw_only=True)
class Goal:
    """A model, with its objective, and the criterion and limits under which rules are compared."""

    mdp: MDP
    criterion: Criterion
    limits: tuple[Limit, ...] = ()
    initial: Start = None
    terminal: StateValues | None = None
    tol: float | None = None
    optimum_tol: float | None = None

    @cached_property
    def optimum(self) -> Solution:
        """The best policy of any form. It is found here, so that no loss rests on another model's bounds."""
        accuracy = Limits(tol=self.optimum_tol if self.tol is None else self.tol)
        if self.limits:
            run = partial(plan_within, self.mdp, self.criterion, accuracy, self.limits, self._weights)
        else:
            run = partial(plan, self.mdp, self.criterion, accuracy, terminal=self.terminal)
        best = despite_shortfall(run)
        return best if best.measures else with_measures(self.mdp, best)

    @cached_property
    def start(self) -> Floats:
        """The distribution from which rules are scored. A start with an infinite optimum tells no rules apart."""
        finite = self._weights * np.isfinite(self.optimum.value)
        return finite / finite.sum() if finite.any() and not self.limits else self._weights

    def problems(self) -> tuple[Problem, Floats, Floats]:
        """Return the objective's problem and, by score, each pair's reward and each state's worth at the horizon."""
        problem = build_problem(self.mdp, self.criterion)
        rewards, final = [problem.reward], np.zeros((1 + len(self.limits), self.mdp.n_states))
        if self.criterion.horizon is not None:  # there are no limits then
            final[0] = self.criterion.sign * with_amounts(self.mdp, self.optimum.details["terminal"])
        for limit in self.limits:
            signed = replace(self.criterion, minimize=limit.sign > 0)
            rewards.append(build_problem(self.mdp.with_objective(limit.measure), signed).reward)
        return problem, np.array(rewards), final

    def ranking(self) -> Ranking:
        """Return an empty ranking by this goal."""
        best = self._score(self.optimum.value)
        floors = np.array([-limit.sign * limit.amount for limit in self.limits])
        sizes = [abs(size) if 0 < abs(size) < np.inf else 1.0 for size in (best, *floors)]
        return Ranking(best, floors, np.array(sizes), np.array([limit.price for limit in self.optimum.limits]))

    def best_proved(
        self, ranking: Ranking[_Candidate], pairs: Callable[[_Candidate], Ints], remedy: str
    ) -> tuple[_Candidate, Proof]:
        """Return the best of the ranked rules that is proved to keep the limits, with its bounds.

        The first is enough, unless its limits cannot be proved or its bounds show that its score was too high.
        """
        space, accuracy, broken = self.mdp.space, Limits(tol=self.tol), list[str]()
        proved: list[tuple[float, _Candidate, Solution]] = []
        for (missed, score), candidate in ranking.entries:
            if (missed and (proved or broken)) or any(most >= score for most, _, _ in proved):
                break
            policy = Policy(space, space.action[pairs(candidate)])
            measures, faults = self._limited_measures(policy)
            broken += [" and ".join(faults)] if faults else []
            if not faults:
                run = partial(plan, self.mdp, self.criterion, accuracy, terminal=self.terminal, policy=policy)
                found = with_measures(self.mdp, despite_shortfall(run), measures)
                proved.append((self._score(found.lower if self.criterion.minimize else found.upper), candidate, found))
        if not proved:
            raise ModelError(f"No rule tried is proved to keep the limits. The nearest has {broken[0]}. {remedy}")
        _, candidate, solution = max(proved, key=lambda entry: self._score(entry[2].value))
        return candidate, Proof(space, solution, self.optimum, self._loss(solution), np.flatnonzero(self._weights))

    @cached_property
    def _weights(self) -> Floats:
        """The start distribution. Limits need one; without them, a model that names no start may start anywhere."""
        if self.limits or self.initial is not None or (self.mdp.initial is not None and len(self.mdp.initial)):
            return start_weights(self.mdp, self.initial)
        return np.full(self.mdp.n_states, 1 / self.mdp.n_states)

    def _score(self, values: Floats) -> float:
        counted = self.start > 0
        with np.errstate(invalid="ignore"):
            return self.criterion.sign * float((self.start[counted] * values[counted]).sum())

    def _limited_measures(self, policy: Policy) -> tuple[dict[str, Solution], list[str]]:
        """Return the bounds on each limited measure, and words for the limits that they do not prove kept."""
        measures, faults = {}, []
        for limit in self.limits:
            found = bound_measure(self.mdp, self.criterion, policy.pair_weights(), limit, self._weights)
            measures[limit.measure], bounds = found, from_start(self._weights, found)
            if not limit.kept_by(*bounds):
                faults.append(f"{limit.measure!r} in {interval(*bounds)}, against {limit.side} {limit.amount:.12g}")
        return measures, faults

    def _loss(self, solution: Solution) -> float:
        """Return the most that the policy loses to the optimum: from any start or, under limits, in the mean."""
        if self.limits:
            own, best = np.array(from_start(self._weights, solution)), np.array(self.optimum.from_start)
        else:
            own, best = (np.array([s.lower, s.upper])[:, self._weights > 0] for s in (solution, self.optimum))
        low, high = (best[0], own[1]) if self.criterion.minimize else (own[0], best[1])
        loss = float(interval_widths(low, high).max())
        return 0.0 if loss <= 0 else float(np.nextafter(loss, np.inf))
