"""What the learner knows after a round, beside the evidence itself."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.space import Space
from anchormdp.learning.certificate.counts import spread


@dataclass(frozen=True, kw_only=True)
class SideState:
    """One end of an interval."""

    bound: Floats  # by state, in the side's own sign: the least so far
    vector: Floats  # where the next search starts
    gain: float = 0.0
    visits: Floats  # by pair: expected in the worst case
    step_width: float = 0.0  # the mean width of the pairs' bounds over those visits
    occupancy_at: float = 0.0  # the samples drawn when the pooled bet's occupancy was last bounded
    occupancy_gap: float | None = None  # and, for the bet on the optimum, the gap at that time

    @classmethod
    def empty(cls, space: Space) -> SideState:
        n_states = space.n_states
        return cls(bound=np.full(n_states, np.inf), vector=np.zeros(n_states), visits=np.zeros(space.n_pairs))

    def grown(self, space: Space, places: Ints) -> SideState:
        """Return the state over more states and pairs. The bounds start afresh, as they may have spoken of fewer."""
        vector = np.pad(self.vector, (0, space.n_states - len(self.vector)), "median")
        visits = spread(self.visits, places, space.n_pairs)
        return replace(self, bound=np.full(space.n_states, np.inf), vector=vector, visits=visits)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """By pair: why the next round might draw it."""

    cost: Floats  # its part of the gap, or of the loss
    doubt: Floats  # in proportion to the draws that would improve the policy most
    suspect: Flags  # whether it would spoil a narrower bound, though the worst case avoids it now
    unsettled: Flags  # whether the bounds cannot close before its successors are all known

    @classmethod
    def none(cls, n_pairs: int) -> Needs:
        zeros = np.zeros(n_pairs)
        return cls(cost=zeros, doubt=zeros, suspect=zeros > 0, unsettled=zeros > 0)


@dataclass(frozen=True, kw_only=True)
class Growth:
    """A stretch of rounds in which new states keep turning up."""

    since: float  # the samples drawn when it began
    rounds: float = 1.0  # that found states
    quiet: float = 0.0  # the rounds since the last of them


@dataclass(frozen=True, kw_only=True)
class LearnerState:
    """The bounds so far, and what the next round goes by."""

    sides: tuple[SideState, ...]  # as in the evidence
    needs: Needs
    actions: Ints | None = None  # the policy that the learner chose, if it was free to
    gap: float = math.inf  # the widest interval that accuracy is owed for
    loss: float = math.inf  # at least what the policy loses there, and at most the gap
    tol: float = 0.0  # the default, at the size that the values are proved to have
    noise: float = 0.0  # how much of the gap the widths of the pairs' bounds explain
    forecast: float = 0.0  # about the samples that a gap of 1 would take; 0 where that is not known
    stuck: float = 0.0  # the samples drawn since the bounds were last seen to be able to close
    advantages_at: float | None = None  # the samples at which bounds on the advantages are next worth a try
    surplus_at: float | None = None  # the samples at which the policies' occupancies are next worth comparing
    growth: Growth | None = None  # while states are being found that the bounds cannot do without
    epoch_start: float = 0.0  # the samples drawn when the references were last renewed

    @classmethod
    def empty(cls, space: Space, intervals: int) -> LearnerState:
        return cls(sides=(SideState.empty(space),) * 2 * intervals, needs=Needs.none(space.n_pairs))

    def grown(self, space: Space, places: Ints) -> LearnerState:
        """Return the state over more states and pairs, for which the policy and its bounds must be found again."""
        sides, needs = tuple(side.grown(space, places) for side in self.sides), Needs.none(space.n_pairs)
        return LearnerState(sides=sides, needs=needs, tol=self.tol, epoch_start=self.epoch_start)

    def interval(self, number: int = 0) -> tuple[Floats, Floats]:
        """Return the lower and the upper bounds."""
        return 0 - self.sides[2 * number + 1].bound, self.sides[2 * number].bound
