"""The result of `compare`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError, NotConverged, did_you_mean
from anchormdp.core.solution import Solution

if TYPE_CHECKING:
    import polars as pl


class Difference(NamedTuple):
    """By state: a policy's value less the baseline's, and bounds on that."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Hashable, Solution]):
    """Each policy's evaluation, by name. All the bounds hold together, with probability `1 - delta` if that is set."""

    solutions: Mapping[Hashable, Solution]
    delta: float | None = None
    start: int = 0  # the number of the state that the summary shows, where values differ by state

    def __getitem__(self, name: Hashable) -> Solution:
        if name not in self.solutions:
            raise KeyError(f"No policy is named {name!r}.{did_you_mean(name, self.solutions)}")
        return self.solutions[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.solutions)

    def __len__(self) -> int:
        return len(self.solutions)

    @property
    def baseline(self) -> Hashable:
        """The name of the first policy, from which differences are taken."""
        return next(iter(self))

    @property
    def samples(self) -> int:
        return sum(solution.samples for solution in self.values())

    @property
    def converged(self) -> bool:
        return all(solution.converged for solution in self.values())

    def difference(self, name: Hashable, baseline: Hashable | None = None) -> Difference:
        """The value of the policy `name` less that of `baseline`, by default the first. For costs, below 0 saves."""
        ours, theirs = self[name], self[self.baseline if baseline is None else baseline]
        if ours is theirs:
            return Difference(*np.zeros((3, *ours.value.shape)))
        with np.errstate(invalid="ignore"):
            lower, upper = _outward(ours.lower, theirs.upper, -np.inf), _outward(ours.upper, theirs.lower, np.inf)
            return Difference(ours.value - theirs.value, lower, upper)

    def to_frame(self) -> pl.DataFrame:
        """Return a row for each policy; for each policy and state, where values differ by state."""
        from anchormdp.presentation.comparison import to_frame

        return to_frame(self)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON. The figures are lists in the order of `states`, where values differ by state."""
        from anchormdp.presentation.comparison import to_dict

        return to_dict(self)

    def __repr__(self) -> str:
        from anchormdp.presentation.comparison import to_text

        return to_text(self)


def _outward(ours: Floats, theirs: Floats, towards: float) -> Floats:
    """Return `ours - theirs`, rounded towards an infinity. That of two like infinities could be anything."""
    difference = ours - theirs
    np.nextafter(difference, towards, out=difference, where=np.isfinite(ours) & np.isfinite(theirs))
    return np.where(np.isnan(difference), towards, difference)


@contextmanager
def naming(name: Hashable) -> Iterator[None]:
    """Let an error say which policy it is about."""
    try:
        yield
    except (ModelError, NotConverged) as error:
        error.args = (f"Policy {name!r}: {error}",)
        raise
