"""One batch of samples, kept as counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints


class Draws(NamedTuple):
    """How often each successor followed each of some pairs, as compressed sparse rows of 64-bit numbers."""

    ptr: Ints
    successors: Ints  # rising within a row
    counts: Ints  # positive
    reward_mean: Floats | None = None  # for random rewards: the mean on each transition
    reward_scatter: Floats | None = None  # and the sum of squared deviations from it
    duration_mean: Floats | None = None  # the same for random durations
    duration_scatter: Floats | None = None
    cross_scatter: Floats | None = None  # the sum of products of both deviations, where both are random
    measures: Floats | None = None  # by random measure, in the order declared: its means and its scatters

    def row_moments(self, mean: Floats, scatter: Floats | None) -> tuple[Floats, Floats, Floats]:
        """Return each row's size, mean and scatter, for an outcome with this mean and scatter on each transition."""
        first = self.ptr[:-1]
        size = np.add.reduceat(self.counts, first).astype(float)
        row_mean = np.add.reduceat(self.counts * mean, first) / size
        squares = self.counts * (mean - np.repeat(row_mean, np.diff(self.ptr))) ** 2
        return size, row_mean, np.add.reduceat(squares if scatter is None else squares + scatter, first)
