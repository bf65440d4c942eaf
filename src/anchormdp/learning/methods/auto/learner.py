"""The default learner: draw where the gap is made, plan from both sides, and repeat."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.learning.certificate.bellman import Side, one_hot
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import stopping
from anchormdp.learning.methods.auto.allocation import blame, next_sizes, within
from anchormdp.learning.methods.auto.answer import answer
from anchormdp.learning.methods.auto.search import search
from anchormdp.learning.methods.auto.state import LearnerState
from anchormdp.learning.methods.crossing import check_not_crossed
from anchormdp.learning.methods.pacing import BUDGET
from anchormdp.learning.methods.task import Task

_FIRST_BATCH = 16
_EPOCH_GROWTH = 1.4  # of the samples, between one reference and the next
_MODEL_PATIENCE, _MODEL_BUDGET = 100, 10**15  # a run on a known model goes further, since its draws cost nothing
_MOST_SAMPLES = 2**53  # counts are exact up to here


@dataclass(frozen=True)
class Auto:
    """Certifies a policy from as few samples as it can. docs/guarantee.md has the argument.

    Parameters
    ----------
    patience : int
        The samples spent looking for a rare transition before a run is called stalled.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_pairs([0, 0, 1], [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]], [0, 0, 1])
    >>> am.learn(mdp, method=am.methods.Auto(), tol=0.1).policy.tolist()
    [1, 0]
    """

    name: ClassVar[str] = "auto"
    planner_name: ClassVar[str] = "auto"  # the planner that it stands for in `solve`
    patience: int = field(default=10**7, compare=False)  # a resumed run may change it

    def __post_init__(self) -> None:
        object.__setattr__(self, "patience", check_count("patience", self.patience))

    def steps(self, task: Task, policy: Floats | None = None, dress: Callable[[Step], Step] = lambda s: s) -> Steps:
        """Given a `policy`, as the chance of each pair, certify that one and look for no other.

        `dress` may add to each step, including the one that a resumed run starts from.
        """
        monitor, sampler = task.monitor, task.sampler
        if policy is not None:
            sampler.keep_apart_from(policy)
        evidence, standing = _evidence(task, task.memory, policy), LearnerState.of(task.memory)
        if standing is not None:
            monitor.stand_on(dress(_step(task, evidence, standing)))
            monitor.stop_if_done()
        elif policy is not None:
            monitor.stand_on(dress(task.unbounded(chosen_pairs(sampler.space, policy))))
        while True:
            wanted = np.maximum(_FIRST_BATCH - evidence.tally.sizes, 0) * evidence.needed  # a limit may have cut it
            if standing is not None and not wanted.any():
                self._check(task, standing, proposed=policy is not None and not task.evaluated)
                excess = 1 - 0.997 * stopping.target(monitor, standing) / standing.gap
                wanted = next_sizes(standing.blame, evidence.tally.sizes, excess)
            sizes, began = within(wanted, sampler.remaining), time.perf_counter()
            pairs, drawn = np.flatnonzero(sizes), int(sizes.sum())
            if not drawn:
                raise Stop("max_samples")
            evidence = evidence.add(*sampler.request(pairs, sizes[pairs])[:2])
            evidence, standing = _review(task, evidence, standing, drawn)
            step, pace = dress(_step(task, evidence, standing)), (time.perf_counter() - began) / drawn
            monitor.announce(stopping.seconds_left(monitor, standing, pace) if sampler.costly else None)
            task.memory.update(evidence.saved() | standing.saved())
            yield step

    def _check(self, task: Task, standing: LearnerState, *, proposed: bool) -> None:
        """Raise `Stop` where more samples would be wasted."""
        monitor, free = task.monitor, not task.sampler.costly
        patience, budget = (self.patience * _MODEL_PATIENCE, _MODEL_BUDGET) if free else (self.patience, BUDGET)
        if proposed and (stop := stopping.falls_short(monitor, standing)):
            raise stop
        if standing.stuck >= patience:
            raise stopping.stalled(standing)
        limited = task.limits.max_samples is not None or task.limits.max_seconds is not None
        if not limited and (stop := stopping.over_budget(monitor, standing, budget, patience)):
            raise stop
        if monitor.samples * 3 > _MOST_SAMPLES:
            raise Stop("precision", f"More than {_MOST_SAMPLES:.0e} samples cannot be counted exactly. Loosen tol.")


def certify_counts(task: Task, draws: Draws, pairs: Ints) -> Answer:
    """Bounds that hold the optimum and the policy `pairs`, from `draws` of every pair. The policy may use them."""
    space = task.sampler.space
    evidence = _evidence(task, {}, one_hot(space, pairs)).add(np.arange(space.n_pairs), draws)
    optimist, pessimist = search(evidence.sides(), list(np.zeros((2, space.n_states))), lambda: None, tight=True)
    lower, upper = -pessimist.bound, optimist.bound
    check_not_crossed(task.delta, lower, upper)
    return answer(evidence, pairs, lower, upper, task.limits.tol or float((upper - lower).max()))


def _evidence(task: Task, saved: dict[str, np.ndarray], policy: Floats | None) -> Evidence:
    return Evidence.of(task.sampler.declared, task.criterion, task.delta, saved, policy, task.evaluated)


def _review(task: Task, evidence: Evidence, last: LearnerState | None, drawn: int) -> tuple[Evidence, LearnerState]:
    """Plan on both sides, and keep the best bounds so far: they all hold together."""
    space, sides, samples = task.sampler.space, evidence.sides(), evidence.tally.sizes.sum()
    vectors = np.zeros((2, space.n_states)) if last is None else last.vectors
    near = last is None or last.gap < 1.6 * stopping.target(task.monitor, last) or task.sampler.remaining == 0
    pulse = task.monitor.pulse if last else lambda: None  # the first round is seen through, so that there are bounds
    optimist, pessimist = backups = search(sides, list(vectors), pulse, tight=near)
    pairs, lower, upper = chosen_pairs(space, pessimist.policy), -pessimist.bound, optimist.bound
    if last is not None:
        upper = np.minimum(upper, last.upper)
        check_not_crossed(task.delta, last.lower, upper)
        if (upper - last.lower).max() < (upper - lower).max():
            pairs, lower = last.pairs, last.lower
    check_not_crossed(task.delta, -pessimist.bound, upper)
    fault = blame(sides, backups, pulse)
    standing = LearnerState(
        pairs=pairs,
        lower=lower,
        upper=upper,
        vectors=np.array([optimist.vector, pessimist.vector]),
        blame=fault.by_pair,
        noise=fault.noise,
        **stopping.value_scale(evidence, pessimist.policy, fault.visits[1])._asdict(),
        stuck=0.0,
        epoch_start=0.0 if last is None else last.epoch_start,
    )
    idle = fault.noise <= standing.gap / 4 and standing.gap - fault.noise > stopping.target(task.monitor, standing)
    if idle and task.criterion.kind == "average" and stopping.separated(evidence, fault):
        standing = replace(standing, stuck=drawn + (0.0 if last is None else last.stuck))
    if samples >= _EPOCH_GROWTH * standing.epoch_start:
        evidence = evidence.along(list(map(_reference, sides, standing.vectors)))
        standing = replace(standing, epoch_start=samples)
    return evidence, standing


def _step(task: Task, evidence: Evidence, standing: LearnerState) -> Step:
    lower, upper, tol = standing.lower, standing.upper, stopping.target(task.monitor, standing)
    full = partial(answer, evidence, standing.pairs, lower, upper, tol)
    return Step(float(lower.min()), float(upper.max()), standing.gap, tol, full)


def _reference(side: Side, vector: Floats) -> Floats:
    """A forecast of the side's final vector: a few backups on the counts take most of the bias out of this one."""
    question, first = side.question, side.question.space.state_ptr[:-1]
    for _ in range(3):
        estimate = side.estimate(vector)
        if question.policy is None:
            vector = question.sign * np.maximum.reduceat(question.sign * estimate, first)
        else:
            vector = np.add.reduceat(question.policy * estimate, first)
    return question.discount * (vector - vector.max())
