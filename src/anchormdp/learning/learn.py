"""`learn`: a certified policy from samples."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.limits import Limits
from anchormdp.core.solution import Solution
from anchormdp.learning.methods.task import Learner, LearnMethod
from anchormdp.learning.options import RunOptions
from anchormdp.learning.resume.checkpoint import resumed
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.training import train
from anchormdp.model.mdp import MDP
from anchormdp.model.system.observations import ObservedSystem

_LEARNERS = {
    "auto": ("auto", "Auto"),
    "savia": ("savia", "Savia"),
    "savia+": ("savia", "SaviaPlus"),
    "perturbed": ("perturbed", "Perturbed"),
}


def learn_policy(
    source: Simulator | Environment | Records | ObservedSystem | MDP,
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
) -> Solution:
    """Return the policy that `method` learns from the source's samples, with its bounds."""
    if method is None:
        method = "auto" if options.resume is None else resumed(options.resume).problem["method"]
    learner = _learner(method)
    if isinstance(source, ObservedSystem) and not isinstance(learner, type(_learner("auto"))):
        raise ModelError(f'method is {method!r}, which samples pair by pair. Only "auto" learns from outcomes.')
    if isinstance(source, Environment) and not isinstance(learner, type(_learner("auto"))):
        raise ModelError(f'method is {method!r}, which must start in any state. Only "auto" explores an environment.')
    return train(source, learner, limits if getattr(learner, "bounds_loss", False) else limits.on_gap_alone(), options)


def _learner(method: Any) -> Learner:
    if isinstance(method, str):
        if method not in _LEARNERS:
            known = ", ".join(map(repr, _LEARNERS))
            raise ModelError(f"learn has no method {method!r}. Choose from {known}.{did_you_mean(method, _LEARNERS)}")
        module, name = _LEARNERS[method]
        return getattr(import_module(f"anchormdp.learning.methods.{module}"), name)()
    if isinstance(method, type):
        raise ModelError(f"method is the class {method.__name__}. Pass an instance: {method.__name__}().")
    proposes = callable(getattr(method, "propose", method))
    if not proposes and callable(getattr(method, "steps", None)):
        return method
    return import_module("anchormdp.learning.methods.custom").adapt(method)
