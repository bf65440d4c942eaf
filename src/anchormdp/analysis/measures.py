"""Each measure of a model under a solution's policy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.limits import Limits
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import sole_measure
from anchormdp.planning.solve import plan


def with_measures(mdp: MDP, solution: Solution, known: Mapping[str, Solution] | None = None) -> Solution:
    """Return the solution with the model's objective and measures. Those not `known` are evaluated when asked for."""
    if not mdp.measures:
        return solution
    solution = replace(solution, objective=mdp.objective)
    return replace(solution, measures=_Evaluations(mdp, solution, known or {})) if solution.has_policy else solution


def measured(mdp: MDP, run: Callable[[], Solution]) -> Solution:
    """Return the result of a run on the model, with its measures. A result that falls short gets them too."""
    try:
        return with_measures(mdp, run())
    except NotConverged as short:
        short.solution = with_measures(mdp, short.solution)
        raise


class _Evaluations(Mapping[str, Solution]):
    """The evaluation of each measure, made on first use so that a solve does not pay for those that nobody reads."""

    def __init__(self, mdp: MDP, solution: Solution, known: Mapping[str, Solution]) -> None:
        self._mdp, self._solution, self._known = mdp, solution, dict(known)

    def __getitem__(self, name: str) -> Solution:
        if name not in self:
            raise KeyError(f"No measure is named {name!r}.{did_you_mean(name, self)}")
        if name not in self._known:
            self._known[name] = _evaluated(self._mdp.with_objective(name), self._solution)
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._mdp.measures

    def __iter__(self) -> Iterator[str]:
        return iter(self._mdp.measures)

    def __len__(self) -> int:
        return len(self._mdp.measures)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[type, tuple[dict[str, Solution]]]:
        return dict, (dict(self),)  # so that a pickled solution does not carry the model


def _evaluated(mdp: MDP, solution: Solution) -> Solution:
    """Return bounds on the model's objective under the solution's policy. They are infinite where there are none."""
    criterion = solution.criterion
    if criterion.kind == "average":
        mdp = mdp.without_terminal_amounts()
    # Values after a horizon's last step are in the objective's units, and say nothing of another measure.
    own = criterion.horizon is not None and sole_measure(solution.objective) == sole_measure(mdp.objective)
    try:
        terminal = solution.details.get("terminal") if own else None
        found = plan(mdp, criterion, Limits(), policy=solution, terminal=terminal)
    except NotConverged as short:
        found = short.solution
    except ModelError as error:  # such as a total that grows for ever: the other measures still stand
        infinite = np.full(mdp.n_states, np.inf)
        found = Solution(
            space=solution.space,
            criterion=criterion,
            policy=solution.policy,
            pair_probabilities=solution.pair_probabilities,
            value=np.zeros(mdp.n_states),
            lower=-infinite,
            upper=infinite,
            tol=0.0,
            status="diverged",
            method=solution.method,
            iterations=0,
            evaluated=True,
            notes=(str(error),),
        )
    return replace(found, objective=mdp.objective)
