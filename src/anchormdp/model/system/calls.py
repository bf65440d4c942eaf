"""Calling a system's functions on a batch of states, whether they are plain, vectorised or compiled."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.model.arguments import labels
from anchormdp.model.domain import native
from anchormdp.model.payments import AmountList, by_name, check_names
from anchormdp.model.rules import action_list, no_action
from anchormdp.model.system.compiled import is_compiled, on_arrays
from anchormdp.model.system.numbering import (
    ArrayNumbering,
    Batch,
    Numbering,
    ObjectNumbering,
    as_batch,
    label_at,
    subset,
    whole_parts,
)
from anchormdp.model.system.stages import Rule, Stages
from anchormdp.model.terminal import Terminal, not_a_test
from anchormdp.model.vectorized import per_state

Paid: TypeAlias = dict[str | None, Floats]  # amounts by name, which is None for an amount that has no name

RULE, DECIDE, CHANCE = ("state", "action", "outcome"), ("state", "action"), ("exposed part", "outcome")


@dataclass(frozen=True, kw_only=True)
class Caller:
    """A system's functions. With `arrays` a batch is arrays, which plain functions get one state at a time."""

    rule: Rule | Stages
    outcomes: Sequence[Hashable]
    actions: Any  # labels, or a function from a state to labels
    available: Callable[..., Any] | None
    terminal: Terminal
    context: Callable[..., Any] | None
    vectorized: bool
    arrays: bool

    def numbering(self, known: Sequence[Hashable]) -> Numbering:
        """Return a numbering that begins with these labels."""
        return ArrayNumbering.of(known) if self.arrays else ObjectNumbering(known)

    def batch(self, known: Sequence[Hashable], start: int, stop: int) -> Batch:
        """Return some of these labels as a batch."""
        return as_batch(known[0], whole_parts(known[start:stop])) if self.arrays else list(known[start:stop])

    def offers(self, states: Batch, size: int) -> Iterator[tuple[Hashable, Ints, Batch]]:
        """Yield each action, with the places and the labels of the states that offer it."""
        served = self._ended(states, size)
        going = np.flatnonzero(~served)
        if len(going) < size:
            yield END, np.flatnonzero(served), None
        for action, places in self._listed_actions(states, going) if len(going) else ():
            batch = states if len(places) == size else subset(states, places)
            if self.available is not None:
                offered = self._numbers("available", self._each(self.available, batch, len(places), action), places)
                if not offered.all():
                    kept = np.flatnonzero(offered)
                    places, batch = places[kept], subset(batch, kept)
            if len(places):
                served[slice(None) if len(places) == size else places] = True
                yield action, places, batch
        if not served.all():
            raise no_action(label_at(states, int(served.argmin())))

    def contexts(self, states: Batch, size: int, met: ObjectNumbering) -> Ints:
        """Return the number in `met` of each state's context."""
        if self.context is None:
            return np.zeros(size, np.int32)
        found = self._each(self.context, states, size)
        try:
            if isinstance(found, list):
                return met.number(found, size)
            if isinstance(found, tuple):
                keys = ArrayNumbering(found)
                which, distinct = keys.number(found, size), list(keys.labels())
            else:
                values, which = np.unique(np.broadcast_to(found, size), return_inverse=True)
                distinct = values.tolist()
        except (TypeError, ValueError) as error:
            raise ModelError(f"context must give each state a number, a string or a tuple: {error}.") from None
        return met.number(distinct, len(distinct))[which]

    def results(
        self, function: Callable[..., Any], names: Sequence[str], batch: Batch, size: int, *fixed: Hashable
    ) -> tuple[list[Batch], Paid]:
        """Return the batches of labels that a rule gives, and the amounts that come last in its results."""
        returned, count = self._each(function, batch, size, *fixed, names=names), 3 if names is DECIDE else 2
        try:
            if isinstance(returned, list) and not self.vectorized:
                returned = [list(column) for column in zip(*returned, strict=True)]
            if len(returned) != count or isinstance(returned, np.ndarray):
                raise ValueError(f"it did not give {count} things")
            paid = _paid(returned[-1], size)
        except ModelError:
            raise
        except (TypeError, ValueError) as error:
            raise malformed(names, batch, fixed, error) from None
        for amounts in paid.values():
            if not np.isfinite(amounts).all():
                place = int(np.isfinite(amounts).argmin())
                raise ModelError(
                    f"The amount for {describe(names, label_at(batch, place), *fixed)} is {amounts[place]}. "
                    "It must be a finite number. To bar an action, use available=."
                )
        if names is RULE and not self.arrays:
            return returned[:-1], paid
        # Unpacking with a star gives lists, so parts may come as those.
        return [_as_tuple(found) if self.arrays else list(map(_as_tuple, found)) for found in returned[:-1]], paid

    def _each(
        self, function: Callable[..., Any], batch: Batch, size: int, *fixed: Hashable, names: Sequence[str] = RULE
    ) -> Any:
        """Return a function's results on a batch: a list of them, or else what it gives for arrays."""
        if self.arrays and is_compiled(function):
            function = on_arrays(function, size)
        elif not self.vectorized:
            found: list[Any] = []
            try:
                for label in _labels(batch):
                    found.append(function(label, *fixed))
            except Exception as error:
                error.add_note(_note(function, names, label_at(batch, len(found)), *fixed))
                raise
            return found
        try:
            return function(batch, *fixed)
        except Exception as error:
            error.add_note(_note(function, names, batch, *fixed))
            raise

    def _listed_actions(self, states: Batch, going: Ints) -> list[tuple[Hashable, Ints]]:
        if not callable(self.actions):
            return [(action, going) for action in self.actions]
        places = defaultdict(list)
        for place, given in zip(going.tolist(), self._each(self.actions, subset(states, going), 0), strict=True):
            for action in labels("actions", action_list(given)):
                places[action].append(place)
        return [(native(action), np.array(offering)) for action, offering in places.items()]

    def _ended(self, states: Batch, size: int) -> Flags:
        if not self.terminal:
            return np.zeros(size, bool)
        if self.terminal.test is None or not self.vectorized:
            return np.fromiter(map(self.terminal.holds, _labels(states)), bool, size)
        answers = self._numbers("terminal", self._each(self.terminal.test, states, size), range(size))
        for k in np.flatnonzero((answers != 0) & (answers != 1))[:1].tolist():
            raise not_a_test(answers[k].item(), label_at(states, k))
        return answers.astype(bool)

    def _numbers(self, name: str, found: Any, places: Ints | range) -> np.ndarray:
        return per_state(name, found, len(places)) if self.vectorized else np.array(found, bool)


