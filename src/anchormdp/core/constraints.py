"""Limits on measures, as a user states them and as a result reports them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_finite, check_measure
from anchormdp.core.errors import ModelError

Side = Literal["at most", "at least"]


@dataclass(frozen=True)
class Limit:
    """The demand that a measure, from the start and under the criterion, be at most or at least an amount."""

    measure: str
    side: Side
    amount: float

    @property
    def sign(self) -> float:
        """1 or -1, so that the demand is `sign * value <= sign * amount`."""
        return 1.0 if self.side == "at most" else -1.0

    def kept_by(self, lower: float, upper: float) -> bool:
        """Return whether every value in this interval keeps the limit."""
        return upper <= self.amount if self.side == "at most" else lower >= self.amount

    def __str__(self) -> str:
        return f"{self.measure} {self.side} {self.amount:.12g}"


@dataclass(frozen=True)
class PricedLimit(Limit):
    """A limit, with what a solution has proved about it."""

    lower: float  # these two hold the measure from the start, under the solution's policy
    upper: float
    price: float  # loosening the limit by d improves the optimum by about price * d, and by at most that plus the gap


def start_words(states: Sequence[Hashable], initial: Floats) -> str:
    """Return the words for where limits hold, given the chance of starting in each state."""
    starts = initial.nonzero()[0].tolist()
    return f"from state {states[starts[0]]!r}" if len(starts) == 1 else f"on average over {len(starts):,} start states"


def read_limits(
    at_most: Mapping[str, float] | None, at_least: Mapping[str, float] | None, measures: Collection[str]
) -> tuple[Limit, ...]:
    """Return the limits that two keywords state, or raise `ModelError` unless they fit these names of measures."""
    if at_most is None and at_least is None:
        return ()
    limits = []
    for side, given in zip(get_args(Side), (at_most, at_least), strict=True):
        keyword = side.replace(" ", "_")
        if not isinstance(given, Mapping | None):
            raise ModelError(
                f"{keyword} is {given!r}. Give a mapping from measures to amounts, as in {{'waste': 0.1}}."
            )
        for name, amount in (given or {}).items():
            check_measure(name, measures, keyword)
            limits.append(Limit(name, side, check_finite(f"The limit on {name!r}", amount)))
    for name in (at_most or {}).keys() & (at_least or {}).keys():
        most, least = (limit.amount for limit in limits if limit.measure == name)
        if least >= most:
            raise ModelError(
                f"{name!r} is to be at least {least:.12g} and at most {most:.12g}. Leave some room between the two."
            )
    return tuple(limits)
