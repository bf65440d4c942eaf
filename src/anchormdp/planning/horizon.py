"""A finite horizon, by backward induction."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.driver import Answer, Run, Steps, Stop
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy, chosen_pairs, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.accuracy import OVERFLOW, Accuracy
from anchormdp.planning.bellman import Bellman, on_device
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import pose

MOST_DECISIONS = 10**9  # steps times states: the policy has an entry for each

_Stage = tuple[Bellman, Ints | None]  # a step's operator, and the given policy's pairs if there is one


def horizon_steps(mdp: MDP, policy: Policy | None, terminal: Floats, planner: Planner, device: str, run: Run) -> Steps:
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
    accuracy = Accuracy(run.tol, mdp.reward if mdp.reward.any() else terminal)
    steps = _induction(_stages(mdp, policy, device, run), terminal, horizon, run, accuracy)
    return accuracy.or_last_resort(steps, run, lambda pairs: np.r_[horizon * mdp.reward[pairs[0]], terminal])


def _induction(stage: Callable[[int], _Stage], value: Floats, horizon: int, run: Run, accuracy: Accuracy) -> Steps:
    """A backup passes on the error of the last, discounted, and adds its own rounding."""
    pairs, error = np.empty((horizon, len(value)), run.space.state_ptr.dtype), 0.0
    for step in reversed(range(horizon)):
        bellman, given = stage(step)
        backup = bellman.backup(value)
        if not math.isfinite(backup.span):
            raise Stop("diverged", OVERFLOW)
        value, pairs[step] = backup.improved, bellman.operator.download(backup.pairs) if given is None else given
        error = (bellman.discount * error + backup.rounding) * (1 + 4 * EPS)
        if step:
            run.tick()
    value = bellman.operator.download(value)
    margin = error + EPS * abs(value)
    yield from accuracy.narrowest([Answer(pairs=pairs, lower=value - margin, upper=value + margin, value=value)])


def _stages(mdp: MDP, policy: Policy | None, device: str, run: Run) -> Callable[[int], _Stage]:
    def stage(rule: Policy | None) -> _Stage:
        weights = None if rule is None else pair_weights(mdp.space, rule)
        bellman = on_device(pose(mdp, run.criterion, weights), device)
        return bellman, None if weights is None else chosen_pairs(mdp.space, weights)

    table = policy.policy if isinstance(policy, Solution) else policy
    shape = run.criterion.horizon, mdp.n_states
    if isinstance(table, np.ndarray | list) and np.shape(table) == shape and np.asarray(table).dtype.kind in "iu":
        return lambda step: stage(table[step])
    always = stage(policy)
    return lambda _: always
