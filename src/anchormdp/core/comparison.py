"""The result of `compare`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.solution import NotConverged, Solution

if TYPE_CHECKING:
    import polars as pl


class Difference(NamedTuple):
    """By state: a policy's value less the baseline's, and bounds on that."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Hashable, Solution]):
    """A mapping from each policy's name to its evaluation, as `compare` returns it.

    Parameters
    ----------
    solutions : mapping of Solution
        The evaluations. The first is the baseline.
    delta : float, optional
        The chance that any of the bounds fails. None where they are certain.
    start : int
        The number of the state that the summary shows, where values differ by state.
    leads : mapping, optional
        For two names, an upper bound by state on the first one's value less the second's.
    shared_samples : int, optional
        The samples of the whole comparison, where the policies share them.

    Examples
    --------
    >>> import anchormdp as am
    >>> mdp = am.MDP.from_pairs([0, 0], [[1.0], [1.0]], [1.0, 3.0])
    >>> table = am.compare(mdp, {"today": [0], "other": [1]})
    >>> table.baseline, table.difference("other").value.round(3).tolist()
    ('today', [2.0])
    """

    solutions: Mapping[Hashable, Solution]
    delta: float | None = None
    start: int = 0
    leads: Mapping[tuple[Hashable, Hashable], Floats] = field(default_factory=dict)
    shared_samples: int | None = None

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
        own = sum(solution.samples for solution in self.values())
        return own if self.shared_samples is None else self.shared_samples

    @property
    def converged(self) -> bool:
        return all(solution.converged for solution in self.values())

    def difference(self, name: Hashable, baseline: Hashable | None = None) -> Difference:
        """Return one policy's value less another's. For costs, a difference below 0 is a saving.

        Parameters
        ----------
        name : hashable
            The policy.
        baseline : hashable, optional
            The policy to subtract; by default the first.

        Returns
        -------
        Difference
            The `value` by state, with its `lower` and `upper` bounds.
        """
        baseline = self.baseline if baseline is None else baseline
        ours, theirs = self[name], self[baseline]
        if ours is theirs:
            return Difference(*np.zeros((3, *ours.value.shape)))
        lower = outward_difference(ours.lower, theirs.upper, -np.inf)
        upper = outward_difference(ours.upper, theirs.lower, np.inf)
        lower = np.maximum(lower, 0 - self.leads.get((baseline, name), np.inf))
        upper = np.minimum(upper, self.leads.get((name, baseline), np.inf))
        with np.errstate(invalid="ignore"):
            return Difference(np.clip(ours.value - theirs.value, lower, upper), lower, upper)

    def to_frame(self) -> pl.DataFrame:
        """Return a row for each policy; for each policy and state, where values differ by state."""
        from anchormdp.presentation.comparison import comparison_frame

        return comparison_frame(self)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON. The figures are lists in the order of `states`, where values differ by state."""
        from anchormdp.presentation.comparison import comparison_dict

        return comparison_dict(self)

    def __repr__(self) -> str:
        from anchormdp.presentation.comparison import comparison_text

        return comparison_text(self)


def outward_difference(ours: Floats, theirs: Floats, towards: float) -> Floats:
    """Return `ours - theirs`, rounded towards an infinity. That of two like infinities could be anything."""
    with np.errstate(invalid="ignore"):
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
