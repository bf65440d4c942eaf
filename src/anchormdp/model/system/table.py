"""A system's table: the next state and the amounts of every pair under every outcome."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.model.raw_rows import RawRows
from anchormdp.model.system.calls import Paid
from anchormdp.model.system.layout import Layout
from anchormdp.model.transitions import checked_probabilities


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Layout):
    """The rules, written out. A terminal state's pair stays and pays nothing under every outcome."""

    outcomes: Sequence[Hashable]
    successor: Ints  # [pair, outcome]
    amounts: Paid  # [pair, outcome] for each name, in the user's sign

    @property
    def reward(self) -> Floats:
        """The amounts, indexed [pair, outcome], of a system that has one kind. Costs keep their sign."""
        if len(self.amounts) > 1:
            raise ModelError(f"The system has the measures {list(self.amounts)}. Choose one with objective=.")
        return next(iter(self.amounts.values()))

    @cached_property
    def context(self) -> Ints:
        """Each pair's context number."""
        return read_only(self.state_context[self.space.state])

    def model(self, law: Floats, notes: tuple[str, ...] = ()) -> MDP:
        """Return the model on the same space in which outcomes have the chances `law[context, outcome]`."""
        raw = weighed(self.successor, np.asarray(law, float)[self.context])
        rows, _ = checked_probabilities(raw, self.space, True, self.space.describe)
        paid = {name: raw.means(amounts.ravel()) for name, amounts in self.amounts.items()}
        return self.mdp(SparseDynamics(rows), paid, notes)


def weighed(successor: Ints, chances: Floats) -> RawRows:
    """Return rows with a term for each outcome, from two arrays that are indexed [pair, outcome]."""
    return RawRows.of(np.arange(0, chances.size + 1, chances.shape[1]), successor.ravel(), chances.ravel())
