"""The default `tol` of a learner: each state is owed a share of its own value."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, interval_widths

PRECISION = 0.01  # the share


class ValueScale(NamedTuple):
    """What a value is measured against."""

    shared: float  # the part of every value that comes from a constant in all the rewards
    floor: float  # the least scale, for values near zero

    @classmethod
    def of(
        cls, mean: Floats, deviation: Floats, taken: Floats, steps: float, fallback: float, ends: bool = False
    ) -> ValueScale:
        """Return the scale of values that add up `steps` rewards; an average counts as one.

        `mean` and `deviation` describe the rewards of the pairs that a run can come to, and `taken` says how much
        the policy uses each. `fallback` stands in for a typical reward where all are zero. If runs
        have `ends`, a constant in the rewards matters to the policy, and stays in.
        """
        constant = 0.0 if ends else _constant(mean, deviation, taken > 0)
        size = np.hypot(mean - constant, deviation)
        own, other = size[(taken > 0) & (size > 0)], size[size > 0]
        typical = np.quantile(own, 0.25, method="lower") if len(own) else other.min() if len(other) else 0.0
        typical = typical or abs(constant) or fallback
        if steps == 1 and not ends:
            turnover = (taken * size).sum() / (taken.sum() or 1)
        else:
            cancel = (mean[taken > 0] > 2 * deviation[taken > 0]).any() == (mean < -2 * deviation)[taken > 0].any()
            turnover = typical * (steps if cancel and len(own) else 1)
        return cls(float(constant * steps), float(max(turnover / 10, typical * steps / 1000)))

    def allowed_widths(self, lower: Floats, upper: Floats) -> Floats:
        """Return the widest interval that will do for each state, going by the proved size of its value."""
        own, net = (np.maximum(lower - level, level - upper) for level in (0.0, self.shared))
        return PRECISION * np.maximum(np.minimum(own, net), self.floor)

    def tol(self, lower: Floats, upper: Floats) -> float:
        """Return the gap at which every state would be within its allowed width, if all intervals shrank alike."""
        widths, allowed = interval_widths(lower, upper), self.allowed_widths(lower, upper)
        if not 0 < widths.max() < np.inf:
            return float(allowed.min())
        return float((allowed[widths > 0] * (widths.max() / widths[widths > 0])).min())


def _constant(mean: Floats, deviation: Floats, taken: np.ndarray) -> float:
    """Return the amount that every pair pays at least, if the policy's rewards all have one sign; otherwise zero."""
    for sign in (1.0, -1.0):
        if taken.any() and (sign * mean[taken] > 0).all():
            alike = sign * mean >= 0  # a penalty of the other sign says nothing of the constant
            return sign * max(float((sign * mean - 2 * deviation)[alike].min()), 0.0)
    return 0.0
