"""One bet on all the pairs of a fixed policy, in which their errors cancel (docs/guarantee.md, step 8)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints
from anchormdp.learning.certificate.betting import MARGIN, Scores, WeightedSums, curvature
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets

_LARGEST_STAKE = 0.9  # the proof needs any number below 1


@dataclass(frozen=True)
class PooledBet:
    """Each draw is staked in proportion to its pair's true occupancy, which is unknown but fixed by the policy."""

    policy: Floats | None  # the chance of each pair; None for an optimal policy, which is unknown but fixed too
    occupancy: Floats  # by pair: at least its true occupancy, from any start
    weight: Floats  # by pair: of each draw in the next batch, chosen before that batch
    sums: WeightedSums
    share: float  # of the risk that a side has for such bets
    # By pair: the charge that lets this bet's wealth multiply that of the bet on the optimum. None if it never does.
    coupling: Floats | None = None
    couples: bool = False  # of the bet on the optimum: whether every bet placed after it has a coupling

    @classmethod
    def open(cls, policy: Floats | None, occupancy: Floats, epochs: int, share: float, coupled: bool) -> PooledBet:
        """Return a bet on the batches to come."""
        zeros = np.zeros(len(occupancy))
        bet = cls(policy, occupancy, zeros, WeightedSums.empty(epochs, len(zeros)), share)
        return replace(bet, couples=coupled) if policy is None else replace(bet, coupling=zeros if coupled else None)

    @property
    def scale(self) -> float:
        """The largest of the pairs' total weights."""
        return float(self.sums.weights.sum(0).max())

    def is_on(self, policy: Floats | None) -> bool:
        """Return whether the bet is on this policy, or with None on the optimum."""
        if self.policy is None or policy is None:
            return self.policy is policy
        return np.array_equal(self.policy, policy)

    def weights(self, pairs: Ints, scores: Scores) -> Floats:
        """Return the weight of each draw in a batch: as chosen, but no more than keeps its stake below 1."""
        return capped(self.weight[pairs], self._unit(pairs, scores))

    def add(self, pairs: Ints, scores: Scores) -> PooledBet:
        weight = self.weights(pairs, scores)
        factor = curvature(weight * self._unit(pairs, scores) * scores.excess)
        return replace(self, sums=self.sums.add(pairs, scores, weight, factor))

    def charged(self, pairs: Ints, scores: Scores, other_stake: Floats, product: Floats) -> PooledBet:
        """Return the bet with the coupling's charge for a batch.

        By pair, `other_stake` is at least the other bet's occupancy times its weight, and `product` at least the
        expected product of the two outcomes' deviations from their guesses.
        """
        assert self.coupling is not None
        coupling, weight = self.coupling.copy(), self.weights(pairs, scores)
        coupling[pairs] += scores.size * weight * (other_stake * np.where(weight > 0, product, 0))
        return replace(self, coupling=coupling)

    def log_odds(self, risk: float) -> float:
        """Return the log wealth that the bet stays below, given the side's risk. A coupling takes half of its share."""
        return float(-np.log(risk * self.share / (1 if self.coupling is None else 2)))

    def bound(self, pairs: Ints, risk: float) -> tuple[Floats, Floats, float]:
        """Return a share θ and a number A for each pair, and an allowance.

        The sum of occupancy * (θ * true weighted mean - A) over the pairs is at most the allowance.
        """
        sums, scale = self.sums, self.scale
        penalty = self.occupancy * sums.squares + (0 if self.coupling is None else self.coupling)
        total = sums.total + sums.rounding + penalty * MARGIN
        return sums.weights.sum(0)[pairs] / scale, total[pairs] / scale, self.log_odds(risk) / scale * MARGIN

    def _unit(self, pairs: Ints, scores: Scores) -> Floats:
        """Return the largest stake that a weight of 1 can make; 0 where the batch is not staked."""
        return self.occupancy[pairs] * np.where(np.isfinite(scores.reach), scores.reach, 0)


class OutcomeSum(NamedTuple):
    """An upper side's outcome plus a lower side's, in which a random reward cancels. Steps must take equal times."""

    references: Floats  # by state, all of which are listed: the sum of the two
    guesses: Floats  # by row of the batch: the sum of the two
    rounding: Floats  # by row

    @classmethod
    def of(cls, upper: Floats, lower: Floats, guesses: Floats) -> OutcomeSum:
        """Return the sum for two references, whose last entries are for states not found yet, and so are left out."""
        size = max(abs(upper).max(), abs(lower).max())
        return cls((upper + lower)[:-1], guesses, 8 * EPS * (size + abs(guesses)))

    @property
    def farthest(self) -> Floats:
        """By row: at least the distance of any outcome from the guess."""
        return np.maximum(self.references.max() - self.guesses, self.guesses - self.references.min()) + self.rounding

    def distance(self, rows: Ints, successors: Ints) -> Floats:
        """Return at least the distance from the guess of each of these outcomes."""
        return abs(self.references[successors] - self.guesses[rows]) + self.rounding[rows]

    def product(self, sets: KLConfidenceSets) -> Floats:
        """Return, by row, at least the expected product of the two outcomes' deviations from their guesses."""
        squares = sets.maximize(self.distance(sets.row, sets.successor) ** 2, self.farthest**2, 0).bound
        return squares / 4 * MARGIN + UNDERFLOW  # as u v <= (u + v)^2 / 4


def capped(weight: Floats, unit: Floats) -> Floats:
    """Return weights that keep each stake below 1, where a weight of 1 stakes `unit` at most; 0 where that is 0."""
    return np.where(unit > 0, np.minimum(weight, _LARGEST_STAKE / np.where(unit > 0, unit, 1)), 0)


def occupancy_of_optimum(with_bonus: Floats, optimum: Floats, bonus: float) -> float:
    """Return at least an optimal policy's occupancy of some states, from any start.

    By state, `with_bonus` is at least its value when those states pay `bonus` more, and `optimum` at most its value.
    """
    return max(float((with_bonus - optimum).max()), 0.0) / bonus * MARGIN
