"""What one backup proves of the average, the discounted and the total reward (docs/guarantee.md, step 6)."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.learning.certificate.bellman import Backup, RobustBellman
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.confidence_sets import WorstCase


def average_bound(bellman: RobustBellman, vector: Floats, gain: float = 0.0) -> Backup:
    """Return the backup that bounds the gain in every state by the largest residual, per unit of time."""
    worst = bellman.row_bounds(vector, gain)
    residual, policy = bellman.residuals(vector, worst)
    bound = (residual if bellman.duration is None else _rates(bellman, vector, worst, gain)).max()
    return Backup(vector, worst, policy, residual, np.full(len(vector), bound), gain)


def discounted_bound(bellman: RobustBellman, vector: Floats) -> Backup:
    """Return the backup that bounds each value by `vector + residual + discount / (1 - discount) * max residual`."""
    vector, unseen = bellman.with_ends(vector), unseen_value(bellman)
    worst = bellman.row_bounds(vector, unseen=unseen)
    residual, policy = bellman.residuals(vector, worst)
    residual[bellman.declared.terminal] = 0.0
    largest = residual.max(initial=-np.inf if unseen is None else 0.0)
    tail = largest * bellman.discount / (1 - bellman.discount) + bellman.allowance
    rounding = 8 * EPS * (abs(vector) + abs(residual) + abs(tail) + bellman.allowance)
    bound = bellman.with_ends(vector + residual + tail + rounding)
    if bellman.declared.instant_start:
        bound[0] = bellman.undiscounted(bound[0])
    return Backup(vector, worst, policy, residual, bound)


def stopping_bound(
    bellman: RobustBellman, vector: Floats, components: Components, staying: Floats, ceiling: float = np.inf
) -> Backup:
    """Return the backup that bounds the total until the end, if it lowers `vector` everywhere; otherwise `ceiling`.

    Each of the `components` counts as one state, which may stop for its entry of `staying`. No state may be worth
    more than `ceiling`, so one that is held there needs no check.
    """
    vector = bellman.with_ends(np.minimum(components.highest(vector), ceiling))
    worst = bellman.row_bounds(vector)
    backed, policy = bellman.by_state(np.where(components.inside, -np.inf, worst.bound))
    backed = np.minimum(components.highest(backed, staying), ceiling)
    residual = backed - vector + 4 * EPS * (abs(backed) + abs(vector))
    stopped = bellman.declared.terminal | ((vector == ceiling) & (backed == ceiling))
    residual[stopped] = 0.0
    bound = backed + bellman.allowance + 4 * EPS * (abs(backed) + bellman.allowance)
    proved = (stopped | (residual < 0) | (vector == ceiling)).all()
    return Backup(vector, worst, policy, residual, bellman.with_ends(bound if proved else ceiling))


def component_bound(bellman: RobustBellman, components: Components, vector: Floats, gain: float = 0.0) -> Backup:
    """Return the backup that bounds, in each component, the gain of every run that keeps to its rows."""
    worst = bellman.row_bounds(vector, gain)
    within = worst._replace(bound=np.where(components.inside, worst.bound, -np.inf))
    residual, policy = bellman.residuals(vector, within)
    residual[components.of < 0] = 0.0
    return Backup(vector, worst, policy, residual, components.highest(_rates(bellman, vector, within, gain)), gain)


def unseen_value(bellman: RobustBellman) -> float | None:
    """Return the most that a state not found yet is worth under a discount; None if runs keep to those found."""
    if bellman.unseen_reward is None:
        return None
    value = bellman.unseen_reward / (1 - bellman.discount)
    return max(value + 4 * EPS * abs(value), bellman.declared.best_end(bellman.sign))


def _rates(bellman: RobustBellman, vector: Floats, worst: WorstCase, gain: float) -> Floats:
    """Return, by state, at least the largest residual for each unit of time, plus the `gain` that was charged."""
    residual = bellman.residuals(vector, worst)[0]
    if bellman.duration is None:
        return residual
    shortest, longest = bellman.duration
    if bellman.policy is None:
        own = vector[bellman.state]
        residual = worst.bound - own + 4 * EPS * (abs(np.nan_to_num(worst.bound)) + abs(own))
    else:
        shortest, longest = -bellman.by_state(-shortest)[0], bellman.by_state(longest)[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = np.where(residual == 0, 0.0, residual / np.where(residual > 0, abs(np.maximum(shortest, 0)), longest))
    if bellman.policy is None:
        rates = np.maximum.reduceat(rates, bellman.first)
    return gain + rates + 4 * EPS * (abs(gain) + abs(np.nan_to_num(rates)))
