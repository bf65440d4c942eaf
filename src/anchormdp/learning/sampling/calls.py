"""Calling a simulator's step for some blocks: one sample at a time, or one block at a time.

A step may write its next result over its last. So each result is copied, or turned into numbers, before the next call.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate, chain, repeat
from reprlib import repr as brief
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.space import Space
from anchormdp.learning.sampling.lookup import Lookup, as_labels
from anchormdp.learning.sampling.streams import COUNTER, Blocks, Stream

_CHANGED_LABEL = "changed the state or action that it was given. Build a new label, and declare the simulator anew."


@dataclass(frozen=True)
class Fault:
    """What the step did wrong, as the end of a sentence that starts with "the simulator"."""

    block: int  # its place among the blocks asked for
    what: str
    cause: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the traceback as text, since not every exception can travel."""
        cause = self.cause and RuntimeError("On a worker:\n" + "".join(traceback.format_exception(self.cause)))
        return Fault, (self.block, self.what, cause)


class Samples(NamedTuple):
    """What the step returned for the first `len(counters)` blocks."""

    numbers: Ints  # of the next states; out of range for a label that is no state
    labels: Any  # by sample, at least for the first label that is no state
    rewards: Any
    counters: Any  # of each block's stream, after the block
    fault: Fault | None = None


class _Numbered(NamedTuple):
    """A batch whose labels have been looked up already."""

    numbers: Ints
    unknown: dict[int, Any]  # the first label that is no state, by its place


