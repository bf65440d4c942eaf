"""Where to sample next. These choices use the past alone, so they cannot make a bound false."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.empirical import Estimate
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.state import LearnerState


def first_sizes(evidence: Evidence) -> Floats:
    """Return the draws that each pair lacks of its first batch."""
    return np.maximum(tuning.FIRST_BATCH - evidence.counts.sizes, 0) * evidence.needed * evidence.declared.uncertain


def next_requests(evidence: Evidence, state: LearnerState, goal: Goal) -> list[Floats]:
    """Return the draws to ask of each pair: for a better policy while the goal is far, and then for a narrower gap."""
    sizes, needs, distance = evidence.counts.sizes, state.needs, goal.distance(state)
    stride = tuning.LANDING * (1 - 0.997 / max(distance, 1))
    wanted = _narrowing(needs.cost, sizes, stride)
    early = sizes.sum() * goal.width(state) ** 2 < tuning.IMPROVING_SHARE * state.forecast
    if early and distance > tuning.IMPROVING_DISTANCE:
        total = tuning.IMPROVING_GROWTH * sizes.sum()
        wanted = np.floor(wanted * min(tuning.NARROWING_SHARE * total / max(wanted.sum(), 1), 1) + 0.5)
        improving = _towards(needs.doubt, sizes + wanted, total - wanted.sum())
        wanted += improving
        on_suspicion = tuning.NARROWING_SHARE * total
    else:
        improving, on_suspicion = 0 * wanted, wanted.sum() / 2
    least = min(tuning.LEAST_GROWTH, stride) * sizes.sum()

    # The worst case shows one thin spot at a time. Levelling up the suspects deals with the next ones now.
    typical = max((side.visits * (sizes + wanted)).sum() / (side.visits.sum() or 1) for side in state.sides)
    room = np.floor(
        np.clip(tuning.SUSPECT_LEVEL * typical - sizes - wanted, 0, tuning.MOST_GROWTH * np.maximum(sizes, 1))
    )
    wanted += np.minimum(
        _towards(needs.suspect.astype(float), sizes + wanted, max(on_suspicion, least - wanted.sum())), room
    )
    if wanted.sum() < least:
        wanted += np.minimum(_towards(needs.cost ** (2 / 3), sizes + wanted, least - wanted.sum()), 7 * sizes)
    if not np.isfinite(state.gap) or not wanted.any():  # any thin pair may be the cause
        wanted += _towards(1.0 * evidence.needed * evidence.declared.uncertain, sizes + wanted, sizes.sum() / 4)
    wanted = np.maximum(wanted, tuning.MOST_GROWTH * sizes * needs.unsettled)
    for side, known in zip(evidence.sides, state.sides, strict=True):
        if side.pool is not None:  # a pair that falls behind the others loses its place in the pool
            on_optimum = side.pool.policy is None
            weight = (lasting_visits(evidence, known.visits, sizes) if on_optimum else known.visits) * (sizes > 0)
            growth = (weight * wanted / np.maximum(sizes, 1)).sum() / (weight.sum() or 1)
            wanted = np.maximum(wanted, np.floor(growth / 2 * sizes * (weight > weight.sum() / len(known.bound) / 3)))
    return _in_turn(evidence, improving, wanted - improving) if goal.steered and improving.any() else [wanted]


def lasting_visits(evidence: Evidence, visits: Floats, sizes: Floats) -> Floats:
    """Return the optimist's visits, without most of those that an action owes to being thinly sampled."""
    space = evidence.declared.space
    lasting = visits * sizes / np.maximum.reduceat(np.maximum(sizes, 1), space.state_ptr[:-1])[space.state]
    return lasting * (visits.sum() / (lasting.sum() or 1))


def within(sizes: Floats, limit: int | None) -> Ints:
    """Return `sizes` as whole numbers, scaled down where their sum would pass `limit`."""
    assert np.isfinite(sizes).all()
    if limit is not None and sizes.sum() > limit:
        sums = np.cumsum(sizes)
        sizes = np.diff(np.floor(sums / sums[-1] * limit), prepend=0)
    return sizes.astype(np.int64)


