"""The best objective as a function of one limit, sampled where it bends most."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.constraints import Limit, Side
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.monitor import ProgressCallback
from anchormdp.core.solution import NotConverged, Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.certificates.constrained import from_start
from anchormdp.planning.constrained.columns import Column
from anchormdp.planning.constrained.evaluation import bound_measure
from anchormdp.planning.constrained.solve import plan_within

_UNSEEN = 1e-3  # of the range of the objective: a bend that is not worth another level
_INSIDE = 1e-4  # of the range of levels: how far the tightest stays from the best that can be had


def frontier(
    mdp: MDP,
    criterion: Criterion,
    effort: Limits,
    varied: tuple[str, Side],
    levels: int | Sequence[float],
    others: Sequence[Limit],
    initial: Floats,
    progress: ProgressCallback | None = None,
) -> list[Solution]:
    """Return a solution for each level of the `varied` limit, tightest first. It is the last of their limits.

    Given only their number, the levels run from the best that can be had to where the limit ceases to bind.
    """
    columns: list[Column] = []  # shared, so that later levels need few new policies
    free = Limit(*varied, math.nan)

    def best(model: MDP, limits: Sequence[Limit], shared: list[Column] | None = None) -> Solution:
        try:
            found = plan_within(model, criterion, effort, limits, initial, progress, columns=shared)
        except NotConverged as short:
            return short.solution
        if found.status == "interrupted":
            raise KeyboardInterrupt
        return found

    def at(level: float) -> Solution:
        return best(mdp, (*others, Limit(*varied, level)), columns)

    if not isinstance(levels, int):
        return [at(level) for level in sorted(set(levels), key=lambda level: free.sign * level)]
    ends = []
    for model in (mdp.with_objective({free.measure: -criterion.sign * free.sign}), mdp):
        policy = best(model, others).to_policy().pair_weights()
        lower, upper = from_start(initial, bound_measure(mdp, criterion, policy, free, initial))
        ends.append((lower, upper) if free.sign > 0 else (upper, lower))
    return _refined(at, *_end_levels(free, *ends), levels)


def _end_levels(limit: Limit, best: tuple[float, float], unlimited: tuple[float, float]) -> tuple[float, float]:
    """Return the tightest and the loosest level, given the measure's two intervals, each with its better end first."""
    span = limit.sign * (unlimited[0] - best[1])
    if not math.isfinite(span):
        raise ModelError(f"The total of {limit.measure!r} can be infinite, so it has no range. Give a list as levels=.")
    if span <= 0:
        other = "at least" if limit.side == "at most" else "at most"
        raise ModelError(
            f"There is nothing to trade: the best policy already has the best {limit.measure!r} that can be had, "
            f"{best[1]:.6g}. To hold it the other way, give side={other!r}."
        )
    step = limit.sign * _INSIDE * span
    tightest = 0.0 if min(best) <= 0 <= max(best) else _roundest(best[1] + step, best[1] + 10 * step)
    unused = min(unlimited) <= 0 <= max(unlimited)
    return tightest, 0.0 if unused else _roundest(unlimited[1] + step, unlimited[1] + 100 * step)


def _refined(at: Callable[[float], Solution], tightest: float, loosest: float, count: int) -> list[Solution]:
    """Return up to `count` solutions. The curve lies between chords and tangents: split where they part most."""
    try:
        found = [at(tightest), at(loosest)]
    except ModelError:  # it is met only within rounding, or by no stationary policy
        found = [at(_roundest(*(tightest + share * (loosest - tightest) for share in (1e-3, 1e-2)))), at(loosest)]
    refused: set[float] = set()
    unseen = _UNSEEN * abs(found[0].details["from_start"][0] - found[1].details["from_start"][0])
    while len(found) + len(refused) < count:
        splits = [(*_split(*two), place) for place, two in enumerate(pairwise(found), 1)]
        doubt, level, place = max((split for split in splits if split[1] not in refused), default=(0.0, 0.0, 0))
        if doubt <= unseen:
            break
        refused.add(level)
        with suppress(ModelError):
            found.insert(place, at(level))
            refused.remove(level)
    return found


def _split(tight: Solution, loose: Solution) -> tuple[float, float]:
    """Return by how much more than `tol` the curve may bend between two solutions, and a level near the bend."""
    first, second = tight.limits[-1], loose.limits[-1]
    width = abs(second.amount - first.amount)
    gain = tight.criterion.sign * (np.mean(loose.details["from_start"]) - np.mean(tight.details["from_start"]))
    share = (gain / width - second.price) / (first.price - second.price) if first.price > second.price else 0.5
    doubt = share * (first.price * width - gain) - 2 * max(tight.tol, loose.tol)
    share = min(max(share, 0.15), 0.85)
    ends = (first.amount + (share + side) * (second.amount - first.amount) for side in (-0.1, 0.1))
    return (float(doubt), _roundest(*ends)) if math.isfinite(doubt) else (0.0, first.amount)


def _roundest(one: float, other: float) -> float:
    """Return a number with few digits between two."""
    low, high = sorted((float(one), float(other)))
    roundings = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
    return next(number for number in (0.0, *roundings) if low <= number <= high)
