"""Running any learner on any source: setting up, resuming, saving and failing."""

from __future__ import annotations

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Question, drive, solution_so_far
from anchormdp.core.files import PathLike
from anchormdp.core.limits import Limits
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.core.steps import Steps
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.errors import CheckpointError, LearningFailed, OutOfMemory
from anchormdp.learning.methods.task import Learner, Task
from anchormdp.learning.options import DELTA, RunOptions
from anchormdp.learning.resume import fingerprint
from anchormdp.learning.resume.checkpoint import Saver, Snapshot
from anchormdp.learning.resume.earlier_runs import earlier_runs, furthest, inherited, refusal
from anchormdp.learning.sources.opening import check_source, open_source
from anchormdp.learning.sources.sampler import Sampler
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.source import SampleSource
from anchormdp.model.mdp import MDP


def train(
    given: MDP | Simulator,
    learner: Learner,
    limits: Limits,
    options: RunOptions,
    *,
    evaluated: Floats | None = None,
    purpose: str = "",
) -> Solution:
    """Return what `learner` finds. `evaluated` is a policy, by pair, that is bounded alone.

    `purpose` keys the random streams together with the seed. A resumed run keeps both.
    """
    check_source(given)
    earlier = earlier_runs(options.resume, options.checkpoint)
    options = inherited(options, earlier)
    criterion, delta, alone = _criterion(options, given.minimize), options.delta or DELTA, evaluated is not None
    question = Question(space=given.space, criterion=criterion, method=learner.name, delta=delta, evaluated=alone)
    monitor = question.monitor(limits, options.progress)
    with closing(open_source(given, criterion, monitor, options)) as source:
        problem = fingerprint.describe(source, learner, question)
        origin, start = furthest(earlier, problem, options, purpose)
        notes = () if options.seed in (None, start.seed) else (f"A resumed run keeps its seed, {start.seed}.",)
        question = replace(question, notes=notes, value_range=_value_range(source.declared, criterion))
        if origin:
            source.restore(start.source)
            monitor.restore(start.iterations, start.samples, start.history, start.history_stride)
        task = Task(
            sampler=Sampler(source, monitor, start.seed, start.purpose or ("evaluation" if alone else "learning")),
            monitor=monitor,
            criterion=criterion,
            delta=delta,
            seed=start.seed,
            evaluated=alone,
            memory=dict(start.memory),
            model=source.model,
        )
        pairs = np.arange(given.n_pairs) if evaluated is None else np.flatnonzero(evaluated)
        return _Training(source, task, question, origin, start, options.checkpoint).run(learner, pairs)


def _criterion(options: RunOptions, costs: bool) -> Criterion:
    minimize = bool(costs if options.minimize is None else options.minimize)
    return Criterion(options.discount, horizon=options.horizon, minimize=minimize)


def _value_range(declared: Declarations, criterion: Criterion) -> tuple[float, float]:
    """Return the least and the most that the rewards allow a value to be, where that is simple to say."""
    if (
        criterion.kind in ("total", "finite")
        or declared.terminal.any()
        or declared.duration_range
        or not declared.listed
    ):
        return -np.inf, np.inf
    rewards, steps = np.asarray(declared.reward_range or declared.reward), 1 / (1 - (criterion.discount or 0))
    return steps * float(rewards.min()), steps * float(rewards.max())


class _Training:
    """One run, and the last point from which it can go on. `origin` names the earlier run, if `start` is of one."""

    def __init__(
        self, source: SampleSource, task: Task, question: Question, origin: str, start: Snapshot, path: PathLike | None
    ) -> None:
        self._source, self._task, self._question, self._monitor = source, task, question, task.monitor
        self._origin, self._start = origin, start
        self._mark(start.iterations, keep=True)
        self._saver = None if path is None else Saver(path, self._snapshot)

    def run(self, learner: Learner, pairs: Ints) -> Solution:
        """Return the solution of a learner that may draw `pairs`. An error keeps the samples so far."""
        try:
            return self._finish(drive(self._steps(learner, pairs), self._question, self._monitor))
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

    def _steps(self, learner: Learner, pairs: Ints) -> Steps:
        try:
            self._begin(pairs)
            with closing(learner.steps(self._task)) as steps:
                for step in steps:
                    if self._origin and self._monitor.iterations == self._start.iterations:
                        self._monitor.stop_if_done()
                    self._mark(self._monitor.iterations + 1)
                    yield step
        finally:
            self._source.mark()  # which counts the kept samples that the learner never asked for

    def _begin(self, pairs: Ints) -> None:
        """See that the source is the one that any earlier samples came from, and test it."""
        if reason := self._source.mismatch():
            self._saver = None
            raise refusal(self._origin, reason)
        if self._saver:
            self._saver.save()  # a path that cannot be written should cost no samples
            self._monitor.watch(self._saver.on_pulse)
        self._source.test(pairs)
        self._mark(self._start.iterations, keep=True)

    def _mark(self, iterations: int, *, keep: bool = False) -> None:
        """One assignment, so that Ctrl-C cannot part the learner's memory from the source's position."""
        self._marked = dict(self._task.memory), self._source.mark(keep=keep), self._monitor.samples, iterations

    def _snapshot(self) -> Snapshot:
        memory, position, samples, iterations = self._marked
        return replace(
            self._start,
            iterations=iterations,
            samples=samples,
            history=self._monitor.history,
            history_stride=self._monitor.stride,
            source=position(),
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
