"""Failures in mid-run, which must not cost the samples drawn so far."""

from __future__ import annotations

from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution


class LearningFailed(ModelError):
    """`solution` has the status "failed" and valid bounds, and `learn(resume=...)` goes on from it."""

    solution: Solution | None = None


class SimulatorError(LearningFailed):
    """The simulator broke its declaration, raised an exception, or could not be run."""


class CheckpointError(LearningFailed, OSError):
    """A checkpoint could not be written. The last good one is still in place."""


class OutOfMemory(LearningFailed, MemoryError):
    """The run needed more memory than it could have."""


class BoundsCrossed(ModelError):
    """The samples contradict each other. It carries no solution, since the run's earlier bounds are as doubtful."""
