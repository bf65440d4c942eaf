"""Bounds from one backup, for the average and discounted criteria."""

from __future__ import annotations

from functools import partial

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.driver import Answer, Step
from anchormdp.planning.accuracy import Accuracy, proven_size
from anchormdp.planning.bellman import Backup, Bellman


def certify(bellman: Bellman, backup: Backup, accuracy: Accuracy) -> Step:
    """The bounds that `backup` proves."""
    if bellman.leak == 0:
        lower, upper, gap = backup.low, backup.high, backup.span
        size = proven_size(lower, upper)
        answer = partial(_average, bellman, backup)
    else:
        centre = (
            backup.improved if bellman.origin is None else bellman.operator.upload(bellman.origin) + backup.improved
        )
        least, most = float(centre.min()), float(centre.max())
        below, above = _discounted_offsets(bellman, backup, max(most, -least))
        lower, upper = least + below, most + above
        gap = above - below + 2 * EPS * max(upper, -lower)
        size = proven_size(most + below, least + above)
        answer = partial(_discounted, bellman, backup, centre, below, above)
    return Step(lower, upper, gap, accuracy.tol(size, gap), answer)


def _discounted_offsets(bellman: Bellman, backup: Backup, magnitude: float) -> tuple[float, float]:
    """Tv + γ/(1−γ)·min(T_π v − v) ≤ V^π ≤ V* ≤ Tv + γ/(1−γ)·max(Tv − v), as offsets from the computed Tv."""
    reach = bellman.discount / bellman.leak
    below, above = reach * backup.low, reach * backup.high
    roundings = 4 + bellman.problem.blur + 2 * bellman.rebases
    margin = backup.rounding + roundings * EPS * (magnitude + bellman.origin_size + max(above, -below))
    return below - margin, above + margin


def _average(bellman: Bellman, backup: Backup) -> Answer:
    """min(T_π h − h) ≤ g^π ≤ g* ≤ max(Th − h), on any model."""
    operator, n = bellman.operator, bellman.n_states
    bias = backup.vector if bellman.origin is None else operator.upload(bellman.origin) + backup.vector
    bias = bias - bias[0]
    bias /= bellman.problem.steps_per_time
    lower, upper = np.broadcast_to(backup.low, n), np.broadcast_to(backup.high, n)
    return Answer(pairs=operator.download(backup.pairs), lower=lower, upper=upper, bias=operator.download(bias))


def _discounted(bellman: Bellman, backup: Backup, centre: Floats, below: float, above: float) -> Answer:
    centre = bellman.operator.download(centre)
    return Answer(pairs=bellman.operator.download(backup.pairs), lower=centre + below, upper=centre + above)
