"""Telling better rules from worse ones by their scores: the objective first, then each limited measure."""

from __future__ import annotations

from typing import Generic, TypeVar

import numpy as np

from anchormdp.core.arrays import Floats

Candidate = TypeVar("Candidate")

# Heuristics. They decide which rule is found, never a bound.
_TIE = 1e-9  # scores that differ by less than this share count as equal
_KEPT = 8  # rules: where the best one's limits cannot be proved, the next is tried
_PRICE_STEP, _PRICE_RANGE = 1.15, 1e4


class Ranking(Generic[Candidate]):
    """The best rules so far. One that keeps the limits beats any that does not; of those, the nearest is the best.

    `floors` are the least scores that the limits allow, and `optimum` is the objective's score that none can beat.
    """

    def __init__(self, optimum: float, floors: Floats, sizes: Floats) -> None:
        self._optimum, self._floors, self._sizes = optimum, floors, sizes
        self._best: list[tuple[tuple[float, float], Candidate]] = []

    @property
    def best(self) -> list[Candidate]:
        return [candidate for _, candidate in self._best]

    @property
    def shortfall(self) -> float:
        """How far the best rule's objective is from the optimum, but no more than the objective's own size."""
        return float(np.fmin(abs(self._optimum - self._best[0][0][1]), self._sizes[0]))

    @property
    def is_optimal(self) -> bool:
        """Whether the best rule keeps the limits and earns the optimum."""
        return bool(self._best) and self._best[0][0] >= (0, self._optimum - _TIE * self._sizes[0])

    def key(self, scores: Floats) -> tuple[float, float]:
        """Return what rules are sorted by: minus the summed shares by which limits are missed, then the objective."""
        missed = np.maximum((self._floors - scores[1:]) / self._sizes[1:] - _TIE, 0)
        return -float(missed.sum()), float(scores[0])

    def no_worse(self, scores: Floats, other: Floats) -> bool:
        """Return whether `scores` are as good as `other`, up to rounding."""
        kept, objective = self.key(other)
        return self.key(scores) >= (kept, objective - _TIE * self._sizes[0])

    def offer(self, candidate: Candidate, scores: Floats) -> None:
        """Keep the rule if it is among the best. Of rules with the same scores, the first stays."""
        key = self.key(scores)
        if all(key != known for known, _ in self._best):
            self._best = sorted([*self._best, (key, candidate)], key=lambda entry: entry[0], reverse=True)[:_KEPT]

    def prices(self) -> Prices:
        """Return a first guess at the limits' prices."""
        return Prices(self._floors, self._sizes[0] / self._sizes[1:])


class Prices:
    """Lagrange multipliers that rise while a limit is broken and fall while it is kept, so a walk stays near it."""

    def __init__(self, floors: Floats, guess: Floats) -> None:
        self._floors, self._guess, self._prices = floors, guess, guess

    @property
    def weights(self) -> Floats:
        """The weight of each score in the Lagrangian."""
        return np.concatenate([[1.0], self._prices])

    def merit(self, scores: Floats) -> float:
        """Return the objective, less the price of what the limits are missed by."""
        return float(scores[0] - (self._prices * np.maximum(self._floors - scores[1:], 0)).sum())

    def adapt(self, scores: Floats) -> None:
        moved = self._prices * np.where(scores[1:] < self._floors, _PRICE_STEP, 1 / _PRICE_STEP)
        self._prices = np.clip(moved, self._guess / _PRICE_RANGE, self._guess * _PRICE_RANGE)
