"""Running any learner on a model or a simulator: setting up, resuming, saving and failing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count
from anchormdp.core.criterion import Criterion
from anchormdp.core.driver import Run
from anchormdp.core.errors import ModelError, NotConverged
from anchormdp.core.files import PathLike
from anchormdp.core.monitor import Progress
from anchormdp.core.progress import reporter
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Steps
from anchormdp.core.wording import count
from anchormdp.learning.errors import CheckpointError, LearningFailed, OutOfMemory
from anchormdp.learning.methods.task import Learner, Task
from anchormdp.learning.resume import fingerprint
from anchormdp.learning.resume.checkpoint import Saver, Snapshot
from anchormdp.learning.resume.earlier_runs import earlier_runs, origin_of, refusal
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.journal import Journal
from anchormdp.learning.sampling.probe import replay, spot_check
from anchormdp.learning.sampling.workers import make_workers
from anchormdp.learning.sources.sampler import Position, Sampler, stop_if_done
from anchormdp.learning.sources.simulator import Simulator, refuse_timed
from anchormdp.model.mdp import MDP

DELTA = 0.05
_REPLAY_SECONDS = 10.0  # that replaying may take whatever max_seconds is: without it, earlier bounds are not known


def train(
    source: MDP | Simulator,
    learner: Learner,
    *,
    evaluated: Floats | None = None,
    purpose: str = "",
    delta: float | None = None,
    seed: int | None = None,
    discount: float | None = None,
    minimize: bool | None = None,
    resume: Solution | PathLike | None = None,
    checkpoint: PathLike | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | Callable[[Progress], object] | None = None,
    **limits: Any,
) -> Solution:
    """Takes every keyword of `learn` but `method`. `evaluated` is a policy, by pair, that is bounded alone.

    `purpose` keys the random streams together with the seed. A resumed run keeps both.
    """
    _check_source(source)
    seed = None if seed is None else check_count("seed", seed, least=0)
    workers = None if workers is None else check_count("workers", workers)
    earlier = earlier_runs(resume, checkpoint)
    if resume is not None:
        then = earlier[origin_of(resume)].problem
        delta = then["delta"] if delta is None else delta
        discount = then["discount"] if discount is None else discount
        minimize = then["minimize"] if minimize is None else minimize
    criterion = Criterion(discount=discount, minimize=bool(source.minimize if minimize is None else minimize))
    if criterion.kind == "total":
        raise ModelError(
            "discount is 1, but samples cannot bound a total reward: one unseen transition could make it infinite. "
            "Give a discount below 1, or none for the long-run average."
        )
    source = source.under(criterion) if isinstance(source, Simulator) else source
    delta = DELTA if delta is None else delta
    alone = evaluated is not None
    run = Run(space=source.space, criterion=criterion, method=learner.name, delta=delta, evaluated=alone, **limits)
    pairs = np.arange(source.space.n_pairs) if evaluated is None else np.flatnonzero(evaluated)
    problem = fingerprint.describe(source, learner, run)
    for origin, snapshot in earlier.items():
        if reason := fingerprint.difference(snapshot.problem, problem):
            raise refusal(origin, reason)
    origin = max(earlier, key=lambda name: earlier[name].drawn, default="")
    if origin and seed not in (None, earlier[origin].seed):
        if resume is None:
            raise refusal(origin, f"seed was {earlier[origin].seed} and is now {seed}")
        run.notes.append(f"A resumed run keeps its seed, {earlier[origin].seed}.")
    with ExitStack() as stack:
        run.progress = stack.enter_context(reporter(progress))
        dispatcher = None
        if isinstance(source, Simulator):
            dispatcher = Dispatcher(stack.enter_context(closing(make_workers(source, workers, executor))))
        seed, purpose = (earlier[origin].seed, earlier[origin].purpose) if origin else (seed or 0, purpose)
        training = _Training(source, pairs, run, problem, seed, purpose, dispatcher, checkpoint)
        if origin:
            training.restore(origin, earlier[origin])
        return training.run(learner)


def _check_source(source: object) -> None:
    if not isinstance(source, MDP | Simulator):
        hint = " Wrap a step function: Simulator(step, states=..., actions=..., reward=...)." * callable(source)
        raise ModelError(f"Samples come from a Simulator or an MDP, not from a {type(source).__name__}.{hint}")
    if isinstance(source, MDP):
        refuse_timed(source)


class _Training:
    """One run, and the last point from which it can go on."""

    def __init__(
        self,
        source: MDP | Simulator,
        pairs: Ints,  # that may be drawn
        run: Run,
        problem: dict[str, Any],
        seed: int,
        purpose: str,
        dispatcher: Dispatcher | None,
        checkpoint: PathLike | None,
    ) -> None:
        self._source, self._run, self._problem, self._dispatcher = source, run, problem, dispatcher
        self._purpose, self._sampler = purpose, Sampler(source, run, seed, dispatcher, purpose)
        self._task = Task(sampler=self._sampler, run=run, seed=seed, model=source if isinstance(source, MDP) else None)
        self._pairs, self._probe = pairs, Counts.empty(source.reward is None)
        self._origin = ""
        self._mark(0)
        self._saver = None if checkpoint is None else Saver(checkpoint, self._snapshot)

    def restore(self, origin: str, earlier: Snapshot) -> None:
        run, journal = self._run, Journal(earlier.ahead, self._source.space.n_states)
        position = Position(earlier.samples, earlier.clipped, earlier.blocks, journal)
        self._sampler.restore(position)
        self._task.memory.update(earlier.memory)
        run.iterations, run.history, run.stride = earlier.iterations, list(earlier.history), earlier.history_stride
        self._origin, self._probe, self._marked = origin, earlier.probe, (earlier.memory, position, run.iterations)

    def run(self, learner: Learner) -> Solution:
        try:
            return self._finish(self._run.drive(self._steps(learner)))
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
            error.solution = self._complete(self._run.solution("failed", str(error)))

    def _steps(self, learner: Learner) -> Steps:
        restored = self._run.iterations
        try:
            self._start()
            with closing(learner.steps(self._task)) as steps:
                for step in steps:
                    if self._run.iterations == restored and self._origin:
                        stop_if_done(self._run)
                    self._mark(self._run.iterations + 1)
                    yield step
        finally:
            self._sampler.count_unclaimed()

    def _start(self) -> None:
        """Test the simulator, or see that it is the one that the earlier samples came from."""
        run, source = self._run, self._source
        if len(self._probe.pair) and (pair := replay(self._probe, self._redraw)) is not None:
            self._saver = None
            other = "That is another simulator, or another version of NumPy"
            raise refusal(self._origin, f"replayed draws differ in {source.space.describe(pair)}. {other}")
        if self._saver:
            self._saver.save()  # a path that cannot be written should cost no samples
            run.progress = partial(self._saver.on_pulse, run.progress)
        if isinstance(source, Simulator):
            self._probe = spot_check(source, self._draw, self._pairs, self._sampler.remaining, self._probe)
            memory, position, iterations = self._marked
            self._marked = memory, position._replace(samples=run.samples, clipped=self._sampler.clipped), iterations

    def _draw(self, request: Request) -> Counts:
        assert self._dispatcher is not None
        parts = []
        for counts in self._dispatcher.draw(request, self._run.pulse):
            parts.append(counts)
            self._sampler.count(counts)
        return Counts.joined(parts)

    def _redraw(self, request: Request) -> Counts:
        """These samples were counted when they were first drawn."""

        def pulse() -> None:
            if self._run.seconds > _REPLAY_SECONDS:
                self._run.pulse()

        assert self._dispatcher is not None
        return Counts.joined(list(self._dispatcher.draw(request, pulse)))

    def _mark(self, iterations: int) -> None:
        """One assignment, so that Ctrl-C cannot part the learner's memory from the streams' position."""
        self._marked = dict(self._task.memory), self._sampler.mark(), iterations

    def _snapshot(self) -> Snapshot:
        memory, position, iterations = self._marked
        return Snapshot(
            problem=self._problem,
            seed=self._task.seed,
            purpose=self._purpose,
            iterations=iterations,
            samples=position.samples,
            clipped=position.clipped,
            history=self._run.history,
            history_stride=self._run.stride,
            blocks=position.blocks,
            ahead=position.journal.contents(),
            probe=self._probe,
            memory=memory,
        )

    def _complete(self, solution: Solution) -> Solution:
        source, clipped = self._source, self._sampler.clipped
        solution = replace(solution, memory=self._snapshot().arrays())
        if isinstance(source, MDP) or not (source.clip or clipped):
            return solution
        note = (
            f"{count(clipped, source.amount)} in {count(solution.samples, 'sample')} had to be clipped to "
            f"{source.reward_range}. The bounds are those of the system with clipped {source.amount}s."
        )
        return replace(solution, notes=(*solution.notes, note), details={**solution.details, "clipped": clipped})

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
        """On the way out with another error, which is the one to report."""
        with suppress(CheckpointError):
            if self._saver:
                self._saver.save()
