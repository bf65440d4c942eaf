"""Making sure that a solution's figures are those of the model that it is shown or combined with.

A solution does not record its model, and two models may share every label. So its claims are put to the test.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from anchormdp.analysis.lookahead import look_ahead, policy_mean
from anchormdp.analysis.measures import as_solved, despite_shortfall, remeasured
from anchormdp.analysis.provenance import is_proved_on, proved_on
from anchormdp.core.arrays import EPS
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import same_labels
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution, check_solution
from anchormdp.core.space import Labelled
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP
from anchormdp.planning.solve import plan

_ELSEWHERE = "This policy was found for another model. The figures are what it achieves on the one given here."
_BY_STATE = {"terminal", "step_values", "initial", "lagrangian", "lagrangian_bias"}  # details, on their last axis
_NOT_BY_STATE = {"step_errors", "limits", "from_start"}


def on_model(solution: Solution, system: Labelled | None) -> Solution:
    """Return the solution in the system's numbering or, if its bounds fail on that model, its policy's evaluation."""
    check_solution(solution, system)
    if system is None or not solution.has_policy:
        return solution
    if isinstance(system, Environment) and solution.states[0] == system.states[0]:
        return solution  # its states were found from a reset
    if isinstance(system, Simulator):
        system = system.under(solution.criterion)
        if not system.listed and same_labels(solution.states[: system.n_states], system.states):
            return solution  # its states were found from these starts
    if not system.space.same_as(solution.space):
        solution = _renumbered(solution, system)
    if not isinstance(system, MDP):
        return solution
    solved = as_solved(system, solution)
    return remeasured(solved, _tested(solution, solved, _is_confirmed(solution, system)))


def _tested(solution: Solution, system: MDP, confirmed: bool) -> Solution:
    """Return the solution if its bounds hold on the model, and otherwise its policy's evaluation there."""
    if confirmed and _bias_fits(solution, system):
        return solution
    # A true solution too can fail a check of one step, and one from samples has none. Fresh bounds settle it.
    tol = solution.gap / 10 if solution.delta is None and 0 < solution.gap < np.inf else None
    own = _fresh_bounds(system, solution, tol, solution)
    holds = confirmed or agree(own, solution)
    if holds and not (confirmed or solution.evaluated):
        holds = _optimum_agrees(system, solution, tol)
    if holds:
        return solution if _bias_fits(solution, system) else replace(solution, bias=own.bias)
    if solution.criterion.minimize != system.minimize:
        ours, theirs = ("costs", "rewards") if system.minimize else ("rewards", "costs")
        raise ModelError(
            f"The solution belongs to another model: it counts {theirs}, and this model has {ours}. "
            "Pass evaluate(model, solution) in its place."
        )
    return from_elsewhere(_fresh_bounds(system, solution, None, solution))


def criterion_settings(solution: Solution) -> dict[str, Any]:
    """Return the keywords that make `solve` or `evaluate` use a solution's criterion and objective."""
    settings = {name: value for name, value in asdict(solution.criterion).items() if value is not None}
    settings |= {} if solution.objective is None else {"objective": solution.objective}
    return settings | ({"terminal": solution.details["terminal"]} if "terminal" in solution.details else {})


def agree(one: Solution, other: Solution) -> bool:
    """Return whether each state's two intervals meet, as they must if they hold the same number."""
    # Two runs that found their states have only the starts in common, which come first.
    shared = slice(None) if one.starts is None or same_labels(one.states, other.states) else one.starts
    return bool(((one.lower[shared] <= other.upper[shared]) & (other.lower[shared] <= one.upper[shared])).all())


def from_elsewhere(evaluation: Solution) -> Solution:
    """Return the evaluation with a note that it stands in for another model's solution."""
    return replace(evaluation, notes=(_ELSEWHERE, *evaluation.notes))


def _fresh_bounds(mdp: MDP, solution: Solution, tol: float | None, policy: Solution | None) -> Solution:
    """Return bounds on `policy`, or else on the optimum, under the criterion of `solution`."""
    terminal = solution.details.get("terminal")
    return despite_shortfall(partial(plan, mdp, solution.criterion, Limits(tol=tol), policy=policy, terminal=terminal))


def _optimum_agrees(mdp: MDP, solution: Solution, tol: float | None) -> bool:
    """Return whether fresh bounds on the optimum, and on any limited measures, meet the solution's."""
    if not solution.limits:
        return agree(_fresh_bounds(mdp, solution, tol, None), solution)
    from anchormdp.planning.constrained.solve import plan_within

    initial, ours, names = solution.initial, solution.from_start, {limit.measure for limit in solution.limits}
    assert initial is not None and ours is not None
    if not names <= mdp.measures.keys():
        return False
    try:
        fresh = {name: _fresh_bounds(mdp.with_objective(name), solution, None, solution) for name in names}
        best = despite_shortfall(partial(plan_within, mdp, solution.criterion, Limits(), solution.limits, initial))
    except ModelError:
        return False
    lower, upper = best.details["from_start"]
    return lower <= ours[1] and ours[0] <= upper and all(agree(fresh[name], solution.measures[name]) for name in names)


def _is_confirmed(solution: Solution, mdp: MDP) -> bool:
    """Return whether the solution's bounds are known to hold on this model, or `verify` proves them."""
    if solution.delta is None and not is_proved_on(mdp, solution):
        from anchormdp.analysis.verification import verify

        with suppress(ModelError):
            if verify(as_solved(mdp, solution), solution):
                proved_on(mdp, solution)
    return is_proved_on(mdp, solution)


def _bias_fits(solution: Solution, mdp: MDP) -> bool:
    """Return whether the bias solves the policy's equation. The gain alone says nothing of transient states."""
    if solution.bias is None or not np.isfinite(solution.gap):
        return True
    ahead, weights = look_ahead(mdp, solution), solution.to_policy().pair_weights()
    residual, time = policy_mean(mdp, weights, ahead.advantage), policy_mean(mdp, weights, ahead.time)
    rounding = 8 * EPS * abs(solution.bias).max()
    return bool((abs(residual) <= 2 * max(solution.gap, solution.tol) * time + rounding).all())


def _renumbered(solution: Solution, system: Labelled) -> Solution:
    """Return the same solution for a system that lists its states or actions in another order."""
    order = solution.space.match_states(system.states)
    if not np.array_equal(np.sort(order), np.arange(solution.n_states)):
        raise ModelError(
            f"The solution belongs to another model: its {solution.n_states:,} states are not the model's "
            f"{system.n_states:,}. Pass the model that was solved, or evaluate(model, solution) in its place."
        )
    policy = Policy.of(system, solution)
    details = {name: entry for name, entry in solution.details.items() if np.ndim(entry) == 0 or name in _NOT_BY_STATE}
    details.pop("first_start", None)
    details |= {name: solution.details[name][..., order] for name in solution.details.keys() & _BY_STATE}
    return replace(
        solution,
        space=system.space,
        policy=policy.numbers,
        value=solution.value[order],
        lower=solution.lower[order],
        upper=solution.upper[order],
        bias=None if solution.bias is None else solution.bias[order],
        columns={name: column[..., order] for name, column in solution.columns.items()},
        details=details,
        pair_probabilities=policy.weights,
        measures={name: _renumbered(measure, system) for name, measure in solution.measures.items()},
        memory=None,
    )
