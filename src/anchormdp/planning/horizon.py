"""A finite horizon, by backward induction."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, read_only
from anchormdp.core.driver import Run
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy, PolicyLike, chosen_pairs
from anchormdp.core.steps import Answer, Steps, Stop
from anchormdp.model.mdp import MDP
from anchormdp.planning.accuracy import OVERFLOW, Accuracy
from anchormdp.planning.bellman import on_device
from anchormdp.planning.induction import Stage, attempts, horizon_accuracy
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import build_problem

MOST_DECISIONS = 10**9  # steps times states: the policy has an entry for each
MOST_STEP_VALUES = 5 * 10**7  # steps times states for which every value is kept: 400 MB

_FIRST_STEP_ONLY = (
    f"Values are kept for the first step alone, since steps times states pass the limit of {MOST_STEP_VALUES:,}. "
    "action_losses(model, solution, step=t) gives those of step t."
)


def horizon_steps(
    mdp: MDP, policy: PolicyLike | None, terminal: Floats, planner: Planner, device: str, run: Run
) -> Steps:
    """Return the steps that find the best plan, or the value of a given `policy`, back from the `terminal` values."""
    horizon = run.criterion.horizon or 0
    if planner.name not in ("auto", "value-iteration"):
        raise ModelError(
            f"method={planner.name!r} is for an infinite horizon. A finite one is solved exactly by 'auto'."
        )
    if horizon * mdp.n_states > MOST_DECISIONS:
        raise ModelError(
            f"A policy for {horizon:,} steps and {mdp.n_states:,} states passes the limit of {MOST_DECISIONS:,} "
            "decisions. Over so long a horizon, use the average or a discount."
        )
    run.method = f"{planner.name}: backward induction"
    accuracy = horizon_accuracy(build_problem(mdp, run.criterion), terminal, run)
    given = None if policy is None else _plan_for(mdp, policy, horizon)
    if given is not None and given.weights is not None:
        run.details["pair_probabilities"] = given.weights
    steps = _induction(_stages(mdp, given, device, run), terminal, horizon, run, accuracy)
    return accuracy.or_last_resort(steps, run, lambda pairs: np.r_[horizon * mdp.reward[pairs[0]], terminal])


def _plan_for(mdp: MDP, policy: PolicyLike, horizon: int) -> Policy:
    plan = Policy.of(mdp, policy, horizon=horizon)
    if plan.steps not in (None, horizon):
        raise ModelError(
            f"This is a policy per step, for {plan.steps:,} steps, but horizon is {horizon:,}. "
            f"Give horizon={plan.steps}, or a policy for as many steps."
        )
    return plan


def _induction(stage: Callable[[int], Stage], terminal: Floats, horizon: int, run: Run, accuracy: Accuracy) -> Steps:
    """Yield the best plan. A backup passes on the error of the last, discounted, and adds its own rounding."""
    value = terminal
    pairs, errors, error = np.empty((horizon, len(value)), run.space.state_ptr.dtype), np.empty(horizon), 0.0
    values = np.empty(pairs.shape) if pairs.size <= MOST_STEP_VALUES else None
    for step in reversed(range(horizon)):
        bellman, given = stage(step)
        backup = bellman.backup(value)
        if not math.isfinite(backup.span):
            raise Stop("diverged", OVERFLOW)
        value, pairs[step] = backup.improved, bellman.operator.download(backup.pairs) if given is None else given
        errors[step] = error = (bellman.discount * error + backup.rounding) * (1 + 4 * EPS)
        if values is not None:
            values[step] = bellman.operator.download(value)
        if step:
            run.tick()
    value = bellman.operator.download(value)
    margin = error + EPS * abs(value)
    answer = Answer(pairs=pairs, lower=value - margin, upper=value + margin, value=value)
    if values is None:
        answer = replace(answer, notes=(_FIRST_STEP_ONLY,))
    else:
        values = np.subtract(0, values, out=values) if run.criterion.minimize else values
        answer = replace(answer, details={"step_values": read_only(values), "step_errors": read_only(errors)})
    yield from accuracy.narrowest(attempts(answer, stage, terminal, run))


def _stages(mdp: MDP, policy: Policy | None, device: str, run: Run) -> Callable[[int], Stage]:
    """Return a function from a step to its stage."""

    def stage(step: int) -> Stage:
        weights = None if policy is None else policy.pair_weights(step)
        bellman = on_device(build_problem(mdp, run.criterion, weights), device)
        return bellman, None if weights is None else chosen_pairs(mdp.space, weights)

    if policy is None or policy.steps is None:
        always = stage(0)
        return lambda _: always
    return stage
