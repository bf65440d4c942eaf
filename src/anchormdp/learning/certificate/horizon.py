"""Backward induction with the operator's upper bounds (docs/guarantee.md, step 6)."""

from __future__ import annotations

from collections.abc import Iterator

from anchormdp.core.arrays import EPS, Floats
from anchormdp.learning.certificate.bellman import Backup, RobustBellman


def horizon_bounds(bellman: RobustBellman, horizon: int, plan: Iterator[Floats] | None) -> Iterator[Backup]:
    """Yield a backup for each step, from the last to the first, whose `bound` is at least the value from that step.

    `plan` gives the chance of each pair at those steps, in that order. Without it the best pairs are taken. An instant
    start gets one more backup, which changes its bound alone.
    """
    best_end = bellman.declared.best_end(bellman.sign)
    vector, unseen = bellman.end_values, None if bellman.unseen_reward is None else max(best_end, 0.0)
    for _ in range(horizon):
        worst = bellman.row_bounds(vector, unseen=unseen)
        backed, policy = (bellman if plan is None else bellman.following(next(plan))).by_state(worst.bound)
        backed = bellman.with_ends(backed)
        yield Backup(vector, worst, policy, backed - vector, backed)
        vector = backed
        if unseen is not None and bellman.unseen_reward is not None:
            rounding = 4 * EPS * (abs(bellman.unseen_reward) + abs(unseen))
            unseen = max(bellman.unseen_reward + bellman.discount * unseen + rounding, best_end)
    if bellman.declared.instant_start:
        worst, backed = bellman.row_bounds(vector, unseen=unseen), vector.copy()
        backed[0] = bellman.undiscounted(worst.bound[0])
        yield Backup(vector, worst, policy, backed - vector, backed)
