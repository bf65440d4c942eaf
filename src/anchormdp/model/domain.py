"""The arguments that say which states and actions a model built from functions has, and their order."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints, index_type
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels, label_numbers
from anchormdp.core.space import END, number_actions
from anchormdp.model.arguments import Actions, Shape, States, labels, state_list
from anchormdp.model.payments import Named
from anchormdp.model.rules import action_list
from anchormdp.model.terminal import Ends, Terminal, TerminalStates

MAX_STATES = 1_000_000  # by default; ten times as many where they are handled in arrays


@dataclass(frozen=True)
class Domain:
    """Which states there are: all the `listed` ones, or else at most `limit` that can be reached from `start`."""

    start: Sequence[Hashable]
    listed: Sequence[Hashable] | None
    limit: int
    terminal: Terminal
    ends: Ends | None = None  # among the listed states

    @classmethod
    def of(
        cls,
        start: States | None,
        states: int | Iterable[Hashable] | None,
        shape: Shape | None = None,
        ends: TerminalStates | None = None,
        max_states: int | None = None,
        arrays: bool = False,
    ) -> Domain:
        """Read the arguments, and check what can be checked before exploring, in `arrays` or state by state."""
        usual = MAX_STATES * (10 if arrays else 1)
        terminal, limit = Terminal.of(ends), check_count("max_states", usual if max_states is None else max_states)
        listed = _listed(states, shape, limit)
        first = () if start is None else labels("start", state_list(start))
        if not (first if listed is None else listed):
            raise ModelError(
                "There is no state to begin with. Give start=[...], or all the states in states= or shape=."
            )
        if listed is None or not terminal.amounts:
            return cls(first, listed, limit, terminal)
        found = terminal.among(listed)
        return cls(first, listed, limit, Terminal(amounts={listed[k]: 0.0 for k in found.states.tolist()}), found)

    def starts(self, states: Sequence[Hashable]) -> Ints | None:
        """Return the numbers of the start states among `states`, if any are given."""
        numbers = label_numbers(set(self.start), states) if self.start else {}
        for state in (state for state in self.start if state not in numbers):
            raise ModelError(f"start holds {state!r}, which is not one of the model's states. Choose one of them.")
        return np.array([numbers[state] for state in self.start]) if self.start else None

    def terminal_values(self, states: Sequence[Hashable]) -> Named | None:
        """Return what ending in each of `states` is worth, if any has an amount."""
        ends, amounts = self.ends, self.terminal.amounts
        if ends is None and amounts:
            ends = self.terminal.among(states, complete=False)
            if len(ends.states) == 0 and any(amounts.values()):
                raise ModelError(
                    f"terminal gives amounts to states such as {next(iter(amounts))!r}, but none of them can be "
                    "reached from start. Spell them as the function returns them, or leave terminal= out."
                )
        return None if ends is None else ends.values(len(states))


def checked_actions(actions: Actions, in_batches: bool) -> Sequence[Hashable] | Callable[[Any], Any]:
    """Return the actions as a checked list, or as the function that gives each state's."""
    if isinstance(actions, Mapping):
        raise ModelError("actions is a mapping. Pass its .get if it is by state, or a list of its keys if by action.")
    if isinstance(actions, Iterable) or not callable(actions):  # an Enum is both
        return labels("actions", action_list(actions))
    if in_batches:
        raise ModelError("With vectorized=True, actions must be a list. Say where each is offered with available=.")
    return actions


def numbered_actions(met: Sequence[Hashable]) -> tuple[Ints, Sequence[Hashable]]:
    """Return the user's own numbering, with the action of terminal states after it."""
    numbers, actions = number_actions(action for action in met if action != END)
    if END in met:
        numbers.insert(met.index(END), len(actions))
        actions = (*actions, END)
    return np.array(numbers, np.int32), actions


def rising(labels: Sequence[Hashable]) -> tuple[Ints, Sequence[Hashable]]:
    """Return the order that sorts numbers and tuples and leaves other labels alone, and the labels in that order."""
    order = np.arange(len(labels))
    if isinstance(labels, TupleLabels):
        order = np.lexsort(labels.parts.T[::-1]) if labels.parts.size else order
        return order, TupleLabels.like(labels[0], labels.parts[order])
    if isinstance(labels[0], Real | tuple):
        with suppress(TypeError):
            order = np.array(sorted(order.tolist(), key=labels.__getitem__))  # type: ignore[arg-type]
    labels = tuple(map(labels.__getitem__, order.tolist()))
    counted = all(type(label) is int and label == number for number, label in enumerate(labels))
    return order, range(len(labels)) if counted else labels


def inverse(order: Ints) -> Ints:
    """Return the place of each number in `order`."""
    place = np.empty(len(order), index_type(len(order)))
    place[order] = np.arange(len(order))
    return place


def native(label: Any) -> Any:
    """Return the same label, with Python's numbers in place of NumPy's."""
    if isinstance(label, tuple) and any(isinstance(part, np.generic) for part in label):
        return getattr(label, "_make", tuple)(map(native, label))
    return label.item() if isinstance(label, np.generic) else label


def _listed(states: Any, shape: Any, limit: int) -> Sequence[Hashable] | None:
    """Return all the states, where the user names them."""
    if states is not None and shape is not None:
        raise ModelError("Both states= and shape= are given. Give one of them.")
    if shape is None or isinstance(shape, Real):
        given = states if shape is None else shape
        if given is None:
            return None
        listed = range(check_count("states", given)) if isinstance(given, Real) else labels("states", given)
        _check_size(len(listed), limit)
        return listed
    sides = [check_count("A side of shape", side) for side in (shape.values() if isinstance(shape, Mapping) else shape)]
    _check_size(math.prod(sides), limit)
    return TupleLabels.product(sides, tuple(shape) if isinstance(shape, Mapping) else ())


def _check_size(count: int, limit: int) -> None:
    if count > limit:
        raise ModelError(f"The model has {count:,} states, more than max_states={limit:,}. If so meant, raise it.")
