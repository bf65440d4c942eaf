"""`learn`: a certified policy from samples."""

from __future__ import annotations

from typing import Any

from anchormdp.api.keywords import ON_SAMPLES, ProgressOption, refuse
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.solution import Solution
from anchormdp.learning.learn import learn_policy
from anchormdp.learning.methods.task import LearnMethod
from anchormdp.learning.options import ExecutorLike, RunOptions
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Objective
from anchormdp.model.system.observations import ObservedSystem
from anchormdp.presentation.progress import reporter


def learn(
    source: Simulator | Environment | Records | ObservedSystem | MDP,
    *,
    objective: Objective | None = None,
    tol: float | None = None,
    max_loss: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    discount: float | None = None,
    minimize: bool | None = None,
    method: LearnMethod | None = None,
    max_samples: int | None = None,
    max_seconds: float | None = None,
    max_iterations: int | None = None,
    resume: Solution | PathLike | None = None,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    progress: ProgressOption = None,
    horizon: int | None = None,
    discount_rate: None = None,
) -> Solution:
    """Return a policy learned from samples, with an interval that holds its value and the optimum.

    The interval holds with probability 1 - `delta`.

    Parameters
    ----------
    source
        A simulator, a model that stands in for one, an `Environment`, or a `Log`, all of whose records are used. Or a
        `System`, from its `with_history` or `with_sampler`.
    objective
        Where the source has several measures: the name of the one to optimise, or a mapping from names to weights.
    tol
        The widest interval to accept. By default, 1% of each state's value, unless `max_loss` is given.
    max_loss
        Stop once the policy is proved to fall short of the optimum by this much at most. That often takes far fewer
        samples than the same `tol`. Given both, the run meets both.
    delta
        The chance that the bounds fail, 0.05 by default. It covers every stop of the run, and of the runs that resume
        it.
    seed
        The seed, 0 by default. It alone decides the result, whatever the workers.
    discount
        The discount factor per step; 1 for the total until a terminal state. Without it or `horizon`, the
        criterion is the long-run average.
    minimize
        Whether the amounts are costs. By default, as the source says.
    method
        "auto" (the default), "savia", "savia+", "perturbed", an object from `anchormdp.methods`, or your own learner.
    max_samples, max_seconds, max_iterations
        Limits at which to return early with valid bounds, as Ctrl-C does. Samples and iterations count from the start
        of the first run, and seconds from this call.
    resume
        An earlier result, or the path of a checkpoint, to go on from. It supplies the settings that are left out, but
        for `tol`, `max_loss` and the limits.
    checkpoint
        A file that is saved as the run goes, and from which the same call goes on.
    workers
        The number of local processes, or of threads for a compiled simulator, which uses all cores by default.
    executor
        Any `concurrent.futures.Executor`, or a Dask client. `workers` then says how many tasks it runs at once.
    progress
        Whether to show the interval closing, or a function to call with each `Progress`. By default it shows on a
        terminal or in a notebook.
    horizon
        A number of steps to add up.
    discount_rate
        Refused: it needs a model, and `solve`.

    Returns
    -------
    Solution
        The policy, its bounds, and the samples from which a later call can resume.

    Raises
    ------
    ModelError
        If the simulator misbehaves. Its `solution` keeps the samples so far.

    Examples
    --------
    >>> import anchormdp as am
    >>> learned = am.learn(am.Simulator.from_model(am.gallery.forest()), max_loss=0.2)
    >>> learned.action(0), bool(learned.lower[0] <= 3.24 <= learned.upper[0])
    ('wait', True)
    """
    refuse(ON_SAMPLES, discount_rate=discount_rate)
    limits = Limits(
        tol=tol, max_loss=max_loss, max_iterations=max_iterations, max_samples=max_samples, max_seconds=max_seconds
    )
    sampling: dict[str, Any] = {"delta": delta, "seed": seed, "workers": workers, "executor": executor}
    sampling |= {"resume": resume, "checkpoint": checkpoint}
    aim: dict[str, Any] = {"objective": objective, "discount": discount, "horizon": horizon, "minimize": minimize}
    with reporter(progress) as show:
        return learn_policy(source, method, limits, RunOptions(progress=show, **aim, **sampling))
