"""Proven bounds around an estimate, for a problem that ends."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, read_only
from anchormdp.kernels import shortest_path
from anchormdp.kernels.copying import longest_row
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup, residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup
from anchormdp.planning.shortest_path import Stopping

_FIRST_BONUS = 1e-7  # of the slack, per step: enough for runs of millions of steps


def upper_bound(problem: Problem, components: Components, estimate: Floats, slack: Floats, pulse: Pulse) -> Floats:
    """On the optimum of `problem`, within `slack` of a good `estimate` if possible.

    Any U with TU ≤ U will do. Where the ceiling is not already close, U is the estimate plus the value of
    a problem whose rewards are the estimate's residuals and a small bonus per step, which absorbs rounding.
    """
    ceiling = _ceiling(problem, components, estimate + slack / 16)
    loose = ~(ceiling - estimate <= slack / 4)
    loose[0] = False  # the end is worth exactly zero
    if not loose.any():
        return ceiling
    base = np.where(loose, estimate, ceiling)
    rest, label = replace(residual_problem(problem, base), uncertainty=None), np.where(loose, np.cumsum(loose), 0)
    if not loose[1:].all():
        rest = regroup(rest, label, per_pair(problem.rows, loose), np.zeros(1, np.int64)).problem
        components = strong_components(rest.rows)
    correction = _correction(Stopping(components, pulse), rest, np.r_[slack[loose].min(), slack[loose]] / 2)
    if correction is None:
        return ceiling
    bound = base + correction[label]
    return np.minimum(ceiling, bound + EPS * abs(bound))


def lower_bound(problem: Problem, pairs: Ints, estimate: Floats, slack: Floats, pulse: Pulse) -> Floats:
    """On the value of the policy `pairs`: the upper bound of its mirror image."""
    least = problem.reward[pairs] if problem.uncertainty is None else problem.reward[pairs] - problem.uncertainty[pairs]
    mirror = replace(problem, rows=take_rows(problem.rows, pairs), reward=-least, uncertainty=None)
    return 0 - upper_bound(mirror, strong_components(mirror.rows), -estimate, slack, pulse)


def _ceiling(problem: Problem, components: Components, target: Floats) -> Floats:
    ceiling, precision = np.empty(len(target)), EPS * (2 * (longest_row(problem.rows.indptr) + problem.blur) + 12)
    shortest_path.ceilings(problem.rows, read_only(problem.reward), precision, *components, target, ceiling)
    return ceiling


def _correction(stopping: Stopping, problem: Problem, slack: Floats) -> Floats | None:
    """Return the least w found with reward + P w < w for every pair, in exact arithmetic.

    Each state's bonus is a share of its `slack`, and the share falls until w is within the slack.
    """

    def holds(backup: Backup) -> bool:
        likely = backup.high <= 2 * bonus.max() + 2 * backup.rounding and backup.vector[0] == 0
        return likely and residual_problem(problem, backup.vector).reward[1:].max() < 0

    best, share, least = None, _FIRST_BONUS, 0.0
    for _ in range(5):
        bonus = np.maximum(share * slack, least)
        reward = problem.reward + 2 * per_pair(problem.rows, bonus)
        reward[0] = 0.0
        backup = stopping.settle(replace(problem, reward=reward), float(bonus.min()), holds)
        if holds(backup):
            best = backup.vector if best is None else np.minimum(best, backup.vector)
            if (best <= slack).all():
                break
        elif not least and bonus.min() < backup.rounding < bonus.max():  # large bonuses drowned the small ones
            least = backup.rounding
            continue
        excess = float((abs(backup.vector) / slack).max())
        smaller = max(share / (4 * max(excess, 1.0)), 2 * EPS * min(excess, 1.0))
        if not smaller < share:
            break
        share, least = smaller, 0.0
    return best
