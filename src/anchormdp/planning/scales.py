"""What the rewards alone say about the values: their range, and their scale."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints
from anchormdp.kernels.rows import signed
from anchormdp.planning.problem import Problem

_SAMPLE = 2048  # rewards, from which a scale is judged
_TIGHT, _APART = 1e-3, 0.1  # shares of its size: the most that a cluster spans, and the least gap to other rewards
_NOISE = 1e-13  # rewards this close, for their size, differ only by rounding


class Range(NamedTuple):
    """An interval that holds every finite value of every policy."""

    least: float
    most: float

    def cut(self, bound: Floats) -> Floats:
        """Return `bound`, moved into the range."""
        return bound.clip(self.least, self.most)


UNLIMITED = Range(-math.inf, math.inf)


def reward_range(problem: Problem) -> Range:
    """Return an interval that holds every pair's true reward, and so every long-run average."""
    least, most = float(problem.reward.min()), float(problem.reward.max())
    if problem.uncertainty is not None:
        least = float((problem.reward - problem.uncertainty).min())
    roundings = problem.extra_roundings + 2 * (problem.uncertainty is not None)
    return summed(Range(least, most), 1.0, roundings) if roundings else Range(least, most)


def summed(rewards: Range, weight: float, roundings: int) -> Range:
    """Return `weight` times `rewards`, widened by so many roundings. An end that is zero stays zero."""

    def end(reward: float, outward: int) -> float:
        product = reward * weight
        margin = roundings * EPS * abs(product) + UNDERFLOW * (reward != 0)
        return product + outward * margin if math.isfinite(product) else outward * math.inf

    return Range(end(rewards.least, -1), end(rewards.most, 1))


def value_range(problem: Problem, *, total: bool) -> Range:
    """Return the range of the total, or else of the problem's average or discounted value."""
    if not total:
        rewards = reward_range(problem)
        return summed(rewards, 1 / problem.leak, problem.extra_roundings + 4) if problem.leak else rewards
    amounts = np.zeros(1)  # of the terminal states, of which a run is paid one at most
    if problem.paid_once is not None:
        pairs, recurring = signed(problem.dynamics.state_ptr)[problem.paid_once], problem.reward.copy()
        amounts, recurring[pairs] = recurring[pairs], 0.0
        problem = replace(problem, reward=recurring)
    rewards = reward_range(problem)
    return Range(
        -math.inf if rewards.least < 0 else float(amounts.min(initial=0.0)),
        math.inf if rewards.most > 0 else float(amounts.max(initial=0.0)),
    )


def typical_size(reward: Floats) -> float:
    """Return the median size of the nonzero rewards, or 0 if there are none."""
    sizes = np.sort(abs(_sample(reward[reward != 0])))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0


def constant_free_scale(reward: Floats) -> float:
    """Return how far the rewards spread, if they share a constant larger than that. Otherwise return infinity.

    The spread is four times the narrowest interval that holds a quarter of the distinct rewards. Unlike their whole
    range, it is deaf to penalties and to the rewards of a few odd states. A tight cluster of rewards, far from all
    others, is also judged alone, so that many states of another scale do not hide it.
    """
    levels = np.sort(reward if len(reward) <= _SAMPLE else np.append(_sample(reward), (reward.min(), reward.max())))
    levels = levels[_starts(levels, _NOISE)[:-1]]
    cuts = _starts(levels, _APART)
    first, last = cuts[:-1], cuts[1:] - 1
    if not (many := last - first >= 3).any():
        return _spread(levels)
    tight = many & (levels[last] - levels[first] < _TIGHT * abs(levels[first]))
    return min(map(_spread, [levels, *(levels[i : j + 1] for i, j in zip(first[tight], last[tight], strict=True))]))


def _starts(levels: Floats, share: float) -> Ints:
    """Return where each run of rising `levels` starts, and where the last ends. A gap over this `share` parts two."""
    parted = np.ones(len(levels) + 1, bool)
    parted[1:-1] = levels[1:] - levels[:-1] > share * abs(levels[1:])
    return parted.nonzero()[0]


def _spread(levels: Floats) -> float:
    """Return the spread of these distinct, rising rewards, or infinity if they are no larger than it."""
    if len(levels) == 1:
        return math.inf
    quarter = max(len(levels) // 4, 1)
    widths = levels[quarter:] - levels[:-quarter]
    first = int(widths.argmin())
    spread = 4 * float(widths[first])
    return spread if abs(levels[first]) > spread else math.inf


def _sample(reward: Floats) -> Floats:
    """Return at most `_SAMPLE` of the rewards. Steps of the golden ratio keep time with no pattern of actions."""
    if len(reward) <= _SAMPLE:
        return reward
    return reward[(np.arange(_SAMPLE) * (math.sqrt(5) - 1) / 2 % 1 * len(reward)).astype(np.int64)]
