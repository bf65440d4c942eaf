"""The arrays of a model. The builders make these, and `MDP` adds the builders themselves as methods."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.space import Labelled, Space
from anchormdp.kernels.rows import Rows, signed, to_csr
from anchormdp.model.arguments import StateSets
from anchormdp.model.dynamics import Dynamics

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelData(Labelled):
    """The fields of an `MDP`, which describes those that users read."""

    space: Space
    dynamics: Dynamics
    reward: Floats
    minimize: bool = False
    duration: Floats | None = None
    reward_rate: Floats | None = None
    rate_parts: tuple[Floats, Floats] | None = None  # where known, the shares of `reward_rate`: steady, and lump sums
    averaged: bool = False  # durations differed by next state: their means serve every criterion but the discounted
    continuous: bool = False  # built from rates: durations are exponential
    initial: Ints | None = None  # the numbers of the start states, where known
    terminal_value: Floats | None = None  # by state: what ending there is worth, and 0 where the run goes on
    must_end: bool = False  # under the total cost, a run that never reaches a terminal state is worth infinity
    labels: Mapping[str, Ints] = field(default_factory=StateSets)  # the numbers of the states that bear each label
    notes: tuple[str, ...] = ()  # what every result on this model should say, such as that rows were rescaled

    @property
    def rows(self) -> Rows:
        """The probabilities as sparse rows, for graph analysis and elimination."""
        return self.dynamics.to_rows()

    @property
    def n_transitions(self) -> int:
        """The number of nonzero transition probabilities."""
        return len(self.rows.data)

    @property
    def P(self) -> csr_array:
        """The transition probabilities, pairs by states: a read-only view."""
        return to_csr(self.rows)

    def actions_alike(self, states: Ints) -> Flags:
        """Return, for each of these state numbers, whether all its actions have the same row, amounts and duration."""
        state_ptr, indptr = self.space.state_ptr, signed(self.rows.indptr)
        owner, offset = _ranges(state_ptr[states + 1] - state_ptr[states])
        first = state_ptr[states][owner]
        pair = first + offset
        length = indptr[pair + 1] - indptr[pair]
        differs = length != indptr[first + 1] - indptr[first]
        for amounts in (self.reward, self.duration, self.reward_rate):
            if amounts is not None:
                differs |= amounts[pair] != amounts[first]
        row, entry = _ranges(np.where(differs, 0, length))
        for by_entry in (self.rows.indices, self.rows.data):
            differs[row[by_entry[indptr[pair[row]] + entry] != by_entry[indptr[first[row]] + entry]]] = True
        return np.bincount(owner[differs], minlength=len(states)) == 0


def _ranges(lengths: Ints) -> tuple[Ints, Ints]:
    """Return, for ranges of these lengths laid end to end, each entry's range and its place in that range."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) - (np.cumsum(lengths) - lengths)[which]
