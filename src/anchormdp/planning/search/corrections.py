"""The search for corrections that turn an estimate into proven bounds, on a problem that ends."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Backup
from anchormdp.planning.certificates.shortest_path import negated_policy, upper_bound
from anchormdp.planning.problem import Problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.shortest_path import ShortestPath


def bound_above(problem: Problem, components: Components, estimate: Floats, slack: Floats, pulse: Pulse) -> Floats:
    """Return an upper bound on the optimum, within `slack` of a good `estimate` if possible.

    A correction is the value of the estimate's residuals plus a bonus per step, which absorbs rounding. Each state's
    bonus is a share of its slack, and the share falls until the correction is within the slack.
    """
    proof = upper_bound(problem, components, estimate, slack)
    bound, residuals = proof.ceiling, proof.residuals
    if residuals is None:
        return bound
    search = ShortestPath(components if proof.loose[1:].all() else strong_components(residuals.rows), pulse)
    slack = np.r_[slack[proof.loose].min(), slack[proof.loose]] / 2

    def promising(backup: Backup) -> bool:
        return backup.high <= 2 * bonus.max() + 2 * backup.rounding

    within, share, least = np.zeros(len(slack), bool), tuning.FIRST_BONUS, 0.0
    for _ in range(tuning.BONUS_TRIES):
        bonus = np.maximum(share * slack, least)
        padded = replace(residuals, reward=residuals.reward + 2 * per_pair(residuals.rows, bonus))
        padded.reward[0] = 0.0
        backup = search.settle(padded, float(bonus.min()), lambda found: promising(found) and proof.holds(found.vector))
        if promising(backup) and (closer := proof.corrected(backup.vector)) is not None:
            bound, within = np.minimum(bound, closer), within | (backup.vector <= slack)
            if within.all():
                break
        elif not least and bonus.min() < backup.rounding < bonus.max():  # large bonuses drowned the small ones
            least = backup.rounding
            continue
        excess = float((abs(backup.vector) / slack).max())
        smaller = max(share / (4 * max(excess, 1.0)), 2 * EPS * min(excess, 1.0))
        if not smaller < share:
            break
        share, least = smaller, 0.0
    return bound


def bound_below(problem: Problem, pairs: Ints, estimate: Floats, slack: Floats, pulse: Pulse) -> Floats:
    """Return a lower bound on the value of the policy `pairs`, by bounding the negated problem from above."""
    negated = negated_policy(problem, pairs)
    return 0 - bound_above(negated, strong_components(negated.rows), -estimate, slack, pulse)
