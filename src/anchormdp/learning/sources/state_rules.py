"""What a user declares about a simulator's states, asked for one state at a time."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from copy import copy
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space
from anchormdp.learning.sampling.named_amounts import weighed_exactly
from anchormdp.learning.sampling.open_labels import SAVABLE, shaped_like
from anchormdp.learning.sources.arguments import (
    Successors,
    check_successors,
    is_by_state,
    offered_actions,
    wrong_amount,
)
from anchormdp.model.arguments import Actions, Amounts, ask, describe_call
from anchormdp.model.payments import by_name, check_names
from anchormdp.model.rules import no_action, takes_action, too_many
from anchormdp.model.terminal import Terminal, TerminalStates


class StateRules:
    """The actions of any state, with their known `amounts` if there are any, and whether the run ends there."""

    def __init__(self, actions: Actions, amounts: Amounts | None, terminal: TerminalStates | None) -> None:
        self.actions: Any = actions if is_by_state(actions) else offered_actions(actions)
        self.terminal, self.amounts = Terminal.of(terminal), amounts
        given = {} if amounts is None else by_name(amounts.reward)
        self._parts = {name: (part, callable(part) and takes_action(part)) for name, part in given.items()}
        self.names: Collection[str] | None = None  # of the measures, once they are settled
        self.weights: Mapping[str, float] = {}

    def weighing(self, names: Collection[str], weights: Mapping[str, float]) -> StateRules:
        """Return the rules whose amounts are this weighted sum of the measures."""
        rules = copy(self)
        rules.names, rules.weights = names, weights
        return rules

    def names_in(self, space: Space) -> list[str]:
        """Return the names of the known amounts that these pairs pay, and of the terminal amounts."""
        pairs = (labels for labels in map(space.labels, range(space.n_pairs)) if labels[1] != END)
        amounts = (*(self._named(*labels) for labels in pairs), *map(by_name, self.terminal.amounts.values()))
        return list(dict.fromkeys(name for named in (self._parts, *amounts) for name in named if name is not None))

    def rewards(self, space: Space) -> Floats:
        """Return the known amount of each pair."""
        pairs = map(space.labels, range(space.n_pairs))
        return np.array([0.0 if action == END else self._amount(state, action) for state, action in pairs])

    def choices(self, state: Hashable) -> dict[Hashable, float]:
        """Return a state's available actions, each with its known amount or else 0."""
        if self.terminal.mask is not None and not isinstance(state, bool):
            raise ModelError("terminal holds True and False. Without states=, list the terminal states or give a test.")
        if self.terminal.holds(state):
            return {END: 0.0}
        offered = offered_actions(ask(self.actions, state), state) if callable(self.actions) else self.actions
        amounts = {action: self._amount(state, action) for action in offered}
        if not (available := {action: amount for action, amount in amounts.items() if math.isfinite(amount)}):
            raise no_action(state)
        return available

    def worth(self) -> dict[Hashable, float]:
        """Return the amount of each listed terminal state."""
        amounts = self.terminal.amounts.items()
        return {state: self._weighed(by_name(amount), f"terminal state {state!r}") for state, amount in amounts}

    def largest_worth(self) -> float:
        """Return the largest size of a terminal state's amount."""
        return max(map(abs, self.worth().values()), default=0.0)

    def terminal_values(self, states: Sequence[Hashable]) -> Floats | None:
        """Return what ending in each of these states is worth, or None if no ending is worth anything."""
        worth = self.worth()
        return np.array([worth.get(state, 0.0) for state in states]) if any(worth.values()) else None

    def unseen_ends(self, space: Space) -> tuple[float, float] | None:
        """Return the least and the most that a terminal state outside `space` is worth, if there can be one."""
        if self.terminal.test is not None:
            return 0.0, 0.0
        worth = [amount for state, amount in self.worth().items() if space.find_state(state) is None]
        return (min(worth), max(worth)) if worth else None

    def reachable(self, starts: Sequence[Hashable], successors: Successors, limit: int) -> list[Hashable]:
        """Return the states that `successors` leads to from `starts`, breadth first."""
        check_successors(successors)
        states, seen = list(starts), set(starts)
        for state in states:  # the list grows as it is read
            for action in self.choices(state):
                for successor in () if action == END else _listed(successors, state, action, starts[0]):
                    if successor not in seen:
                        seen.add(successor)
                        states.append(successor)
            if len(states) > limit:
                raise too_many(limit, states[-1])
        return states

    def _amount(self, state: Hashable, action: Hashable) -> float:
        if self.amounts is None:
            return 0.0
        named, barred = self._named(state, action), math.inf if self.amounts.minimize else -math.inf
        for amount in named.values():
            try:
                if math.isfinite(amount) or amount == barred:
                    continue
            except TypeError:
                pass
            raise wrong_amount(self.amounts, describe_call((state, action)), amount)
        return barred if barred in named.values() else self._weighed(named, (state, action))

    def _named(self, state: Hashable, action: Hashable) -> dict[Any, Any]:
        """Return a pair's known amounts by name, or under None."""
        named = {}
        for name, (given, by_pair) in self._parts.items():
            if self.amounts and not callable(given) and not isinstance(given, Real):
                raise ModelError(
                    f"{self.amounts.name} is given by state number, and without states= there are none. "
                    "Give a function of the state and action, or list the states."
                )
            named[name] = ask(given, *(state, action)[: 1 + by_pair]) if callable(given) else given
        if not isinstance(inner := named.get(None), Mapping):
            return named
        check_names(inner, "An amount")
        return dict(inner)

    def _weighed(self, named: Mapping[Any, float], where: str | tuple[Hashable, Hashable]) -> float:
        if self.names is None or (not self.names and len(named) == 1 and None in named):
            return float(named.get(None, 0.0))
        place = where if isinstance(where, str) else describe_call(where)
        if named.get(None):
            raise ModelError(f"The amount of {place} has no name, but others have. Say which measure it counts for.")
        for name in named.keys() - {None, *self.names}:
            raise ModelError(f"The measure {name!r} of {place} is new. Let the starts name them all, if only with 0.")
        return weighed_exactly(named, self.weights)


def savable_starts(starts: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """Return the starts with Python's numbers in place of NumPy's, and refuse labels that a checkpoint cannot hold."""
    try:
        return tuple(shaped_like(state, state) for state in starts)
    except TypeError:
        raise ModelError(f"start is {starts[0]!r}. {SAVABLE} For other labels, give states= or successors=.") from None


def _listed(successors: Successors, state: Hashable, action: Hashable, example: Hashable) -> list[Hashable]:
    listed = ask(successors, state, action)
    if not isinstance(listed, Iterable):
        raise ModelError(f"successors gave {listed!r} for {describe_call((state, action))}. Return a list of states.")
    found = []
    for label in sorted(listed, key=repr) if isinstance(listed, set | frozenset) else listed:
        try:
            found.append(shaped_like(example, label))
        except TypeError:  # all the states get listed, so none needs saving
            if not isinstance(label, Hashable):
                raise ModelError(f"successors gave {label!r} for {describe_call((state, action))}: no label.") from None
            found.append(label)
    return found
