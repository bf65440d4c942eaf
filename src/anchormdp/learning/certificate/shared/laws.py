"""A confidence set for each law of outcomes (docs/guarantee-shared-laws.md, steps 1 and 2).

It is the intersection of a band on the distribution function, which is sharp for ordered outcomes, and a
Kullback-Leibler ball, which needs no order.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels import confidence, shared_laws
from anchormdp.learning.certificate.confidence_sets import kl_balls

_BAND = 0.9  # the share of a law's risk. The ball has the rest, since its radius barely depends on it
_ROUND = 0.8  # the share of a band's risk that goes to the round sizes, where the size is not fixed

ROUND_SIZES = np.outer(10 ** np.arange(2, 10), [1, 2, 3, 5, 7]).ravel()


@dataclass(frozen=True, kw_only=True)
class LawSets:
    """Sets that hold all the laws together. Each array has a row for each law, and a column for each outcome."""

    centre: Floats
    radius: Floats  # by law: at least KL(centre, law)
    low: Floats  # at most the chance of this outcome or an earlier one
    high: Floats  # and at least that

    @classmethod
    def of(cls, counts: Floats, delta: float, *, fixed_size: bool) -> LawSets:
        """Return sets that ever miss with a chance of `delta` at most.

        With `fixed_size`, they hold only at a number of observations that does not depend on the outcomes.
        """
        n_laws, n_outcomes = counts.shape
        risk, law = delta / n_laws, np.repeat(np.arange(n_laws), n_outcomes)
        centre, radius = kl_balls(counts.ravel(), law, np.full(n_laws, (1 - _BAND) * risk))
        centre = np.where(np.isfinite(radius)[:, None], centre.reshape(counts.shape), frequencies(counts))

        below, sizes = np.cumsum(counts, axis=1), counts.sum(axis=1, keepdims=True)
        level = _BAND * risk / max(n_outcomes - 1, 1) * (1 / 2 if fixed_size else _share_at(sizes))
        low, high = _least_chance(below, sizes, level), 1 - _least_chance(sizes - below, sizes, level)
        high = np.minimum(high + EPS, 1.0)
        low[:, -1] = 1.0
        low, high = np.maximum.accumulate(low, axis=1), np.minimum.accumulate(high[:, ::-1], axis=1)[:, ::-1]
        return cls(centre=centre, radius=radius, low=low, high=high)

    def within(self, low: Floats, high: Floats) -> LawSets:
        """Return the sets cut down to an earlier band. The two hold together unless the size is fixed."""
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    @cached_property
    def width(self) -> Floats:
        """At least the distance between a law's distribution function and its centre's."""
        middle = np.cumsum(self.centre, axis=1)
        return np.maximum(self.high - middle, middle - self.low) + 2 * EPS * self.centre.shape[1]

    def maximize(self, law: Ints, values: Floats) -> tuple[Floats, Floats]:
        """Return at least the mean of each row of `values` under its `law`, and a law that about attains it."""
        values, (n_rows, n_outcomes) = np.ascontiguousarray(values), values.shape
        bound, attained = np.empty(n_rows), np.empty(values.shape)
        balls = np.arange(n_rows + 1) * n_outcomes, self.centre[law].ravel(), self.radius[law]
        confidence.tilt(*balls, values.ravel(), np.full(n_rows, -np.inf), bound, attained.ravel(), np.empty(n_rows))
        shared_laws.lower_to_band(law, *self._windows, values, bound, attained)
        return bound, attained

    def rise(self, slopes: Floats) -> Floats:
        """Return at least `slopes @ (laws - centre)`, where the columns go by law and then by outcome."""
        n_laws, n_outcomes = self.centre.shape
        law, values = np.tile(np.arange(n_laws), len(slopes)), slopes.reshape(-1, n_outcomes)
        rise = self.maximize(law, values)[0] - (values * self.centre[law]).sum(axis=1)
        rise += 4 * EPS * (n_laws + n_outcomes) * abs(values).max(axis=1)
        return rise.reshape(-1, n_laws).sum(axis=1)

    @cached_property
    def _windows(self) -> tuple[Ints, Ints, Floats]:
        """The band, cut into stretches of quantiles: the first and last outcome that each can be, and its length."""
        cuts = np.sort(np.hstack([np.zeros((len(self.low), 1)), self.low[:, :-1], self.high]), axis=1)
        first, last = (
            np.array([np.searchsorted(edge[:-1], own[:-1], "right") for edge, own in zip(side, cuts, strict=True)])
            for side in (self.high, self.low)
        )
        return first, last, np.diff(cuts, axis=1)


def frequencies(counts: Floats) -> Floats:
    """Return each law's observed frequencies; equal ones where it has no observation."""
    counts = counts + ~counts.any(axis=1, keepdims=True)
    return counts / counts.sum(axis=1, keepdims=True)


def _share_at(sizes: Floats) -> Floats:
    """Return the share of a threshold's risk for each tail at these sizes, so that all sizes hold together."""
    return np.where(np.isin(sizes, ROUND_SIZES), _ROUND / len(ROUND_SIZES) / 2, (1 - _ROUND) / (sizes + 1))


def _least_chance(hits: Floats, trials: Floats, level: Floats | float) -> Floats:
    """Return a chance at which so many hits, or more, have a probability below `level` (Clopper and Pearson)."""
    from scipy.special import betainc, betaincinv

    shape = np.maximum(hits, 1), trials - hits + 1
    chance = betaincinv(*shape, 0.99 * level)
    return np.where((hits > 0) & (betainc(*shape, chance) < 0.999 * level), chance, 0.0)  # the inverse is checked
