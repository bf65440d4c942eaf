"""What a worker does: draw blocks from a simulator, check them, and count."""

from __future__ import annotations

import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import did_you_mean
from anchormdp.kernels.counting import tally
from anchormdp.learning.sampling.amounts import wrong_number
from anchormdp.learning.sampling.calls import Caller, Fault, Samples
from anchormdp.learning.sampling.counts import MOMENTS, Counts, pointers
from anchormdp.learning.sampling.lookup import Lookup, as_label
from anchormdp.learning.sampling.named_amounts import Range, columns_of, weighed
from anchormdp.learning.sampling.open_labels import SAVABLE, OpenLookup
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
    labels: Sequence[Hashable] = ()  # if no states are listed: what the successors stand for, in order of appearance


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.stream = Stream()


class Stepper:
    """One simulator in one process. Several threads may draw at once."""

    def __init__(self, simulator: SimulatedSystem) -> None:
        self._simulator, self._space = simulator, simulator.space
        self._own, self._ranges = _PerThread(), simulator.ranges
        self._caller = Caller(simulator.step, simulator.space, Lookup(simulator.states), tuple(self._ranges))
        self._call: Any = Caller.batched if simulator.batched else Caller.plain
        if simulator.compiled:
            from anchormdp.learning.sampling.compiled import CompiledCaller

            self._call = CompiledCaller(self._caller, simulator.listed)

    def draw(self, blocks: Blocks, seconds: float) -> Outcome:
        """Draw at least one block, and start no further one after `seconds`."""
        began, ptr = time.perf_counter(), pointers(blocks.size)
        parts, labels, done, fault = [], list[Hashable](), 0, None
        while fault is None and done < len(blocks) and (not done or time.perf_counter() - began < seconds):
            group = blocks[done : max(int(np.searchsorted(ptr, ptr[done] + _GROUP, side="right")) - 1, done + 1)]
            if self._simulator.listed:
                samples = self._call(self._caller, group, self._own.stream, began + seconds)
                counts, fault = self._count(group, samples, self._space.n_states)
            else:
                counts, fault, seen = self._discover(group, began + seconds)
                counts, labels = counts._replace(successor=counts.successor + len(labels)), labels + seen
            fault = fault and replace(fault, block=done + fault.block)
            parts.append(counts)
            done += len(counts.pair)
        return Outcome(Counts.joined(parts), fault, time.perf_counter() - began, labels)

    def _discover(self, blocks: Blocks, deadline: float) -> tuple[Counts, Fault | None, list[Hashable]]:
        """Return counts whose successors are places in a list of labels, any fault, and that list.

        The labels are in the order of the samples, however those were grouped or looked up.
        """
        lookup = OpenLookup(self._space.states[0])
        samples = self._call(replace(self._caller, lookup=lookup), blocks, self._own.stream, deadline)
        numbers, firsts = samples.numbers, np.full(len(lookup) + 1, len(samples.numbers))
        np.minimum.at(firsts, numbers, np.arange(len(numbers)))
        order = np.argsort(firsts[:-1], kind="stable")
        numbers = np.append(np.argsort(order), -1)[numbers]
        counts, fault = self._count(blocks, samples._replace(numbers=numbers), len(lookup))
        return counts, fault, [lookup.labels[k] for k in order[: counts.successor.max(initial=-1) + 1].tolist()]

    def _count(self, blocks: Blocks, samples: Samples, n_states: int) -> tuple[Counts, Fault | None]:
        """Return the counts of the blocks before the first fault, and that fault."""
        blocks, faults = blocks[: len(samples.counters)], [samples.fault] if samples.fault else []
        if not len(blocks):
            return Counts.empty(len(self._ranges)), samples.fault
        ptr, amounts, clipped = pointers(blocks.size), [], np.zeros(len(blocks), np.int64)
        drawn, named = list(samples.amounts), self._simulator.measure_ranges
        if named:  # each is checked against its own range
            drawn[:1] = columns_of(drawn[0], len(named))
        for (name, ends), given in zip(self._simulator.drawn_ranges.items(), drawn, strict=True):
            values, outside, wrong = self._within_range(ends, given, ptr)
            amounts.append(values)
            clipped += outside
            if wrong is not None:
                faults.append(Fault(_block_of(ptr, wrong), wrong_number(name, ends, given[wrong])))
        measures = dict(zip(named, amounts, strict=False))
        if named:
            amounts[: len(named)] = [weighed(measures, self._simulator.weights)]
        counts, unknown = _tally(blocks, samples.numbers, amounts, clipped, n_states)
        if named:
            each = (_tally(blocks, samples.numbers, [values], clipped, n_states)[0] for values in measures.values())
            counts = counts._replace(measures=np.hstack([own.moments for own in each]))
        if unknown is not None:
            faults.append(Fault(_block_of(ptr, unknown), self._unknown_state(samples.labels[unknown])))
        faults += [*self._undeclared(counts), *_without_rng(counts, samples.counters)]
        fault = min(faults, key=lambda fault: fault.block, default=None)
        return counts if fault is None else counts.rows(np.arange(len(blocks)) < fault.block), fault

    def _within_range(self, ends: Range, given: Any, ptr: Ints) -> tuple[Floats, Ints | int, int | None]:
        """Return the amounts, how many each block had clipped, and the first that is wrong."""
        amounts, (low, high) = _as_floats(given), ends
        if low <= amounts.min() and amounts.max() <= high:
            return amounts, 0, None
        wrong, clipped = ~((low <= amounts) & (amounts <= high)), np.zeros(len(ptr) - 1, np.int64)
        if self._simulator.clip:
            clipped = np.add.reduceat(wrong, ptr[:-1], dtype=np.int64)
            amounts, wrong = amounts.clip(low, high), np.isnan(amounts)
        return amounts, clipped, int(wrong.argmax()) if wrong.any() else None

    def _unknown_state(self, returned: Any) -> str:
        label, states = as_label(returned), self._space.states
        if not self._simulator.listed:
            return f"returned {brief(label)}, which cannot be a state. {SAVABLE}"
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


