"""Calling a simulator's step for some blocks: one sample at a time, or one block at a time."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from operator import itemgetter
from reprlib import repr as brief
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.space import Space
from anchormdp.learning.drawing.lookup import as_labels
from anchormdp.learning.drawing.streams import COUNTER, Blocks, Stream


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
    """What the step returned, as it is, for the first `len(counters)` blocks."""

    states: Any
    rewards: Any
    counters: Any  # of each block's stream, after the block
    fault: Fault | None = None


@dataclass(frozen=True)
class Caller:
    """Goes through blocks in order until the step fails or `time.perf_counter()` passes the deadline."""

    step: Callable[..., Any]
    space: Space
    random_rewards: bool

    def plain(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words = self.step, stream.rng, stream.state.data
        raw = words.cast("B")
        outputs: list[Any] = []
        counters, fault = [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                outputs += [step(state, action, rng) for _ in repeat(None, size)]
                counters.append(words[COUNTER])
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            fault = _raised(len(counters), error)
        if not self.random_rewards:
            return Samples(outputs, None, counters, fault)
        if not (set(map(type, outputs)) <= {tuple, list} and set(map(len, outputs)) <= {2}):
            for wrong in (i for i, output in enumerate(outputs) if not _is_pair(output)):
                block = int(np.searchsorted(np.cumsum(blocks.size), wrong, side="right"))
                fault = Fault(block, f"returned {brief(outputs[wrong])}. It must return (next state, reward).")
                outputs, counters = outputs[: blocks.size[:block].sum()], counters[:block]
                break
        return Samples(list(map(itemgetter(0), outputs)), list(map(itemgetter(1), outputs)), counters, fault)

    def batched(self, blocks: Blocks, stream: Stream, deadline: float) -> Samples:
        step, rng, words, random_rewards = self.step, stream.rng, stream.state.data, self.random_rewards
        raw = words.cast("B")
        states, rewards, counters, fault = [], [], [], None
        try:
            for state, action, size, raw[:] in self._arguments(blocks):
                output = step(state, action, rng, size)
                if not random_rewards:
                    usual = type(output) is np.ndarray and output.shape == (size,)
                    states.append(output.copy() if usual else _batch(output, size, "next states"))
                elif _is_pair(output):
                    states.append(_batch(output[0], size, "next states"))
                    rewards.append(_batch(output[1], size, "rewards"))
                else:
                    raise _WrongBatch(f"returned {brief(output)}. It must return (next states, rewards), n of each.")
                counters.append(words[COUNTER])
                if perf_counter() > deadline:
                    break
        except _WrongBatch as error:
            fault = Fault(len(counters), str(error))
        except BaseException as error:
            fault = _raised(len(counters), error)
        done = len(counters)
        return Samples(_joined(states[:done]), _joined(rewards[:done]) if random_rewards else None, counters, fault)

    def _arguments(self, blocks: Blocks) -> Iterator[tuple[Hashable, Hashable, int, bytes]]:
        space = self.space
        states = map(space.states.__getitem__, space.state[blocks.pair].tolist())
        actions = map(space.actions.__getitem__, space.action[blocks.pair].tolist())
        streams = blocks.states()
        as_bytes = streams.view(f"V{streams.strides[0]}").ravel().tolist()  # the quickest form to write from Python
        return zip(states, actions, blocks.size.tolist(), as_bytes, strict=True)


class _WrongBatch(Exception):
    pass


def _raised(block: int, error: BaseException) -> Fault:
    return Fault(block, f"raised {type(error).__name__}: {error}", error)


def _is_pair(output: object) -> bool:
    return isinstance(output, tuple | list) and len(output) == 2


def _batch(output: Any, size: int, what: str) -> Any:
    """A copy, since a simulator may write its next batch over this one."""
    try:
        length = len(output)
    except TypeError:
        raise _WrongBatch(f"returned {brief(output)}. With batched=True it must return n = {size} {what}.") from None
    if length != size:
        hint = " Return tuple states as np.column_stack(parts), and rewards only if their range is declared."
        raise _WrongBatch(f"returned {length} {what} for n = {size}. It must return n.{hint * (type(output) is tuple)}")
    return output.copy() if type(output) is np.ndarray else list(output)


def _joined(batches: list[Any]) -> Any:
    """One array if the batches are arrays of one kind, or else a list."""
    if len(batches) == 1:
        return batches[0]
    if set(map(type, batches)) == {np.ndarray}:
        with suppress(TypeError, ValueError):  # their types or their rows do not go together
            joined = np.concatenate(batches)
            if joined.dtype.kind in "biuf" or all(batch.dtype.kind == joined.dtype.kind for batch in batches):
                return joined
    return list(chain.from_iterable(as_labels(b) if isinstance(b, np.ndarray) else b for b in batches))
