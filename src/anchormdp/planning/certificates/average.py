"""The average reward, from one backup: min(T_π h − h) ≤ g^π ≤ g* ≤ max(Th − h), for any h and on any model."""

from __future__ import annotations

from functools import partial

import numpy as np

from anchormdp.core.steps import Answer, Step
from anchormdp.planning.accuracy import Accuracy, proven_size
from anchormdp.planning.bellman import Backup, Bellman


def certify(bellman: Bellman, backup: Backup, accuracy: Accuracy) -> tuple[Step, float]:
    """Return the bounds on the gain that `backup` proves, and the width that they are owed."""
    lower, upper = max(backup.low, accuracy.limits.least), min(backup.high, accuracy.limits.most)
    size = proven_size(lower, upper)
    tol = accuracy.shared_tol(size, size, upper - lower)
    answer = partial(_answer, bellman, backup, lower, upper)
    # The limits may close the gap early, but the bias is to solve its equation too.
    return Step(lower, upper, upper - lower, tol, answer, may_stop=backup.span <= tol), tol


def _answer(bellman: Bellman, backup: Backup, low: float, high: float) -> Answer:
    operator, n = bellman.operator, bellman.n_states
    bias = backup.vector if bellman.origin is None else operator.upload(bellman.origin) + backup.vector
    bias = bias - bias[0]
    bias /= bellman.problem.steps_per_time
    lower, upper = np.broadcast_to(low, n), np.broadcast_to(high, n)
    return Answer(pairs=operator.download(backup.pairs), lower=lower, upper=upper, bias=operator.download(bias))
