"""A confidence set for each pair's row that holds at all times and assumes no support (docs/guarantee.md, step 2)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.kernels.confidence import tilt
from anchormdp.learning.certificate.counts import Tally


class Tilt(NamedTuple):
    """An upper bound for each pair, and the distribution that attains it."""

    bound: Floats
    rows: Floats  # on the tally's entries
    escaped: Floats  # the mass on the best state that the row does not list


class KLConfidenceSet:
    """The distributions q with KL(centre, q) <= radius. Each pair's ever misses its row with chance `risk` at most."""

    def __init__(self, tally: Tally, risk: float) -> None:
        from scipy.special import gammaln, xlogy

        repeats = np.maximum(tally.counts - 1, 0)  # a successor's first draw only shows that it exists
        total, sizes = tally.by_pair(repeats), tally.sizes
        distinct = np.maximum(sizes - total, 1)
        self._ptr, self.centre = tally.ptr, repeats / np.maximum(total, 1)[tally.pair]
        # The log chance of this pattern of repeats, were the row uniform on the simplex of `distinct` successors.
        pattern = gammaln(distinct + 1) + gammaln(distinct) - gammaln(sizes + distinct)
        pattern -= np.log(distinct * (distinct + 1))
        regret = tally.by_pair(xlogy(repeats, self.centre) - gammaln(tally.counts + 1)) - pattern
        regret += 4 * EPS * (distinct + 8) * (sizes + 8) * np.log(sizes + 8)
        with np.errstate(divide="ignore"):
            self.radius = (regret - np.log(risk)) / total

    def tilt(self, values: Floats, outside: Floats) -> Tilt:
        """The largest mean of `values`, given by entry, where no other successor's value exceeds `outside`."""
        result = Tilt(np.empty_like(self.radius), np.empty_like(values), np.empty_like(self.radius))
        tilt(self._ptr, self.centre, self.radius, values, outside, *result)
        return result
