"""The samples and the confidence statements on them, with delta shared out (docs/guarantee.md, step 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.learning.certificate.bellman import ReferenceBound, RobustBellman
from anchormdp.learning.certificate.betting import MARGIN, Scores, WeightedSums, mean_bound, score
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets
from anchormdp.learning.certificate.counts import Moments, TransitionCounts, spread
from anchormdp.learning.certificate.declarations import Declarations, Range, most
from anchormdp.learning.certificate.difference import DifferenceBet
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.pooling import OutcomeSum
from anchormdp.learning.certificate.side import Side

# Shares of delta. What is left goes to statements about one policy. Bets are split evenly among the sides.
_SETS, _AMOUNTS, _BETS_BY_PAIR = 0.15, 0.1, 0.2
# Where the upper side bounds the optimum, the lower side's risk for statements about one policy pays for all the pooled
# bets: on the optimum, on the first policy chosen, and ever less on the later ones. These shares sum to less than 1.
_OPTIMUM_POOL, _FIRST_POOL, _NEXT_POOL = 0.3, 0.5, 0.28
_DIFFERENCES = 0.25  # of each side's risk for such statements, where several policies are compared


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that a run has seen. Its statements hold together, at all times, with probability 1 - `delta`."""

    declared: Declarations
    criterion: Criterion
    delta: float
    needed: Flags  # by pair: whether a bound may depend on it
    counts: TransitionCounts
    sides: tuple[Side, ...]
    differences: tuple[DifferenceBet, ...] = ()  # each between the first of several policies and another

    def __post_init__(self) -> None:
        assert self.criterion.discount_rate is None, "no statement here covers a discount in continuous time"

    @classmethod
    def empty(
        cls, declared: Declarations, criterion: Criterion, delta: float, needed: Flags, intervals: int
    ) -> Evidence:
        """Return the evidence before any draw. Interval k has the sides 2k, for its upper end, and 2k + 1."""
        sides = tuple(Side.empty(declared, sign) for sign in (1.0, -1.0) * intervals)
        counts = TransitionCounts.empty(declared)
        return cls(declared=declared, criterion=criterion, delta=delta, needed=needed, counts=counts, sides=sides)

    def add(self, pairs: Ints, draws: Draws) -> Evidence:
        """Return the evidence with a batch added, whose rows belong to `pairs`."""
        past = self.declared, self.counts, self.sets
        scores = [score(*past, pairs, draws, side.sign, side.references[-1], side.gains[-1]) for side in self.sides]
        sides = tuple(side.add(pairs, own) for side, own in zip(self._charged(pairs, scores), scores, strict=True))
        counts = self.counts.add(pairs, draws)
        _check_min_probability(self.declared, counts)
        differences = tuple(self._with_batch(bet, pairs, draws, scores) for bet in self.differences)
        return replace(self, counts=counts, sides=sides, differences=differences)

    def grown(self, declared: Declarations, places: Ints, needed: Flags) -> Evidence:
        """Return the evidence over more states and pairs. `places` gives the new number of each old pair."""
        sides = tuple(side.grown(declared, places) for side in self.sides)
        return replace(self, declared=declared, needed=needed, counts=self.counts.grown(declared, places), sides=sides)

    def with_side(self, number: int, side: Side) -> Evidence:
        return self._with(sides=(*self.sides[:number], side, *self.sides[number + 1 :]))

    def with_difference(self, bet: DifferenceBet) -> Evidence:
        """Return the evidence with a bet on a difference placed, or changed."""
        assert self.can_pool_differences and min(bet.sides) < 2 <= max(bet.sides)
        return self._with(differences=(*(other for other in self.differences if other.sides != bet.sides), bet))

    def pooling_given(self, interval: int, policy: Floats, occupancy: Floats) -> Evidence:
        """Return the evidence with a pooled bet on both sides of an interval, which bounds this one policy for good."""
        evidence, share = self, 1 - _DIFFERENCES * self.can_pool_differences
        for number in (2 * interval, 2 * interval + 1):
            side = self.sides[number]
            assert side.pool is None or side.pool.is_on(policy)
            evidence = evidence.with_side(number, side.pooling(policy, occupancy, share))
        return evidence

    def pooling_chosen(self, policy: Floats, occupancy: Floats, *, coupled: bool) -> Evidence:
        """Return the evidence with the lower side's pooled bet on `policy`. A `coupled` one also bounds its loss.

        Once the bet on the optimum is placed, it settles that: the choice must not depend on its wealth.
        """
        optimum, side = self.sides[0].pool, self.sides[1]
        coupled = coupled and self.can_pool_optimum if optimum is None else bool(optimum.couples)
        share = _FIRST_POOL if side.pool is None else side.pool.share * _NEXT_POOL
        return self.with_side(1, side.pooling(policy, occupancy, share, coupled=coupled))

    def pooling_optimum(self, occupancy: Floats | None = None, *, coupled: bool = False) -> Evidence:
        """Return the evidence with the upper side's pooled bet on the optimum, and any new bounds on its occupancy."""
        assert self.can_pool_optimum and self.has_risk_for_optimum and len(self.sides) == 2
        occupancy = np.full(len(self.needed), self.most_steps) if occupancy is None else occupancy
        return self.with_side(0, self.sides[0].pooling(None, occupancy, _OPTIMUM_POOL, coupled=coupled))

    def of_measure(self, name: str) -> Evidence:
        """Return the evidence on one measure: the same sets and bounds on amounts, and no bet. It adds no statement."""
        declared, counts = replace(self.declared.measures[name], measures=self.declared.measures), self.counts
        if self.criterion.kind == "average":  # in which an amount that is paid once has no place
            declared = replace(declared, terminal_value=None, unseen_ends=declared.unseen_ends and (0.0, 0.0))
        if declared.reward is None:
            reward = (counts.measures or ())[list(declared.measures).index(name)]
        else:
            reward = Moments(declared.reward, np.zeros(counts.n_pairs))
        sides = Side.empty(declared, 1.0), Side.empty(declared, -1.0)
        measure = replace(self, declared=declared, counts=replace(counts, reward=reward), sides=sides, differences=())
        vars(measure).update(sets=self.sets, _risk=self._risk)
        return measure

    @cached_property
    def sets(self) -> KLConfidenceSets:
        return KLConfidenceSets.of(self.counts, self.declared, _SETS * self._risk)

    @property
    def discount(self) -> float:
        return 1.0 if self.criterion.discount is None else self.criterion.discount

    @property
    def most_steps(self) -> float:
        """At least the sum of a policy's occupancy, under the average or a discount."""
        return 1.0 if self.criterion.kind == "average" else MARGIN / (1 - self.discount)

    @property
    def can_pool_optimum(self) -> bool:
        """Whether an optimal policy is fixed before any draw, and its value is the sum of occupancy times reward."""
        declared = self.declared
        return declared.listed and self.criterion.kind in ("average", "discounted") and declared.duration_range is None

    @property
    def has_risk_for_optimum(self) -> bool:
        """Whether the bet on the optimum is placed, or may be: the lower side has spent only its first share."""
        optimum, chosen = self.sides[0].pool, self.sides[1].pool
        return optimum.is_on(None) if optimum else chosen is None or chosen.share == _FIRST_POOL

    @property
    def can_pool_differences(self) -> bool:
        """Whether several policies are bounded, and risk is set aside for the bets on their differences."""
        timed = self.declared.duration_range is not None
        return len(self.sides) > 2 and self.declared.listed and not timed and self.criterion.horizon is None

    @property
    def confined(self) -> bool:
        """Whether the bounds speak of the system confined to the states found, as nothing bounds the others' worth."""
        bounded = self.criterion.kind in ("discounted", "finite") and self.declared.reward_range is not None
        return not (self.declared.all_states_known or bounded)

    @property
    def policy_risk(self) -> float:
        """Each side's risk for statements about one policy."""
        random = self.declared.reward_range is not None or self.declared.duration_range is not None
        return (1 - _SETS - _BETS_BY_PAIR - _AMOUNTS * random) * self.delta / len(self.sides)

    @property
    def pooled_risk(self) -> float:
        """A pooled bet's risk for each start. Under the average, the worst recurrent class is the one that matters."""
        return self.policy_risk / (1 if self.criterion.kind == "average" else self.declared.space.n_states)

    @property
    def difference_risk(self) -> float:
        """The risk of each bet on a difference: there are two for every policy but the first."""
        return _DIFFERENCES * self.pooled_risk * len(self.sides) / (len(self.sides) - 2)

    def bellman(self, number: int, policy: Floats | None = None) -> RobustBellman:
        """Return a side's operator for `policy`, or over all needed pairs. Each row's bound holds by itself."""
        side, declared = self.sides[number], self.declared
        pairs = np.flatnonzero(self.needed if policy is None else policy > 0)
        sets, ends = self.sets.take(pairs), declared.reward_range
        risk = _BETS_BY_PAIR / len(self.sides) * self._risk[pairs]
        reward = side.sign * self.counts.reward.mean[pairs]
        if ends is not None:
            reward = self._amount_bound(self.counts.reward, pairs, ends, side.sign, at_end=0.0)
            if declared.instant_start:
                reward[pairs == 0] = 0.0
        duration = None
        if declared.duration_range is not None and self.criterion.kind == "average":
            timing = self.counts.duration, pairs, declared.duration_range
            duration = -self._amount_bound(*timing, -1.0, at_end=-1.0), self._amount_bound(*timing, 1.0, at_end=1.0)
        return RobustBellman(
            declared=declared,
            sign=side.sign,
            discount=self.discount,
            pairs=pairs,
            policy=None if policy is None else policy[pairs],
            sets=sets,
            reward=reward + declared.rounding(pairs),
            end_values=declared.end_values(side.sign),
            unpaid=declared.reward is not None and abs(declared.reward[pairs]) + declared.rounding(pairs) == 0,
            unseen_reward=None
            if ends is None or declared.all_states_known or self.confined
            else most(ends, side.sign) + float(np.max(declared.reward_error)),
            duration=duration,
            bets=self._along(side, side.bets.sums, pairs, sets, side.bets.bound(pairs, risk), 1.0),
        )

    def on_optimum(self, number: int, bellman: RobustBellman, price: float) -> RobustBellman:
        """Return a side's operator, sharpened for bounding the optimum alone: one optimal policy's pairs suffice.

        Under the average, any positive `price` is valid. The side must have no pooled bet on a given policy.
        """
        side, bets, kind = self.sides[number], bellman.bets, self.criterion.kind
        assert (side.pool is None or side.pool.is_on(None)) and bets is not None
        if not self.declared.listed or kind not in ("average", "discounted") or not price > 0:
            return bellman
        if kind == "average":
            sharper = side.bets.occupancy_bound(bellman.pairs, self.policy_risk, price)
        else:
            risk = np.full(len(bellman.pairs), self.policy_risk / self.declared.space.n_states)
            sharper, price = side.bets.bound(bellman.pairs, risk), 0.0
        mean = np.minimum(bets.mean, sharper + self._known_reward(side, bellman.pairs))
        return replace(bellman, bets=replace(bets, mean=mean), step_allowance=price)

    def pooled(self, number: int, bellman: RobustBellman) -> RobustBellman | None:
        """Return a side's operator with its pooled bet, if that has been placed on what the operator bounds."""
        side, pairs = self.sides[number], bellman.pairs
        if side.pool is None or not side.pool.sums.weights.any() or not self.declared.listed:
            return None
        policy = None if bellman.policy is None else spread(bellman.policy, pairs, len(self.needed))
        if not side.pool.is_on(policy):
            return None
        share, mean, allowance = side.pool.bound(pairs, self.pooled_risk)
        bellman = replace(bellman, pooled=self._along(side, side.pool.sums, pairs, bellman.sets, mean, share))
        if self.criterion.kind == "average":
            return replace(bellman, step_allowance=bellman.step_allowance + allowance)
        return replace(bellman, allowance=allowance)

    @property
    def shared_allowance(self) -> float:
        """How much less the loss is than the sum of the two sides' bounds, where both come from their pooled bets."""
        optimum, chosen = self.sides[0].pool, self.sides[1].pool
        if optimum is None or chosen is None or chosen.coupling is None or not optimum.scale * chosen.scale > 0:
            return 0.0
        return optimum.log_odds(self.pooled_risk) / max(optimum.scale, chosen.scale) / MARGIN

    def pooled_difference(
        self, bet: DifferenceBet, visits: Floats
    ) -> tuple[tuple[RobustBellman, RobustBellman], float]:
        """Return an operator for each side of the bet, and an allowance. Neither operator's bound holds alone.

        Their sum, with the allowance, is at least what the upper side's policy earns above the lower side's.
        """
        share, means, allowance = bet.bound(self.difference_risk, visits)

        def operator(number: int, sums: WeightedSums, mean: Floats) -> RobustBellman:
            side = self.sides[number]
            assert side.pool is not None
            bellman, sums = self.bellman(number, side.pool.policy), sums.over(len(side.gains))
            pairs = bellman.pairs
            return replace(bellman, pooled=self._along(side, sums, pairs, bellman.sets, mean[pairs], share[pairs]))

        upper, lower = map(operator, bet.sides, bet.sums, means)
        return (upper, lower), allowance

    def _with(self, **bets: Any) -> Evidence:
        """Return the evidence with other bets, and the same cached sets."""
        changed = replace(self, **bets)
        vars(changed).update({name: kept for name, kept in vars(self).items() if name not in bets})
        return changed

    def _charged(self, pairs: Ints, scores: list[Scores]) -> tuple[Side, ...]:
        """Return the sides, with a coupled bet charged for how its outcomes may go with those of the optimum's."""
        upper, lower = self.sides[:2]
        if upper.pool is None or lower.pool is None or lower.pool.coupling is None:
            return self.sides
        product = self._outcome_sum((0, 1), scores).product(self.sets.take(pairs))
        stake = upper.pool.occupancy[pairs] * upper.pool.weights(pairs, scores[0])
        return upper, replace(lower, pool=lower.pool.charged(pairs, scores[1], stake, product))

    def _with_batch(self, bet: DifferenceBet, pairs: Ints, draws: Draws, scores: list[Scores]) -> DifferenceBet:
        upper, lower = bet.sides
        epochs = len(self.sides[upper].gains), len(self.sides[lower].gains)
        return bet.add(pairs, draws, (scores[upper], scores[lower]), self._outcome_sum(bet.sides, scores), epochs)

    def _outcome_sum(self, numbers: tuple[int, int], scores: list[Scores]) -> OutcomeSum:
        assert self.declared.listed and self.declared.duration_range is None
        upper, lower = (self.sides[number].references[-1] for number in numbers)
        return OutcomeSum.of(upper, lower, scores[numbers[0]].guess + scores[numbers[1]].guess)

    @cached_property
    def _risk(self) -> Floats:
        """By pair: its share of delta. Pairs that are found get summable shares, in the order of their discovery."""
        if (place := self.declared.discovery) is not None:
            return self.delta * np.log1p(1 / (place + np.e)) / (np.log(place + np.e) * np.log(place + 1 + np.e))
        return np.full(len(self.needed), self.delta / max(int((self.needed & self.declared.uncertain).sum()), 1))

    def _amount_bound(self, moments: Moments, pairs: Ints, ends: Range, sign: float, at_end: float) -> Floats:
        """Return at least `sign` times each pair's expected amount, and `at_end` for a terminal state."""
        declared = self.declared
        statements = 2 * (bool(declared.reward_range) + bool(declared.duration_range) + declared.random_measures)
        own = Moments(moments.mean[pairs], moments.scatter[pairs])
        bound = mean_bound(
            own, self.counts.sizes[pairs], sign, most(ends, sign), _AMOUNTS / statements * self._risk[pairs]
        )
        return np.where(self.declared.terminal[self.declared.space.state[pairs]], at_end, bound)

    def _known_reward(self, side: Side, pairs: Ints) -> Floats | float:
        """Return the part of the reward that the bets leave out."""
        known = 0.0 if self.declared.reward is None else side.sign * self.declared.reward[pairs]
        return known + self.declared.rounding(pairs)

    def _along(
        self, side: Side, sums: WeightedSums, pairs: Ints, sets: KLConfidenceSets, mean: Floats, share: Floats | float
    ) -> ReferenceBound:
        mean = mean + share * self._known_reward(side, pairs)
        return ReferenceBound(mean, share, side.references, side.gains, sums.shares(pairs)[1], sets)


def _check_min_probability(declared: Declarations, counts: TransitionCounts) -> None:
    if declared.min_probability is None:
        return
    distinct = counts.by_pair(np.minimum(counts.counts, 1))
    for pair in np.flatnonzero(distinct * declared.min_probability > 1 + 1e-9)[:1]:
        raise ModelError(
            f"In {declared.space.describe(pair)}, {distinct[pair]:.0f} next states were seen, so they cannot each have "
            f"min_probability={declared.min_probability:g}. Declare a smaller one, and start afresh."
        )
