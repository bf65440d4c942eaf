"""`solve`: the best policy of a known model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from anchormdp.analysis.measures import measured
from anchormdp.analysis.provenance import proved_on
from anchormdp.analysis.starts import Start, start_weights
from anchormdp.api.keywords import ProgressOption
from anchormdp.core.constraints import read_limits
from anchormdp.core.criterion import Criterion, Sojourn
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP, are_costs, check_model
from anchormdp.model.measures import Objective
from anchormdp.planning.planner import Equip, Planner
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues
from anchormdp.presentation.progress import reporter

if TYPE_CHECKING:
    from anchormdp.learning.methods.auto import Auto
    from anchormdp.learning.options import ExecutorLike


def solve(
    mdp: MDP,
    *,
    objective: Objective | None = None,
    at_most: Mapping[str, float] | None = None,
    at_least: Mapping[str, float] | None = None,
    initial: Start = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    horizon: int | None = None,
    terminal: StateValues | None = None,
    tol: float | None = None,
    max_loss: float | None = None,
    minimize: bool | None = None,
    method: str | Planner | Auto = "auto",
    start: Solution | StateValues | None = None,
    max_iterations: int | None = None,
    max_seconds: float | None = None,
    device: str = "cpu",
    executor: ExecutorLike | None = None,
    checkpoint: PathLike | None = None,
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
    at_most, at_least
        Limits on measures, by name, under the same criterion. The policy is proved to keep them from the start, and
        may choose at random in one state for each. The result has them in `limits`, with their prices.
    initial
        Where the limits and the optimum are counted from: a state, or weights as a mapping or an array. By default the
        model's start states, equally likely, or else its first state.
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
    max_loss
        The most by which the policy may fall short of the optimum. The run ends once the gap is no wider.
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
    executor
        A Dask client or a `concurrent.futures.Executor`, whose workers share the backups of a `System`'s model that
        stores no rows. For the average or a discount below 1.
    checkpoint
        A file to save the run to as it goes. If it exists, the run goes on from it, and not from `start`. For the
        average or a discount below 1.
    progress
        Whether to show the interval closing, or a function to call with each `Progress`. By default it shows on a
        terminal or in a notebook.

    Returns
    -------
    Solution
        The policy, its value, and the bounds `lower` and `upper`.

    Raises
    ------
    ModelError
        If no policy keeps the limits. The message gives the best that can be had.
    NotConverged
        If the run ends short of `tol`, and not at a limit that you set. Its `solution` has valid bounds.

    Examples
    --------
    >>> import anchormdp as am
    >>> best = am.solve(am.gallery.forest(), discount=0.9)
    >>> best.action(0), round(float(best.value[0]), 2)
    ('wait', 26.24)

    Selling pays 3 but wears the machine, which may be done on one day in four:

    >>> shop = am.MDP.from_pairs([0, 0], [[1], [1]], reward={"pay": [1, 3], "wear": [0, 1]})
    >>> best = am.solve(shop, objective="pay", at_most={"wear": 0.25})
    >>> round(float(best.value[0]), 4), round(best.limits[0].price, 4)
    (1.5, 2.0)
    """
    check_model("solve", mdp, "Use load for files, or learn for simulators and environments.")
    given, mdp = mdp, mdp.with_objective(objective)
    criterion = Criterion(discount, discount_rate, horizon, sojourn, are_costs(mdp, minimize))
    limits = Limits(tol=tol, max_loss=max_loss, max_iterations=max_iterations, max_seconds=max_seconds).on_gap_alone()
    how: dict[str, Any] = {"method": method, "start": start, "device": device}
    kept = read_limits(at_most, at_least, mdp.measures)
    if initial is not None and not kept:
        raise ModelError("initial= says from where limits hold. Without any, the policy is best from every state.")

    def run(equip: Equip | None = None) -> Solution:
        if not kept:
            return plan(mdp, criterion, limits, show, terminal=terminal, equip=equip, **how)
        from anchormdp.planning.constrained.solve import plan_within

        if terminal is not None:
            raise ModelError("terminal values need a horizon, and limits take none. Leave out terminal=.")
        return plan_within(mdp, criterion, limits, kept, start_weights(mdp, initial), show, **how)

    with reporter(progress) as show:
        if executor is None and checkpoint is None:
            return proved_on(given, measured(mdp, run, max_seconds))
        from anchormdp.long_solves.solve import equipped

        with equipped(criterion, bool(kept), device, executor, checkpoint) as equip:
            return proved_on(given, measured(mdp, lambda: run(equip), max_seconds))
