"""A finite horizon, by backward induction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.policies import Policy, PolicyLike, chosen_pairs
from anchormdp.core.steps import Answer, Steps, Stop
from anchormdp.model.mdp import MDP
from anchormdp.planning.accuracy import OVERFLOW
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.certificates.horizon import Stage, attempts, carried_error, horizon_accuracy
from anchormdp.planning.iteration import or_last_resort
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import build_problem

MOST_DECISIONS = 10**9  # steps times states: the policy has an entry for each
MOST_STEP_VALUES = 5 * 10**7  # steps times states for which every value is kept: 400 MB

_FIRST_STEP_ONLY = (
    f"Values are kept for the first step alone, since steps times states pass the limit of {MOST_STEP_VALUES:,}. "
    "action_losses(model, solution, step=t) gives those of step t."
)


def plan_for(mdp: MDP, policy: PolicyLike | None, planner: Planner, horizon: int) -> Policy | None:
    """Return the given policy as a plan for `horizon` steps, or None. Refuse what backward induction cannot do."""
    if not getattr(planner, "solves_finite_horizon", False):
        raise ModelError(
            f"method={planner.name!r} is for an infinite horizon. A finite one is solved exactly by 'auto'."
        )
    if horizon * mdp.n_states > MOST_DECISIONS:
        raise ModelError(
            f"A policy for {horizon:,} steps and {mdp.n_states:,} states passes the limit of {MOST_DECISIONS:,} "
            "decisions. Over so long a horizon, use the average or a discount."
        )
    plan = None if policy is None else Policy.of(mdp, policy, horizon=horizon)
    if plan is not None and plan.steps not in (None, horizon):
        raise ModelError(
            f"This is a policy per step, for {plan.steps:,} steps, but horizon is {horizon:,}. "
            f"Give horizon={plan.steps}, or a policy for as many steps."
        )
    return plan


def horizon_steps(
    mdp: MDP, criterion: Criterion, plan: Policy | None, terminal: Floats, device: str, monitor: Monitor
) -> Steps:
    """Return the steps that find the best plan, or the value of a given one, back from the `terminal` values."""
    horizon = criterion.horizon or 0
    accuracy = horizon_accuracy(build_problem(mdp, criterion), terminal, horizon, monitor.limits.tol)
    steps = accuracy.narrowest(_induction(mdp, criterion, _stages(mdp, criterion, plan, device), terminal, monitor))
    return or_last_resort(steps, monitor, accuracy, lambda pairs: np.r_[horizon * mdp.reward[pairs[0]], terminal])


def _induction(
    mdp: MDP, criterion: Criterion, stage: Callable[[int], Stage], terminal: Floats, monitor: Monitor
) -> Iterator[Answer]:
    """Back up from the last step to the first, and yield the plan with ever more careful bounds."""
    value, horizon = terminal, criterion.horizon or 0
    pairs, errors, error = np.empty((horizon, len(value)), mdp.space.state_ptr.dtype), np.empty(horizon), 0.0
    values = np.empty(pairs.shape) if pairs.size <= MOST_STEP_VALUES else None
    for step in reversed(range(horizon)):
        bellman, given = stage(step)
        backup = bellman.backup(value)
        if not math.isfinite(backup.span):
            raise Stop("diverged", OVERFLOW)
        value, pairs[step] = backup.improved, bellman.operator.download(backup.pairs) if given is None else given
        errors[step] = error = carried_error(error, bellman.discount, backup)
        if values is not None:
            values[step] = bellman.operator.download(value)
        if step:
            monitor.tick()
    if values is not None and criterion.minimize:
        np.subtract(0, values, out=values)
    details = {} if values is None else {"step_values": read_only(values), "step_errors": read_only(errors)}
    for answer in attempts(pairs, bellman.operator.download(value), error, stage, terminal, monitor.pulse):
        yield replace(answer, details=details, notes=() if details else (_FIRST_STEP_ONLY,))


def _stages(mdp: MDP, criterion: Criterion, policy: Policy | None, device: str) -> Callable[[int], Stage]:
    """Return a function from a step to its stage."""

    def stage(step: int) -> Stage:
        weights = None if policy is None else policy.pair_weights(step)
        problem = build_problem(mdp, criterion, weights)
        return Bellman(problem, problem.operator(device)), None if weights is None else chosen_pairs(mdp.space, weights)

    if policy is None or policy.steps is None:
        always = stage(0)
        return lambda _: always
    return stage
