"""Values as affine functions of the laws, with a bounded rest (docs/guarantee-shared-laws.md, steps 4 to 6).

The law is the same at every step, and for every policy. The robust operator forgets both; these bounds keep them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints
from anchormdp.kernels import shared_laws
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.horizon import horizon_bounds
from anchormdp.learning.certificate.shared.evidence import SharedEvidence
from anchormdp.learning.certificate.shared.laws import LawSets

_CHUNK = 2**19  # entries of slopes that are held at once


@dataclass(frozen=True)
class Affine:
    """The function `level + slope @ (laws - centre)`, by state or with one row for all states."""

    level: Floats
    slope: Floats  # its columns go by law, and then by outcome

    def __neg__(self) -> Affine:
        return Affine(-self.level, -self.slope)

    def most(self, laws: LawSets) -> Floats:
        """Return at least its value at the true laws."""
        return sum_up(self.level, laws.rise(self.slope))


def residual_operator(
    evidence: SharedEvidence,
    bellman: RobustBellman,
    now: Affine,
    then: Affine,
    gain: Affine | None,
    pulse: Callable[[], None],
) -> RobustBellman:
    """Return `bellman` with other rewards: at least each row's `sign * (reward + discount * P then - now - gain)`.

    That holds at the true laws, for any functions that keep the terminal states at their own amounts. Only the average
    has a `gain`.
    """
    declared = evidence.declared
    assert (gain is not None) == (evidence.criterion.kind == "average")
    if gain is None:
        ends, gain = declared.terminal, Affine(np.zeros(1), np.zeros((1, now.slope.shape[1])))
        for values in (now, then):
            assert np.array_equal(values.level[ends], declared.end_values(1.0)[ends]) and not values.slope[ends].any()
    largest = sum(abs(part.level).max() + abs(part.slope).max() for part in (now, then, gain))
    size, bounds = max(_CHUNK // now.slope.shape[1], 1), []
    for first in range(0, len(bellman.pairs), size):
        pulse()
        pairs = bellman.pairs[first : first + size]
        bounds.append(_residual_bounds(evidence, pairs, bellman.sign, now, then, gain, largest))
    return bellman.paying(np.concatenate(bounds))


def one_step_earlier(residuals: RobustBellman, rest: Floats) -> Floats:
    """Return at least the value of the residuals from one step of a horizon on, given its bound from the next step."""
    return next(horizon_bounds(replace(residuals, end_values=rest), 1, None)).bound


def _residual_bounds(
    evidence: SharedEvidence, pairs: Ints, sign: float, now: Affine, then: Affine, gain: Affine, largest: float
) -> Floats:
    declared, laws, discount = evidence.declared, evidence.laws, evidence.discount
    state, law, successor = declared.space.state[pairs], declared.law[pairs], declared.successor[pairs]
    (n_laws, n_outcomes), amount = laws.centre.shape, declared.amount[pairs]
    ahead, second = np.empty((len(pairs), laws.centre.size)), np.empty(len(pairs))
    shared_laws.second_order(law, successor, then.slope, laws.centre, laws.radius, laws.width, ahead, second)

    by_outcome = amount + discount * then.level[successor]
    level = (laws.centre[law] * by_outcome).sum(axis=1) - now.level[state] - gain.level
    slope = discount * ahead - now.slope[state] - gain.slope
    slope.reshape(len(pairs), n_laws, n_outcomes)[np.arange(len(pairs)), law] += by_outcome
    size = abs(amount).max(axis=1) + largest
    rounding = 64 * EPS * n_laws * (n_laws + n_outcomes + 8) * size + np.sqrt(UNDERFLOW) * n_laws * (size > 0)
    # A weighted objective is itself rounded. A terminal amount's error is charged to each pair that may end the run.
    rounding += declared.rounding(pairs) + 4 * declared.terminal_error * declared.terminal[successor].any(axis=1)
    return sum_up(Affine(sign * level, sign * slope).most(laws), discount * second, rounding)


@dataclass(frozen=True)
class Expansion:
    """By state, a policy's true value is at most `above` more than `value`, and at most `below` less.

    Where `above` was proved over all the pairs, it holds for every policy, and so for the optimum.
    """

    value: Affine
    above: Floats
    below: Floats

    @property
    def loss(self) -> Floats:
        """At least what the policy loses against those that `above` holds for. The affine part cancels."""
        return sum_up(self.above, self.below)

    def interval(self, laws: LawSets) -> tuple[Floats, Floats]:
        """Return the lower and the upper bounds on the value."""
        return 0 - sum_up((-self.value).most(laws), self.below), sum_up(self.value.most(laws), self.above)

    def lead(self, other: Expansion, laws: LawSets) -> Floats:
        """Return at least what this policy earns above the other one, under the same laws."""
        slope = self.value.slope - other.value.slope
        rise = laws.rise(slope) + 2 * EPS * len(laws.centre) * abs(slope).max(axis=1)
        return sum_up(self.value.level, -other.value.level, rise, self.above, other.below)


def sum_up(*terms: Floats) -> Floats:
    """Return at least the exact sum of the terms, none of which is minus infinity."""
    return np.asarray(sum(terms) + EPS * (len(terms) + 1) * sum(map(abs, terms)))
