"""Algorithm 1, one step at a time, and the bounds that each step implies."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.space import Space
from anchormdp.kernels.multinomial import LARGEST_BATCH
from anchormdp.learning.methods.known_rewards import exact_size

Sample = Callable[[Floats, int], Floats]  # SAMPLE(d, m)

RULE = 14  # SAVIA+ stops once a stage ends with a residual of at most this many epsilons


def c(k: int) -> float:
    """Return the paper's c_k. The reciprocals sum to 0.422."""
    return 5 * (k + 2) * math.log(k + 2) ** 2


class Stage(NamedTuple):
    """One call of Algorithm 1."""

    number: int  # how many calls came before it
    n: int
    epsilon: float
    delta: float


class Iterate(NamedTuple):
    """The algorithm's variables after step k."""

    k: int
    Q: Floats
    h: Floats
    T: Floats
    rounding: float = 0.0  # all that has entered T
    low: float = -math.inf  # min(T - Q)
    high: float = math.inf  # max(T - Q)
    error: float = math.inf  # how far these two can be from their values under the true backup of Q
    halfway: float = math.inf  # the residual at step n/2, once that is past

    @property
    def residual(self) -> float:
        return self.high - self.low


@dataclass(frozen=True, kw_only=True)
class Recursion:
    """The update, for one problem. `discount` is 1 for the average criterion."""

    space: Space
    reward: Floats
    discount: float
    q0: Floats
    naive: bool
    piecewise: bool  # whether a batch is summed piece by piece, as it is on a simulator

    def origin(self) -> Iterate:
        return Iterate(-1, self.q0, np.zeros(self.space.n_states), self.reward)

    def advance(self, stage: Stage, last: Iterate, sample: Sample) -> Iterate:
        k = last.k + 1
        beta = k / (k + 2)
        Q = (1 - beta) * self.q0 + beta * last.T
        h = np.maximum.reduceat(Q, self.space.state_ptr[:-1])
        base = self.origin() if self.naive else last
        d = h - base.h
        least, most = float(d.min()), float(d.max())
        size = self._batch(stage, k, most - least)
        T = base.T + self.discount * sample(d, size)

        # A mean has a term for each successor seen. Pieces are summed about the least value, at worst one by one.
        summing = (min(size, len(h)) + 4) * max(-least, most) + self.piecewise * size * (most - least)
        underflow = (min(size, len(h)) + 16) * math.ulp(0.0)  # near zero, an operation's error is absolute
        rounding = base.rounding + EPS * (summing + float(np.abs(T).max())) + underflow
        residuals = T - Q
        low, high = float(residuals.min()), float(residuals.max())
        # The batches hold the sampling error to half of epsilon, so the other half can pay for rounding.
        error = max(stage.epsilon, stage.epsilon / 2 + rounding + 8 * EPS * (max(-low, high) + float(np.abs(h).max())))
        return Iterate(k, Q, h, T, rounding, low, high, error, high - low if k == stage.n // 2 else last.halfway)

    def _batch(self, stage: Stage, k: int, span: float) -> int:
        alpha = math.log(2 * self.space.n_pairs * (stage.n + 1) / stage.delta)
        ratio = span / stage.epsilon
        return exact_size(alpha * (2 if self.naive else c(k)) * ratio * ratio, LARGEST_BATCH)
