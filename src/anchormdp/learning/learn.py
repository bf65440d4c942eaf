"""`learn`: a certified policy from samples."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import Progress
from anchormdp.core.solution import Solution
from anchormdp.learning.methods.task import Learner, LearnMethod
from anchormdp.learning.options import RunOptions
from anchormdp.learning.resume.checkpoint import resumed
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.training import train
from anchormdp.model.mdp import MDP
from anchormdp.presentation.progress import reporter

_LEARNERS = {
    "auto": ("auto", "Auto"),
    "savia": ("savia", "Savia"),
    "savia+": ("savia", "SaviaPlus"),
    "perturbed": ("perturbed", "Perturbed"),
}


def learn_policy(source: Simulator | MDP, method: LearnMethod | None, limits: Limits, options: RunOptions) -> Solution:
    """Return the policy that `method` learns from the source's samples, with its bounds."""
    if method is None:
        method = "auto" if options.resume is None else resumed(options.resume).problem["method"]
    return train(source, _learner(method), limits, options)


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


def learn(
    source: Simulator | MDP,
    *,
    tol: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    discount: float | None = None,
    minimize: bool | None = None,
    method: Any = None,
    max_samples: int | None = None,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    resume: Solution | PathLike | None = None,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | Callable[[Progress], object] | None = None,
    horizon: None = None,
    discount_rate: None = None,
) -> Solution:
    """Learn a policy from samples, with bounds that hold its value and the optimum with probability 1 - `delta`.

    source: a simulator, or a model that stands in for one.
    tol: the widest interval to accept; by default 1% of the answer.
    delta: 0.05 by default. It covers every stop of the run, and of the runs that resume it.
    seed: 0 by default. It alone decides the result, whatever the workers.
    discount: below 1. Without it, the criterion is the long-run average.
    minimize: by default, costs are minimised and rewards maximised.
    method: "auto" (the default), "savia", "savia+", "perturbed", one of `anchormdp.methods`, or your own learner.
    max_samples, max_seconds, max_iterations: return early with valid bounds, as Ctrl-C does. Samples and iterations
        count from the start of the first run, seconds from this call.
    resume: an earlier result, or the path of a checkpoint, to go on from. It supplies the settings that are left out,
        but for `tol` and the limits.
    checkpoint: a file that is saved as the run goes, and from which the same call goes on.
    workers: local processes, or threads for a compiled simulator, which uses all cores by default.
    executor: any `concurrent.futures.Executor`, or a Dask client. `workers` then says how many tasks it runs at once.
    progress: whether to show the interval closing, or a function to tell.
    horizon, discount_rate: refused. They need a model, and `solve`.

    If the simulator misbehaves, the `ModelError` has a `solution` that keeps the samples so far.
    """
    if discount_rate is not None:
        raise ModelError("learn takes no discount_rate. Use solve on a model.")
    limits = Limits(tol=tol, max_samples=max_samples, max_seconds=max_seconds, max_iterations=max_iterations)
    with reporter(progress) as show:
        options = RunOptions(
            delta=delta,
            seed=seed,
            discount=discount,
            horizon=horizon,
            minimize=minimize,
            resume=resume,
            checkpoint=checkpoint,
            workers=workers,
            executor=executor,
            progress=show,
        )
        return learn_policy(source, method, limits, options)
