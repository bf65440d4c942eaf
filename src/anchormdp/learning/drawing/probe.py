"""A few draws, made twice: they test a simulator, and later tell it from another one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.learning.drawing.counts import Counts, pointers
from anchormdp.learning.drawing.dispatch import Request
from anchormdp.learning.drawing.stepper import USE_RNG
from anchormdp.learning.drawing.streams import stream_key
from anchormdp.learning.errors import SimulatorError

if TYPE_CHECKING:
    from anchormdp.learning.simulator import Simulator

Draw = Callable[[Request], Counts]

_VISITS = 32  # each of two blocks
_CHEAP_SIZE, _PLAIN_SIZE = 16, 4
_SHARE = 8  # the probe takes at most one sample in so many


def spot_check(simulator: Simulator, draw: Draw, pairs: Ints, remaining: int | None, earlier: Counts) -> Counts:
    """Probe some of `pairs`, whatever the seed, unless an earlier probe was as large as the samples left allow."""
    size = min(_CHEAP_SIZE if simulator.batched or simulator.compiled else _PLAIN_SIZE, simulator.block_size)
    visits = _VISITS
    if remaining is not None:
        affordable = remaining // (4 * _SHARE)
        visits = min(visits, affordable)
        size = min(size, affordable // max(visits, 1))
    if 2 * visits * size <= earlier.samples:
        return earlier
    spread = np.random.default_rng(0).choice(pairs, min(visits, len(pairs)), replace=False)
    return probe(simulator, draw, np.sort(np.resize(spread, visits)), size)


def probe(simulator: Simulator, draw: Draw, pairs: Ints, size: int) -> Counts:
    """Two blocks of each of `pairs`, which must come out the same when drawn again."""
    pairs = np.repeat(pairs, 2)
    first = draw(_request(pairs, np.arange(len(pairs)), np.full(len(pairs), size)))
    if (pair := replay(first, draw)) is not None:
        what = f"gave different results from the same random numbers. {USE_RNG}"
        raise SimulatorError(f"In {simulator.space.describe(pair)}, the simulator {what}")
    if simulator.batched and size >= _CHEAP_SIZE:
        _check_batches(simulator, first)
    return first


def replay(earlier: Counts, draw: Draw) -> int | None:
    """Draw a probe's blocks again. Returns a pair whose results differ, if there is one."""
    again = draw(_request(earlier.pair, earlier.block, earlier.size))
    differing = earlier.pair[earlier.length != again.length]
    if not len(differing):
        same = (earlier.successor == again.successor) & (earlier.times == again.times)
        scale = np.abs(earlier.moments).max(axis=0, initial=0.0)
        same &= (abs(earlier.moments - again.moments) <= 1e-12 * scale).all(axis=1)  # processors round differently
        differing = np.repeat(earlier.pair, earlier.length)[~same]
    return int(differing[0]) if len(differing) else None


def _request(pairs: Ints, blocks: Ints, sizes: Ints) -> Request:
    return Request(stream_key(0, "probe"), pairs, blocks, sizes, int(sizes.max(initial=1)))


def _check_batches(simulator: Simulator, counts: Counts) -> None:
    """Two independent batches of 16 are each constant, yet unlike, with a chance below 1e-9."""
    starts = pointers(counts.length)[:-1]
    outcome = np.column_stack([counts.successor[starts], counts.moments[starts]])
    constant = ~counts.varied()
    for pair in counts.pair[::2][constant[::2] & constant[1::2] & (outcome[::2] != outcome[1::2]).any(axis=1)][:1]:
        raise SimulatorError(
            f"In {simulator.space.describe(pair)}, the simulator repeats one random draw through a whole batch. "
            "The n samples must be independent: pass size=n to rng's methods."
        )
