"""The arrays of a model. The builders make these, and `MDP` adds the builders themselves as methods."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.space import Labelled, Space
from anchormdp.core.wording import listed
from anchormdp.kernels.rows import Rows, to_csr
from anchormdp.model.dynamics import Dynamics
from anchormdp.model.measures import Measure, Objective, leading_measure, no_objective, weighted, weights_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array


_Entry = TypeVar("_Entry")


class ByName(Mapping[str, _Entry]):
    """A read-only mapping from names. Unlike a `MappingProxyType`, it can be pickled."""

    def __init__(self, entries: Mapping[str, _Entry] | None = None) -> None:
        self._entries = dict(entries or {})

    def __getitem__(self, name: str) -> _Entry:
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<Mapping of {listed(self) or 'nothing'}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelData(Labelled):
    """The fields of an `MDP`, which describes those that users read."""

    space: Space
    dynamics: Dynamics
    measures: Mapping[str, Measure] = field(default_factory=ByName)  # empty where the amounts have no names
    objective: Mapping[str, float] | None = None  # the weight of each measure that counts
    amounts: Measure | None = None  # what is optimised; None until an objective is chosen among several measures
    minimize: bool = False
    costs: frozenset[str] | None = None  # where a file has both costs and rewards: the measures that are costs
    duration: Floats | None = None
    averaged: bool = False  # durations differed by next state: their means serve every criterion but the discounted
    continuous: bool = False  # built from rates: durations are exponential
    initial: Ints | None = None  # the numbers of the start states, where known
    must_end: bool = False  # under the total cost, a run that never reaches a terminal state is worth infinity
    labels: Mapping[str, Ints] = field(default_factory=ByName)  # the numbers of the states that bear each label
    notes: tuple[str, ...] = ()  # what every result on this model should say, such as that rows were rescaled

    @property
    def paid(self) -> Measure:
        """The amounts that are optimised. Among several measures, an objective must have been chosen."""
        if self.amounts is None:
            raise no_objective(self.measures)
        return self.amounts

    @property
    def all_amounts(self) -> Mapping[str | None, Measure]:
        """The measures by name or, under the key None, the amounts that have no name."""
        return dict(self.measures.items()) if self.measures else {None: self.paid}

    @property
    def reward(self) -> Floats:
        return self.paid.reward

    @property
    def reward_rate(self) -> Floats | None:
        return self.paid.reward_rate

    @property
    def rate_parts(self) -> tuple[Floats, Floats] | None:
        return self.paid.rate_parts

    @property
    def terminal_value(self) -> Floats | None:
        return self.paid.terminal_value

    def with_objective(self, objective: Objective | None) -> Self:
        """Return the model that optimises one of its measures, or a weighted sum of them. Nothing is rebuilt.

        Parameters
        ----------
        objective
            A measure's name, or a mapping from names to weights. None keeps the model's own.

        Returns
        -------
        MDP
            A model that shares this one's transitions and measures, and whose `reward` is the objective's.

        Examples
        --------
        >>> import anchormdp as am
        >>> mdp = am.MDP.from_pairs([0, 0], [[1], [1]], cost={"waste": [1, 0], "shortage": [0, 2]})
        >>> mdp.with_objective({"waste": 5, "shortage": 20}).reward.tolist()
        [5.0, 40.0]
        """
        if objective is None and self.amounts is not None:
            return self
        weights = weights_of(objective, self.measures)
        assert weights is not None
        minimize = self.minimize if self.costs is None else leading_measure(weights) in self.costs
        return replace(self, objective=weights, amounts=weighted(self.measures, weights), minimize=minimize)

    def directed(self, costs: Collection[str | None]) -> Self:
        """Return the model in which these measures are to be minimised, and the others maximised."""
        minimized = [name for name in self.all_amounts if name in costs]
        if len(minimized) in (0, len(self.all_amounts)):
            return replace(self, minimize=bool(minimized), costs=None)
        mixed = replace(self, minimize=False, costs=frozenset(map(str, minimized)))
        return mixed if self.objective is None else mixed.with_objective(self.objective)

    def is_cost(self, measure: str | None) -> bool:
        """Return whether less of a measure is better."""
        return self.minimize if self.costs is None else measure in self.costs

    def paying(self, amounts: Measure) -> Self:
        """Return the model with these amounts, unchecked, in place of all its own."""
        return replace(self, measures=ByName(), objective=None, amounts=amounts, costs=None)

    def without_terminal_amounts(self) -> Self:
        """Return the model for a long-run average, in which an amount that is paid once has no place."""
        if self.terminal_value is None:
            return self
        return replace(self, amounts=replace(self.paid, terminal_value=None, terminal_error=0.0))

    @property
    def rows(self) -> Rows:
        """The probabilities as sparse rows, for graph analysis and elimination."""
        return self.dynamics.to_rows()

    @property
    def n_transitions(self) -> int:
        """The number of nonzero transition probabilities."""
        return self.dynamics.n_transitions

    @property
    def P(self) -> csr_array:
        """The transition probabilities, pairs by states: a read-only view."""
        return to_csr(self.rows)

    def actions_alike(self, states: Ints) -> Flags:
        """Return, for each of these state numbers, whether all its actions have the same row, amounts and duration."""
        if (alike := self.space.actions_alike(states)).all():
            return alike
        pairs = np.flatnonzero(np.isin(self.space.state, states))
        first, P = self.space.state_ptr[self.space.state[pairs]], self.P
        differs = np.diff((P[pairs] - P[first]).indptr) > 0  # a difference stores no zeros
        paid = [part for measure in self.all_amounts.values() for part in (measure.reward, measure.reward_rate)]
        for amounts in (self.duration, *paid):
            if amounts is not None:
                differs |= amounts[pairs] != amounts[first]
        return ~np.isin(states, self.space.state[pairs[differs]])
