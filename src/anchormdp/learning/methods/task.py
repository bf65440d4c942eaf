"""What a learner is handed, and what it must offer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import Monitor
from anchormdp.core.policies import PolicyLike
from anchormdp.core.steps import Step, Steps
from anchormdp.learning.sources.given_policy import GivenPolicy
from anchormdp.learning.sources.sampler import Sampler
from anchormdp.model.mdp import MDP


@dataclass(frozen=True, kw_only=True)
class Task:
    """One learning problem.

    A learner keeps all that it needs to go on in `memory`, and replaces entries (never changes them in place) just
    before each `yield`. That is what `resume=` and `checkpoint=` restore. One that starts with entries there first
    gives `monitor.stand_on` the step that they imply, and does not yield that step again.
    """

    sampler: Sampler
    monitor: Monitor
    criterion: Criterion
    delta: float
    seed: int
    policies: tuple[GivenPolicy, ...] = ()  # those that are evaluated
    evaluated: bool = False  # whether the bounds are on given policies alone
    memory: dict[str, np.ndarray] = field(default_factory=dict)
    model: MDP | None = None  # where the source is one; its probabilities are never for learning

    @property
    def limits(self) -> Limits:
        return self.monitor.limits

    def unbounded(self, pairs: Ints) -> Step:
        """Return a step with this policy, and nothing proved of it."""
        return Step.unbounded(pairs, self.criterion.horizon, self.limits.tol)

    def rng(self, name: str) -> np.random.Generator:
        """Return randomness of the learner's own. The same seed and name always start the same stream."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=tuple(name.encode())))


class Learner(Protocol):
    """A method for `learn`: a frozen dataclass of settings, which a resumed run must share.

    The bounds in its steps reach the user unchecked, so they must come from a certificate. Unless it has a true
    `bounds_loss`, the user's `max_loss` reaches it as a `tol`.
    """

    @property
    def name(self) -> str: ...

    def steps(self, task: Task) -> Steps:
        """Draw from `task.sampler`, and yield a policy with its bounds after each round."""


class Proposer(Protocol):
    """A user's learner, which leaves the bounds to `Auto`. docs/learning.md describes the sampler that it gets."""

    def propose(self, sampler: Any, discount: float | None, rng: np.random.Generator, /) -> PolicyLike: ...


LearnMethod: TypeAlias = str | Learner | Proposer | Callable[[Any, float | None, np.random.Generator], PolicyLike]
