"""Bounds on a given policy's value, from a simulator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from anchormdp.core.arrays import Floats
from anchormdp.core.driver import Steps
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.policies import Policy, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.learning.auto import Auto
from anchormdp.learning.learn import learn
from anchormdp.learning.simulator import Simulator
from anchormdp.learning.task import Task
from anchormdp.learning.training import train

_NEEDS_A_MODEL = {"horizon", "discount_rate"}


@dataclass(frozen=True)
class _Evaluation:
    policy: Floats
    learner: Auto
    name = Auto.name

    def steps(self, task: Task) -> Steps:
        return self.learner.steps(task, self.policy)


def evaluate_simulator(simulator: Simulator, policy: Policy, *, method: Any = None, **settings: Any) -> Solution:
    """An interval that holds the value of `policy` with probability 1 - `delta`. The settings are those of `learn`.

    Only the pairs that the policy takes are drawn, from streams of its own: a policy that was learned, or chosen after
    evaluating others, is judged on fresh samples, whatever the seed.
    """
    if not isinstance(simulator, Simulator):
        raise ModelError(f"A policy is evaluated on an MDP or a Simulator, not on a {type(simulator).__name__}.")
    learner = Auto() if method in (None, Auto.name) else method
    if not isinstance(learner, Auto):
        raise ModelError(f'method is {method!r}. On a simulator, only "auto" evaluates a policy.')
    settings = {name: value for name, value in settings.items() if value is not None}
    known = (learn.__kwdefaults__ or {}).keys() - _NEEDS_A_MODEL
    for name in settings.keys() - known:
        raise ModelError(f"{name}= does not apply to a simulator.{did_you_mean(name, known)}")
    weights = pair_weights(simulator.space, policy)
    return train(simulator, _Evaluation(weights, learner), evaluated=weights, **settings)
