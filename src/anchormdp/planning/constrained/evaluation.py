"""Evaluating a proposed policy afresh, closely enough to tell whether it keeps a limit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats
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


def bound_policy(mdp: MDP, criterion: Criterion, policy: Floats, tol: float | None) -> Solution:
    """Return bounds on the objective under a policy that is given by pair. They may be wider than `tol`."""
    pairs = chosen_pairs(mdp.space, policy)
    given = Policy(mdp.space, mdp.space.action[pairs], None if (policy > 0).sum() == len(pairs) else policy)
    try:
        found = plan(mdp, criterion, Limits(tol=tol), policy=given)
    except NotConverged as short:
        found = short.solution
    return replace(found, objective=mdp.objective)


def bound_measure(
    mdp: MDP, criterion: Criterion, policy: Floats, limit: Limit, initial: Floats, tol: float | None = None
) -> Solution:
    """Return bounds on a limit's measure under a policy given by pair, narrowed if they leave the limit open."""
    model = mdp.with_objective(limit.measure)
    try:
        found = bound_policy(model, criterion, policy, tol)
    except ModelError:
        if criterion.kind != "total":
            raise
        found = _where_reached(model, criterion, policy, initial, tol)
    return found if limit.kept_by(*from_start(initial, found)) else within_reach(model, found, policy, initial)


def _where_reached(mdp: MDP, criterion: Criterion, policy: Floats, initial: Floats, tol: float | None) -> Solution:
    """Return bounds on a total for the states that the policy reaches, since from others it may have no value."""
    reached = reachable(build_problem(mdp, criterion, policy).rows, initial > 0)
    paid, counts = mdp.paid, reached[mdp.space.state]
    rate = None if paid.reward_rate is None else paid.reward_rate * counts
    found = bound_policy(
        mdp.paying(replace(paid, reward=paid.reward * counts, reward_rate=rate)), criterion, policy, tol
    )
    lower, upper = np.where(reached, found.lower, -np.inf), np.where(reached, found.upper, np.inf)
    return replace(found, lower=lower, upper=upper, objective=mdp.objective, status="finished")
