"""The discounted reward, from one backup or as the total of a problem that ends."""

from __future__ import annotations

from functools import partial

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.steps import Answer, Step
from anchormdp.kernels.rows import as_rows, signed
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.planning.accuracy import Accuracy, check_overflow, proven_size
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.problem import Problem, row_sum_roundings
from anchormdp.planning.scales import Range

_Amount = Floats | float


def certify(bellman: Bellman, backup: Backup, accuracy: Accuracy) -> tuple[Step, float]:
    """Return the bounds that `backup` proves, and the narrowest interval that any state is owed."""
    limits = accuracy.limits
    if bellman.origin is not None:  # rounding matters, so each state is charged only its own
        centre = bellman.origin + bellman.operator.download(backup.improved)
        below, above = _offsets(bellman, backup, abs(centre))
        found = _answer(bellman, backup, centre, below, above, limits)
        return accuracy.step(found), float(accuracy.tol(found.lower / 2 + found.upper / 2).min())
    centre = backup.improved
    least, most = float(centre.min()), float(centre.max())
    below, above = map(float, _offsets(bellman, backup, max(most, -least)))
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
    return Step(lower, upper, gap, tol, partial(_answer, bellman, backup, centre, below, above, limits)), tol


def _offsets(bellman: Bellman, backup: Backup, magnitude: _Amount) -> tuple[_Amount, _Amount]:
    """Return the bounds as offsets from the computed Tv.

    They are Tv + γ/(1−γ)·min(T_π v − v) ≤ V^π ≤ V* ≤ Tv + γ/(1−γ)·max(Tv − v).
    `magnitude` bounds |Tv|, with the origin added: in all states at once, or in each.
    """
    reach = bellman.discount / bellman.leak
    below, above = reach * backup.low, reach * backup.high
    roundings = 4 + bellman.problem.extra_roundings
    margin = backup.rounding + bellman.origin_error + roundings * EPS * (magnitude + max(above, -below))
    return below - margin, above + margin


def _answer(bellman: Bellman, backup: Backup, centre: Floats, below: _Amount, above: _Amount, limits: Range) -> Answer:
    centre = bellman.operator.download(centre)
    lower, upper = limits.cut(centre + below), limits.cut(centre + above)
    return Answer(pairs=bellman.operator.download(backup.pairs), lower=lower, upper=upper)


def as_chance_of_ending(problem: Problem) -> Problem:
    """Return the problem that ends in a new state 0, with chance 1 − γ at each step. States and pairs move up by one.

    Bounds on it charge a pair's rounding only as often as the pair is used.
    """
    state_ptr, indptr, indices = map(signed, problem.rows[:3])
    first = np.r_[0, indptr[:-1]]  # the end's own pair, and a new first entry for every other
    rows = as_rows(
        np.r_[0, state_ptr + 1],
        np.r_[0, indptr + np.arange(1, len(indptr) + 1)],
        np.insert(indices + 1, first, 0),
        np.insert(problem.discount * problem.rows.data, first, np.r_[1.0, np.full(len(first) - 1, problem.leak)]),
    )
    uncertainty = None if problem.uncertainty is None else np.r_[0.0, problem.uncertainty]
    roundings = 2 * problem.extra_roundings + row_sum_roundings(problem.rows) + 4
    return Problem(SparseDynamics(rows), np.r_[0.0, problem.reward], uncertainty=uncertainty, extra_roundings=roundings)
