"""Solving a model that a learner has made."""

from __future__ import annotations

from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import ProgressCallback
from anchormdp.core.policies import Policy
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.planner import Planner
from anchormdp.planning.solve import plan


def solve_as_far_as_possible(
    model: MDP,
    criterion: Criterion,
    limits: Limits,
    method: str | Planner = "auto",
    progress: ProgressCallback | None = None,
    policy: Policy | None = None,
) -> Solution:
    """Return the model's solution, or that of `policy`, even after a stall or a divergence. Ctrl-C is passed on."""
    try:
        solution = plan(model, criterion, limits, progress, method=method, policy=policy)
    except NotConverged as short:
        return short.solution
    if solution.status == "interrupted":
        raise KeyboardInterrupt
    return solution
