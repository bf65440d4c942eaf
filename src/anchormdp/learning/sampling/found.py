"""The states that a run has found, where none were listed."""

from __future__ import annotations

import json
from array import array
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice
from reprlib import repr as brief

import numpy as np

from anchormdp.core.arrays import Floats, index_type, read_only
from anchormdp.core.space import END, Space, number_actions
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.open_labels import decoded, encoded

Choices = Callable[[Hashable], Mapping[Hashable, float]]  # a state's actions, each with its known amount or else 0


class FoundStates:
    """Numbers states in order of appearance. Those that have been declared have pairs, in `space`.

    A pair keeps its number as the space grows, though an action may not.
    """

    space: Space
    reward: Floats  # by pair, in the user's sign

    def __init__(self, starts: Sequence[Hashable], choices: Choices, limit: int) -> None:
        self._starts, self._choices, self._limit = starts, choices, limit
        self._numbers = {state: number for number, state in enumerate(starts)}
        self._actions: dict[Hashable, int] = {}  # a code for each, in order of appearance
        self._state_ptr, self._codes, self._amounts = array("q", [0]), array("q"), array("d")
        self.declare()

    def __len__(self) -> int:
        return len(self._numbers)

    def labels(self, first: int = 0) -> list[Hashable]:
        """Return the states from number `first` on, declared or not."""
        return list(islice(reversed(self._numbers), len(self) - first))[::-1]

    def renumbered(self, counts: Counts, labels: Sequence[Hashable]) -> Counts:
        """Return counts whose successors are places in `labels`, with state numbers instead. New states are added."""
        known = self._numbers
        numbers = np.array([known.setdefault(label, len(known)) for label in labels], np.int64)
        if len(known) > self._limit:
            latest = [known.popitem()[0] for _ in range(len(known) - self._limit)][-1]
            raise SimulatorError(
                f"The simulator has led to more than max_states={self._limit:,} states; the latest is {brief(latest)}. "
                "If a part of the state grows without end or is continuous, cap or round it, and start afresh. If the "
                "step returns amounts too, declare their range. Otherwise raise max_states, and resume."
            )
        return counts.with_successors(numbers[counts.successor])

    def add(self, state: Hashable) -> list[Hashable]:
        """Number the pairs of the first state that has none, which may be new, and return their actions in order.

        They enter `space` with the next `declare`.
        """
        choices = self._choices(state)
        self._numbers.setdefault(state, len(self._numbers))
        for action in choices:
            self._actions.setdefault(action, len(self._actions))
        ordered = sorted(choices, key=self._rank)
        self._codes.extend(self._actions[action] for action in ordered)
        self._amounts.extend(choices[action] for action in ordered)
        self._state_ptr.append(len(self._codes))
        return ordered

    def declare(self, count: int | None = None) -> None:
        """Ask for the actions of the states that have none yet, or of those among the first `count`."""
        states, actions = tuple(islice(self._numbers, count)), self._actions
        for state in states[len(self._state_ptr) - 1 :]:
            self.add(state)
        ranked = sorted((action for action in actions if action != END), key=self._rank)
        numbers, names = number_actions(ranked)
        number = dict(zip(ranked, numbers, strict=True)) | {END: len(names)}
        action = np.array([number[label] for label in actions], np.int32)[np.array(self._codes)]
        state_ptr = np.array(self._state_ptr, index_type(len(action)))
        self.reward = read_only(np.array(self._amounts))
        self.space = Space(state_ptr, action, states, (*names, END) if END in actions else names)

    def saved(self, count: int | None = None) -> np.ndarray:
        """Return all the labels, or the first `count`, as the bytes of their JSON text."""
        return np.frombuffer(json.dumps(list(map(encoded, islice(self._numbers, count)))).encode(), np.uint8)

    def restore(self, saved: np.ndarray, declared: int) -> None:
        """Take up the labels of an earlier run from the same starts, of which the first had been `declared`."""
        for label in decoded(json.loads(saved.tobytes()), self._starts):
            self._numbers.setdefault(label, len(self._numbers))
        self._limit = max(self._limit, len(self))
        self.declare(declared)

    def _rank(self, action: Hashable) -> tuple[int, int, int]:
        """Return a key that orders actions as `number_actions` does, whichever others are found later."""
        if isinstance(action, int | np.integer) or (isinstance(action, str) and action.isdecimal()):
            return 0, int(action), self._actions[action]
        return 1, 0, self._actions[action]
