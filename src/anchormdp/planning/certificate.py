"""Bounds from one backup, for the average and discounted criteria."""

from __future__ import annotations

from functools import partial

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.steps import Answer, Step
from anchormdp.planning.accuracy import Accuracy, check_overflow, proven_size
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.scales import Range

_Amount = Floats | float


def certify(bellman: Bellman, backup: Backup, accuracy: Accuracy) -> tuple[Step, float]:
    """Return the bounds that `backup` proves, and the narrowest interval that any state is owed."""
    limits = accuracy.limits
    if bellman.leak == 0:
        lower, upper = max(backup.low, limits.least), min(backup.high, limits.most)
        size = proven_size(lower, upper)
        tol = accuracy.shared_tol(size, size, upper - lower)
        answer = partial(_average, bellman, backup, lower, upper)
        # The limits may close the gap early, but the bias is to solve its equation too.
        return Step(lower, upper, upper - lower, tol, answer, may_stop=backup.span <= tol), tol
    if bellman.origin is not None:  # rounding matters, so each state is charged only its own
        centre = bellman.origin + bellman.operator.download(backup.improved)
        below, above = _discounted_offsets(bellman, backup, abs(centre))
        found = _discounted(bellman, backup, centre, below, above, limits)
        return accuracy.step(found), float(accuracy.tol(found.lower / 2 + found.upper / 2).min())
    centre = backup.improved
    least, most = float(centre.min()), float(centre.max())
    below, above = map(float, _discounted_offsets(bellman, backup, max(most, -least)))
    check_overflow(most + below, least + above)
    lower, upper = max(least + below, limits.least), min(most + above, limits.most)
    gap = above - below
    if lower == limits.least and upper == limits.most:  # the widest interval may be that of any state
        gap = float(((centre + above).clip(None, upper) - (centre + below).clip(lower, None)).max())
    else:
        gap = min(gap, most + above - lower, upper - (least + below))
    gap += 2 * EPS * max(upper, -lower)
    least_size = proven_size(least + below, most + above)
    if accuracy.given is None and least + above < 0 < most + below:  # the values have both signs
        least_size = max(float(abs(centre + (below + above) / 2).min()) - (above - below) / 2, 0.0)
    tol = accuracy.shared_tol(least_size, proven_size(most + below, least + above), gap)
    return Step(lower, upper, gap, tol, partial(_discounted, bellman, backup, centre, below, above, limits)), tol


def _discounted_offsets(bellman: Bellman, backup: Backup, magnitude: _Amount) -> tuple[_Amount, _Amount]:
    """Tv + γ/(1−γ)·min(T_π v − v) ≤ V^π ≤ V* ≤ Tv + γ/(1−γ)·max(Tv − v), as offsets from the computed Tv.

    `magnitude` bounds |Tv|, with the origin added: in all states at once, or in each.
    """
    reach = bellman.discount / bellman.leak
    below, above = reach * backup.low, reach * backup.high
    roundings = 4 + bellman.problem.blur
    margin = backup.rounding + bellman.origin_error + roundings * EPS * (magnitude + max(above, -below))
    return below - margin, above + margin


def _average(bellman: Bellman, backup: Backup, low: float, high: float) -> Answer:
    """min(T_π h − h) ≤ g^π ≤ g* ≤ max(Th − h), on any model."""
    operator, n = bellman.operator, bellman.n_states
    bias = backup.vector if bellman.origin is None else operator.upload(bellman.origin) + backup.vector
    bias = bias - bias[0]
    bias /= bellman.problem.steps_per_time
    lower, upper = np.broadcast_to(low, n), np.broadcast_to(high, n)
    return Answer(pairs=operator.download(backup.pairs), lower=lower, upper=upper, bias=operator.download(bias))


def _discounted(
    bellman: Bellman, backup: Backup, centre: Floats, below: _Amount, above: _Amount, limits: Range
) -> Answer:
    centre = bellman.operator.download(centre)
    lower, upper = limits.cut(centre + below), limits.cut(centre + above)
    return Answer(pairs=bellman.operator.download(backup.pairs), lower=lower, upper=upper)
