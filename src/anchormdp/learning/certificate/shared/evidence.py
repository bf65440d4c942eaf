"""The robust Bellman operator where pairs share laws (docs/guarantee-shared-laws.md, step 3)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets, WorstCase
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.certificate.shared.laws import LawSets


@dataclass(frozen=True, kw_only=True)
class SharedDeclarations(Declarations):
    """The rules of a system: what follows each pair and outcome, and which law the pair's outcome has."""

    successor: Ints  # pairs by outcomes
    amount: Floats  # pairs by outcomes: the reward
    law: Ints  # by pair
    n_laws: int
    fixed_size: bool  # whether each law's number of observations was settled before any outcome was seen


@dataclass(frozen=True)
class SharedSets(KLConfidenceSets):
    """For each row, the set of its law. A row has an entry for each outcome, so a successor may be listed twice."""

    laws: LawSets
    law: Ints  # by row

    @classmethod
    def spread(cls, laws: LawSets, law: Ints, successor: Ints) -> SharedSets:
        """Return the sets of rows with these laws, and these successors by outcome."""
        ptr, complete = np.arange(len(law) + 1) * successor.shape[1], np.ones(len(law), bool)
        centre = laws.centre * np.isfinite(laws.radius)[:, None]  # as elsewhere, positive only where a move is sure
        return cls(ptr, successor.ravel(), centre[law].ravel(), laws.radius[law], complete, None, laws, law)

    def take(self, rows: Ints) -> SharedSets:
        return self.spread(self.laws, self.law[rows], self.successor.reshape(len(self.law), -1)[rows])

    def maximize(self, values: Floats, outside: Floats | float, target: Ints | int) -> WorstCase:
        bound, attained = self.laws.maximize(self.law, values.reshape(len(self.law), -1))
        return WorstCase(bound, attained.ravel(), np.zeros(len(bound)), np.broadcast_to(target, len(bound)))


@dataclass(frozen=True, kw_only=True)
class SharedBellman(RobustBellman):
    """The operator whose rewards depend on the outcome, so that one worst law is chosen for them and the next state."""

    amount: Floats  # by entry

    def row_bounds(self, vector: Floats, gain: float = 0.0, unseen: float | None = None) -> WorstCase:
        worst = self.sets.maximize(self.amount + self.discount * vector[self.sets.successor], -np.inf, 0)
        rounding = 8 * EPS * (self._largest + abs(vector).max()) + self.declared.rounding(self.pairs)
        return worst._replace(bound=worst.bound + rounding)

    @cached_property
    def _largest(self) -> Floats:
        return abs(self.amount).reshape(len(self.pairs), -1).max(axis=1)


@dataclass(frozen=True, kw_only=True)
class SharedEvidence:
    """The outcomes seen. The sets that they give hold every law with probability 1 - `delta`."""

    declared: SharedDeclarations
    criterion: Criterion
    delta: float
    counts: Floats  # laws by outcomes
    band: tuple[Floats, Floats] | None = None  # that earlier counts gave

    @cached_property
    def laws(self) -> LawSets:
        laws = LawSets.of(self.counts, self.delta, fixed_size=self.declared.fixed_size)
        return laws if self.band is None else laws.within(*self.band)

    def add(self, laws: Ints, draws: Draws) -> SharedEvidence:
        """Return the evidence with a batch added. Its rows belong to `laws`, and its successors are outcomes."""
        assert not (self.declared.fixed_size and self.counts.any()), "a set for a fixed size allows one look"
        counts = self.counts.copy()
        counts[np.repeat(laws, np.diff(draws.ptr)), draws.successors] += draws.counts
        return replace(self, counts=counts, band=(self.laws.low, self.laws.high))

    @property
    def discount(self) -> float:
        return 1.0 if self.criterion.discount is None else self.criterion.discount

    def of_measure(self, name: str) -> SharedEvidence:
        """Return the evidence on one measure. It has the same sets, and so adds no statement."""
        declared = self.declared.measures[name]
        assert isinstance(declared, SharedDeclarations)
        if self.criterion.kind == "average":  # in which an amount that is paid once has no place
            declared = replace(declared, terminal_value=None)
        return replace(self, declared=declared)

    def bellman(self, sign: float, policy: Floats | None = None) -> SharedBellman:
        """Return the operator for the rewards times `sign`: of `policy`, which is given by pair, or of the best one."""
        declared = self.declared
        pairs = np.arange(declared.space.n_pairs) if policy is None else np.flatnonzero(policy)
        amount = sign * declared.amount[pairs]
        return SharedBellman(
            declared=declared,
            sign=sign,
            discount=self.discount,
            pairs=pairs,
            policy=None if policy is None else policy[pairs],
            sets=SharedSets.spread(self.laws, declared.law[pairs], declared.successor[pairs]),
            reward=amount.max(axis=1) + declared.rounding(pairs),
            amount=amount.ravel(),
            unpaid=abs(amount).max(axis=1) + declared.rounding(pairs) == 0,
            end_values=declared.end_values(sign),
        )
