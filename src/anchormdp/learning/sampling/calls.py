"""Calling a simulator's step for some blocks: one sample at a time, or one block at a time.

A step may write its next result over its last. So each result is copied, or turned into numbers, before the next call.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Hashable, Iterator, Sequence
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
from anchormdp.learning.sampling.streams import COUNTER, Blocks, Stream, labels_of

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
    amounts: Sequence[Any]  # for each that the step returns, its values by sample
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
    amounts: tuple[str, ...]  # the names of what the step returns after the next state

    def plain(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words, n_amounts = self.step, stream.rng, stream.state.data, len(self.amounts)
        raw, number_of, n_parts = words.cast("B"), self.lookup.by_label, 1 + n_amounts
        numbers: list[int] = []
        unknown: dict[int, Any] = {}
        firsts, seconds, counters, fault = [], [], [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                before = hash((state, action))
                for _ in repeat(None, size):
                    label = step(state, action, rng)
                    if n_amounts:
                        if type(label) is not tuple or len(label) != n_parts:
                            self._check_parts(label, "(next state, {})", "")
                        if n_amounts == 1:
                            label, amount = label
                        else:
                            label, amount, second = label
                            seconds.append(second if type(second) is float else _detached(second))
                        firsts.append(amount if type(amount) is float else _detached(amount))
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
        del firsts[whole:], seconds[whole:]
        return Samples(np.fromiter(numbers, np.int64, whole), unknown, (firsts, seconds)[:n_amounts], counters, fault)

    def batched(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words, n_amounts = self.step, stream.rng, stream.state.data, len(self.amounts)
        raw, n_parts, read_amounts = words.cast("B"), 1 + n_amounts, self._read_amounts
        states, firsts, seconds, counters, fault = [], [], [], [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                before = hash((state, action))
                output = labels = step(state, action, rng, size)
                if n_amounts:
                    if type(output) is not tuple or len(output) != n_parts:
                        self._check_parts(output, "(next states, {}), n of each", "s")
                    labels = output[0]
                # An array that refers to no objects is all there in its copy.
                flat = type(labels) is np.ndarray and labels.ndim and len(labels) == size and not labels.dtype.hasobject
                states.append(labels.copy() if flat else self._read_states(labels, size))
                if n_amounts:
                    firsts.append(read_amounts(output[1], size, 0))
                    if n_amounts == 2:
                        seconds.append(read_amounts(output[2], size, 1))
                if hash((state, action)) != before:
                    raise _WrongOutput(_CHANGED_LABEL)
                counters.append(words[COUNTER])
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            fault = _fault(len(counters), error)
        done = len(counters)
        paid = [_joined(batches[:done]) for batches in (firsts, seconds)[:n_amounts]]
        return Samples(*self._look_up(states[:done]), paid, counters, fault)

    def _check_parts(self, output: object, form: str, plural: str) -> None:
        if not isinstance(output, tuple | list) or len(output) != 1 + len(self.amounts):
            names = ", ".join(name + plural for name in self.amounts)
            raise _WrongOutput(f"returned {brief(output)}. It must return {form.format(names)}.")

    def _read_amounts(self, batch: Any, size: int, which: int) -> Any:
        if type(batch) is np.ndarray and batch.shape == (size,) and not batch.dtype.hasobject:
            return batch.copy()
        _check_length(batch, size, f"{self.amounts[which]}s")
        return [amount if type(amount) is float else _detached(amount) for amount in batch]

    def _read_states(self, batch: Any, size: int) -> _Numbered:
        _check_length(batch, size, "next states")
        return self._numbered(batch if type(batch) is np.ndarray else list(batch))

    def _numbered(self, labels: Any) -> _Numbered:
        numbers = self.lookup.numbers(labels).copy()
        wrong = np.flatnonzero((numbers < 0) | (numbers >= len(self.lookup)))[:1].tolist()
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
        states, actions = blocks.labels or labels_of(self.space, blocks.pair)
        streams = blocks.states()
        as_bytes = streams.view(f"V{streams.strides[0]}").ravel().tolist()  # the quickest form to write from Python
        return zip(states, actions, blocks.size.tolist(), as_bytes, strict=True)


class _WrongOutput(Exception):
    pass


def _fault(block: int, error: BaseException) -> Fault:
    if isinstance(error, _WrongOutput):
        return Fault(block, str(error))
    return Fault(block, f"raised {type(error).__name__}: {error}", error)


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
