"""States, their actions, and the labels of both. A model and a simulator each have one `Space`."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Ints, read_only
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import LabelIndex, TupleLabels, same_labels

END = "(end)"  # the one action of a terminal state: stay, and pay nothing
START, RESET = "(start)", "(reset)"  # an environment's state before a reset, and its one action

_LARGEST_TEXT_NUMBER = 100_000
_MOST_INDEXED = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Space:
    """The state-action pairs, numbered state by state. A pair's number is its row in the model."""

    state_ptr: Ints  # the pairs of state s are state_ptr[s]:state_ptr[s + 1]
    action: Ints  # each pair's action number, rising within a state
    states: Sequence[Hashable]  # the label of each state number
    actions: Sequence[Hashable]  # the label of each action number

    def __post_init__(self) -> None:
        object.__setattr__(self, "state_ptr", read_only(self.state_ptr))
        object.__setattr__(self, "action", read_only(self.action))

    @property
    def n_states(self) -> int:
        return len(self.state_ptr) - 1

    @property
    def n_pairs(self) -> int:
        return len(self.action)

    @cached_property
    def state(self) -> Ints:
        """Each pair's state number."""
        return read_only(np.repeat(np.arange(self.n_states, dtype=self.state_ptr.dtype), np.diff(self.state_ptr)))

    @cached_property
    def terminal(self) -> Flags:
        """Whether each state ends the run: its one action is `END`."""
        if isinstance(self.actions, range) or END not in self.actions:
            return read_only(np.zeros(self.n_states, bool))
        ends = self.action[self.state_ptr[:-1]] == self.actions.index(END)
        return read_only(ends & (np.diff(self.state_ptr) == 1))

    def same_as(self, other: Space) -> bool:
        """Return whether both have the same states and pairs, under the same numbers."""
        return other is self or (
            np.array_equal(self.state_ptr, other.state_ptr)
            and np.array_equal(self.action, other.action)
            and same_labels(self.states, other.states)
            and same_labels(self.actions, other.actions)
        )

    @cached_property
    def _state_numbers(self) -> dict[Hashable, int]:
        return {label: number for number, label in enumerate(self.states)}

    @cached_property
    def _is_searchable(self) -> bool:
        """Whether the states are tuples in rising order, and so many that a dictionary of them would be a burden."""
        return isinstance(self.states, TupleLabels) and len(self.states) > _MOST_INDEXED and self.states.is_rising()

    @cached_property
    def _action_numbers(self) -> dict[Hashable, int]:
        return {self.actions[number]: number for number in np.unique(self.action).tolist()}

    def find_state(self, label: Hashable) -> int | None:
        """Return the number of the state with this label, if there is one."""
        if isinstance(self.states, range) and isinstance(label, Integral):
            return self.states.index(int(label)) if int(label) in self.states else None
        if self._is_searchable:
            with suppress(TypeError):  # the label is no tuple of numbers
                number = bisect_left(self.states, label)  # type: ignore[call-overload]
                return number if number < len(self.states) and self.states[number] == label else None
            return None
        return self._state_numbers.get(label) if isinstance(label, Hashable) else None

    def state_number(self, label: Hashable) -> int:
        number = self.find_state(label)
        if number is None:
            raise ModelError(f"There is no state {label!r}.{did_you_mean(label, self.states)}")
        return number

    def action_number(self, label: Hashable) -> int | None:
        """Return the number of the action with this label, if any state has one."""
        return self._action_numbers.get(label) if isinstance(label, Hashable) else None

    def match_states(self, labels: Sequence[Hashable]) -> Ints:
        """Return the number of each of these states, given by label or by a label's text; -1 where there is none."""
        return np.fromiter(map(LabelIndex(enumerate(self.states)).find, labels), np.int64, len(labels))

    def match_actions(self, labels: Iterable[Hashable]) -> Ints:
        """Return the number of each of these actions, as `match_states` does for states."""
        index = LabelIndex((number, label) for label, number in self._action_numbers.items())
        return np.fromiter(map(cache(index.find), labels), np.int64)

    def actions_alike(self, states: Ints) -> Flags:
        """Return whether each of these state numbers has a single action, so that no choice matters there."""
        return self.state_ptr[states + 1] - self.state_ptr[states] == 1

    def actions_of(self, state: int) -> list[Hashable]:
        """Return the labels of the actions of a state, given by its number."""
        return [self.actions[a] for a in self.action[self.state_ptr[state] : self.state_ptr[state + 1]].tolist()]

    def labels(self, pair: int) -> tuple[Hashable, Hashable]:
        """Return the labels of the state and the action of a pair."""
        state = int(np.searchsorted(self.state_ptr, pair, side="right")) - 1
        return self.states[state], self.actions[int(self.action[pair])]

    def describe(self, pair: int) -> str:
        """Return the words by which a message names a pair."""
        return "state {!r}, action {!r}".format(*self.labels(pair))


class Labelled:
    """The base class of whatever has a `Space`: a model, a simulator, a policy or a solution."""

    space: Space
    actions_remark = ""  # for a message that lists a state's actions: why it has no others

    @property
    def states(self) -> Sequence[Hashable]:
        """The state labels, in array order."""
        return self.space.states

    @property
    def actions(self) -> Sequence[Hashable]:
        """The label of each action number."""
        return self.space.actions

    @property
    def n_states(self) -> int:
        return self.space.n_states

    @property
    def n_pairs(self) -> int:
        return self.space.n_pairs

    def actions_alike(self, states: Ints) -> Flags:
        """Return, for each of these state numbers, whether it is known that no choice matters there."""
        return self.space.actions_alike(states)


def number_actions(distinct: Iterable[Hashable]) -> tuple[list[int], Sequence[Hashable]]:
    """Return the number of each of these distinct action labels, and the label of each number.

    Whole numbers from zero up, also written as text, are their own numbers. Other labels count in order.
    """
    labels: list[Any] = list(distinct)
    whole = [int(x) for x in labels if isinstance(x, Integral) and not isinstance(x, bool)]
    if len(whole) == len(labels) and all(0 <= x < 2**31 for x in whole):
        return whole, range(max(whole, default=-1) + 1)
    written = [int(x) for x in labels if isinstance(x, str) and x.isdecimal() and len(x) < 10 and str(int(x)) == x]
    if len(written) == len(labels) and max(written) < _LARGEST_TEXT_NUMBER:
        return written, tuple(map(str, range(max(written) + 1)))
    return list(range(len(labels))), tuple(labels)
