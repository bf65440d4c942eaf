"""Calling a Numba-compiled step from a compiled loop."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, no_type_check

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import overload

from anchormdp.core.arrays import Ints
from anchormdp.learning.sampling.calls import Caller, Samples
from anchormdp.learning.sampling.lookup import label_array
from anchormdp.learning.sampling.named_amounts import NamedStep
from anchormdp.learning.sampling.streams import COUNTER, Blocks, Stream


class CompiledCaller:
    """Leaves to the plain caller what the loop cannot do: labels that Numba cannot hold, and explaining an error."""

    def __init__(self, caller: Caller, listed: bool) -> None:
        example = caller.lookup.array if listed else label_array(caller.space.states)
        self._compiles = example is not None and example.dtype.kind == "i"
        self._shape = () if example is None else example.shape[1:]
        self._labels = (
            (_typed(caller.space.states), _typed(caller.space.actions)) if self._compiles and listed else None
        )

    def __call__(self, caller: Caller, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        if self._compiles:
            try:
                if (samples := self._draw(caller, blocks, stream)) is not None:
                    return samples
            except numba.NumbaError:
                self._compiles = False
            except Exception:  # the same streams give the same error below, with its block
                return caller.plain(blocks, stream, deadline)
        samples = caller.plain(blocks, stream, deadline)
        if samples.fault is None:
            warnings.warn(_SLOW, stacklevel=1)
        return samples

    def _draw(self, caller: Caller, blocks: Blocks, stream: Stream) -> Samples | None:
        space, total, streams = caller.space, int(blocks.size.sum()), blocks.states()
        if blocks.labels is None:
            labels, which = self._labels, (space.state[blocks.pair], space.action[blocks.pair])
        else:
            labels, which = tuple(zip(*map(_distinct, blocks.labels), strict=True))
        if labels is None or any(typed is None for typed in labels):
            return None
        found, amounts = np.empty((total, *self._shape), np.int64), list(np.empty((len(caller.amounts), total)))
        arguments = *labels, *(numbers.astype(np.int64) for numbers in which), blocks.size
        step: Any = caller.step
        filled: list[Any] = amounts.copy()
        if isinstance(step, NamedStep):  # the loop fills a row of measures for each sample
            amounts[0] = np.zeros((total, len(step.names)))
            step, filled[0] = step.step, amounts[0][:, : step.declared]
        _loop(step, *arguments, stream.rng, stream.state, streams, found, *(*filled, None, None)[:2])
        return Samples(caller.lookup.numbers(found), found, amounts, streams[:, COUNTER])


_LEAN = {"_nrt": False, "forceinline": True}  # counting references would cost more than a quick step
_SLOW = (
    "The compiled simulator is called through the interpreter, which is slow. "
    "Use whole numbers, or tuples of them, for its states, labels of one type for its actions, "
    "and a plain tuple for any named amounts."
)


def _distinct(labels: Sequence[Hashable]) -> tuple[Any, Ints]:
    """Return the distinct labels as `_typed` does, and the place of each label among them."""
    places: dict[Hashable, int] = {}
    numbers = np.array([places.setdefault(label, len(places)) for label in labels])
    return _typed(list(places)), numbers


def _typed(labels: Sequence[Hashable]) -> Any:
    """Return the labels in a container that compiled code can index, if they are of one type."""
    kinds = {tuple(map(type, label)) if isinstance(label, tuple) else type(label) for label in labels}
    if kinds <= {int, float, np.int64, np.int32}:
        return np.array(labels)
    try:
        return numba.typed.List(labels) if len(kinds) == 1 else None
    except (numba.NumbaError, ValueError):
        return None


def _put_state(found: Any, i: Any, state: Any) -> None:
    """Write a number or a tuple to `found[i]`. Raises if the cast changes it, which would hide a wrong state."""


@overload(_put_state, jit_options=_LEAN)
@no_type_check
def _put_state_for(found, i, state):
    def number(found, i, state):
        found[i] = state
        if found[i] != state:
            raise ValueError

    def parts(found, i, state):
        if len(state) != found.shape[1]:
            raise ValueError
        j = 0
        for part in literal_unroll(state):
            found[i, j] = part
            if found[i, j] != part:
                raise ValueError
            j += 1  # noqa: SIM113

    return number if found.ndim == 1 else parts


def _put_amount(amounts: Any, i: Any, amount: Any) -> None:
    """Write a number, or a plain tuple with one for each measure, to `amounts[i]`."""


@overload(_put_amount, jit_options=_LEAN)
@no_type_check
def _put_amount_for(amounts, i, amount):
    def number(amounts, i, amount):
        amounts[i] = amount

    def measures(amounts, i, amount):
        if len(amount) != amounts.shape[1]:
            raise ValueError
        j = 0
        for part in literal_unroll(amount):
            amounts[i, j] = part
            j += 1  # noqa: SIM113

    plain_tuple = isinstance(amount, types.BaseAnonymousTuple)  # a named one may list the measures in another order
    return number if amounts.ndim == 1 else measures if plain_tuple else None


def _put(found: Any, first: Any, second: Any, i: Any, output: Any) -> None:
    """Write what the step returned, which includes an amount for each of `first` and `second` that is not None."""


@overload(_put, jit_options=_LEAN)
@no_type_check
def _put_for(found, first, second, i, output):
    def no_amount(found, first, second, i, output):
        _put_state(found, i, output)

    def one_amount(found, first, second, i, output):
        state, amount = output
        _put_amount(first, i, amount)
        _put_state(found, i, state)

    def two_amounts(found, first, second, i, output):
        state, amount, second[i] = output
        _put_amount(first, i, amount)
        _put_state(found, i, state)

    return no_amount if first is types.none else one_amount if second is types.none else two_amounts


@numba.njit(nogil=True)  # compiled anew for each step, so there is nothing to cache
@no_type_check
def _loop(step, states, actions, state, action, sizes, rng, words, streams, found, amounts, durations):
    first = 0
    for block in range(len(sizes)):
        for j in range(len(words)):
            words[j] = streams[block, j]
        s, a = states[state[block]], actions[action[block]]
        for i in range(np.uint64(first), np.uint64(first + sizes[block])):
            _put(found, amounts, durations, i, step(s, a, rng))
        streams[block, COUNTER], first = words[COUNTER], first + sizes[block]
