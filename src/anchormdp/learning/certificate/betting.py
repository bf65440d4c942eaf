"""Upper bounds on single means, which do not pay for the number of successors (docs/guarantee.md, steps 3 and 4)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets
from anchormdp.learning.certificate.counts import Moments, TransitionCounts, spread
from anchormdp.learning.certificate.declarations import Declarations, most
from anchormdp.learning.certificate.draws import Draws

# The proof needs only stakes below 1, and shares of the risk that sum to 1 at most.
_STAKES = np.append([0.99, 0.9], 1 / (1 + 2.5 ** np.arange(20) / 3))  # down to 8e-8
_SHARES = np.maximum(0.15 * 0.83 ** np.arange(22), 0.012)  # small stakes suit long runs, which can afford a small share
_SHARES *= 0.999 / _SHARES.sum()
MARGIN = 1 + 1e-9  # covers the rounding of sums and products of positive terms
_UNDERFLOW = 2.0**-1022  # for each draw: more than the squares of tiny outcomes can lose


class Scores(NamedTuple):
    """A batch's outcomes along a reference, by pair. The guess and the reach were fixed before the batch."""

    size: Floats
    guess: Floats
    mean: Floats
    squares: Floats  # at least the sum of (outcome - guess)^2
    reach: Floats  # no outcome can pass the guess by more; infinite where the batch cannot be scored
    excess: Floats  # no outcome did pass it by more than this share of the reach
    rounding: Floats  # at least the rounding error of `mean`
    magnitude: Floats


def score(
    declared: Declarations,
    before: TransitionCounts,
    sets: KLConfidenceSets,
    pairs: Ints,
    draws: Draws,
    sign: float,
    reference: Floats,
    gain: float,
) -> Scores:
    """Return the scores of `sign * random reward - gain * duration + reference(next state)`.

    `before` and `sets` come from the earlier batches alone.
    """
    guess, outcome, within = before.mean(reference)[pairs], reference[draws.successors], np.zeros(len(draws.counts))
    top, bottom, magnitude = sets.top(reference)[pairs], -sets.top(-reference)[pairs], abs(reference).max()
    least_reach = (top - bottom) / 8  # so that no batch outweighs the others
    amounts = (
        (sign, declared.reward_range, before.reward, draws.reward_mean, draws.reward_scatter),
        (-gain, declared.duration_range, before.duration, draws.duration_mean, draws.duration_scatter),
    )
    random, drawn = False, np.zeros(len(pairs))
    for factor, ends, moments, mean, scatter in amounts:
        if ends is not None:
            assert mean is not None and scatter is not None
            guess, top = guess + factor * moments.mean[pairs], top + most(ends, factor)
            outcome, within, random = outcome + factor * mean, within + factor**2 * scatter, True
            drawn = drawn + abs(factor) * np.maximum.reduceat(abs(mean), draws.ptr[:-1])
    if declared.reward_range and declared.duration_range:  # the two may cancel, so the allowance goes by their sizes
        assert draws.cross_scatter is not None
        within = within * (1 + 8 * EPS * (draws.counts + 8)) - 2 * sign * gain * draws.cross_scatter
    magnitude = magnitude + abs(guess)
    reach = np.maximum(top - guess, least_reach) + 4 * EPS * (magnitude + abs(top))
    reach[(before.sizes[pairs] == 0) | ~(reach > 1e-12 * magnitude)] = np.inf

    size, mean, scatter = draws.row_moments(outcome, within)
    magnitude = magnitude + drawn
    relative = 8 * EPS * (np.diff(draws.ptr) + 64 + random * size)
    squares = (scatter + size * ((mean - guess) ** 2 + _UNDERFLOW)) * (1 + relative)
    rounding = relative * (magnitude + np.sqrt(squares / size))
    highest = np.maximum.reduceat(outcome + np.sqrt(np.maximum(within, 0) + _UNDERFLOW), draws.ptr[:-1])
    excess = np.clip((highest - guess + rounding) / reach * MARGIN, 0, 1)
    return Scores(size, guess, mean, squares, reach, excess, rounding, magnitude)


@dataclass(frozen=True)
class WeightedSums:
    """By pair: the sums that give a weighted mean of the outcomes, whose weights were fixed before their batches."""

    weights: Floats  # epochs by pairs: the sum of the draws' weights while each reference was in force
    total: Floats  # the sum of weight * outcome
    rounding: Floats  # at least the rounding error of `total`
    squares: Floats  # the sum of (weight * (outcome - guess))^2, each batch's times a factor of the bettor's

    @classmethod
    def empty(cls, epochs: int, n_pairs: int) -> WeightedSums:
        return cls(np.zeros((epochs, n_pairs)), *np.zeros((3, n_pairs)))

    def add(self, pairs: Ints, scores: Scores, weight: Floats, factor: Floats | float = 1.0) -> WeightedSums:
        """Return the sums with a batch added to the last epoch."""
        sums = WeightedSums(self.weights.copy(), self.total.copy(), self.rounding.copy(), self.squares.copy())
        sums.weights[-1, pairs] += scores.size * weight
        sums.total[pairs] += scores.size * weight * scores.mean
        sums.squares[pairs] += scores.squares * weight * weight * factor
        sums.rounding[pairs] += scores.size * weight * scores.rounding
        sums.rounding[pairs] += EPS * (abs(sums.total[pairs]) + sums.weights[-1, pairs] * scores.magnitude)
        return sums

    def over(self, epochs: int) -> WeightedSums:
        """Return the sums with empty epochs added, up to so many."""
        weights = np.pad(self.weights, ((0, epochs - len(self.weights)), (0, 0)))
        return WeightedSums(weights, self.total, self.rounding, self.squares)

    def grown(self, places: Ints, n_pairs: int) -> WeightedSums:
        parts = self.weights, self.total, self.rounding, self.squares
        return WeightedSums(*(spread(part, places, n_pairs) for part in parts))

    def shares(self, pairs: Ints) -> tuple[Floats, Floats]:
        """Return the weight that each of `pairs` has in all, and its shares of that by epoch."""
        weights = self.weights[:, pairs]
        weight = weights.sum(0)
        return weight, weights / np.where(weight > 0, weight, 1)


