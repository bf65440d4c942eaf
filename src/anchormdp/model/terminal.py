"""Terminal states: reading the argument `terminal=`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.checks import check_finite
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import label_numbers
from anchormdp.model.arguments import ask, labels, state_list
from anchormdp.model.payments import AmountList, Named, check_names, each

Worth: TypeAlias = float | Mapping[str, float]  # one amount, or one for each of some measures
# A list of states or just one, a test for them, or a mapping from each to what ending there is worth.
TerminalStates: TypeAlias = Iterable[Hashable] | Hashable | Callable[[Any], Any] | Mapping[Any, Worth]


class Ends(NamedTuple):
    """Terminal states by number, and what ending in each is worth, in the user's sign."""

    states: Ints
    amounts: Named | None = None

    def flags(self, n_states: int) -> Flags:
        """Return whether each state is terminal."""
        ended = np.zeros(n_states, bool)
        ended[self.states] = True
        return ended

    def values(self, n_states: int) -> Named | None:
        """Return each state's amount, which is 0 where the run goes on; None if there is none, nor any name."""

        def by_state(amounts: Floats) -> Floats:
            values = np.zeros(n_states)
            values[self.states] = amounts
            return values

        return each(by_state, self.amounts) if isinstance(self.amounts, Mapping) or np.any(self.amounts) else None


@dataclass(frozen=True)
class Terminal:
    """The argument `terminal=`, checked: a test for the terminal states, or each one's amount."""

    test: Callable[[Any], Any] | None = None
    amounts: Mapping[Hashable, Worth] = field(default_factory=dict)
    valued: bool = False  # the amounts were given, and are not the zeros of a list
    mask: Sequence[bool] | None = None  # a list of True and False, which may be a flag for each state

    @classmethod
    def of(cls, given: TerminalStates | None) -> Terminal:
        """Read any form of the argument. None names no state."""
        if given is None or isinstance(given, Terminal):
            return given or cls()
        if callable(given) and not isinstance(given, Iterable):  # an Enum is both
            return cls(test=given)
        if isinstance(given, Mapping):
            return cls(amounts={state: _amount(state, amount) for state, amount in given.items()}, valued=True)
        if hasattr(given, "items"):
            raise ModelError("terminal is a Series. Pass its .tolist() if it lists states, or .to_dict() for amounts.")
        if isinstance(given, tuple):
            raise ModelError(f"terminal is {given!r}, which could be one state or several. Give a list of states.")
        listed: list[Any] = state_list(given)
        if listed and all(isinstance(entry, bool | np.bool_) for entry in listed):
            return cls(amounts=dict.fromkeys(listed, 0.0), mask=listed)
        # Repeats are refused, since flags written as 0 and 1 would otherwise name the states 0 and 1.
        return cls(amounts=dict.fromkeys(labels("terminal", listed), 0.0))

    def __bool__(self) -> bool:
        return self.test is not None or bool(self.amounts)

    def holds(self, state: Hashable) -> bool:
        """Return whether the run ends in this state."""
        if self.test is None:
            return state in self.amounts
        answer = ask(self.test, state)
        if answer is not False and isinstance(answer, Real) and answer not in (0, 1):
            raise not_a_test(answer, state)
        return bool(answer)

    def among(self, states: Sequence[Hashable], complete: bool = True) -> Ends:
        """Return the terminal states among `states`.

        If these are not `complete`, but those that could be reached, a listed state may be missing from them.
        """
        if self.test is not None:
            return Ends(np.flatnonzero([self.holds(state) for state in states]))
        if self.mask is not None and not isinstance(states[0], bool | np.bool_):
            if not complete or len(self.mask) != len(states):
                raise ModelError("terminal holds True and False, but not one for each listed state. List the states.")
            return Ends(np.flatnonzero(self.mask))
        if not self.amounts:
            return Ends(np.empty(0, np.int64))
        numbers = label_numbers(self.amounts, states)
        for label in self.amounts:
            if label not in numbers:
                self._check_absent(label, states, complete)
        amounts = AmountList(self.amounts[label] for label in numbers).arrays() if self.valued else None
        return Ends(np.array(list(numbers.values()), np.int64), amounts)

    def _check_absent(self, label: Hashable, states: Sequence[Hashable], complete: bool) -> None:
        """Refuse a terminal label that names no state, unless that state may only be out of reach."""
        near, parts = "", label if isinstance(label, tuple) else (label,)
        if any(isinstance(part, str) for part in (*parts, states[0])):
            near = did_you_mean(label, (state for state in states if state not in self.amounts))
        # Such as terminal=[3, 3] for the one state (3, 3).
        misshapen = isinstance(label, Real | tuple) and all(
            isinstance(state, tuple) and not (isinstance(label, tuple) and len(state) == len(label)) for state in states
        )
        if near or complete or misshapen:
            advice = f"{near} If not, leave it out." if near else f" Name states by their labels, as in {states[0]!r}."
            raise ModelError(f"terminal holds {label!r}, which is not a state of the model.{advice}")


def not_a_test(answer: object, state: Hashable) -> ModelError:
    return ModelError(
        f"terminal gave {answer!r} for state {state!r}. A test returns True or False. "
        "To say what each terminal state is worth, give a mapping from the states to their amounts."
    )


def _amount(state: Hashable, amount: object) -> Worth:
    what = f"The terminal amount of state {state!r}"
    if not isinstance(amount, Mapping):
        return check_finite(what, amount)
    check_names(amount, what)
    return {name: check_finite(what, value) for name, value in amount.items()}
