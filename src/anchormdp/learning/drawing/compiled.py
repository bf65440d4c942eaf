"""Calling a Numba-compiled step from a compiled loop."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import overload

from anchormdp.learning.drawing.calls import Caller, Samples
from anchormdp.learning.drawing.lookup import Lookup
from anchormdp.learning.drawing.streams import COUNTER, Blocks, Stream


class CompiledCaller:
    """Leaves to the plain caller what the loop cannot do: labels that Numba cannot hold, and explaining an error."""

    def __init__(self, caller: Caller, lookup: Lookup) -> None:
        self._caller, space = caller, caller.space
        self._shape = () if lookup.array is None else lookup.array.shape[1:]
        self._labels = None
        if lookup.array is not None and lookup.array.dtype.kind == "i":
            states, actions = _typed(space.states), _typed(space.actions)
            self._labels = None if states is None or actions is None else (states, actions)

    def __call__(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        if self._labels is not None:
            try:
                return self._draw(blocks, stream, *self._labels)
            except numba.NumbaError:
                self._labels = None
            except Exception:  # the same streams give the same error below, with its block
                return self._caller.plain(blocks, stream, deadline)
        samples = self._caller.plain(blocks, stream, deadline)
        if samples.fault is None:
            warnings.warn(_SLOW, stacklevel=1)
        return samples

    def _draw(self, blocks: Blocks, stream: Stream, states: Any, actions: Any) -> Samples:
        space, total, streams = self._caller.space, int(blocks.size.sum()), blocks.states()
        found, rewards = np.empty((total, *self._shape), np.int64), np.empty(total)
        which = space.state[blocks.pair].astype(np.int64), space.action[blocks.pair].astype(np.int64)
        paid = rewards if self._caller.random_rewards else None
        _loop(self._caller.step, states, actions, *which, blocks.size, stream.rng, stream.state, streams, found, paid)
        return Samples(found, paid, streams[:, COUNTER])


_SLOW = (
    "The compiled simulator is called through the interpreter, which is slow. "
    "Use whole numbers, or tuples of them, for its states, and labels of one type for its actions."
)


def _typed(labels: Sequence[Hashable]) -> Any:
    """The labels in a container that compiled code can index, if they are of one type."""
    kinds = {tuple(map(type, label)) if isinstance(label, tuple) else type(label) for label in labels}
    if kinds <= {int, float, np.int64, np.int32}:
        return np.array(labels)
    try:
        return numba.typed.List(labels) if len(kinds) == 1 else None
    except (numba.NumbaError, ValueError):
        return None


def _store(found: Any, i: Any, state: Any) -> None:
    """Write a next state to `found[i]`. Only whole numbers compile, since a cast could hide a wrong state."""


@overload(_store)
def _store_for(found, i, state):  # type: ignore[no-untyped-def]
    whole = (types.Integer, types.Boolean)

    def number(found, i, state):  # type: ignore[no-untyped-def]
        found[i] = state

    def parts(found, i, state):  # type: ignore[no-untyped-def]
        if len(state) != found.shape[1]:
            raise ValueError
        j = 0
        for part in literal_unroll(state):
            found[i, j] = part
            j += 1  # noqa: SIM113

    if found.ndim == 1:
        return number if isinstance(state, whole) else None
    return parts if isinstance(state, types.BaseTuple) and all(isinstance(part, whole) for part in state) else None


@numba.njit(nogil=True)  # compiled anew for each step, so there is nothing to cache
def _loop(step, states, actions, state, action, sizes, rng, words, streams, found, rewards):  # type: ignore[no-untyped-def]
    first = 0
    for block in range(len(sizes)):
        for j in range(len(words)):
            words[j] = streams[block, j]
        s, a = states[state[block]], actions[action[block]]
        for i in range(np.uint64(first), np.uint64(first + sizes[block])):
            if rewards is None:
                _store(found, i, step(s, a, rng))
            else:
                successor, rewards[i] = step(s, a, rng)
                _store(found, i, successor)
        streams[block, COUNTER], first = words[COUNTER], first + sizes[block]