@dataclass(frozen=True)
class Caller:
    """Goes through blocks in order until the step fails or `time.perf_counter()` passes the deadline."""

    step: Callable[..., Any]
    space: Space
    lookup: Lookup
    random_rewards: bool

    def plain(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words, random_rewards = self.step, stream.rng, stream.state.data, self.random_rewards
        raw, number_of = words.cast("B"), self.lookup.by_label
        numbers: list[int] = []
        unknown: dict[int, Any] = {}
        rewards, counters, fault = [], [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                before = hash((state, action))
                for _ in repeat(None, size):
                    label = step(state, action, rng)
                    if random_rewards:
                        if (type(label) is not tuple or len(label) != 2) and not _is_pair(label):
                            raise _WrongOutput(f"returned {brief(label)}. It must return (next state, reward).")
                        label, reward = label
                        rewards.append(reward if type(reward) is float else _detached(reward))
                    try:
                        numbers.append(number_of[label])
                    except (KeyError, TypeError):
                        numbers.append(self.lookup.number(label))
                        if numbers[-1] < 0 and not unknown:
                            unknown[len(numbers) - 1] = _for_message(label)
                if hash((state, action)) != before:
                    raise _WrongOutput(_CHANGED_LABEL)
                counters.append(words[COUNTER])
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            fault = _fault(len(counters), error)
        whole = int(blocks.size[: len(counters)].sum())
        del rewards[whole:]
        return Samples(
            np.fromiter(numbers, np.int64, whole), unknown, rewards if random_rewards else None, counters, fault
        )

    def batched(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words, random_rewards = self.step, stream.rng, stream.state.data, self.random_rewards
        raw = words.cast("B")
        states, rewards, counters, fault = [], [], [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                before = hash((state, action))
                labels = step(state, action, rng, size)
                if random_rewards:
                    if not _is_pair(labels):
                        raise _WrongOutput(
                            f"returned {brief(labels)}. It must return (next states, rewards), n of each."
                        )
                    labels, paid = labels
                states.append(labels.copy() if _is_flat_array(labels, size) else self._read_states(labels, size))
                if random_rewards:
                    rewards.append(paid.copy() if _is_flat_array(paid, size) else _read_rewards(paid, size))
                if hash((state, action)) != before:
                    raise _WrongOutput(_CHANGED_LABEL)
                counters.append(words[COUNTER])
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            fault = _fault(len(counters), error)
        done = len(counters)
        paid = _joined(rewards[:done]) if random_rewards else None
        return Samples(*self._look_up(states[:done]), paid, counters, fault)

    def _read_states(self, batch: Any, size: int) -> _Numbered:
        _check_length(batch, size, "next states")
        return self._numbered(batch if type(batch) is np.ndarray else list(batch))

    def _numbered(self, labels: Any) -> _Numbered:
        numbers = self.lookup.numbers(labels).copy()
        wrong = np.flatnonzero((numbers < 0) | (numbers >= self.space.n_states))[:1].tolist()
        return _Numbered(numbers, {place: _for_message(labels[place]) for place in wrong})

    def _look_up(self, batches: list[Any]) -> tuple[Ints, Any]:
        """Return the state numbers and labels of all the batches, by one look-up if they are all arrays."""
        if _Numbered not in map(type, batches):
            labels = _joined(batches)
            return self.lookup.numbers(labels), labels
        parts = [batch if isinstance(batch, _Numbered) else self._numbered(batch) for batch in batches]
        starts = accumulate((len(part.numbers) for part in parts), initial=0)
        unknown = {start + i: x for part, start in zip(parts, starts, strict=False) for i, x in part.unknown.items()}
        return np.concatenate([part.numbers for part in parts]), unknown

    def _arguments(self, blocks: Blocks) -> Iterator[tuple[Hashable, Hashable, int, bytes]]:
        space = self.space
        states = map(space.states.__getitem__, space.state[blocks.pair].tolist())
        actions = map(space.actions.__getitem__, space.action[blocks.pair].tolist())
        streams = blocks.states()
        as_bytes = streams.view(f"V{streams.strides[0]}").ravel().tolist()  # the quickest form to write from Python
        return zip(states, actions, blocks.size.tolist(), as_bytes, strict=True)


class _WrongOutput(Exception):
    pass


def _fault(block: int, error: BaseException) -> Fault:
    if isinstance(error, _WrongOutput):
        return Fault(block, str(error))
    return Fault(block, f"raised {type(error).__name__}: {error}", error)


def _is_pair(output: object) -> bool:
    return isinstance(output, tuple | list) and len(output) == 2


def _is_flat_array(batch: Any, size: int) -> bool:
    """Return whether a batch is an array of `size` rows that refers to no objects, so that `copy` takes all of it."""
    return type(batch) is np.ndarray and batch.ndim > 0 and len(batch) == size and not batch.dtype.hasobject


def _detached(reward: Any) -> Any:
    """Return a number that shares no memory with `reward`. What is no number is returned for the error message."""
    try:
        return reward + 0.0
    except (TypeError, OverflowError):
        return reward


def _for_message(label: Any) -> Any:
    """Return a copy of a label that is no state, if it can be copied."""
    with suppress(TypeError):
        return deepcopy(label)
    return label


def _read_rewards(batch: Any, size: int) -> list[Any]:
    _check_length(batch, size, "rewards")
    return [reward if type(reward) is float else _detached(reward) for reward in batch]


def _check_length(batch: Any, size: int, what: str) -> None:
    try:
        length = len(batch)
    except TypeError:
        raise _WrongOutput(f"returned {brief(batch)}. With batched=True it must return n = {size} {what}.") from None
    if length != size:
        hint = " Return tuple states as np.column_stack(parts), and rewards only if their range is declared."
        raise _WrongOutput(f"returned {length} {what} for n = {size}. It must return n.{hint * (type(batch) is tuple)}")


def _joined(batches: list[Any]) -> Any:
    """Return one array if the batches are arrays of one kind, or else a list."""
    if len(batches) == 1:
        return batches[0]
    if set(map(type, batches)) == {np.ndarray}:
        with suppress(TypeError, ValueError):  # their types or their rows do not go together
            joined = np.concatenate(batches)
            if joined.dtype.kind in "biuf" or all(batch.dtype.kind == joined.dtype.kind for batch in batches):
                return joined
    return list(chain.from_iterable(as_labels(b) if isinstance(b, np.ndarray) else b for b in batches))
