"""Evaluating a proposed policy afresh, closely enough to tell whether it keeps a limit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import Flags, Floats, interval_widths
from anchormdp.core.constraints import Limit
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy, chosen_pairs
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.structure import reachable
from anchormdp.planning.certificates.constrained import from_start, within_reach
from anchormdp.planning.problem import build_problem
from anchormdp.planning.solve import plan


def closest(run: Callable[[Limits], Solution], tol: float | None, initial: Floats) -> Solution:
    """Return the result of a run at `tol` or, if it falls short at the start, the narrower there of two tries.

    One huge value, such as a penalty's, puts a small `tol` out of reach. The default owes each state its own digits.
    """
    found = []
    for asked in dict.fromkeys((tol, None)):
        try:
            found.append(run(Limits(tol=asked)))
            break
        except NotConverged as short:
            found.append(short.solution)
        if tol is not None and _width(initial, found[0]) <= tol:
            break
    return found[0] if len(found) == 1 else min(found, key=partial(_width, initial))


def _width(initial: Floats, solution: Solution) -> float:
    return float(interval_widths(solution.lower, solution.upper)[initial > 0].max())


def where_reached(mdp: MDP, reached: Flags, run: Callable[[MDP], Solution]) -> Solution:
    """Return a run's bounds on a total for the `reached` states, which lead to no others. Elsewhere they are infinite.

    A total is refused if it is infinite from any state, but under limits only the start counts.
    """
    paid, counts = mdp.paid, reached[mdp.space.state]
    names = ("reward", "reward_rate", "reward_error", "rate_error")
    kept = {name: amounts * counts for name in names if (amounts := getattr(paid, name)) is not None}
    found = run(mdp.paying(replace(paid, **kept)))
    return replace(found, lower=np.where(reached, found.lower, -np.inf), upper=np.where(reached, found.upper, np.inf))


def bound_policy(mdp: MDP, criterion: Criterion, policy: Floats, initial: Floats, tol: float | None) -> Solution:
    """Return bounds on the objective under a policy that is given by pair. They may be wider than `tol`."""
    pairs = chosen_pairs(mdp.space, policy)
    given = Policy(mdp.space, mdp.space.action[pairs], None if (policy > 0).sum() == len(pairs) else policy)

    def run(model: MDP) -> Solution:
        return closest(partial(plan, model, criterion, policy=given), tol, initial)

    try:
        found = run(mdp)
    except ModelError:
        if criterion.kind != "total":
            raise
        reached = reachable(build_problem(mdp, criterion, policy).rows, initial > 0)
        found = replace(where_reached(mdp, reached, run), status="finished")
    return replace(found, objective=mdp.objective)


def bound_measure(
    mdp: MDP, criterion: Criterion, policy: Floats, limit: Limit, initial: Floats, tol: float | None = None
) -> Solution:
    """Return bounds on a limit's measure under a policy given by pair, narrowed if they leave the limit open."""
    model = mdp.with_objective(limit.measure)
    found = bound_policy(model, criterion, policy, initial, tol)
    return found if limit.kept_by(*from_start(initial, found)) else within_reach(model, found, policy, initial)
