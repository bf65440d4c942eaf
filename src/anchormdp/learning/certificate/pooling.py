"""One bet on all the pairs of a fixed policy, in which their errors cancel (docs/guarantee.md, step 8)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.betting import MARGIN, Scores, WeightedSums, curvature

_LARGEST_STAKE = 0.9  # the proof needs any number below 1


@dataclass(frozen=True)
class PooledBet:
    """Each draw is staked in proportion to its pair's true occupancy, which is unknown but fixed by the policy."""

    policy: Floats  # the chance of each pair
    occupancy: Floats  # by pair: at least its true occupancy, from any start
    weight: Floats  # by pair: of each draw in the next batch, chosen before that batch
    sums: WeightedSums
    share: float  # of the risk that the side has for such bets

    @classmethod
    def open(cls, policy: Floats, occupancy: Floats, epochs: int, share: float) -> PooledBet:
        """Return a bet on the batches to come."""
        return cls(policy, occupancy, np.zeros(len(policy)), WeightedSums.empty(epochs, len(policy)), share)

    def add(self, pairs: Ints, scores: Scores) -> PooledBet:
        occupancy = self.occupancy[pairs]
        staked = (occupancy > 0) & np.isfinite(scores.reach)
        unit = np.where(staked, occupancy * np.where(staked, scores.reach, 1), 1)  # the largest stake for a weight of 1
        weight = np.where(staked, np.minimum(self.weight[pairs], _LARGEST_STAKE / unit), 0)
        return replace(self, sums=self.sums.add(pairs, scores, weight, curvature(weight * unit * scores.excess)))

    def bound(self, pairs: Ints, risk: float) -> tuple[Floats, Floats, float]:
        """Return a share θ and a number A for each pair, and an allowance.

        The sum of occupancy * (θ * true weighted mean - A) over the pairs is at most the allowance.
        """
        sums = self.sums
        weight = sums.weights[:, pairs].sum(0)
        scale = weight.max()
        total = sums.total[pairs] + sums.rounding[pairs] + self.occupancy[pairs] * sums.squares[pairs] * MARGIN
        return weight / scale, total / scale, float(-np.log(risk * self.share) / scale * MARGIN)
