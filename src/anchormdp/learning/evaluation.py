"""Bounds on a given policy's value, from a simulator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.policies import PolicyLike, pair_weights
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Steps
from anchormdp.learning.learn import learn
from anchormdp.learning.methods.auto import Auto
from anchormdp.learning.methods.task import Task
from anchormdp.learning.sampling.digests import digest, origin_of
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.training import DELTA, train

_NEEDS_A_MODEL = {"horizon", "discount_rate"}
_KEYED_SETTINGS = "tol", "delta", "discount", "max_samples"  # other limits only choose where the same run stops


@dataclass(frozen=True)
class _Evaluation:
    policy: Floats
    learner: Auto
    name = Auto.name

    def steps(self, task: Task) -> Steps:
        return self.learner.steps(task, self.policy)


def evaluate_simulator(simulator: Simulator, policy: PolicyLike, *, method: Any = None, **settings: Any) -> Solution:
    """An interval that holds the value of `policy` with probability 1 - `delta`. The settings are those of `learn`.

    Only the pairs that the policy takes are drawn. Only the very same call draws the same samples, so a policy that
    was learned, or that won a comparison or a rougher evaluation, is judged on fresh ones whatever the seed.
    """
    return evaluate_for("evaluation", simulator, policy, settings | {"method": method})


def evaluate_for(purpose: str, simulator: Simulator, policy: PolicyLike, settings: Mapping[str, Any]) -> Solution:
    """Evaluate a policy on streams keyed by `purpose`, by the run that gave the policy, and by what is asked."""
    check_simulator(simulator)
    method = settings.get("method")
    learner = Auto() if method in (None, Auto.name) else method
    if not isinstance(learner, Auto):
        raise ModelError(f'method is {method!r}. On a simulator, only "auto" evaluates a policy.')
    settings = {name: value for name, value in settings.items() if value is not None and name != "method"}
    known = (learn.__kwdefaults__ or {}).keys() - _NEEDS_A_MODEL
    for name in settings.keys() - known:
        raise ModelError(f"{name}= does not apply to a simulator.{did_you_mean(name, known)}")
    weights = np.array(pair_weights(simulator, policy))
    asked = [({"delta": DELTA} | settings).get(name) for name in _KEYED_SETTINGS]
    purpose += " " + digest(origin_of(policy), [float(x) if isinstance(x, Real) else x for x in asked])
    return train(simulator, _Evaluation(weights, learner), evaluated=weights, purpose=purpose, **settings)


def check_simulator(source: object) -> None:
    """Refuse a source that is not a simulator."""
    if not isinstance(source, Simulator):
        raise ModelError(f"A policy is evaluated on an MDP or a Simulator, not on a {type(source).__name__}.")