def _tally(
    blocks: Blocks, numbers: Ints, amounts: list[Floats], clipped: Ints, n_states: int
) -> tuple[Counts, int | None]:
    """Return the blocks' counts, and the first sample that is no state."""
    room, length = int(np.minimum(blocks.size, n_states).sum()), np.zeros(len(blocks), np.int64)
    successor, times = np.empty((2, room), np.int64)
    moments = np.empty((room, MOMENTS[len(amounts)]))
    scratch = np.zeros(n_states, np.int64), np.empty((n_states, (0, 3, 7)[len(amounts)]))
    first, second = (*amounts, np.zeros(0), np.zeros(0))[:2]
    unknown = tally(blocks.size, numbers, first, second, *scratch, length, successor, times, moments)
    rows = blocks.pair, blocks.block, blocks.size, clipped, np.zeros_like(length), np.zeros(len(blocks)), length
    filled = slice(length.sum())
    counts = Counts(
        *rows, successor[filled].copy(), times[filled].copy(), moments[filled].copy(), np.zeros((filled.stop, 0))
    )
    return counts, None if unknown < 0 else unknown


def _without_rng(counts: Counts, counters: Any) -> Iterator[Fault]:
    """Yield a block whose samples differ although their stream was not touched. This check costs no call."""
    if UNUSED in counters:
        for block in np.flatnonzero(np.equal(counters, UNUSED) & counts.varied())[:1]:
            yield Fault(int(block), f"gave different results without using `rng`. {USE_RNG}")


def _block_of(ptr: Ints, index: int | np.integer) -> int:
    return int(np.searchsorted(ptr, index, side="right")) - 1


def _as_floats(amounts: Any) -> Floats:
    """Return the amounts as floats, with NaN for whatever is not a number."""
    try:
        array = np.asarray(amounts)
        if array.ndim == 1 and array.dtype.kind in "biuf":
            return np.require(array, float, ["C", "W"])
    except ValueError:
        pass
    return np.array([amount if isinstance(amount, Real) else np.nan for amount in amounts], float)
