"""What each action is worth, and what it loses against the solution's own: its gap in the optimality equation."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.analysis.lookahead import expected_change, look_ahead, policy_mean
from anchormdp.analysis.matching import on_model
from anchormdp.analysis.measures import as_solved
from anchormdp.core.arrays import EPS, Floats, interval_widths
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP, check_model
from anchormdp.presentation.columns import labels_at

if TYPE_CHECKING:
    import polars as pl


def action_losses(mdp: MDP, solution: Solution, *, step: int = 0) -> pl.DataFrame:
    """Return what each action is worth, and what it loses, if it is taken once and the policy is followed after.

    Parameters
    ----------
    mdp
        The model.
    solution
        A result of `solve`, `learn` or `evaluate`. The policy of another model's solution is first evaluated on this
        one.
    step
        The step of a finite horizon.

    Returns
    -------
    polars.DataFrame
        A row for each `state` and `action`, with its `loss` and `value`. A negative loss is an improvement on the
        policy. In a timed model the loss is per unit of time, except for the total reward. Under the average, `value`
        is relative like the bias, and `gain_loss` is the long-run average given up for good; where that is not zero,
        `loss` and `value` are infinite.

    Examples
    --------
    >>> import anchormdp as am
    >>> forest = am.gallery.forest()
    >>> am.action_losses(forest, am.solve(forest, discount=0.9)).columns
    ['state', 'action', 'loss', 'value']
    """
    check_polars_usable()
    import polars as pl

    check_model("action_losses", mdp)
    figures, space = _figures(mdp, on_model(solution, mdp), step), mdp.space
    labels = {"state": labels_at(space.states, space.state), "action": labels_at(space.actions, space.action)}
    return pl.DataFrame(labels | figures)


def optimal_actions(
    mdp: MDP, solution: Solution, *, tol: float | None = None, step: int = 0
) -> dict[Hashable, list[Hashable]]:
    """Return every optimal action of each state.

    For the total reward, an action that circles for free loses nothing once, but must not be taken for ever.

    Parameters
    ----------
    mdp
        The model.
    solution
        Its optimal solution.
    tol
        The most that an action may lose and still count. By default, the solution's own `tol`.
    step
        The step of a finite horizon.

    Returns
    -------
    dict
        The labels of the optimal actions, by the state's label.

    Examples
    --------
    >>> import anchormdp as am
    >>> grid = am.gallery.grid(3)
    >>> am.optimal_actions(grid, am.solve(grid))[0, 0]
    ['down', 'right']
    """
    check_model("optimal_actions", mdp)
    found = on_model(solution, mdp)
    if solution.evaluated:
        raise ModelError("This solution evaluates a given policy, and says nothing of the best. Pass one from solve.")
    if solution.limits:
        raise ModelError("Under limits no action is optimal on its own. Pass a solution without at_most= or at_least=.")
    if found.evaluated:
        raise ModelError("The solution belongs to another model: its bounds fail on this one. Pass solve(model).")
    tol = solution.tol if tol is None else check_number("tol", tol, "zero or more", lambda x: x >= 0)
    space, loss = mdp.space, _figures(mdp, found, step)["loss"]
    least = np.fmin.reduceat(loss, space.state_ptr[:-1])[space.state]  # below zero where the policy can be bettered
    good = np.flatnonzero(loss <= least + tol)
    labels = [space.actions[number] for number in space.action[good].tolist()]
    starts = np.searchsorted(good, space.state_ptr).tolist()
    return {state: labels[starts[i] : starts[i + 1]] for i, state in enumerate(space.states)}


def _figures(mdp: MDP, solution: Solution, step: int) -> dict[str, Floats]:
    """Return each pair's loss, its loss of gain under the average, and its value."""
    criterion, sign = solution.criterion, solution.criterion.sign
    if check_count("step", step, least=0) >= (criterion.horizon or 1):
        raise ModelError(f"step is {step}. It must be below {criterion.horizon or 1}, the policy's number of steps.")
    ahead, weights = look_ahead(as_solved(mdp, solution), solution, step), solution.to_policy().pair_weights(step)
    own = policy_mean(mdp, weights, ahead.advantage) / policy_mean(mdp, weights, ahead.time)
    loss = interval_widths(sign * ahead.advantage / ahead.time, sign * own[mdp.space.state])  # 0 within a dead end
    if not solution.evaluated:
        loss[(loss < 0) & (loss >= -solution.gap)] = 0  # a tie, as far as the solution can tell
    if criterion.kind != "average":
        return {"loss": loss, "value": ahead.value}
    gain_loss = -expected_change(mdp, sign * solution.value)
    gain_loss[abs(gain_loss) <= solution.gap + EPS * abs(solution.value).max()] = 0
    loss = np.where(gain_loss == 0, loss, np.copysign(np.inf, gain_loss))
    return {"loss": loss, "gain_loss": gain_loss, "value": np.where(gain_loss == 0, ahead.value, -sign * loss)}
