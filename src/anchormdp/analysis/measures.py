"""Each measure of a model under a solution's policy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.limits import Limits
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import sole_measure
from anchormdp.planning.solve import plan

_AFTER_AN_INTERRUPT = 1.0  # seconds for each measure: whoever stopped the run does not want to wait for another


def with_measures(
    mdp: MDP, solution: Solution, known: Mapping[str, Solution] | None = None, max_seconds: float | None = None
) -> Solution:
    """Return the solution with the model's objective and measures.

    Those that are not `known` are evaluated when they are first asked for, each within `max_seconds`.
    """
    if not mdp.measures:
        return solution
    start = {} if mdp.initial is None or not len(mdp.initial) else {"first_start": int(mdp.initial[0])}
    solution = replace(solution, objective=mdp.objective, details={**solution.details, **start})
    if not solution.has_policy:
        return solution
    limits = Limits(max_seconds=_AFTER_AN_INTERRUPT if solution.status == "interrupted" else max_seconds)

    def find(name: str) -> Solution:
        return known[name] if known and name in known else _evaluated(mdp.with_objective(name), solution, limits)

    return replace(solution, measures=LazyMeasures(mdp.measures, find, (mdp.dynamics, mdp.measures)))


def measured(mdp: MDP, run: Callable[[], Solution], max_seconds: float | None = None) -> Solution:
    """Return the result of a run on the model, with its measures. A result that falls short gets them too."""
    try:
        return with_measures(mdp, solution := run(), solution.measures, max_seconds)
    except NotConverged as short:
        short.solution = with_measures(mdp, short.solution, short.solution.measures, max_seconds)
        raise


def as_solved(mdp: MDP, solution: Solution) -> MDP:
    """Return the model with the solution's objective, if it has those measures, and otherwise with its own."""
    fits = solution.objective and solution.objective != mdp.objective and set(solution.objective) <= set(mdp.measures)
    return mdp.with_objective(solution.objective if fits else None)


def remeasured(mdp: MDP, solution: Solution) -> Solution:
    """Return the solution with this model's measures, in place of any that may come from another."""
    origin = solution.measures.origin if isinstance(solution.measures, LazyMeasures) else ()
    if origin and origin[0] is mdp.dynamics and origin[1] is mdp.measures:
        return solution
    return with_measures(mdp, replace(solution, measures={}) if solution.measures else solution)


def _evaluated(mdp: MDP, solution: Solution, limits: Limits) -> Solution:
    """Return bounds on the model's objective under the solution's policy. They are infinite where there are none."""
    own = sole_measure(solution.objective) == sole_measure(mdp.objective)
    if own and solution.converged:  # its interval holds the policy's value already
        return replace(solution, evaluated=True)
    criterion = solution.criterion if own or mdp.costs is None else replace(solution.criterion, minimize=mdp.minimize)
    if criterion.kind == "average":
        mdp = mdp.without_terminal_amounts()
    # Values after a horizon's last step are in the objective's units, and say nothing of another measure.
    terminal = solution.details.get("terminal") if own and criterion.horizon is not None else None
    try:
        found = despite_shortfall(lambda: plan(mdp, criterion, limits, policy=solution, terminal=terminal))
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


def despite_shortfall(run: Callable[[], Solution]) -> Solution:
    """Return what `run` finds, also if it does not converge: the bounds are valid all the same."""
    try:
        return run()
    except NotConverged as short:
        return short.solution
