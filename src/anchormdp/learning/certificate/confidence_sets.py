"""A set for each row of probabilities that holds at all times and assumes no support (docs/guarantee.md, step 2)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Flags, Floats, Ints
from anchormdp.kernels import confidence
from anchormdp.learning.certificate.counts import TransitionCounts
from anchormdp.learning.certificate.declarations import Declarations

_SLACK = 1 - 1e-9  # a declared least probability may be a rounded one


class WorstCase(NamedTuple):
    """For each row, an upper bound on a mean, and the distribution that about attains it."""

    bound: Floats
    rows: Floats  # on the listed entries
    escaped: Floats  # the mass on a state that the row does not list
    target: Ints  # and that state; the number of states stands for one not found yet

    def where(self, better: Flags, other: WorstCase, row: Ints) -> WorstCase:
        """Return this, with the rows of `other` where they are `better`. `row` gives each entry's row."""
        flags = better, better[row], better, better
        return WorstCase(*map(np.where, flags, other, self))


@dataclass(frozen=True)
class KLConfidenceSets:
    """For each row, the distributions q with KL(centre, q) <= radius."""

    ptr: Ints
    successor: Ints
    centre: Floats
    radius: Floats
    complete: Flags  # by row: whether it lists all its possible successors
    floor: Floats | None  # by entry: a probability that it surely has

    @classmethod
    def of(cls, counts: TransitionCounts, declared: Declarations, risk: Floats) -> KLConfidenceSets:
        """Return sets that each ever miss their row with a chance of `risk` at most."""
        centre, radius = kl_balls(counts.counts, counts.pair, risk)
        complete, floor = declared.terminal[declared.space.state], None
        if declared.support is not None:
            complete = complete | (np.diff(declared.support[0]) > 0)
        if declared.min_probability is not None:
            least = declared.min_probability * _SLACK
            floor = np.where(counts.counts > 0, least, 0.0)
            complete = complete | (np.minimum(-np.expm1(-radius), 1 - counts.by_pair(floor)) < least * _SLACK)
        certain = complete & (np.diff(counts.ptr) == 1)
        centre[certain[counts.pair]], radius[certain] = 1.0, 0.0
        return cls(counts.ptr, counts.successor, centre, radius, complete, floor)

    def take(self, rows: Ints) -> KLConfidenceSets:
        """Return the sets of some rows."""
        if len(rows) == len(self.radius):
            return self
        ptr, entries = entries_of(self.ptr, rows)
        floor = None if self.floor is None else self.floor[entries]
        by_row = self.radius[rows], self.complete[rows]
        return KLConfidenceSets(ptr, self.successor[entries], self.centre[entries], *by_row, floor)

    @cached_property
    def row(self) -> Ints:
        """Each entry's row."""
        return np.repeat(np.arange(len(self.radius)), np.diff(self.ptr))

    @property
    def unlisted_mass(self) -> Floats:
        """By row: the most probability that the successors which it does not list can have."""
        return np.where(self.complete, 0.0, np.minimum(-np.expm1(-self.radius) * (1 + 4 * EPS), 1.0))

    def top(self, vector: Floats) -> Floats:
        """Return, for each row, the largest entry of `vector` at any possible successor."""
        if not self.complete.any():
            return np.full(len(self.radius), vector.max())
        listed = np.maximum.reduceat(np.append(vector[self.successor], -np.inf), self.ptr[:-1])
        return np.where(self.complete, listed, vector.max())

    def maximize(self, values: Floats, outside: Floats | float, target: Ints | int) -> WorstCase:
        """Return the largest mean of `values`, given by entry, where no other successor's exceeds `outside`."""
        n_rows = len(self.radius)
        worst = WorstCase(np.empty(n_rows), np.empty_like(values), np.empty(n_rows), np.broadcast_to(target, n_rows))
        outside = np.where(self.complete, -np.inf, outside)
        confidence.tilt(self.ptr, self.centre, self.radius, values, outside, *worst[:3])
        if self.floor is not None:
            confidence.respect_floor(self.ptr, self.floor, values, outside, *worst[:3])
        return worst


def kl_balls(counts: Floats, law: Ints, risk: Floats) -> tuple[Floats, Floats]:
    """Return the centres and radii of balls that each ever miss their law with a chance of `risk` at most.

    `counts` and the centres go by entry, and `law` gives each entry's law.
    """
    from scipy.special import gammaln, xlogy

    by_law = partial(np.bincount, law, minlength=len(risk))
    repeats = np.maximum(counts - 1, 0)  # a successor's first draw only shows that it exists
    total, sizes = by_law(repeats), by_law(counts)
    distinct = np.maximum(sizes - total, 1)
    centre = repeats / np.maximum(total, 1)[law]
    # The log chance of this pattern of repeats, were the row uniform on the simplex of `distinct` successors.
    pattern = gammaln(distinct + 1) + gammaln(distinct) - gammaln(sizes + distinct)
    pattern -= np.log(distinct * (distinct + 1))
    regret = by_law(xlogy(repeats, centre) - gammaln(counts + 1)) - pattern
    regret += 4 * EPS * (distinct + 8) * (sizes + 8) * np.log(sizes + 8)
    with np.errstate(divide="ignore"):
        return centre, (regret - np.log(risk)) / total


def entries_of(ptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Return the pointers of some sparse rows on their own, and where their entries stand among all."""
    lengths = np.diff(ptr)[rows]
    own = np.concatenate([[0], np.cumsum(lengths)])
    return own, np.arange(own[-1]) + np.repeat(ptr[rows] - own[:-1], lengths)
