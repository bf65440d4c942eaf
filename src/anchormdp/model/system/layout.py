"""A system's states and pairs, with their contexts: what no law changes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.space import Space
from anchormdp.model.assemble import checked
from anchormdp.model.data import ModelData
from anchormdp.model.domain import Domain, inverse, rising
from anchormdp.model.dynamics import Dynamics
from anchormdp.model.mdp import MDP, as_mdp
from anchormdp.model.numbering import BATCH, ObjectNumbering, subset
from anchormdp.model.payments import Named, Payments
from anchormdp.model.system.calls import Caller, Paid


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout:
    """The pairs of a system, its ends and its contexts."""

    space: Space
    listed: bool  # whether the user listed the states, so that the rules may lead out of them
    minimize: bool
    starts: Ints | None
    terminal_value: Named | None
    contexts: Sequence[Hashable] | None  # their labels, or None without context=
    state_context: Ints  # each state's context number, which is 0 in a terminal state

    def mdp(self, dynamics: Dynamics, paid: Paid, notes: tuple[str, ...]) -> MDP:
        """Return the model with these dynamics and these amounts by pair."""
        data = ModelData(space=self.space, dynamics=dynamics, minimize=self.minimize, initial=self.starts, notes=notes)
        return as_mdp(checked(data, Payments(paid or None, terminal_value=self.terminal_value), self.space.describe))


def lay_out(caller: Caller, domain: Domain, space: Space, minimize: bool) -> Layout:
    """Return the layout of a system whose pairs are known."""
    states, met = space.states, ObjectNumbering()
    context = np.broadcast_to(np.int32(0), space.n_states)
    if caller.context is not None:
        context = np.zeros(space.n_states, np.int32)
        for start in range(0, space.n_states, BATCH):
            going = np.flatnonzero(~space.terminal[start : start + BATCH])
            if len(going):
                batch = subset(caller.batch(states, start, start + BATCH), going)
                context[start + going] = caller.contexts(batch, len(going), met)
    contexts = None
    if len(met):
        order, contexts = rising(met.labels())
        context = inverse(order)[context]
    return Layout(
        space=space,
        listed=domain.listed is not None,
        minimize=minimize,
        starts=domain.starts(states),
        terminal_value=domain.terminal_values(states),
        contexts=contexts,
        state_context=context,
    )


def store(paid: Paid, shape: int | tuple[int, int], where: object, new: Paid) -> None:
    """Write amounts into arrays by name, which are made when a name is first met and are 0 elsewhere."""
    for name, values in new.items():
        if name not in paid:
            paid[name] = np.zeros(shape)
        paid[name][where] = values  # type: ignore[call-overload]
