"""Evaluating a proposed policy afresh, closely enough to tell whether it keeps a limit."""

from __future__ import annotations

from dataclasses import replace

from anchormdp.core.arrays import Floats
from anchormdp.core.constraints import Limit
from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy, chosen_pairs
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.certificates.constrained import from_start, within_reach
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
    found = bound_policy(model, criterion, policy, tol)
    return found if limit.kept_by(*from_start(initial, found)) else within_reach(model, found, policy, initial)
