"""One end of an interval: its references, and the bets along them (docs/guarantee.md, steps 3 and 8)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.betting import BettingSequence, Scores
from anchormdp.learning.certificate.counts import spread
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.pooling import PooledBet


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
        epochs = len(self.gains) + 1
        bets = replace(self.bets, sums=self.bets.sums.over(epochs))
        pool = self.pool and replace(self.pool, sums=self.pool.sums.over(epochs))
        return Side(self.sign, np.vstack([self.references, reference]), np.append(self.gains, gain), bets, pool)

    def pooling(self, policy: Floats | None, occupancy: Floats, share: float, *, coupled: bool = False) -> Side:
        """Return the side with new upper bounds on its pooled bet's occupancy, or with a new bet on another policy."""
        if self.pool is not None and self.pool.is_on(policy):
            return replace(self, pool=replace(self.pool, occupancy=np.minimum(self.pool.occupancy, occupancy)))
        return replace(self, pool=PooledBet.open(policy, occupancy, len(self.gains), share, coupled))

    def add(self, pairs: Ints, scores: Scores) -> Side:
        return replace(self, bets=self.bets.add(pairs, scores), pool=self.pool and self.pool.add(pairs, scores))

    def grown(self, declared: Declarations, places: Ints) -> Side:
        space = declared.space
        references = np.pad(self.references, ((0, 0), (0, space.n_states + 1 - self.references.shape[1])), "edge")
        excess = spread(self.bets.excess, places, space.n_pairs)
        return Side(
            self.sign, references, self.gains, BettingSequence(self.bets.sums.grown(places, space.n_pairs), excess)
        )
