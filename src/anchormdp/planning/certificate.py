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
    download = bellman.operator.download
    bias = download(backup.vector) if bellman.origin is None else bellman.origin + download(backup.vector)
    n = bellman.n_states
    return Answer(
        pairs=download(backup.pairs),
        lower=np.full(n, backup.low),
        upper=np.full(n, backup.high),
        value=np.full(n, backup.middle),
        bias=(bias - bias[0]) / bellman.problem.steps_per_time,
    )


def _discounted(bellman: Bellman, backup: Backup, centre: Floats, below: float, above: float) -> Answer:
    centre = bellman.operator.download(centre)
    pairs = bellman.operator.download(backup.pairs)
    return Answer(pairs=pairs, lower=centre + below, upper=centre + above, value=centre + (below + above) / 2)
