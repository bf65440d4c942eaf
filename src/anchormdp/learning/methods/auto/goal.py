"""What a run is to prove."""

from __future__ import annotations

import math
from dataclasses import dataclass

from anchormdp.core.policies import Policy
from anchormdp.learning.methods.auto.state import LearnerState


@dataclass(frozen=True, kw_only=True)
class Goal:
    tol: float | None = None
    max_loss: float | None = None
    max_samples: int | None = None
    policies: tuple[Policy, ...] = ()  # to bound; none, where the learner chooses
    evaluated: bool = False  # whether the upper bounds are on those policies too, and not on the optimum
    steered: bool = False  # whether the source reaches a pair only by way of others

    @property
    def by_default(self) -> bool:
        """Whether the default tol applies."""
        return self.tol is None and self.max_loss is None

    @property
    def loss_binds(self) -> bool:
        """Whether the loss is to be proved smaller than the gap."""
        return self.max_loss is not None and self.max_loss < (self.tol or math.inf)

    def width(self, state: LearnerState) -> float:
        """Return a gap that would meet the goal."""
        return state.tol if self.by_default else min(self.tol or math.inf, self.max_loss or math.inf)

    def distance(self, state: LearnerState) -> float:
        """Return the factor by which the bounds miss the goal. It is 1 or less once they meet it."""
        if self.by_default:
            return state.gap / state.tol if state.tol else math.inf if state.gap else 0.0
        return max(amount / most for amount, most in ((state.gap, self.tol), (state.loss, self.max_loss)) if most)
