"""The samples and the confidence statements on them, with delta shared out (docs/guarantee.md, step 1)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.learning.certificate.bellman import BoundSpec, Side
from anchormdp.learning.certificate.betting import BettingSequence
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSet
from anchormdp.learning.certificate.counts import Tally
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws

_BALLS, _BETS = 0.3, 0.35  # shares of delta: for the balls, and for the bets of each side


@dataclass(frozen=True)
class Evidence:
    questions: tuple[BoundSpec, ...]  # the optimist's and the pessimist's
    needed: Flags  # the pairs that the bounds depend on
    risk: float  # of each pair's ball
    tally: Tally
    ledgers: tuple[BettingSequence, ...]

    @classmethod
    def of(
        cls,
        declared: Declarations,
        criterion: Criterion,
        delta: float,
        saved: dict[str, np.ndarray],
        policy: Floats | None,
        evaluated: bool,
    ) -> Evidence:
        """The lower bound is on `policy`, if given. In an evaluation the upper bound is too, and not on the optimum."""
        space, alone = declared.space, policy if evaluated else None
        needed = np.ones(space.n_pairs, bool) if alone is None else alone > 0
        count = np.count_nonzero(needed)
        low, high = declared.reward_range or (None, None)
        optimist = BoundSpec(
            name="optimist",
            sign=1.0,
            space=space,
            discount=1.0 if criterion.discount is None else criterion.discount,
            policy=alone,
            best_reward=high,
            risk=_BETS * delta / (space.n_states if alone is None else count),  # one optimal policy's pairs suffice
        )
        worst = None if low is None else -low
        pessimist = replace(
            optimist, name="pessimist", sign=-1.0, policy=policy, best_reward=worst, risk=_BETS * delta / count
        )
        ledgers = tuple(BettingSequence.of(space, saved, question.name) for question in (optimist, pessimist))
        return cls((optimist, pessimist), needed, _BALLS * delta / count, Tally.of(declared, saved), ledgers)

    def saved(self) -> dict[str, np.ndarray]:
        optimist, pessimist = (ledger.saved(q.name) for q, ledger in zip(self.questions, self.ledgers, strict=True))
        return self.tally.saved() | optimist | pessimist

    def add(self, pairs: Ints, draws: Draws) -> Evidence:
        ledgers = tuple(
            ledger.add(self.tally, pairs, draws, question.sign, question.best_reward)
            for question, ledger in zip(self.questions, self.ledgers, strict=True)
        )
        return replace(self, tally=self.tally.add(pairs, draws), ledgers=ledgers)

    def along(self, references: list[Floats]) -> Evidence:
        """Score the batches to come along new references, one for each side."""
        return replace(self, ledgers=tuple(map(BettingSequence.along, self.ledgers, references)))

    def sides(self) -> list[Side]:
        ball = KLConfidenceSet(self.tally, self.risk)
        return [Side(q, self.tally, ball, ledger) for q, ledger in zip(self.questions, self.ledgers, strict=True)]