def describe(names: Sequence[str], *values: object) -> str:
    """Return text such as "state 3, action 1, outcome 0"."""
    with np.printoptions(threshold=6):
        return ", ".join(f"{name} {value!r}" for name, value in zip(names, values, strict=False))


def malformed(names: Sequence[str], batch: Batch, fixed: Sequence[Hashable], error: Exception) -> ModelError:
    """Return the error for a function whose results have the wrong form."""
    form = {RULE: "(next state, amount)", DECIDE: "(exposed, carried, amount)", CHANCE: "(moved, amount)"}[tuple(names)]
    name = {RULE: "The rule", DECIDE: "decide", CHANCE: "chance"}[tuple(names)]
    return ModelError(
        f"{name} must return {form}, but did not for calls such as {describe(names, label_at(batch, 0), *fixed)}: "
        f"{error}. A state is a number, a string or a tuple, and in arrays it is made of whole numbers."
    )


def _note(function: Callable[..., Any], names: Sequence[str], *values: object) -> str:
    return f"Raised by {getattr(function, '__name__', 'your function')} for {describe(names, *values)}."


def _as_tuple(parts: Any) -> Any:
    return tuple(parts) if isinstance(parts, list) else parts


def _labels(batch: Batch) -> list[Any]:
    if isinstance(batch, tuple):
        return list(map(getattr(batch, "_make", tuple), zip(*(part.tolist() for part in batch), strict=True)))
    return batch if isinstance(batch, list) else batch.tolist()


def _paid(amounts: Any, size: int) -> Paid:
    if isinstance(amounts, list):
        try:
            return {None: np.asarray(array("d", amounts))}
        except TypeError:
            try:
                return by_name(AmountList(amounts).arrays())
            except TypeError:
                raise TypeError("an amount is not a number") from None
    if isinstance(amounts, Mapping):
        check_names(amounts, "An amount")
    paid: Paid = {}
    for name, given in amounts.items() if isinstance(amounts, Mapping) else [(None, amounts)]:
        if (values := np.asarray(given)).dtype.kind not in "biuf":
            raise TypeError("an amount is not a number")
        paid[name] = np.broadcast_to(values, size)
    return paid
