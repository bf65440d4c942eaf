"""Where to sample next. These choices use the past alone, so they cannot make a bound false."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.bellman import Backup, Side
from anchormdp.learning.methods.auto.moves import horizon_discount, policy_edges
from anchormdp.linalg.chain import Chain, Edges

_STRIDES = (0.2, 0.25, 0.3, 0.35, 0.4)  # the share of the gap that one round sets out to remove
_LEAST_STRIDE = 0.01
_MOST_GROWTH = 2.0  # new samples of a pair in one round, for each that it has
_LEAST_GROWTH = 0.1
_TINY = 1e-280  # stands in for a gap of zero, with room to be scaled down
_RIVALRY = 0.15  # an action within about this share of its width of the leader is sampled with it


class Blame(NamedTuple):
    """What the gap is made of."""

    by_pair: Floats
    noise: float  # the part that the widths of the pairs' bounds explain, to first order
    visits: tuple[Floats, Floats]  # by pair: the occupancy that the optimist and the pessimist expect


def blame(sides: Sequence[Side], backups: Sequence[Backup], pulse: Callable[[], None]) -> Blame:
    """Charge each pair its width times its occupancy, on both sides."""
    gaps = backups[0].bound + backups[1].bound
    gap, leak = max(gaps.max(), _TINY), (1 - sides[0].question.discount) or 1
    # Start where a bound is set: at the widest intervals or, for the average, at a side's largest residuals.
    average = sides[0].question.discount == 1
    starts = [_near_top(backup.residual if average else gaps, gap / 20) for backup in backups]
    by_pair, policies, visits = np.zeros(sides[0].question.space.n_pairs), [], []
    for side, backup, start in zip(sides, backups, starts, strict=True):
        width = np.maximum(backup.tilt.bound - side.estimate(backup.vector), 0)
        policies.append(_with_rivals(side, backup, width))
        visits.append(_occupancy(side, backup, policies[-1], start, gap * leak, pulse))
        by_pair += visits[-1] * width / leak
    noise = float(by_pair.sum())
    if noise < 0.9 * gap:
        # A side that sits in a loop has no width to remove. Look for a way out of the optimist's, and for the
        # pessimist's way into it.
        way_in = _occupancy(sides[1], backups[1], policies[0], starts[1], gap * leak, pulse)
        by_pair += (gap - noise) * (visits[0] + way_in) / 2
    return Blame(by_pair, noise, (visits[0], visits[1]))


def next_sizes(by_pair: Floats, sizes: Floats, excess: float) -> Floats:
    """The cheapest batch that removes a stride of the gap, or the share `excess` of it if that is less.

    A pair's blame falls with the root of its samples, so the best sizes make blame / samples equal.
    """
    urgency = (by_pair / np.maximum(sizes, 1)) ** (2 / 3)
    order = np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)]
    shares, roots = by_pair[order] / by_pair.sum(), np.sqrt(urgency[order])
    held, kept = np.cumsum(shares), np.cumsum(shares / roots)
    for stride in np.minimum(_STRIDES, max(excess, _LEAST_STRIDE)):
        last = np.count_nonzero(held - kept * roots < stride) - 1
        growth = np.minimum(urgency / ((held[last] - stride) / kept[last]) ** 2 - 1, _MOST_GROWTH)
        batch = np.where(growth >= min(_LEAST_GROWTH, growth.max() / 2), np.ceil(growth * np.maximum(sizes, 1)), 0)
        if batch.sum() >= _LEAST_GROWTH * sizes.sum():  # smaller rounds cost more in planning than they save
            break
    return batch


def within(sizes: Floats, limit: int | None) -> Ints:
    """`sizes` as whole numbers, scaled down where their sum would pass `limit`."""
    if limit is not None and sizes.sum() > limit:
        sums = np.cumsum(sizes)
        sizes = np.diff(np.floor(sums / sums[-1] * limit), prepend=0)
    return sizes.astype(np.int64)


def _near_top(values: Floats, scale: float) -> Floats:
    """A distribution over the entries that are within a few times `scale` of the largest."""
    behind = values.max() - values
    weights = np.exp(-np.minimum(behind, 10 * scale) / scale) * (behind < 10 * scale)
    return weights / weights.sum()


def _with_rivals(side: Side, backup: Backup, width: Floats) -> Floats:
    """The side's policy, softened to take in the actions that would lead once the leader's width has shrunk."""
    space = side.question.space
    if side.question.policy is not None:
        return side.question.policy
    worth = side.question.sign * backup.tilt.bound
    lag = np.maximum.reduceat(worth, space.state_ptr[:-1])[space.state] - worth
    near = lag < 4 * _RIVALRY * width
    weights = np.maximum(near * np.exp(-lag / np.where(near, _RIVALRY * width, 1)), backup.policy)
    return weights / np.add.reduceat(weights, space.state_ptr[:-1])[space.state]


def _occupancy(
    side: Side, backup: Backup, policy: Floats, start: Floats, gap: float, pulse: Callable[[], None]
) -> Floats:
    """By pair. Escaped mass passes through one more state, to all that are within about `gap` of the best."""
    space, n = side.question.space, side.question.space.n_states
    landing = _near_top(backup.vector, gap)
    near = np.flatnonzero(landing)
    chain = Chain(
        n + 1,
        horizon_discount(side),
        policy_edges(side, policy, backup.tilt.rows),
        Edges(np.arange(n), np.full(n, n), np.add.reduceat(policy * backup.tilt.escaped, space.state_ptr[:-1])),
        Edges(np.full(len(near), n), near, landing[near]),
        pulse=pulse,
    )
    shares = chain.occupancy(np.append(start, 0))[:n]
    return (shares / shares.sum())[space.state] * policy