@dataclass(frozen=True)
class BettingSequence:
    """A confidence sequence for each pair's mean outcome. A draw weighs 1 / reach."""

    sums: WeightedSums
    excess: Floats  # by pair: the largest of the batches'

    @classmethod
    def empty(cls, n_pairs: int) -> BettingSequence:
        return cls(WeightedSums.empty(1, n_pairs), np.zeros(n_pairs))

    def add(self, pairs: Ints, scores: Scores) -> BettingSequence:
        excess = self.excess.copy()
        excess[pairs] = np.maximum(excess[pairs], scores.excess)
        return BettingSequence(self.sums.add(pairs, scores, 1 / scores.reach), excess)

    def bound(self, pairs: Ints, risk: Floats) -> Floats:
        """Return an upper bound on each pair's weighted mean, which ever fails with a chance of `risk` at most."""
        stake, cost = self._wealth_line(pairs, -np.log(risk))
        return self._mean_plus(pairs, (cost - np.log(risk)) / stake)

    def occupancy_bound(self, pairs: Ints, risk: float, price: float) -> Floats:
        """Return bounds that the true means pass by `price` at most, on average over one fixed distribution of pairs.

        That ever fails with a chance of `risk` at most, whatever the price (docs/guarantee.md, step 7).
        """
        priced = self.sums.weights[:, pairs].sum(0) * price  # a pure number, so the units of the rewards drop out
        usable = (priced > 1e-300) & (priced < 1e300)
        odds = -np.log(np.where(usable, priced, 1)) - np.log(risk) - 1
        stake, cost = self._wealth_line(pairs, np.full(len(pairs), -np.log(risk)))
        stake, cost = self._wealth_line(pairs, np.maximum(odds - np.log(stake), 1))
        return np.where(usable, self._mean_plus(pairs, (cost + odds - np.log(stake) + 1e-9) / stake), np.inf)

    def _wealth_line(self, pairs: Ints, log_odds: Floats) -> tuple[Floats, Floats]:
        """Return x and c such that the log wealth is at least x D - c, where D is the weighted sum of the errors.

        Any blend of the stakes gives such a line. This one is close where the log wealth is `log_odds`.
        """
        penalties = _STAKES**2 * curvature(_STAKES * self.excess[pairs, None]) * self.sums.squares[pairs, None]
        costs = penalties * MARGIN - np.log(_SHARES)
        needed = (costs + log_odds[:, None]) / _STAKES
        log_blend = np.maximum(_STAKES * (needed.min(1, keepdims=True) - needed), -700)
        blend = np.exp(log_blend)
        total = blend.sum(1)
        cost = (blend * np.where(log_blend > -700, costs + log_blend, 0)).sum(1) / total - np.log(total)
        return (blend * _STAKES).sum(1) / total, cost * MARGIN + 1e-9

    def _mean_plus(self, pairs: Ints, width: Floats) -> Floats:
        """Return each pair's weighted mean, with `width` added to its sum; infinity if it has no weight."""
        sums, weight = self.sums, self.sums.weights[:, pairs].sum(0)
        total = sums.total[pairs] + sums.rounding[pairs] + width + abs(width) * (MARGIN - 1)
        return np.divide(total, weight, out=np.full(len(pairs), np.inf), where=weight > 0)


def curvature(z: Floats) -> Floats:
    """Return at least (-ln(1 - z) - z) / z^2, for z in [0, 1). It rises from 1/2."""
    large = np.maximum(z, 0.01)
    return np.where(z < 0.01, 0.5 + z / 2.9, (-np.log1p(-large) - large) / large**2) * MARGIN


def mean_bound(moments: Moments, sizes: Floats, sign: float, best: float, risk: Floats) -> Floats:
    """Return an upper bound on `sign` times each pair's expected amount, given that this never exceeds `best`."""
    mean, scatter = sign * moments.mean, moments.scatter + sizes * _UNDERFLOW
    rounding = 4 * EPS * (sizes + 8) * (abs(mean) + np.sqrt(scatter / np.maximum(sizes, 1)))
    reach, n, penalties = (best - mean)[:, None], sizes[:, None], _STAKES**2 * curvature(_STAKES)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # With u = (bound - mean) / (best - bound), a stake refutes the bound where a u^2 - b u + c <= 0.
        spread = penalties * (scatter * (1 + 4 * EPS * (sizes + 8)))[:, None] / reach**2
        a, b, c = spread + penalties * n, _STAKES * n - 2 * spread, spread - np.log(risk[:, None] * _SHARES)
        u = 2 * c * MARGIN / (b + np.sqrt(b * b - 4 * a * c * MARGIN))
        u = np.where(u > 0, u, np.inf).min(1)
        return np.minimum(mean + rounding + (best - mean) / (1 + 1 / u), best)
