"""A solve's checkpoint: its latest vector, with what its method has tuned, tied to the model and the criterion."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.monitor import Monitor
from anchormdp.learning.errors import CheckpointError
from anchormdp.learning.resume.checkpoint import Saver, Snapshot, read
from anchormdp.learning.resume.fingerprint import difference
from anchormdp.learning.sampling.digests import digest
from anchormdp.model.system.recomputed import RecomputedDynamics
from anchormdp.planning.problem import Problem

_PURPOSE = "solve"


class Checkpoint:
    """Restores the `monitor`, `start` and `memory` from the file if there is one, and saves the run as it goes."""

    def __init__(self, path: PathLike, problem: Problem, criterion: Criterion, monitor: Monitor) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"checkpoint is {path!r}. It must be the path of a file.")
        self._problem, self._monitor = _describe(problem, criterion), monitor
        self._saver, self._saved = Saver(path, self._snapshot), False
        self._latest: tuple[Callable[[], Floats], Mapping[str, float], int] | None = None
        self.start: Floats | None = None
        self.memory: Mapping[str, float] = {}
        if os.path.exists(path):
            run = _earlier_run(path, self._problem)
            self.start = run.memory["vector"]
            self.memory = {name: entry.item() for name, entry in run.memory.items() if name != "vector"}
            monitor.restore(run.iterations, 0, run.history, run.history_stride)

    def keep(self, vector: Callable[[], Floats], memory: Mapping[str, float]) -> None:
        """Note the vector of the iteration that is about to be counted, and save it if that is due."""
        self._latest = vector, memory, self._monitor.iterations
        self._save(self._saver.save_if_due)

    def close(self) -> None:
        if self._saved:
            self._save(self._saver.save)
        self._latest = None

    def _save(self, save: Callable[[], None]) -> None:
        try:
            save()
        except CheckpointError as error:
            if not self._saved:
                raise
            warnings.warn(str(error), stacklevel=1)  # a disk that fills up must not cost the work done
        self._saved = True

    def _snapshot(self) -> Snapshot:
        assert self._latest is not None
        vector, memory, iterations = self._latest
        return Snapshot(
            problem=self._problem,
            seed=0,
            purpose=_PURPOSE,
            iterations=iterations,
            history=[record for record in self._monitor.history if record[0] <= iterations],
            history_stride=self._monitor.stride,
            memory={"vector": vector()} | {name: np.array(entry) for name, entry in memory.items()},
        )


def _describe(problem: Problem, criterion: Criterion) -> dict[str, str]:
    moves: object = problem.dynamics
    if isinstance(moves, RecomputedDynamics):  # functions have no digest, so their first block of moves stands in
        moves = moves.law, moves.context, next(moves.blocks())[2].indices
    return {
        "criterion": str(criterion),
        "actions": digest(problem.dynamics.state_ptr),
        "rewards": digest(problem.reward),
        "probabilities": digest(moves),
    }


def _earlier_run(path: PathLike, problem: dict[str, str]) -> Snapshot:
    advice = "It is left as it is. Give another path to start afresh."
    try:
        run = read(path)
    except ModelError as error:
        raise ModelError(f"The file {path} is damaged, or no checkpoint that this version reads. {advice}") from error
    if run.purpose != _PURPOSE or "vector" not in run.memory:
        raise ModelError(f"The file {path} is the checkpoint of a run that draws samples, not of solve. {advice}")
    if reason := difference(run.problem, problem):
        raise ModelError(f"The checkpoint {path} belongs to another problem: {reason}. {advice}")
    return run
