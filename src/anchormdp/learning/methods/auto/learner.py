"""The default learner: draw where it helps most, bound the policy from both sides, and repeat."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import ClassVar

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.checks import check_count
from anchormdp.core.policies import Policy
from anchormdp.core.space import Space
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.certificate.shared.evidence import SharedDeclarations
from anchormdp.learning.methods.auto import allocation, memory, stopping, tuning
from anchormdp.learning.methods.auto.answer import Findings
from anchormdp.learning.methods.auto.comparison import with_difference_stakes
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.logs.findings import LogFindings
from anchormdp.learning.methods.auto.rounds import last_review, review
from anchormdp.learning.methods.auto.shared.findings import SharedFindings
from anchormdp.learning.methods.auto.shared.rounds import shared_steps
from anchormdp.learning.methods.auto.sides import pairs_taken
from anchormdp.learning.methods.auto.stakes import with_stakes
from anchormdp.learning.methods.crossing import check_not_crossed
from anchormdp.learning.methods.task import Task

# The policies to bound, over the states found so far.
GivenPolicies = Callable[[Space], tuple[Policy, ...]]
AnyFindings = Findings | SharedFindings


@dataclass(frozen=True)
class Auto:
    """Finds a good policy, and certifies it from as few samples as it can.

    docs/guarantee.md has the proof.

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
    bounds_loss: ClassVar[bool] = True  # it can prove a loss smaller than the gap
    patience: int = field(default=10**7, compare=False)  # a resumed run may change it

    def __post_init__(self) -> None:
        object.__setattr__(self, "patience", check_count("patience", self.patience))

    def steps(
        self,
        task: Task,
        given: GivenPolicies | None = None,
        as_step: Callable[[AnyFindings], Step] = methodcaller("step"),
    ) -> Steps:
        """Yield `as_step` of each round's findings. With `given` policies, bound those and look for no other."""
        given, declared = given or (lambda _: ()), task.sampler.declared
        if isinstance(declared, SharedDeclarations):
            return (yield from shared_steps(task, declared, given(declared.space), as_step, self.patience))
        if task.sampler.fixed:
            yield as_step(LogFindings.of(task, given(declared.space)))
            return
        run, monitor = _Run(task, given), task.monitor
        if run.evidence.counts.sizes.any() and run.state.gap == np.inf:  # samples of format 1, or still no bounds
            run.review(final=False)
        monitor.stand_on(as_step(run.findings()))
        monitor.stop_if_done()
        while True:
            if run.reviewed:
                stopping.check(task, run.evidence, run.state, run.goal, self.patience)
            began, before, last = time.perf_counter(), monitor.samples, run.state
            n_states = task.sampler.space.n_states
            exhausted = not run.draw()
            if exhausted and run.reviewed:
                raise Stop("max_samples" if task.sampler.remaining == 0 else "finished")
            run.review(final=exhausted or task.sampler.remaining == 0)
            found = run.evidence.confined and task.sampler.space.n_states > n_states
            drawn = monitor.samples - before
            stuck = last.stuck + drawn if stopping.is_stuck(run.evidence, run.state, run.goal) else 0.0
            run.state = replace(run.state, stuck=stuck, growth=stopping.growth_after(last.growth, found, before))
            pace = (time.perf_counter() - began) / max(drawn, 1)
            left = stopping.seconds_left(monitor, run.state, run.goal, pace) if task.sampler.costly else None
            monitor.announce(left, stopping.growth_warning(run.evidence, run.state))
            memory.save(task.memory, run.evidence, run.state)
            yield as_step(run.findings())


def certify_counts(task: Task, draws: Draws, pairs: Ints) -> Answer:
    """Return bounds on the optimum and on the policy `pairs`, which may be fitted to these `draws` of every pair."""
    declared, space = task.sampler.declared, task.sampler.space
    evidence = Evidence.empty(declared, task.criterion, task.delta, np.ones(space.n_pairs, bool), 1)
    evidence = evidence.add(np.arange(space.n_pairs), draws)
    goal = Goal(tol=task.limits.tol, policies=(Policy(space, space.action[pairs]),))
    state = last_review(evidence, goal, lambda: None)
    check_not_crossed(task.delta, *state.interval())
    return Findings(evidence, state, goal).answer()


