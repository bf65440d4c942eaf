"""What each action loses against the solution's own: its gap in the optimality equation."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.export import labels_at
from anchormdp.core.solution import Solution, check_solution
from anchormdp.kernels.rows import Rows, signed
from anchormdp.model.mdp import MDP
from anchormdp.planning.problem import Problem, pose

if TYPE_CHECKING:
    import polars as pl


def action_losses(mdp: MDP, solution: Solution, *, step: int = 0) -> pl.DataFrame:
    """A row per state and action, with the `loss` from taking that action once and then following the policy.

    In a timed model the loss is per unit of time, except for the total reward. A negative loss is an improvement on
    the policy. Under the average criterion `gain_loss` is the long-run average given up for good; where it is not
    zero, `loss` is infinite. `step` matters over a finite horizon only.
    """
    import polars as pl

    _check_arguments(mdp, solution)
    problem, loss, gain_loss = _losses(mdp, solution, step)
    if (rate := solution.criterion.discount_rate) is not None:
        loss *= rate / problem.leak
    space = mdp.space
    columns = {"state": labels_at(space.states, space.state), "action": labels_at(space.actions, space.action)}
    return pl.DataFrame(columns | {"loss": loss} | ({} if gain_loss is None else {"gain_loss": gain_loss}))


def optimal_actions(
    mdp: MDP, solution: Solution, *, tol: float | None = None, step: int = 0
) -> dict[Hashable, list[Hashable]]:
    """For each state, by label, every action that loses at most `tol`. By default that is the solution's own `tol`.

    For the total reward, an action that circles for free loses nothing once, but must not be taken for ever.
    """
    _check_arguments(mdp, solution)
    if solution.evaluated:
        raise ModelError("This solution evaluates a given policy, and says nothing of the best. Pass one from solve.")
    tol = solution.tol if tol is None else check_number("tol", tol, "zero or more", lambda x: x >= 0)
    space, good = mdp.space, np.flatnonzero(_losses(mdp, solution, step)[1] <= tol)
    labels = [space.actions[number] for number in space.action[good].tolist()]
    starts = np.searchsorted(good, space.state_ptr).tolist()
    return {state: labels[starts[i] : starts[i + 1]] for i, state in enumerate(space.states)}


def _check_arguments(mdp: MDP, solution: Solution) -> None:
    if not isinstance(mdp, MDP):
        raise ModelError(f"This needs a known model, and was given a {type(mdp).__name__}. Pass an MDP first.")
    check_solution(solution, mdp)


def _losses(mdp: MDP, solution: Solution, step: int) -> tuple[Problem, Floats, Floats | None]:
    """Each pair's loss in one step of the posed problem and, for the average, its loss of gain."""
    criterion, state = solution.criterion, mdp.space.state
    if check_count("step", step, least=0) >= (criterion.horizon or 1):
        raise ModelError(f"step is {step}. It must be below {criterion.horizon or 1}, the policy's number of steps.")
    problem = pose(mdp, criterion)
    ahead = _values_ahead(solution, problem, step)
    worth = problem.reward + problem.discount * _expected_change(problem.rows, ahead, state)
    loss = worth[_own_pairs(solution, step)][state] - worth
    if not solution.evaluated:
        loss[(loss < 0) & (loss >= -solution.gap)] = 0  # a tie, as far as the solution can tell
    if criterion.kind != "average":
        return problem, loss, None
    gain_loss = -_expected_change(mdp.rows, criterion.sign * solution.value, state)
    gain_loss[abs(gain_loss) <= solution.gap + EPS * abs(solution.value).max()] = 0
    return problem, np.where(gain_loss == 0, loss, np.copysign(np.inf, gain_loss)), gain_loss


def _values_ahead(solution: Solution, problem: Problem, step: int) -> Floats:
    """The vector that the optimality equation takes an expectation of, in the maximising sign."""
    if not np.isfinite(solution.gap) or (solution.criterion.kind == "average" and solution.bias is None):
        raise ModelError("The run ended before it had values to judge actions by. Let it run for longer.")
    sign, horizon = solution.criterion.sign, solution.criterion.horizon
    if horizon is None:
        return sign * (solution.value if solution.bias is None else solution.bias * problem.steps_per_time)
    space, values = solution.space, sign * solution.details.get("terminal", np.zeros(problem.n_states))
    for later in range(horizon - 1, step, -1):
        pairs = _own_pairs(solution, later)
        change = _expected_change(problem.rows, values, space.state)[pairs]
        values = problem.reward[pairs] + problem.discount * (values + change)
    return values


def _own_pairs(solution: Solution, step: int) -> Ints:
    space = solution.space
    return np.flatnonzero(space.action == np.atleast_2d(solution.policy)[step][space.state])


def _expected_change(rows: Rows, vector: Floats, state: Ints) -> Floats:
    """Each pair's mean of `vector` over its successors, less the entry of its own state."""
    from scipy.sparse import csr_array

    centred = vector - np.median(vector)
    matrix = csr_array((rows.data, signed(rows.indices), signed(rows.indptr)), shape=(len(state), len(vector)))
    return matrix @ centred - centred[state]
