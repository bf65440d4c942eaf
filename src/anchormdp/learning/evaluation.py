"""Bounds on given policies' values and differences, from samples."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations
from numbers import Real

from anchormdp.core.comparison import Comparison
from anchormdp.core.driver import restated
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Step, Steps
from anchormdp.core.wording import kind_of
from anchormdp.learning.methods.auto import Auto
from anchormdp.learning.methods.auto.learner import AnyFindings
from anchormdp.learning.methods.task import LearnMethod, Task
from anchormdp.learning.options import DELTA, RunOptions
from anchormdp.learning.sampling.digests import digest, origin_of
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.opening import check_source
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.training import train
from anchormdp.model.system.observations import ObservedSystem

_ALL_PAIRS = 5  # up to so many policies, every difference is bounded directly; beyond, those from the first


@dataclass(frozen=True)
class _Evaluation:
    """The default learner, on given policies. It keeps its last findings, which hold more than a solution does."""

    learner: Auto
    latest: list[AnyFindings] = field(default_factory=list, compare=False)
    name = Auto.name

    def steps(self, task: Task) -> Steps:
        return self.learner.steps(task, lambda space: tuple(given.on(space) for given in task.policies), self._step)

    def _step(self, findings: AnyFindings) -> Step:
        self.latest[:] = [findings]
        return findings.step()


def evaluate_policy(
    simulator: Simulator | Environment | Records | ObservedSystem,
    policy: PolicyLike,
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
) -> Solution:
    """Return an interval that holds the value of `policy` with probability 1 - delta, drawing only its pairs."""
    return _run(simulator, {None: policy}, "evaluation", method, limits, options)[0]


def compare_policies(
    simulator: Simulator | Environment | Records | ObservedSystem,
    policies: Mapping[Hashable, PolicyLike],
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
) -> Comparison:
    """Return bounds on each policy and on their differences, from one set of samples and under one delta."""
    for keyword in ("resume", "checkpoint"):
        if getattr(options, keyword) is not None:
            raise ModelError(f"compare takes no {keyword}=. Call evaluate on each policy, with a share of delta.")
    first, found = _run(simulator, policies, "comparison", method, limits, options)
    if found is None:  # the run ended before it began
        return Comparison(dict.fromkeys(policies, first), first.delta, shared_samples=first.samples)
    names, solutions = list(policies), {}
    for number, name in enumerate(names):
        own = restated(first, found.answer(number)) if number else first
        status = "converged" if own.gap <= (limits.tol or -1) else first.status
        solutions[name] = replace(own, samples=found.samples(number), status=status, memory=None)
    ordered = [two for two in permutations(range(len(names)), 2) if len(names) <= _ALL_PAIRS or 0 in two]
    leads = found.leads(ordered)
    if first.criterion.minimize:  # a lead is in rewards, so with costs the two policies change places
        leads = {(k, j): lead for (j, k), lead in leads.items()}
    named = {(names[j], names[k]): lead for (j, k), lead in leads.items()}
    start = 0 if first.starts is None else int(first.starts[0])
    return Comparison(solutions, first.delta, start, named, first.samples)


def _run(
    simulator: Simulator | Environment | Records | ObservedSystem,
    policies: Mapping[Hashable, PolicyLike],
    purpose: str,
    method: LearnMethod | None,
    limits: Limits,
    options: RunOptions,
) -> tuple[Solution, AnyFindings | None]:
    """Return the first policy's solution, and the findings on all.

    The streams are keyed by `purpose`, by the policies and the runs that gave them, and by what is asked. So a policy
    that was learned, or that won a comparison or a rougher evaluation, is judged on fresh samples whatever the seed.
    """
    if not isinstance(simulator, Simulator | Environment | Records | ObservedSystem):
        check_source(simulator)
        raise ModelError(f"A policy is evaluated on an MDP, a Simulator or a Log, not on {kind_of(simulator)}.")
    learner = Auto() if method in (None, Auto.name) else method
    if not isinstance(learner, Auto):
        raise ModelError(f'method is {method!r}. On a simulator, only "auto" evaluates a policy.')
    criterion = options.discount if options.horizon is None else f"{options.horizon} steps at {options.discount or 1}"
    asked = limits.tol, options.delta or DELTA, criterion, limits.max_samples  # the rest only stop the same run
    origins = list(map(origin_of, policies.values()))
    purpose += " " + digest(origins, [float(x) if isinstance(x, Real) else x for x in asked])
    evaluation = _Evaluation(learner)
    solution = train(simulator, evaluation, limits, options, policies=policies, purpose=purpose)
    return solution, evaluation.latest[0] if evaluation.latest else None
