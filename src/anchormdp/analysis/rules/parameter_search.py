"""The search of a grid of parameters: every point where that is cheap, and otherwise pattern search with restarts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from anchormdp.analysis.rules.ranking import Key, Ranking
from anchormdp.core.arrays import Floats

Point = tuple[int, ...]  # for each parameter, the place of its value in the list given

# Heuristics. They decide which point is found, and at what cost. `benchmarks/rules.py` shows their effect.
_WORK = 20e6  # in the scorer's units
_LEAST_POINTS = 30  # for each parameter, however large the model
_SPREAD = 8  # points along the diagonal or along one axis, in a coarse look
_PRICE_FACTORS = 2.0, 1.5, 1.25, 1.12, 1.06, 1.0
_PATIENCE = 12  # restarts in a row that find nothing better


class _Spent(Exception):
    """The search has done all the work that it may, or has found an optimal rule."""


@dataclass
class ParameterSearch:
    """Offers points of a grid to the ranking. `score` gives a point's scores, and `work` the work done so far."""

    _sizes: Sequence[int]
    _score: Callable[[Point], Floats]
    _work: Callable[[], float]
    _ranking: Ranking[Point]
    _effort: float

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._scores: dict[Point, Floats] = {}
        self._weights: Floats | None = None  # while set, points are compared by this Lagrangian, limits or not
        self.size = math.prod(self._sizes)

    @property
    def tried(self) -> int:
        return len(self._scores)

    def run(self) -> None:
        """Try every point if the first few show that to be affordable, and otherwise search."""
        diagonal = [tuple(_spread(size)[k] for size in self._sizes) for k in range(_SPREAD)]
        for point in diagonal:
            self._try(point)
        if self.size <= self._effort * max(_WORK / self._work() * self.tried, _LEAST_POINTS * len(self._sizes)):
            for point in product(*map(range, self._sizes)):
                self._try(point)
            return
        try:
            if len(self._ranking.prices().weights) > 1:
                self._follow_prices(diagonal)
            self._climb(self._ranking.best, max(self._sizes) // _SPREAD)
            self._restart()
        except _Spent:
            return

    def _follow_prices(self, points: list[Point]) -> None:
        """Climb the Lagrangian, while bisecting for prices at which its top lies on the limits.

        A climb that keeps the limits sticks wherever it meets them. This one finds the right place along them.
        """
        prices, step, tops = self._ranking.prices(), max(self._sizes) // _SPREAD, list[Point]()
        for factor in _PRICE_FACTORS:
            self._weights = prices.weights
            tops.append(self._climb(max(points + tops, key=self._key), step))
            prices.adapt(self._scores[tops[-1]], factor)
            step = 1
        self._weights = None
        for top in dict.fromkeys(reversed(tops)):
            self._climb(top, 1)

    def _restart(self) -> None:
        """Climb again from the best point with a few parameters changed, or from anywhere, until that stops paying."""
        failures, rng = 0, self._rng
        while failures < _PATIENCE * self._effort:
            best = self._ranking.best
            anywhere = [int(rng.integers(size)) for size in self._sizes]
            changed = rng.random(len(best)) < (1.0 if failures % 3 == 2 else 2 / len(best))
            point = tuple(new if change else old for old, new, change in zip(best, anywhere, changed, strict=True))
            self._climb(point, max(self._sizes) // _SPREAD)
            failures = (failures + 1) * (self._ranking.best == best)

    def _climb(self, point: Point, step: int) -> Point:
        """Return where ever smaller steps lead: no neighbour, and no far point of an axis, is better."""
        while True:
            before, step = point, max(step, 1)
            point = self._improved(point, self._single_moves(step))
            if point == before:
                point = self._improved(point, self._joint_moves(step))
            if point == before and step == 1:
                for axis, size in enumerate(self._sizes):
                    line = [(*point[:axis], place, *point[axis + 1 :]) for place in _spread(size)]
                    point = max([point, *line], key=self._key)
                if point == before:
                    return point
            step //= 1 + (point == before)

    def _improved(self, point: Point, moves: Iterator[dict[int, int]]) -> Point:
        """Return the point after each of the moves has been repeated for as long as it helps."""
        for move in moves:
            while True:
                moved = tuple(min(max(at + move.get(i, 0), 0), self._sizes[i] - 1) for i, at in enumerate(point))
                if self._key(moved) <= self._key(point):
                    break
                point = moved
        return point

    def _single_moves(self, step: int) -> Iterator[dict[int, int]]:
        for axis, sign in product(range(len(self._sizes)), (1, -1)):
            yield {axis: sign * self._scaled(step, axis)}

    def _joint_moves(self, step: int) -> Iterator[dict[int, int]]:
        """Yield moves of all parameters, and at the finest step of each two: they follow a valley or a limit."""
        axes = range(len(self._sizes))
        for sign in (1, -1):
            yield {axis: sign * self._scaled(step, axis) for axis in axes}
        if step == 1 or len(axes) <= 3:
            for (one, other), up, down in product(combinations(axes, 2), (1, -1), (-1, 1)):
                yield {one: up * self._scaled(step, one), other: down * self._scaled(step, other)}

    def _scaled(self, step: int, axis: int) -> int:
        """Return the step along an axis that matches `step` along the longest."""
        return max(step * self._sizes[axis] // max(self._sizes), 1)

    def _key(self, point: Point) -> Key:
        if point not in self._scores:
            enough = self.tried >= self._effort * _LEAST_POINTS * len(point) and self._work() > self._effort * _WORK
            if enough or self._ranking.is_optimal:
                raise _Spent
            self._try(point)
        scores = self._scores[point]
        return self._ranking.key(scores) if self._weights is None else (0.0, float((self._weights * scores).sum()))

    def _try(self, point: Point) -> None:
        if point not in self._scores:
            self._ranking.offer(point, scores := self._score(point))
            self._scores[point] = scores


def _spread(size: int) -> list[int]:
    """Return evenly spaced places along an axis."""
    return [size * (2 * k + 1) // (2 * _SPREAD) for k in range(_SPREAD)]
