"""Resetting and stepping a user's simulation, in the numbers of states and pairs."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.space import END, START, Space
from anchormdp.core.steps import Stop
from anchormdp.learning.errors import CheckpointError, SimulatorError
from anchormdp.learning.sampling.amounts import wrong_number
from anchormdp.learning.sampling.named_amounts import Range, in_order
from anchormdp.learning.sampling.open_labels import SAVABLE, shaped_like
from anchormdp.learning.sources.environment.environment import CONTINUOUS, Environment
from anchormdp.learning.sources.tallies import within_ranges

RESET_PAIR, END_STATE = 0, 1


class Walker:
    """Checks what the simulation returns, and numbers each new state and its pairs before any of them is tried.

    With `ends`, an episode's last step leads to the end state. Otherwise it leads to the next episode's first state.
    """

    def __init__(self, given: Environment, space: Space, *, ends: bool) -> None:
        self._given, self._ends = given, ends
        self.clipped = 0  # amounts and durations
        self.untimed = False  # whether a step gave a duration, though none is declared
        self._drawn: list[float] = []  # the records that are yet to be collected, one after another
        self._of_reset = _numbers_of_reset(given, ends)
        self.found: list[tuple[Hashable, list[Hashable]]] = []  # the states beyond `space`, with their actions
        self._numbers = {label: number for number, label in enumerate(space.states) if label not in (START, END)}
        self.state_ptr: list[int] = space.state_ptr.tolist()
        self._actions = [space.actions[number] for number in space.action.tolist()]

    def reset(self, seed: int | None = None) -> int:
        """Begin an episode, record that, and return its first state."""
        state = self._first_state(seed)
        self._drawn += (RESET_PAIR, state, *self._of_reset)
        return state

    def step(self, pair: int) -> tuple[int, bool]:
        """Take a pair's action, and record that. Return the next state, and whether a reset must follow."""
        given = self._given
        result = given.env.step(self._actions[pair])
        if not (isinstance(result, tuple) and len(result) == 5):
            raise SimulatorError(
                f"step returned {brief(result)}. It must return (observation, reward, terminated, truncated, info)."
            )
        observation, amount, terminated, over, info = result
        names = given.measures
        try:
            numbers = list(map(float, in_order(amount, names, len(names)))) if names else [float(amount)]
        except TypeError:
            raise SimulatorError(
                f"step returned the {given.amount} {brief(amount)}. It must be a number, or a mapping of numbers if "
                f"{given.amount}_range is a mapping with a range for each name."
            ) from None
        if given.duration_range is not None:
            if "duration" not in info:
                raise SimulatorError('duration_range is declared, so each step must give its info["duration"].')
            numbers.append(float(info["duration"]))
        elif info and "duration" in info:
            self.untimed = True
        if terminated:
            state, over = END_STATE if self._ends else self._first_state(), self._ends
        else:
            state = self._number(observation)
        self._drawn += (pair, state, *numbers)
        return state, over

    def collect(self) -> Floats:
        """Return the records since the last call, with their numbers inside the declared ranges.

        Each is a row: the pair, its successor, and the numbers of the environment's `drawn_ranges`.
        """
        records, self._drawn = np.array(self._drawn, float).reshape(-1, 2 + len(self._of_reset)), []
        steps = np.flatnonzero(records[:, 0] != RESET_PAIR)

        def refusal(name: str, ends: Range, values: Floats, step: int) -> SimulatorError:
            pair = int(records[steps[step], 0])
            state = self._labels()[bisect(self.state_ptr, pair) - 1]
            place = f"In state {state!r}, action {self._actions[pair]!r}"
            return SimulatorError(f"{place}, the environment {wrong_number(name, ends, values[step])}")

        columns, clipped = within_ranges(self._given, list(records[steps, 2:].T), refusal)
        records[steps, 2:] = np.transpose(columns)
        self.clipped += sum(clipped.values())
        return records

    def _labels(self) -> dict[int, Hashable]:
        return {number: label for label, number in self._numbers.items()}

    def _first_state(self, seed: int | None = None) -> int:
        result = self._given.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise SimulatorError(f"reset returned {brief(result)}. It must return (observation, info), info a dict.")
        return self._number(result[0])

    def _number(self, observation: Any) -> int:
        label = observation if self._given.state is None else self._given.state(observation)
        try:
            return self._numbers[label]
        except (KeyError, TypeError):  # it is new, or an array
            label = self._checked(label)
        if label not in self._numbers:
            check_room(self._given, len(self._numbers), label)
            self.found.append((label, list(self._given.choices(label))))
            self._actions += self.found[-1][1]
            self._numbers[label] = len(self.state_ptr) - 1
            self.state_ptr.append(len(self._actions))
        return self._numbers[label]

    def _checked(self, observed: Any) -> Hashable:
        try:
            label = shaped_like(None, observed)
        except TypeError:
            raise SimulatorError(f"{brief(observed)} cannot be a state. {SAVABLE} Make one with state=.") from None
        if label is None or label in (START, END):
            raise SimulatorError(f"{label!r} cannot be a state. Return another from the environment, or from state=.")
        if self._given.state is None and _has_fraction(label):
            raise SimulatorError(f"{CONTINUOUS} One was {brief(label)}.")
        return label


def check_room(given: Environment, known: int, label: Hashable) -> None:
    """Refuse a new state, if so many are `known` that it is one too many."""
    if known >= given.max_states:
        raise SimulatorError(
            f"The environment has shown more than max_states={given.max_states:,} states; the latest is "
            f"{brief(label)}. Give a coarser state= and start afresh, or raise max_states and resume."
        )


@contextmanager
def blamed(who: str = "The environment") -> Iterator[None]:
    """Turn an exception of the user's code into one that keeps the run's samples."""
    try:
        yield
    except (SimulatorError, CheckpointError, Stop, MemoryError):
        raise
    except Exception as error:
        raise SimulatorError(f"{who} failed with {type(error).__name__}: {error}") from error


def _has_fraction(label: Hashable) -> bool:
    return any(map(_has_fraction, label)) if isinstance(label, tuple) else isinstance(label, float)


def _numbers_of_reset(given: Environment, ends: bool) -> list[float]:
    """Return the numbers to record for a reset.

    It pays nothing. Under the average it happens once, and may as well pay and last what lies in the ranges.
    """
    ranges = list(given.drawn_ranges.values())
    longest = [ranges.pop()[1]] if given.duration_range else []
    return [0.0 if ends else min(max(0.0, least), most) for least, most in ranges] + longest
