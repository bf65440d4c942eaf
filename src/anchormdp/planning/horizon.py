"""A finite horizon, by backward induction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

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
from anchormdp.planning.certificates.horizon import Stage, attempts, back_up, horizon_accuracy
from anchormdp.planning.iteration import or_last_resort
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import build_problem

MOST_DECISIONS = 10**9  # steps times states: the policy has an entry for each
MOST_STEP_VALUES = 5 * 10**7  # steps times states for which every value is kept: 400 MB

# Steps run many to a compiled call, of so many nonzeros, on a model of at most so many, over at least so many steps.
_STAGE_WORK, _SMALL, _LONG = 500_000, 20_000, 100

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
    stages = _stages(mdp, criterion, plan, device, monitor.limits.max_iterations)
    steps = accuracy.narrowest(_induction(mdp, criterion, stages, terminal, monitor))
    return or_last_resort(steps, monitor, accuracy, lambda pairs: np.r_[horizon * mdp.reward[pairs[0]], terminal])


def _induction(
    mdp: MDP, criterion: Criterion, stages: Callable[[], Iterator[Stage]], terminal: Floats, monitor: Monitor
) -> Iterator[Answer]:
    """Back up from the last step to the first, and yield the plan with ever more careful bounds."""
    value, horizon = terminal, criterion.horizon or 0
    pairs, errors, error = np.empty((horizon, len(value)), mdp.space.state_ptr.dtype), np.empty(horizon), 0.0
    values = np.empty(pairs.shape) if pairs.size <= MOST_STEP_VALUES else None
    for stage in stages():
        steps, download = stage.steps, stage.bellman.operator.download
        found, greedy, errors[steps] = back_up(stage, value, error)
        value, error = found[0], float(errors[steps.start])
        if not math.isfinite(error):
            raise Stop("diverged", OVERFLOW)
        pairs[steps] = greedy if stage.given is None else stage.given
        if values is not None:
            values[steps] = download(value) if len(found) == 1 else found
        if done := len(found) - (steps.start == 0):  # the answer counts as the last iteration
            monitor.tick(done)
    if values is not None and criterion.minimize:
        np.subtract(0, values, out=values)
    details = {} if values is None else {"step_values": read_only(values), "step_errors": read_only(errors)}
    for answer in attempts(pairs, download(value), error, stages(), terminal, monitor.pulse):
        yield replace(answer, details=details, notes=() if details else (_FIRST_STEP_ONLY,))


def _stages(
    mdp: MDP, criterion: Criterion, policy: Policy | None, device: str, most_steps: int | None
) -> Callable[[], Iterator[Stage]]:
    """Return a function that yields the stages, from the last to the first. One ends after `most_steps`."""

    def stage(step: int) -> Stage:
        weights = None if policy is None else policy.pair_weights(step)
        problem = build_problem(mdp, criterion, weights)
        given = None if weights is None else chosen_pairs(mdp.space, weights)
        return Stage(slice(step, step + 1), Bellman(problem, problem.operator(device)), given)

    horizon = criterion.horizon or 0
    if policy is not None and policy.steps is not None:
        return lambda: map(stage, reversed(range(horizon)))
    always = stage(0)
    dynamics = always.bellman.problem.dynamics
    small = device == "cpu" and dynamics.stores_rows and dynamics.work <= _SMALL and horizon >= _LONG
    length = _STAGE_WORK // dynamics.work if small else 1
    ends: Sequence[int] = range(horizon, 0, -length)
    if small and most_steps is not None and most_steps < horizon:
        ends = sorted({*ends, horizon - most_steps}, reverse=True)
    return lambda: (always._replace(steps=slice(start, stop)) for stop, start in pairwise(chain(ends, [0])))
