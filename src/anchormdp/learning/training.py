"""Running any learner on any source: setting up, resuming, saving and failing."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question, drive, solution_so_far
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.core.steps import Steps
from anchormdp.learning.errors import CheckpointError, LearningFailed, OutOfMemory
from anchormdp.learning.methods.task import Learner, Task
from anchormdp.learning.options import DELTA, RunOptions
from anchormdp.learning.resume import fingerprint
from anchormdp.learning.resume.checkpoint import Saver, Snapshot
from anchormdp.learning.resume.earlier_runs import earlier_runs, furthest, inherited, refusal
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sources.declaring import check_declarations, value_range
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.given_policy import GivenPolicy
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.opening import check_source, open_source
from anchormdp.learning.sources.sampler import Sampler
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.source import SampleSource
from anchormdp.model.mdp import MDP
from anchormdp.model.system.observations import ObservedSystem


def train(
    given: MDP | Simulator | Environment | Records | ObservedSystem,
    learner: Learner,
    limits: Limits,
    options: RunOptions,
    *,
    policies: Mapping[Hashable, PolicyLike] | None = None,
    purpose: str = "",
) -> Solution:
    """Return what `learner` finds. Given `policies`, by the names that errors give them or None, it bounds those alone.

    `purpose` keys the random streams together with the seed. A resumed run keeps both.
    """
    check_source(given)
    earlier_objective = options.resume.objective if isinstance(options.resume, Solution) and given.measures else None
    given = given.with_objective(earlier_objective if options.objective is None else options.objective)
    earlier = earlier_runs(options.resume, options.checkpoint)
    options = inherited(options, earlier)
    minimize, delta = given.minimize if options.minimize is None else options.minimize, options.delta or DELTA
    criterion, alone = Criterion(options.discount, horizon=options.horizon, minimize=bool(minimize)), bool(policies)
    question = Question(space=given.space, criterion=criterion, method=learner.name, delta=delta, evaluated=alone)
    monitor = question.monitor(limits, options.progress)
    with closing(open_source(given, criterion, monitor, options, [run.problem for run in earlier.values()])) as source:
        check_declarations(source.declared, criterion)
        read = tuple(GivenPolicy(source.system, x, criterion.horizon, name) for name, x in (policies or {}).items())
        origin, start = furthest(earlier, fingerprint.describe(source, learner, question, read), options, purpose)
        if origin:
            source.restore(start.source)
            monitor.restore(start.iterations, start.samples, start.history, start.history_stride)
        question = replace(
            question,
            space=source.declared.space,
            objective=given.objective,
            value_range=value_range(source.declared, criterion),
            notes=() if options.seed in (None, start.seed) else (f"A resumed run keeps its seed, {start.seed}.",),
            details={} if source.declared.duration_range is None else {"timed": True},
        )
        task = Task(
            sampler=Sampler(
                source, monitor, start.seed, start.purpose or ("evaluation" if alone else "learning"), read
            ),
            monitor=monitor,
            criterion=criterion,
            delta=delta,
            seed=start.seed,
            policies=read,
            evaluated=alone,
            memory=dict(start.memory),
            model=source.model,
        )
        monitor.stand_on(task.unbounded(question.space.state_ptr[:-1]))
        return _Training(source, task, question, origin, start, options.checkpoint).run(learner)


class _Training:
    """One run, and the last point from which it can go on. `origin` names the earlier run, if `start` is of one."""

    def __init__(
        self, source: SampleSource, task: Task, question: Question, origin: str, start: Snapshot, path: PathLike | None
    ) -> None:
        self._source, self._task, self._question, self._monitor = source, task, question, task.monitor
        self._origin, self._start = origin, start
        self._mark(start.iterations, keep=True)
        self._saver = None if path is None else Saver(path, self._snapshot)

    def run(self, learner: Learner) -> Solution:
        """Return the solution of a learner. An error keeps the samples so far."""
        try:
            return self._finish(drive(self._steps(learner), self._question, self._monitor))
        except NotConverged as error:
            error.solution = self._finish(error.solution)
            raise
        except LearningFailed as error:
            self._attach_samples(error)
            raise
        except MemoryError as error:
            exhausted = OutOfMemory(f"There is not enough memory. {error}".strip())
            self._attach_samples(exhausted)
            raise exhausted from error
        except BaseException:
            self._save_quietly()
            raise

    def _attach_samples(self, error: LearningFailed) -> None:
        """Give the error the run so far as its solution, unless it has one."""
        if error.solution is None:
            self._save_quietly()
            error.solution = self._complete(solution_so_far(self._question, self._monitor, "failed", str(error)))

    def _steps(self, learner: Learner) -> Steps:
        try:
            self._begin()
            with closing(learner.steps(self._task)) as steps:
                for step in steps:
                    if self._origin and self._monitor.iterations == self._start.iterations:
                        self._monitor.stop_if_done()
                    self._mark(self._monitor.iterations + 1)
                    yield step
        finally:
            self._source.mark()  # which counts the kept samples that the learner never asked for

    def _begin(self) -> None:
        """See that the source is the one that any earlier samples came from, and test it."""
        if reason := self._source.mismatch() or self._other_policy():
            self._saver = None
            raise refusal(self._origin, reason)
        if self._saver:
            self._saver.save()  # a path that cannot be written should cost no samples
            self._monitor.watch(self._saver.on_pulse)
        space = self._question.space
        taken = [np.atleast_2d(policy.weights(space)).any(axis=0) for policy in self._task.policies]
        self._source.test(np.flatnonzero(np.any(taken, axis=0)) if taken else np.arange(space.n_pairs))
        self._mark(self._start.iterations, keep=True)

    def _policies(self) -> dict[str, np.ndarray]:
        """Return a digest of the given policies on the states found. The fingerprint covers only the starts."""
        declared = self._source.declared
        if declared.listed or not self._task.policies:
            return {}
        return {"policies": np.array(digest([policy.weights(declared.space) for policy in self._task.policies]))}

    def _other_policy(self) -> str | None:
        differs = self._origin and self._start.source.get("policies") != self._policies().get("policies")
        return "the policy differs in the states that were found" if differs else None

    def _mark(self, iterations: int, *, keep: bool = False) -> None:
        """One assignment, so that Ctrl-C cannot part the learner's memory from the source's position."""
        memory, policies = dict(self._task.memory), self._policies()
        self._marked = memory, policies, self._source.mark(keep=keep), self._monitor.samples, iterations

    def _snapshot(self) -> Snapshot:
        memory, policies, position, samples, iterations = self._marked
        return replace(
            self._start,
            iterations=iterations,
            samples=samples,
            history=self._monitor.history,
            history_stride=self._monitor.stride,
            source={**position(), **policies},
            memory=memory,
        )

    def _complete(self, solution: Solution) -> Solution:
        return self._source.annotate(replace(solution, memory=self._snapshot().arrays()))

    def _finish(self, solution: Solution) -> Solution:
        solution = self._complete(solution)
        try:
            if self._saver:
                self._saver.save()
        except CheckpointError as error:
            error.solution = solution
            raise
        return solution

    def _save_quietly(self) -> None:
        """Save on the way out with another error, which is the one to report."""
        with suppress(CheckpointError):
            if self._saver:
                self._saver.save()
