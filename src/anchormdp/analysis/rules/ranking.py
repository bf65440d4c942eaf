"""Telling better rules from worse ones by their scores: the objective first, then each limited measure."""

from __future__ import annotations

from typing import Generic, TypeVar

import numpy as np

from anchormdp.core.arrays import Floats

Candidate = TypeVar("Candidate")
Key = tuple[float, float]

# Heuristics. They decide which rule is found, never a bound.
_TIE = 1e-9  # scores that differ by less than this share count as equal
_KEPT = 8  # rules: where the best one's limits cannot be proved, the next is tried
_ROOM = 1e-6  # a limit that is kept by this share can be proved
_PRICE_STEP, _PRICE_RANGE = 1.15, 1e4


class Ranking(Generic[Candidate]):
    """The best rules so far. One that keeps the limits beats any that does not; of those, the nearest is the best.

    `floors` are the least scores that the limits allow, and `optimum` is the objective's score that none can beat.
    `sizes` are the scores' scales, and `prices` those of the limits at the optimum.
    """

    def __init__(self, optimum: float, floors: Floats, sizes: Floats, prices: Floats) -> None:
        self._optimum, self._floors, self._sizes = optimum, floors, sizes
        self._guess = np.where((prices > 0) & (prices < np.inf), prices, sizes[0] / sizes[1:])
        self._best: list[tuple[Key, Candidate]] = []
        self._safe: list[tuple[Key, Candidate]] = []  # the best with room to spare: a limit just met may elude proof

    @property
    def best(self) -> Candidate:
        return self._best[0][1]

    @property
    def entries(self) -> list[tuple[Key, Candidate]]:
        """The rules that are worth proving, best first, each with its key."""
        return _leading([*self._best, *self._safe], _KEPT + 1)

    @property
    def shortfall(self) -> float:
        """How far the best rule's objective is from the optimum, but no more than the objective's own size."""
        return float(np.fmin(abs(self._optimum - self._best[0][0][1]), self._sizes[0]))

    @property
    def is_optimal(self) -> bool:
        """Whether the best rule keeps the limits and earns the optimum."""
        return bool(self._safe) and self._safe[0][0] >= (0, self._optimum - _TIE * self._sizes[0])

    def key(self, scores: Floats) -> Key:
        """Return what rules are sorted by: minus the summed shares by which limits are missed, then the objective."""
        missed = np.maximum((self._floors - scores[1:]) / self._sizes[1:] - _TIE, 0)
        return -float(missed.sum()), float(scores[0])

    def no_worse(self, scores: Floats, other: Floats) -> bool:
        """Return whether `scores` are as good as `other` up to rounding, and come no nearer to a tight limit."""
        needed = np.concatenate([other[:1], np.minimum(other[1:], self._floors + _ROOM * self._sizes[1:])])
        return bool((scores >= needed - _TIE * self._sizes).all())

    def offer(self, candidate: Candidate, scores: Floats) -> None:
        """Keep the rule if it is among the best. Of rules with the same scores, the first stays."""
        entry = self.key(scores), candidate
        self._best = _leading([*self._best, entry], _KEPT)
        if (scores[1:] - self._floors >= _ROOM * self._sizes[1:]).all():
            self._safe = _leading([*self._safe, entry], 1)

    def prices(self) -> Prices:
        """Return a first guess at the limits' prices."""
        return Prices(self._floors, self._guess)


def _leading(entries: list[tuple[Key, Candidate]], most: int) -> list[tuple[Key, Candidate]]:
    """Return the entries with the greatest keys, and of each key the first."""
    return sorted(dict(reversed(entries)).items(), key=lambda entry: entry[0], reverse=True)[:most]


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

    def adapt(self, scores: Floats, step: float = _PRICE_STEP) -> None:
        """Raise the price of each limit that these scores break by the factor `step`, and lower the others."""
        moved = self._prices * np.where(scores[1:] < self._floors, step, 1 / step)
        self._prices = np.clip(moved, self._guess / _PRICE_RANGE, self._guess * _PRICE_RANGE)
