"""Bounds on a given policy's value, from a simulator."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Steps
from anchormdp.learning.methods.auto import Auto
from anchormdp.learning.methods.task import LearnMethod, Task
from anchormdp.learning.options import DELTA, RunOptions
from anchormdp.learning.sampling.digests import digest, origin_of
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.training import train


@dataclass(frozen=True)
class _Evaluation:
    policy: Floats
    learner: Auto
    name = Auto.name

    def steps(self, task: Task) -> Steps:
        return self.learner.steps(task, self.policy)


def evaluate_policy(
    simulator: Simulator,
    policy: PolicyLike,
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
    purpose: str = "evaluation",
) -> Solution:
    """Return an interval that holds the value of `policy` with probability 1 - delta, drawing only its pairs.

    The streams are keyed by `purpose`, by the run that gave the policy, and by what is asked. So a policy that was
    learned, or that won a comparison or a rougher evaluation, is judged on fresh samples whatever the seed.
    """
    check_simulator(simulator)
    learner = Auto() if method in (None, Auto.name) else method
    if not isinstance(learner, Auto):
        raise ModelError(f'method is {method!r}. On a simulator, only "auto" evaluates a policy.')
    weights = np.array(pair_weights(simulator, policy))
    asked = limits.tol, options.delta or DELTA, options.discount, limits.max_samples  # the rest only stop the same run
    purpose += " " + digest(origin_of(policy), [float(x) if isinstance(x, Real) else x for x in asked])
    return train(simulator, _Evaluation(weights, learner), limits, options, evaluated=weights, purpose=purpose)


def check_simulator(source: object) -> None:
    """Refuse a source that is not a simulator."""
    if not isinstance(source, Simulator):
        raise ModelError(f"A policy is evaluated on an MDP or a Simulator, not on a {type(source).__name__}.")
