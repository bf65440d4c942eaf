"""What a worker does: draw blocks from a simulator, check them, and count."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import did_you_mean
from anchormdp.kernels.counting import tally
from anchormdp.learning.sampling.calls import Caller, Fault, Samples
from anchormdp.learning.sampling.counts import Counts, pointers
from anchormdp.learning.sampling.lookup import Lookup, as_label
from anchormdp.learning.sampling.streams import UNUSED, Blocks, Stream
from anchormdp.learning.sampling.system import SimulatedSystem

_GROUP = 2**15  # samples held at once
USE_RNG = "Take all randomness from the `rng` that the step is given, and keep nothing between calls."


@dataclass(frozen=True)
class Outcome:
    """A row for each of the first blocks asked for. It stops short at a fault, or when time is up."""

    counts: Counts
    fault: Fault | None
    seconds: float


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.stream = Stream()


class Stepper:
    """One simulator in one process. Several threads may draw at once."""

    def __init__(self, simulator: SimulatedSystem) -> None:
        self._simulator, self._space = simulator, simulator.space
        self._own = _PerThread()
        caller = Caller(simulator.step, simulator.space, Lookup(simulator.space.states), simulator.reward is None)
        self._call: Any = caller.batched if simulator.batched else caller.plain
        if simulator.compiled:
            from anchormdp.learning.sampling.compiled import CompiledCaller

            self._call = CompiledCaller(caller)

    def draw(self, blocks: Blocks, seconds: float) -> Outcome:
        """Draw at least one block, and start no further one after `seconds`."""
        began, stream, ptr = time.perf_counter(), self._own.stream, pointers(blocks.size)
        parts, done, fault = [], 0, None
        while fault is None and done < len(blocks) and (not done or time.perf_counter() - began < seconds):
            group = blocks[done : max(int(np.searchsorted(ptr, ptr[done] + _GROUP, side="right")) - 1, done + 1)]
            counts, fault = self._count(group, self._call(group, stream, began + seconds))
            fault = fault and replace(fault, block=done + fault.block)
            parts.append(counts)
            done += len(counts.pair)
        return Outcome(Counts.joined(parts), fault, time.perf_counter() - began)

    def _count(self, blocks: Blocks, samples: Samples) -> tuple[Counts, Fault | None]:
        """Return the counts of the blocks before the first fault, and that fault."""
        blocks, faults = blocks[: len(samples.counters)], [samples.fault] if samples.fault else []
        if not len(blocks):
            return Counts.empty(samples.rewards is not None), samples.fault
        ptr = pointers(blocks.size)
        rewards, clipped, wrong = self._rewards(samples.rewards, ptr)
        if wrong is not None:
            faults.append(Fault(_block_of(ptr, wrong), self._wrong_reward(samples.rewards[wrong])))
        counts, unknown = self._tally(blocks, samples.numbers, rewards, clipped)
        if unknown is not None:
            faults.append(Fault(_block_of(ptr, unknown), self._unknown_state(samples.labels[unknown])))
        faults += [*self._undeclared(counts), *_without_rng(counts, samples.counters)]
        fault = min(faults, key=lambda fault: fault.block, default=None)
        return counts if fault is None else counts.rows(np.arange(len(blocks)) < fault.block), fault

    def _tally(self, blocks: Blocks, numbers: Ints, rewards: Floats, clipped: Ints) -> tuple[Counts, int | None]:
        n_states, random = self._space.n_states, len(rewards) > 0
        room, length = int(np.minimum(blocks.size, n_states).sum()), np.zeros(len(blocks), np.int64)
        successor, times, moments = np.empty(room, np.int64), np.empty(room, np.int64), np.empty((room, 2 * random))
        scratch = np.zeros(n_states, np.int64), np.empty((n_states * random, 3))
        unknown = tally(blocks.size, numbers, rewards, *scratch, length, successor, times, moments)
        rows = blocks.pair, blocks.block, blocks.size, clipped, np.zeros_like(length), np.zeros(len(blocks)), length
        filled = slice(length.sum())
        counts = Counts(*rows, successor[filled].copy(), times[filled].copy(), moments[filled].copy())
        return counts, None if unknown < 0 else unknown

    def _rewards(self, given: Any, ptr: Ints) -> tuple[Floats, Ints, int | None]:
        """Return the rewards, how many each block had clipped, and the first that is wrong."""
        clipped, allowed = np.zeros(len(ptr) - 1, np.int64), self._simulator.reward_range
        if allowed is None:
            return np.zeros(0), clipped, None
        rewards, (low, high) = _as_floats(given), allowed
        if low <= rewards.min() and rewards.max() <= high:
            return rewards, clipped, None
        wrong = ~((low <= rewards) & (rewards <= high))
        if self._simulator.clip:
            clipped = np.add.reduceat(wrong, ptr[:-1], dtype=np.int64)
            rewards, wrong = rewards.clip(low, high), np.isnan(rewards)
        return rewards, clipped, int(wrong.argmax()) if wrong.any() else None

    def _wrong_reward(self, reward: Any) -> str:
        name = self._simulator.amount
        reward = reward.tolist() if isinstance(reward, np.generic | np.ndarray) else reward
        if not isinstance(reward, Real) or reward != reward:
            return f"returned the {name} {brief(reward)}. It must be a number."
        return (
            f"returned the {name} {reward!r}, outside {name}_range={self._simulator.reward_range}. "
            f"Declare a range that holds every {name}, however generous, and start afresh; or resume with clip=True."
        )

    def _unknown_state(self, returned: Any) -> str:
        label, states = as_label(returned), self._space.states
        remedy = "Keep the step within the declared states, or add it to them."
        if isinstance(label, tuple) and len(label) == 2 and label[0] in states:
            name = self._simulator.amount
            remedy = f"If the step returns (next state, {name}), declare {name}_range= in place of {name}=."
        elif isinstance(states, range):
            remedy = f"The states are {states[0]} to {states[-1]}. {remedy}"
        near = did_you_mean(label, states) if isinstance(label, str) else ""
        return f"returned {brief(label)}, which is not a state. {remedy}{near}"

    def _undeclared(self, counts: Counts) -> Iterator[Fault]:
        if self._simulator.support is None:
            return
        seen = np.repeat(counts.pair, counts.length) * self._space.n_states + counts.successor
        declared = self._declared.take(np.searchsorted(self._declared, seen), mode="clip") == seen
        for entry in np.flatnonzero(~declared)[:1]:
            label = self._space.states[counts.successor[entry]]
            what = f"returned {label!r}, which is not among that pair's declared successors. Declare every one."
            yield Fault(_block_of(pointers(counts.length), entry), what)

    @cached_property
    def _declared(self) -> Ints:
        """The declared transitions, each as one number, rising."""
        assert self._simulator.support is not None
        ptr, successors = self._simulator.support
        return np.repeat(np.arange(self._space.n_pairs), np.diff(ptr)) * self._space.n_states + successors


def _without_rng(counts: Counts, counters: Any) -> Iterator[Fault]:
    """Yield a block whose samples differ although their stream was not touched. This check costs no call."""
    if UNUSED in counters:
        for block in np.flatnonzero(np.equal(counters, UNUSED) & counts.varied())[:1]:
            yield Fault(int(block), f"gave different results without using `rng`. {USE_RNG}")


def _block_of(ptr: Ints, index: int | np.integer) -> int:
    return int(np.searchsorted(ptr, index, side="right")) - 1


def _as_floats(rewards: Any) -> Floats:
    """Return the amounts as floats, with NaN for whatever is not a number."""
    try:
        array = np.asarray(rewards)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return np.require(array, float, ["C", "W"])
    except ValueError:
        pass
    return np.array([reward if isinstance(reward, Real) else np.nan for reward in rewards], float)
