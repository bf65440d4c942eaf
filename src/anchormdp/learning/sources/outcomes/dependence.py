"""Tests of whether outcomes, in the order of time, look like independent draws of unchanging laws.

Each statistic is a sum of products of centred ranks. It is judged by Bernstein's inequality and not by the normal law,
so that two rare outcomes in a row raise no alarm.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints

_FALSE_ALARM = 0.04  # half for trends, and half for all the lags. The inequality is loose, so alarms are far rarer
_LAGS = (*range(1, 15), 24, 52)  # two weeks of days, a day of hours and a year of weeks
_MOST_LABELS = 5  # of outcomes that are not numbers, the commonest are each tested against the others
_LEAST = 10  # observations for a test


class Finding(NamedTuple):
    """The strongest sign that the outcomes are not independent draws."""

    lag: int  # 0 for a trend
    correlation: float
    law: int | None  # None where it shows in all of them together


def find_dependence(labels: Sequence[Hashable], outcome: Ints, law: Ints) -> Finding | None:
    """Return a trend, or else a serial dependence, that chance would hardly give. `outcome` indexes `labels`."""
    by_law = np.split(np.argsort(law, kind="stable"), np.cumsum(np.bincount(law))[:-1])
    series: dict[int | None, Ints] = {None: np.arange(len(law))}
    if len(by_law) > 1:
        series |= dict(enumerate(by_law))
    time = _centred_ranks(np.arange(len(law)), by_law)
    scores = [_centred_ranks(measure[outcome], by_law) for measure in _measures(labels, outcome)]
    surprise = math.log(4 * max(len(scores), 1) * len(series) / _FALSE_ALARM)
    found = [
        Finding(lag, correlation, which)
        for score in scores
        for which, rows in series.items()
        for lag, correlation in _significant(score[rows], time[rows], surprise)
    ]
    # A trend also shows at every lag, so it is named first.
    return max(found, key=lambda one: (one.lag == 0, one.law is None, abs(one.correlation)), default=None)


def _measures(labels: Sequence[Hashable], outcome: Ints) -> Iterator[Floats]:
    """Yield numbers by outcome: each part of the outcomes that is a number, and indicators for the other parts."""
    tuples = [label for label in labels if isinstance(label, tuple)]
    split = len(tuples) == len(labels) and len(set(map(len, tuples))) == 1
    for part in zip(*tuples, strict=True) if split else [labels]:
        if all(isinstance(entry, Real) for entry in part):
            yield np.array(part, float)
            continue
        numbers: dict[Hashable, int] = {}
        kind = np.array([numbers.setdefault(entry, len(numbers)) for entry in part])
        for common in np.argsort(-np.bincount(kind[outcome]), kind="stable")[:_MOST_LABELS]:
            yield 1.0 * (kind == common)


def _centred_ranks(values: Floats | Ints, groups: list[Ints]) -> Floats:
    """Return each value's rank within its group, from about -1/2 to 1/2. Ties share the mean of their ranks."""
    ranks = np.zeros(len(values))
    for rows in groups:
        _, place, ties = np.unique(values[rows], return_inverse=True, return_counts=True)
        ranks[rows] = (np.cumsum(ties) - ties / 2)[place] / max(len(rows), 1) - 0.5
    return ranks


def _significant(score: Floats, time: Floats, surprise: float) -> Iterator[tuple[int, float]]:
    """Yield the lags, and 0 for a trend, whose correlation has a chance below about exp(-surprise), with its value."""
    if len(score) < _LEAST or not score.any():
        return
    spread, reach = math.sqrt((score**2).mean()), abs(score).max()
    for lag in (0, *(lag for lag in _LAGS if 2 * lag < len(score))):
        other, other_spread, other_reach = (score[:-lag], spread, reach) if lag else (time, time.std(), 0.5)
        total, scale = float((score[lag:] * other).sum()), spread * other_spread
        needed = surprise + (math.log(len(_LAGS)) if lag else 0)
        if abs(total) > scale * math.sqrt(2 * needed * len(other)) + needed * reach * other_reach / 3:
            yield lag, float(np.clip(total / (len(other) * scale), -1, 1))