def policy_doubt(estimate: Estimate, goal: Goal) -> Floats:
    """Return, by pair, the root of occupancy * chance of being the best action * variance of a draw.

    Draws in proportion to this take the most from the expected loss of the policy that the counts favour.
    """
    from scipy.special import ndtr

    space, worth, noise = estimate.policy.space, estimate.action_values, estimate.errors**2
    first, state = space.state_ptr[:-1], space.state
    own_worth, own_noise = (np.add.reduceat(estimate.weights * part, first)[state] for part in (worth, noise))
    error = tuning.CAUTION * np.sqrt(own_noise + noise)
    lag = np.divide(np.maximum(own_worth - worth, 0), error, out=np.full(len(worth), np.inf), where=error > 0)
    chance = np.maximum(2 * ndtr(-lag), estimate.weights)
    chance /= np.add.reduceat(chance, first)[state]
    # The counts may be wrong about where runs go. But a state that steering seldom reaches is rare under any policy.
    reached = np.add.reduceat(estimate.model.evidence.counts.sizes, first) + 1
    elsewhere = 0.05 * reached / reached.sum() if goal.steered else 0.05 / space.n_states
    occupancy = estimate.occupancy(chance) + elsewhere
    return np.sqrt(occupancy[state] * chance * estimate.variance)


def samples_forecast(estimate: Estimate, steps: float) -> float:
    """Return about the samples that the policy's own noise asks for a gap of 1, over runs of so many `steps`."""
    visits = estimate.occupancy()[estimate.policy.space.state] * estimate.weights * max(steps, 1)
    return float(25 * ((visits**2 * estimate.variance) ** (1 / 3)).sum() ** 3)  # a gap is about 5 standard errors


def _in_turn(evidence: Evidence, improving: Floats, others: Floats) -> list[Floats]:
    """Return a steered source's two requests, each of which gets as many steps as it asks for draws.

    With one request, all the steps would go on the way to the rare states that keep the gap wide. But a pair that is
    hardly tried may lead to states not found yet, so while there is one, the thinnest pairs get half of the steps.
    """
    sizes, drawn = evidence.counts.sizes, evidence.needed & evidence.declared.uncertain
    total = improving.sum() + others.sum()
    if (sizes[drawn] < tuning.WELL_TRIED).any():
        others = others + _towards(drawn.astype(float), sizes + others, improving.sum() - others.sum())
    return [np.ceil(part * total / (improving.sum() + others.sum())) for part in (improving, others)]


def _narrowing(cost: Floats, sizes: Floats, most: float) -> Floats:
    """Return the cheapest batch that removes a stride of the gap, or the share `most` of it if that is less.

    A pair's cost falls with the root of its samples, so the best sizes make cost / samples equal.
    """
    if not cost.any():
        return np.zeros(len(cost))
    urgency = (cost / cost.max() / np.maximum(sizes, 1)) ** (2 / 3)
    order = np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)]
    shares, roots = cost[order] / cost.sum(), np.sqrt(urgency[order])
    held, kept = np.cumsum(shares), np.cumsum(shares / roots)
    for stride in np.minimum(tuning.STRIDES, max(most, tuning.LEAST_STRIDE)):
        last = np.count_nonzero(held - kept * roots < stride) - 1
        growth = np.minimum(urgency / ((held[last] - stride) / kept[last]) ** 2 - 1, tuning.MOST_GROWTH)
        batch = np.ceil(growth * np.maximum(sizes, 1)) * (growth >= min(tuning.LEAST_GROWTH, growth.max() / 2))
        if batch.sum() >= tuning.LEAST_GROWTH * sizes.sum():
            break
    return np.maximum(batch, 0)


def _towards(shares: Floats, sizes: Floats, total: float) -> Floats:
    """Return the batch of about `total` draws that brings the pairs' sizes nearest to the proportions of `shares`."""
    if not (shares.any() and total > 0):
        return np.zeros(len(shares))
    shares = shares / shares.max()
    useful = np.flatnonzero(shares > 1e-12)
    order = useful[np.argsort(sizes[useful] / shares[useful], kind="stable")]
    levels = (total + np.cumsum(sizes[order])) / np.cumsum(shares[order])
    return np.round(np.maximum(levels.min() * shares - sizes, 0))
