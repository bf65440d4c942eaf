"""Calling a user's functions one state at a time."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space
from anchormdp.model.arguments import ask
from anchormdp.model.domain import native
from anchormdp.model.merging import TERMS, GrowingAmounts, GrowingRows, Merger
from anchormdp.model.payments import AmountList, Named, by_name, each
from anchormdp.model.raw_rows import RawRows
from anchormdp.model.rules import Found, Rules, action_list, no_action, takes_action, too_many, unlisted


def explore(rules: Rules, states: Sequence[Hashable], limit: int | None, show: Callable[[str], None]) -> Found:
    """Return the rows of `states` and, given a `limit` on their number, of all the states that they lead to."""
    rows, ends = _Recorder(rules, states, limit), rules.terminal.holds if rules.terminal else None
    for number, state in enumerate(rows.states):  # the list grows as it is read
        if number % 256 == 0:
            show(f"{number:,} of {len(rows.states):,} states, {len(rows.merged) + len(rows.data):,} transitions")
        if ends is not None and ends(state):
            offered: list[Hashable] = [END]
        else:
            offered = action_list(ask(rules.actions, state)) if callable(rules.actions) else rules.actions
            if rules.available is not None:
                offered = [action for action in offered if ask(rules.available, state, action)]
        if not offered:
            raise no_action(state)
        for action in offered:
            rows.record(number, state, action)
    return rows.found(states if limit is None else rows.states)


def revisit(rules: Rules, space: Space) -> tuple[Found, Ints]:
    """Return new rows for the pairs of a model, and which of them is each pair's."""
    rows = _Recorder(rules, space.states, None)
    for number, action in zip(space.state.tolist(), space.action.tolist(), strict=True):
        rows.record(number, rows.states[number], space.actions[action])
    return rows.found(space.states), np.arange(space.n_pairs)


def amounts(name: str, function: Callable[..., Any], pairs: Found | Space) -> Named:
    """Return the value at each pair of a function of the state, or of state and action; 0 in terminal states."""
    states, values, both = list(pairs.states), AmountList(), takes_action(function)
    for number, choice in zip(pairs.state.tolist(), pairs.action.tolist(), strict=True):
        state, action = states[number], pairs.actions[choice]
        value = 0.0 if action == END else ask(function, state, action) if both else ask(function, state)
        try:
            values.append(value)
        except TypeError:
            raise ModelError(
                f"{name} gave {value!r} for state {state!r}, action {action!r}. Return a number."
            ) from None
    return values.arrays()


class _Recorder:
    """Rows as they are found. States and actions are numbered in the order in which they are met."""

    def __init__(self, rules: Rules, states: Iterable[Hashable], limit: int | None) -> None:
        self.rules, self.limit, self.states = rules, limit, list(states)
        self.numbers = {state: number for number, state in enumerate(self.states)}
        self.actions: dict[Hashable, int] = {}
        self.state, self.action = array("i"), array("i")
        self.merger, self.merged, self.paid = Merger(rules.normalize or rules.rates), GrowingRows(), GrowingAmounts()
        self._begin_block()

    def record(self, number: int, state: Hashable, action: Hashable) -> None:
        if not isinstance(action, Hashable):
            raise ModelError(f"State {state!r} has the action {action!r}. Use a number, a string or a tuple.")
        numbers, indices, data, payments = self.numbers, self.indices, self.data, self.payments.plain
        for triple in self.rules.triples(state, action):
            try:
                weight, successor, payment = triple
                if weight == 0:
                    continue
                data.append(weight)
                try:
                    payments.append(payment)
                except TypeError:
                    self.payments.append(payment)
                index = numbers.get(successor)
            except ModelError:
                raise
            except (TypeError, ValueError) as error:
                advice = "; a state must be a number, a string or a tuple" if "unhashable" in str(error) else ""
                raise self.rules.malformed(state, action, f"it gave {triple!r}{advice}") from None
            indices.append(self._add(state, action, successor) if index is None else index)
        self.state.append(number)
        self.action.append(self.actions.setdefault(action, len(self.actions)))
        self.indptr.append(len(data))
        if len(data) > TERMS:
            self._end_block()

    def found(self, states: Sequence[Hashable]) -> Found:
        self._end_block()
        state, action = np.asarray(self.state), np.asarray(self.action)
        return Found(states, tuple(map(native, self.actions)), state, action, self.merged.arrays(), self.paid.arrays())

    def _begin_block(self) -> None:
        self.indptr, self.indices, self.data, self.payments = array("q", [0]), array("i"), array("d"), AmountList()

    def _end_block(self) -> None:
        if len(self.indptr) == 1:
            return
        block = np.asarray(self.indptr), np.asarray(self.indices), np.asarray(self.data)
        raw = RawRows.of(*block)
        self.paid.extend(by_name(each(raw.means, self.payments.arrays())), len(raw.begin))
        if len(self.data) > TERMS:
            block = self.merger.merged(block, len(self.states), self.merger.misses(raw.sums()))
        self.merged.extend(*block)
        self._begin_block()

    def _add(self, state: Hashable, action: Hashable, successor: Hashable) -> int:
        successor = native(successor)
        if self.limit is None:
            raise unlisted((state, action), successor, self.states)
        if len(self.states) >= self.limit:
            raise too_many(self.limit, successor)
        self.states.append(successor)
        return self.numbers.setdefault(successor, len(self.numbers))