class _Run:
    """The evidence and the learner's state, as they change."""

    def __init__(self, task: Task, given: GivenPolicies) -> None:
        self._task, self._given, limits = task, given, task.limits
        policies = given(task.sampler.space)
        asked = {name: getattr(limits, name) for name in ("tol", "max_loss", "max_samples")}
        self.goal = Goal(**asked, policies=policies, evaluated=task.evaluated, steered=task.sampler.steered)
        self.evidence, self.state = memory.restore(task, self._needed(), max(len(policies), 1))
        self.reviewed = bool(self.evidence.counts.sizes.any())

    def findings(self) -> Findings:
        return Findings(self.evidence, self.state, self.goal)

    def draw(self) -> bool:
        """Add a round's samples to the evidence. Returns whether there were any."""
        sampler, fresh, before = self._task.sampler, allocation.first_sizes(self.evidence), self._task.sampler.samples
        # Where states not found yet have a bounded worth, only those that matter need to be explored.
        cost = self.state.needs.cost
        explores = self.evidence.declared.listed or self.evidence.confined or cost[fresh > 0].sum() >= cost.sum() / 20
        requests = allocation.next_requests(self.evidence, self.state, self.goal) if self.reviewed else [0 * fresh]
        requests[-1] = np.maximum(requests[-1], fresh * explores)
        grew = False
        for wanted in requests:  # the pairs that one finds come last in the next
            grew |= self._add(np.pad(wanted, (0, sampler.space.n_pairs - len(wanted))))
        # Where the bounds need every state, exploring costs far less than the rounds that would pass without it.
        thorough = self.evidence.confined and not self.goal.steered
        enough = (sampler.samples if thorough else before) + max(before / 4, tuning.LEAST_EXPLORED)
        for _ in range(tuning.MOST_LAYERS):
            if not (grew and explores and sampler.samples < enough):
                break
            newest = allocation.first_sizes(self.evidence)
            grew = self._add(newest)
            if thorough and not grew:
                grew = self._add(tuning.SECOND_LOOK * newest)
        return sampler.samples > before

    def review(self, *, final: bool) -> None:
        """Bound the policy anew. The first round is seen through whatever the time, so that there are bounds."""
        last, pulse = self.state, self._task.monitor.pulse if self.reviewed else lambda: None
        self.evidence, self.state = review(self.evidence, last, self.goal, pulse, final=final)
        self.reviewed = True
        for k in range(len(last.sides) // 2):
            lower, upper = self.state.interval(k)
            check_not_crossed(self._task.delta, np.maximum(lower, last.interval(k)[0]), upper)

    def _add(self, wanted: Floats) -> bool:
        """Ask for these draws, and add what comes. Returns whether that found new pairs."""
        sampler = self._task.sampler
        sizes = allocation.within(wanted, sampler.remaining)
        pairs, evidence = np.flatnonzero(sizes), with_stakes(self.evidence, self.state, self.goal, sizes)
        if not len(pairs):
            return False
        evidence = with_difference_stakes(evidence, self.state, sizes)
        batch = sampler.request(pairs, sizes[pairs])
        if batch.places is not None:
            self.goal = replace(self.goal, policies=self._given(sampler.space))
            evidence = evidence.grown(sampler.declared, batch.places, self._needed())
            self.state = self.state.grown(sampler.space, batch.places)
        self.evidence = evidence.add(batch.pairs, batch.draws) if len(batch.pairs) else evidence
        return batch.places is not None

    def _needed(self) -> Flags:
        if not self.goal.evaluated:
            return np.ones(self._task.sampler.space.n_pairs, bool)
        return np.any([pairs_taken(policy) > 0 for policy in self.goal.policies], axis=0)
