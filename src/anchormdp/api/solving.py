"""`solve`: the best policy of a known model."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from anchormdp.analysis.measures import measured
from anchormdp.api.keywords import ProgressOption, Sojourn, are_costs
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Objective
from anchormdp.planning.planner import Planner
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues
from anchormdp.presentation.progress import reporter

if TYPE_CHECKING:
    from anchormdp.learning.methods.auto import Auto


def solve(
    mdp: MDP,
    *,
    objective: Objective | None = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    horizon: int | None = None,
    terminal: StateValues | None = None,
    tol: float | None = None,
    minimize: bool | None = None,
    method: str | Planner | Auto = "auto",
    start: Solution | StateValues | None = None,
    max_iterations: int | None = None,
    max_seconds: float | None = None,
    device: str = "cpu",
    progress: ProgressOption = None,
) -> Solution:
    """Return the best policy of a model, with an interval that holds both its value and the optimum.

    The criterion is the long-run average, unless `discount`, `discount_rate` or `horizon` is given. Under the others, a
    terminal state is worth its amount on arrival.

    Parameters
    ----------
    mdp
        The model.
    objective
        Where the model has several measures: the name of the one to optimise, or a mapping from names to weights.
    discount
        The discount factor per step. With 1, the total reward: a state that cannot surely avoid a dead end then has an
        infinite value.
    discount_rate
        The rate of discounting per unit of time, for a timed model.
    sojourn
        How semi-Markov durations are distributed, which `discount_rate` needs to know.
    horizon
        A number of steps to add up.
    terminal
        What each state is worth after the horizon's last step.
    tol
        The widest interval to accept, in the units of the value. By default, each state is owed six digits of its own
        value.
    minimize
        Whether the amounts are costs. By default, as the model says.
    method
        A method's name, an object from `anchormdp.methods`, or your own planner.
    start
        An earlier solution, matched by label, or a value for each state, to start from.
    max_iterations, max_seconds
        Limits at which to return early, with valid bounds.
    device
        "cpu" or "cuda".
    progress
        Whether to show the interval closing, or a function to call with each `Progress`. By default it shows on a
        terminal or in a notebook.

    Returns
    -------
    Solution
        The policy, its value, and the bounds `lower` and `upper`.

    Raises
    ------
    NotConverged
        If the run ends short of `tol`, and not at a limit that you set. Its `solution` has valid bounds.

    Examples
    --------
    >>> import anchormdp as am
    >>> best = am.solve(am.gallery.forest(), discount=0.9)
    >>> best.action(0), round(float(best.value[0]), 2)
    ('wait', 26.24)
    """
    if not isinstance(mdp, MDP):
        raise ModelError(f"This needs an MDP, not a {type(mdp).__name__}. Use load for files, or learn for simulators.")
    mdp = mdp.with_objective(objective)
    criterion = Criterion(discount, discount_rate, horizon, sojourn, are_costs(mdp, minimize))
    limits = Limits(tol=tol, max_iterations=max_iterations, max_seconds=max_seconds)
    planner = cast("str | Planner", method)  # Auto names the planner that it stands for
    with reporter(progress) as show:
        return measured(
            mdp,
            lambda: plan(mdp, criterion, limits, show, method=planner, start=start, terminal=terminal, device=device),
            max_seconds,
        )
