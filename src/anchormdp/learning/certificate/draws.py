"""Samples, kept as counts."""

from __future__ import annotations

from typing import NamedTuple

from anchormdp.core.arrays import Floats, Ints


class Draws(NamedTuple):
    """How often each successor followed each of some pairs, as compressed sparse rows of 64-bit numbers."""

    ptr: Ints
    successors: Ints  # rising within a row
    counts: Ints  # positive
    reward_mean: Floats | None = None  # for random rewards: the mean on each transition
    reward_scatter: Floats | None = None  # and the sum of squared deviations from it
