"""Calling a system's functions on a batch of states, whether they are plain, vectorised or compiled."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.model.arguments import RULE, ask, describe_call
from anchormdp.model.batch_calls import BatchCaller
from anchormdp.model.numbering import ArrayNumbering, Batch, Numbering, ObjectNumbering, as_batch, label_at, whole_parts
from anchormdp.model.payments import AmountList, by_measure, by_name
from anchormdp.model.system.compiled import is_compiled, on_arrays
from anchormdp.model.system.stages import Rule, Stages

Paid: TypeAlias = dict[str | None, Floats]  # amounts by name, which is None for an amount that has no name

DECIDE, CHANCE = ("state", "action"), ("exposed part", "outcome")
_FORMS: dict[Sequence[str], str] = {
    RULE: "The rule must return (next state, amount)",
    DECIDE: "decide must return (exposed, carried, amount)",
    CHANCE: "chance must return (moved, amount)",
}


@dataclass(frozen=True, kw_only=True)
class Caller(BatchCaller):
    """All of a system's functions, of which any may be compiled."""

    rule: Rule | Stages
    outcomes: Sequence[Hashable]
    context: Callable[..., Any] | None

    def numbering(self, known: Sequence[Hashable]) -> Numbering:
        """Return a numbering that begins with these labels."""
        return ArrayNumbering.of(known) if self.arrays else ObjectNumbering(known)

    def batch(self, known: Sequence[Hashable], start: int, stop: int) -> Batch:
        """Return some of these labels as a batch."""
        return as_batch(known[0], whole_parts(known[start:stop])) if self.arrays else list(known[start:stop])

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
        with well_formed(names, batch, *fixed):
            if isinstance(returned, list) and not self.vectorized:
                returned = [list(column) for column in zip(*returned, strict=True)]
            if len(returned) != count or isinstance(returned, np.ndarray):
                raise ValueError(f"it did not give {count} things")
            paid = _paid(returned[-1], size)
        for amounts in paid.values():
            if not np.isfinite(amounts).all():
                place = int(np.isfinite(amounts).argmin())
                raise ModelError(
                    f"The amount for {describe_call((label_at(batch, place), *fixed), names)} is {amounts[place]}. "
                    "It must be a finite number. To bar an action, use available=."
                )
        if names is RULE and not self.arrays:
            return returned[:-1], paid
        # Unpacking with a star gives lists, so parts may come as those.
        return [_as_tuple(found) if self.arrays else list(map(_as_tuple, found)) for found in returned[:-1]], paid

    def _each(
        self, function: Callable[..., Any], batch: Batch, size: int, *fixed: Hashable, names: Sequence[str] = RULE
    ) -> Any:
        if self.arrays and is_compiled(function):
            return ask(on_arrays(function, size), batch, *fixed, names=names)
        return super()._each(function, batch, size, *fixed, names=names)


@contextmanager
def well_formed(names: Sequence[str], batch: Batch, *fixed: Hashable) -> Iterator[None]:
    """Report a failure in reading a function's results on a batch as results of the wrong form."""
    try:
        yield
    except ModelError:
        raise
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"{_FORMS[names]}, but did not for calls such as {describe_call((label_at(batch, 0), *fixed), names)}: "
            f"{error}. A state is a number, a string or a tuple, and in arrays it is made of whole numbers."
        ) from None


def _as_tuple(parts: Any) -> Any:
    return tuple(parts) if isinstance(parts, list) else parts


def _paid(amounts: Any, size: int) -> Paid:
    if isinstance(amounts, list):
        try:
            return {None: np.asarray(array("d", amounts))}
        except TypeError:
            try:
                return by_name(AmountList(amounts).arrays())
            except TypeError:
                raise TypeError("an amount is not a number") from None
    paid: Paid = {}
    for name, given in by_measure(amounts).items():
        if (values := np.asarray(given)).dtype.kind not in "biuf":
            raise TypeError("an amount is not a number")
        paid[name] = np.broadcast_to(values, size)
    return paid
