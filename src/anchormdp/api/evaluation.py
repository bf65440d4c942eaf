"""`evaluate` and `compare`: bounds on given policies, from a model or from samples."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from anchormdp.analysis.measures import measured
from anchormdp.analysis.provenance import proved_on
from anchormdp.api.keywords import ON_A_MODEL, ON_SAMPLES, ProgressOption, refuse
from anchormdp.core.comparison import Comparison, naming
from anchormdp.core.criterion import Criterion, Sojourn
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import ProgressCallback
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.learning.options import ExecutorLike, RunOptions
from anchormdp.model.mdp import MDP, are_costs
from anchormdp.model.measures import Objective
from anchormdp.planning.planner import Planner
from anchormdp.planning.solve import plan
from anchormdp.planning.vectors import StateValues
from anchormdp.presentation.progress import reporter

if TYPE_CHECKING:
    from anchormdp.learning.methods.task import LearnMethod
    from anchormdp.learning.sources.environment.environment import Environment
    from anchormdp.learning.sources.log.records import Records
    from anchormdp.learning.sources.simulator import Simulator
    from anchormdp.model.system.observations import ObservedSystem


Keywords = dict[str, Any]


def evaluate(
    source: MDP | Simulator | Environment | Records | ObservedSystem,
    policy: PolicyLike,
    *,
    objective: Objective | None = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    horizon: int | None = None,
    terminal: StateValues | None = None,
    tol: float | None = None,
    minimize: bool | None = None,
    method: str | Planner | LearnMethod | None = None,
    start: Solution | StateValues | None = None,
    max_iterations: int | None = None,
    max_seconds: float | None = None,
    device: str | None = None,
    delta: float | None = None,
    seed: int | None = None,
    max_samples: int | None = None,
    resume: Solution | PathLike | None = None,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    progress: ProgressOption = None,
) -> Solution:
    """Return an interval that holds the value of a given policy.

    On a model the interval is certain. On a simulator it holds with probability 1 - `delta`, and rests on fresh samples
    even if the policy was learned with the same seed.

    Parameters
    ----------
    source
        A model or a simulator. An `Environment`, a `Log`, and a `System` with a history or a sampler, take the
        keywords of a simulator.
    policy
        A solution, an array, a mapping, a function, a table or a plan by step: any form that `Policy.of` reads.
    objective, discount, horizon, tol, minimize, method, max_iterations, max_seconds, progress
        As for `solve` on a model, and as for `learn` on a simulator.
    discount_rate, sojourn, terminal, start, device
        For a model only, as for `solve`.
    delta, seed, max_samples, resume, checkpoint, workers, executor
        For a simulator only, as for `learn`.

    Returns
    -------
    Solution
        The policy's value, and bounds that hold it alone.

    Examples
    --------
    >>> import anchormdp as am
    >>> waiting = am.evaluate(am.gallery.forest(), lambda age: "wait")
    >>> round(float(waiting.value[0]), 2)
    3.24
    """
    limits = Limits(tol=tol, max_iterations=max_iterations, max_samples=max_samples, max_seconds=max_seconds)
    aim: Keywords = {"objective": objective, "discount": discount, "horizon": horizon, "minimize": minimize}
    model = {"discount_rate": discount_rate, "sojourn": sojourn, "start": start, "terminal": terminal, "device": device}
    sampling: Keywords = {"delta": delta, "seed": seed, "workers": workers, "executor": executor}
    sampling |= {"resume": resume, "checkpoint": checkpoint}
    with reporter(progress) as show:
        if isinstance(source, MDP):
            return _evaluator(source, aim | model | {"method": method}, sampling, limits, show)(policy)
        from anchormdp.learning.evaluation import evaluate_policy

        refuse(ON_SAMPLES, **model)
        options = RunOptions(progress=show, **aim, **sampling)
        return evaluate_policy(source, policy, cast("LearnMethod | None", method), limits, options)


def compare(
    source: MDP | Simulator | Environment | Records | ObservedSystem,
    policies: Mapping[Hashable, PolicyLike],
    *,
    objective: Objective | None = None,
    discount: float | None = None,
    discount_rate: float | None = None,
    sojourn: Sojourn | None = None,
    horizon: int | None = None,
    terminal: StateValues | None = None,
    tol: float | None = None,
    minimize: bool | None = None,
    method: str | Planner | LearnMethod | None = None,
    start: Solution | StateValues | None = None,
    max_iterations: int | None = None,
    max_seconds: float | None = None,
    device: str | None = None,
    delta: float | None = None,
    seed: int | None = None,
    max_samples: int | None = None,
    resume: Solution | PathLike | None = None,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: ExecutorLike | None = None,
    progress: ProgressOption = None,
) -> Comparison:
    """Return bounds on the value of each of several policies, and on its difference from the first.

    `tol` is for each policy, so a difference is known to within twice that. On a simulator, `delta`, `max_samples` and
    `max_seconds` are for the whole comparison.

    Parameters
    ----------
    source
        A model or a simulator. An `Environment`, a `Log`, and a `System` with a history or a sampler, take the
        keywords of a simulator.
    policies
        The policies by name, each in any form that `evaluate` takes.
    objective, discount, horizon, tol, minimize, method, max_iterations, max_seconds, progress
        As for `solve` on a model, and as for `learn` on a simulator.
    discount_rate, sojourn, terminal, start, device
        For a model only, as for `solve`.
    delta, seed, max_samples, workers, executor
        For a simulator only, as for `learn`.
    resume, checkpoint
        Refused. To save as you go, call `evaluate` on each policy with a share of `delta`.

    Returns
    -------
    Comparison
        A mapping from each name to its `Solution`, with `difference(name)`. It prints as a table.

    Examples
    --------
    >>> import anchormdp as am
    >>> table = am.compare(am.gallery.forest(), {"cut": lambda age: "cut", "wait": lambda age: "wait"})
    >>> round(float(table.difference("wait").value[0]), 2)
    3.24
    """
    if not isinstance(policies, Mapping) or not policies:
        raise ModelError(f"policies is {policies!r}. Give a mapping such as {{'today': rule, 'learned': best}}.")
    limits = Limits(tol=tol, max_iterations=max_iterations, max_samples=max_samples, max_seconds=max_seconds)
    aim: Keywords = {"objective": objective, "discount": discount, "horizon": horizon, "minimize": minimize}
    model = {"discount_rate": discount_rate, "sojourn": sojourn, "start": start, "terminal": terminal, "device": device}
    sampling: Keywords = {"delta": delta, "seed": seed, "workers": workers, "executor": executor}
    sampling |= {"resume": resume, "checkpoint": checkpoint}
    with reporter(progress) as show:
        if isinstance(source, MDP):
            solutions, evaluated = {}, _evaluator(source, aim | model | {"method": method}, sampling, limits, show)
            for name, policy in policies.items():
                with naming(name):
                    solutions[name] = evaluated(policy)
            return Comparison(solutions, start=0 if source.initial is None else int(source.initial[0]))
        from anchormdp.learning.evaluation import compare_policies

        refuse(ON_SAMPLES, **model)
        options = RunOptions(progress=show, **aim, **sampling)
        return compare_policies(source, policies, cast("LearnMethod | None", method), limits, options)


def _evaluator(
    source: MDP, given: Keywords, sampling: Keywords, limits: Limits, show: ProgressCallback | None
) -> Callable[[PolicyLike], Solution]:
    """Check the keywords for a known model, and return the function that evaluates a policy under them."""
    refuse(ON_A_MODEL, max_samples=limits.max_samples, **sampling)
    mdp = source.with_objective(given["objective"])
    time = {name: given[name] for name in ("discount", "discount_rate", "horizon", "sojourn")}
    criterion = Criterion(**time, minimize=are_costs(mdp, given["minimize"]))
    rest = {name: given[name] for name in ("start", "terminal", "device", "method") if given[name] is not None}

    def evaluated(policy: PolicyLike) -> Solution:
        if policy is None:  # planning would then look for the best one
            raise ModelError("The policy is None. Give a solution, an array, a mapping or a function.")
        run = partial(plan, mdp, criterion, limits, show, policy=policy, **rest)
        return proved_on(source, measured(mdp, run, limits.max_seconds))

    return evaluated
