"""The samples and the confidence statements on them, with delta shared out (docs/guarantee.md, step 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.learning.certificate.bellman import ReferenceBound, RobustBellman
from anchormdp.learning.certificate.betting import BettingSequence, Scores, WeightedSums, mean_bound, score
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets
from anchormdp.learning.certificate.counts import Moments, TransitionCounts, spread
from anchormdp.learning.certificate.declarations import Declarations, Range, most
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.pooling import PooledBet

# Shares of delta. What is left goes to statements about one policy. Bets are split evenly among the sides.
_SETS, _AMOUNTS, _BETS_BY_PAIR = 0.15, 0.1, 0.2


@dataclass(frozen=True)
class Side:
    """The bets behind one end of an interval."""

    sign: float  # of the rewards: 1 for an upper bound and -1 for a lower one
    references: Floats  # epochs by states, and a last column for the states not found yet
    gains: Floats  # by epoch: what the reference charges for a unit of time
    bets: BettingSequence
    pool: PooledBet | None = None

    @classmethod
    def empty(cls, declared: Declarations, sign: float) -> Side:
        space = declared.space
        return cls(sign, np.zeros((1, space.n_states + 1)), np.zeros(1), BettingSequence.empty(space.n_pairs))

    def along(self, reference: Floats, gain: float) -> Side:
        """Return the side that scores the batches to come along a new reference, whose last entry is its largest."""
        bets = replace(self.bets, sums=self.bets.sums.with_new_epoch())
        pool = self.pool and replace(self.pool, sums=self.pool.sums.with_new_epoch())
        return Side(self.sign, np.vstack([self.references, reference]), np.append(self.gains, gain), bets, pool)

    def pooling(self, policy: Floats, occupancy: Floats, *, only: bool) -> Side:
        """Return the side with a pooled bet on `policy`, given new upper bounds on its occupancy.

        A bet on another policy than the last takes half of the risk that is left, unless it is the `only` one ever.
        """
        if self.pool is not None and np.array_equal(self.pool.policy, policy):
            return replace(self, pool=replace(self.pool, occupancy=np.minimum(self.pool.occupancy, occupancy)))
        assert self.pool is None or self.pool.share < 1
        share = 1.0 if only and self.pool is None else (self.pool.share if self.pool else 1.0) / 2
        return replace(self, pool=PooledBet.open(policy, occupancy, len(self.gains), share))

    def add(self, pairs: Ints, scores: Scores) -> Side:
        return replace(self, bets=self.bets.add(pairs, scores), pool=self.pool and self.pool.add(pairs, scores))

    def grown(self, declared: Declarations, places: Ints) -> Side:
        space = declared.space
        references = np.pad(self.references, ((0, 0), (0, space.n_states + 1 - self.references.shape[1])), "edge")
        excess = spread(self.bets.excess, places, space.n_pairs)
        return Side(
            self.sign, references, self.gains, BettingSequence(self.bets.sums.grown(places, space.n_pairs), excess)
        )


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that a run has seen. Its statements hold together, at all times, with probability 1 - `delta`."""

    declared: Declarations
    criterion: Criterion
    delta: float
    needed: Flags  # by pair: whether a bound may depend on it
    counts: TransitionCounts
    sides: tuple[Side, ...]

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
        sides = tuple(
            side.add(pairs, score(*past, pairs, draws, side.sign, side.references[-1], side.gains[-1]))
            for side in self.sides
        )
        counts = self.counts.add(pairs, draws)
        _check_min_probability(self.declared, counts)
        return replace(self, counts=counts, sides=sides)

    def grown(self, declared: Declarations, places: Ints, needed: Flags) -> Evidence:
        """Return the evidence over more states and pairs. `places` gives the new number of each old pair."""
        sides = tuple(side.grown(declared, places) for side in self.sides)
        return replace(self, declared=declared, needed=needed, counts=self.counts.grown(declared, places), sides=sides)

    def with_side(self, number: int, side: Side) -> Evidence:
        changed = replace(self, sides=(*self.sides[:number], side, *self.sides[number + 1 :]))
        vars(changed).update({name: kept for name, kept in vars(self).items() if name != "sides"})  # the cached sets
        return changed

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
        measure = replace(self, declared=declared, counts=replace(counts, reward=reward), sides=sides)
        vars(measure).update(sets=self.sets, _risk=self._risk)
        return measure

    @cached_property
    def sets(self) -> KLConfidenceSets:
        return KLConfidenceSets.of(self.counts, self.declared, _SETS * self._risk)

    @property
    def discount(self) -> float:
        return 1.0 if self.criterion.discount is None else self.criterion.discount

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

        Under the average, any positive `price` is valid. A side that is used this way must have no pooled bet.
        """
        side, bets, kind = self.sides[number], bellman.bets, self.criterion.kind
        assert side.pool is None and bets is not None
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
        """Return a side's operator with its pooled bet, if that has been placed on the operator's policy."""
        side, pairs = self.sides[number], bellman.pairs
        if side.pool is None or not side.pool.sums.weights.any() or bellman.policy is None or not self.declared.listed:
            return None
        if not np.array_equal(side.pool.policy[pairs], bellman.policy):
            return None
        average = self.criterion.kind == "average"
        share, mean, allowance = side.pool.bound(pairs, self.pooled_risk)
        pooled = self._along(side, side.pool.sums, pairs, bellman.sets, mean, share)
        return replace(bellman, pooled=pooled, step_allowance=allowance * average, allowance=allowance * (not average))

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
