"""Calling a Numba-compiled step from a compiled loop."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any, no_type_check

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import overload

from anchormdp.learning.sampling.calls import Caller, Samples
from anchormdp.learning.sampling.streams import COUNTER, Blocks, Stream


class CompiledCaller:
    """Leaves to the plain caller what the loop cannot do: labels that Numba cannot hold, and explaining an error."""

    def __init__(self, caller: Caller) -> None:
        self._caller, space, lookup = caller, caller.space, caller.lookup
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
        return Samples(self._caller.lookup.numbers(found), found, paid, streams[:, COUNTER])


_LEAN = {"_nrt": False, "forceinline": True}  # counting references would cost more than a quick step
_SLOW = (
    "The compiled simulator is called through the interpreter, which is slow. "
    "Use whole numbers, or tuples of them, for its states, and labels of one type for its actions."
)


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


def _put(found: Any, rewards: Any, i: Any, output: Any) -> None:
    """Write what the step returned, which includes a reward unless `rewards` is None."""


@overload(_put, jit_options=_LEAN)
@no_type_check
def _put_for(found, rewards, i, output):
    def both(found, rewards, i, output):
        state, rewards[i] = output
        _put_state(found, i, state)

    return (lambda found, rewards, i, output: _put_state(found, i, output)) if rewards is types.none else both


@numba.njit(nogil=True)  # compiled anew for each step, so there is nothing to cache
@no_type_check
def _loop(step, states, actions, state, action, sizes, rng, words, streams, found, rewards):
    first = 0
    for block in range(len(sizes)):
        for j in range(len(words)):
            words[j] = streams[block, j]
        s, a = states[state[block]], actions[action[block]]
        for i in range(np.uint64(first), np.uint64(first + sizes[block])):
            _put(found, rewards, i, step(s, a, rng))
        streams[block, COUNTER], first = words[COUNTER], first + sizes[block]
