"""One bet on the difference of two fixed policies, in which their shared errors cancel (docs/guarantee.md, step 8)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import UNDERFLOW, Floats, Ints
from anchormdp.learning.certificate.betting import MARGIN, Scores, WeightedSums, curvature
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.pooling import OutcomeSum, capped


@dataclass(frozen=True)
class DifferenceBet:
    """Stakes one policy's upper side and another's lower side on the same draws, each by its true occupancy.

    The two outcomes are nearly opposite, so little is at stake where the occupancies are alike. Arrays of two rows, and
    tuples, have the upper side first.
    """

    sides: tuple[int, int]  # their numbers
    occupancy: Floats  # two rows by pair: at least the policy's true occupancy, from any start
    surplus: Floats  # two rows by pair: at least that occupancy less the other policy's, and not negative
    weight: Floats  # by pair: of each draw in the next batch, chosen before that batch
    sums: tuple[WeightedSums, WeightedSums]
    joint_squares: Floats  # by pair: as the sums' squares, for the sum of the two outcomes

    @classmethod
    def open(cls, sides: tuple[int, int], occupancy: Floats) -> DifferenceBet:
        """Return a bet on the batches to come."""
        zeros, sums = np.zeros(occupancy.shape[1]), WeightedSums.empty(1, occupancy.shape[1])
        return cls(sides, occupancy, occupancy, zeros, (sums, sums), zeros)

    @property
    def scale(self) -> float:
        """The largest of the pairs' total weights."""
        return float(self.sums[0].weights.sum(0).max())

    def narrowed(self, occupancy: Floats, surplus: Floats) -> DifferenceBet:
        """Return the bet with new upper bounds on the occupancies, and on how far each passes the other."""
        occupancy = np.minimum(self.occupancy, occupancy)
        return replace(self, occupancy=occupancy, surplus=np.clip(surplus, 0, np.minimum(self.surplus, occupancy)))

    def add(
        self, pairs: Ints, draws: Draws, scores: tuple[Scores, Scores], both: OutcomeSum, epochs: tuple[int, int]
    ) -> DifferenceBet:
        """Return the bet with a batch added, which the two sides have scored in these `epochs` of theirs."""
        reach, excess = np.array([own.reach for own in scores]), np.array([own.excess for own in scores])
        scored = np.isfinite(reach).all(0)
        alone, common = self.surplus[:, pairs] * np.where(scored, reach, 0), self.occupancy[:, pairs].min(0)
        together = common * both.farthest * scored
        weight = capped(self.weight[pairs], (together + alone.max(0)) * MARGIN)
        factor = curvature(weight * (together + (alone * excess).max(0)) * MARGIN)
        row = np.repeat(np.arange(len(pairs)), np.diff(draws.ptr))
        squares = np.bincount(row, draws.counts * (both.distance(row, draws.successors) ** 2 + UNDERFLOW))
        joint_squares = self.joint_squares.copy()
        joint_squares[pairs] += squares * weight * weight * factor
        upper, lower = (
            sums.over(count).add(pairs, own, weight, factor)
            for sums, own, count in zip(self.sums, scores, epochs, strict=True)
        )
        return replace(self, sums=(upper, lower), joint_squares=joint_squares)

    def bound(self, risk: float, visits: Floats) -> tuple[Floats, Floats, float]:
        """Return a share θ for each pair, two rows of numbers A, and an allowance.

        The sum of occupancy * (θ * true weighted mean - A), over both sides and all pairs, is at most the allowance.
        Any two rows of `visits` are valid, and the policies' occupancies are best.
        """
        squares, common = np.array([sums.squares for sums in self.sums]), self.occupancy.min(0)
        # Two bounds on each pair's penalty: a number, and a multiple of the occupancies.
        fixed = ((self.surplus * np.sqrt(squares)).max(0) + common * np.sqrt(self.joint_squares)) ** 2
        by_visit = self.occupancy * (squares + self.joint_squares / 4)
        is_fixed = fixed < (visits * by_visit).sum(0)
        totals = np.array([sums.total + sums.rounding for sums in self.sums]) + np.where(is_fixed, 0, by_visit) * MARGIN
        allowance = (fixed[is_fixed].sum() - np.log(risk)) * MARGIN
        return self.sums[0].weights.sum(0) / self.scale, totals / self.scale, float(allowance / self.scale)
