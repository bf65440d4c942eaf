"""What a learner is handed, and what it must offer."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from anchormdp.core.driver import Run
from anchormdp.core.steps import Steps

if TYPE_CHECKING:
    from anchormdp.learning.sources.sampler import Sampler
    from anchormdp.model.mdp import MDP


@dataclass(frozen=True, kw_only=True)
class Task:
    """One learning problem.

    A learner keeps all that it needs to go on in `memory`, and replaces entries (never changes them in place) just
    before each `yield`. That is what `resume=` and `checkpoint=` restore. One that starts with entries there first
    sets `run.last` to the step that they imply, and does not yield that step again.
    """

    sampler: Sampler
    run: Run
    seed: int
    memory: dict[str, np.ndarray] = field(default_factory=dict)
    model: MDP | None = None  # where the source is one; its probabilities are never for learning

    def rng(self, name: str) -> np.random.Generator:
        """Randomness of the learner's own. The same seed and name always start the same stream."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=tuple(name.encode())))


class Learner(Protocol):
    """A frozen dataclass of settings that can take steps."""

    @property
    def name(self) -> str: ...

    def steps(self, task: Task) -> Steps: ...
