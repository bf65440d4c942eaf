"""A few draws, made twice: they test a simulator, and later tell it from another one."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.dispatch import Request
from anchormdp.learning.sampling.independence import SHARED_DRAW, BatchStatistics
from anchormdp.learning.sampling.stepper import USE_RNG
from anchormdp.learning.sampling.streams import stream_key
from anchormdp.learning.sampling.system import SimulatedSystem

Draw = Callable[[Request], Counts]

VISITS = 32  # each of two blocks
_CHEAP_SIZE, _PLAIN_SIZE = 16, 4
_SHARE = 8  # the probe takes at most one sample in so many, and its follow-ups as many again
_FOLLOW_UP_SIZES, _FOLLOW_UP_COUPLES = (64, 256, 1024, 4096), 4


def spot_check(simulator: SimulatedSystem, draw: Draw, pairs: Ints, remaining: int | None, earlier: Counts) -> Counts:
    """Probe some of `pairs`, whatever the seed, unless an earlier probe was as large as the samples left allow."""
    size = min(_CHEAP_SIZE if simulator.batched or simulator.compiled else _PLAIN_SIZE, simulator.block_size)
    visits = VISITS
    if remaining is not None:
        affordable = remaining // (4 * _SHARE)
        visits = min(visits, affordable)
        size = min(size, affordable // max(visits, 1))
    if 2 * visits * size <= earlier.samples:
        return earlier
    spread = np.random.default_rng(0).choice(pairs, min(visits, len(pairs)), replace=False)
    spare = math.inf if remaining is None else remaining // _SHARE
    return probe(simulator, draw, np.sort(np.resize(spread, visits)), size, spare)


def probe(simulator: SimulatedSystem, draw: Draw, pairs: Ints, size: int, spare: float = math.inf) -> Counts:
    """Return two blocks of each of `pairs`, which must come out the same when drawn again.

    Up to `spare` further samples go to batches that seem to share a draw.
    """
    pairs = np.repeat(pairs, 2)
    first = draw(_request(pairs, np.arange(len(pairs)), np.full(len(pairs), size)))
    if (pair := replay(first, draw)) is not None:
        what = f"gave different results from the same random numbers. {USE_RNG}"
        raise SimulatorError(f"In {simulator.space.describe(pair)}, the simulator {what}")
    if simulator.batched and (pair := _dependent_pair(simulator, draw, first, spare)) is not None:
        raise SimulatorError(f"In {simulator.space.describe(pair)}, the simulator {SHARED_DRAW}")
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


def _dependent_pair(simulator: SimulatedSystem, draw: Draw, blocks: Counts, spare: float) -> int | None:
    """Return a pair whose batches share a draw. Suspects get ever larger batches, until they are cleared or proven."""
    statistics = BatchStatistics(simulator)
    for wanted in _FOLLOW_UP_SIZES:
        if (pair := statistics.proven_dependent(blocks)) is not None:
            return pair
        size = min(wanted, simulator.block_size)
        pairs = np.repeat(
            statistics.suspects(blocks, again=wanted > _FOLLOW_UP_SIZES[0]), 2 * _FOLLOW_UP_COUPLES * (wanted // size)
        )
        spare -= len(pairs) * size
        if not len(pairs) or spare < 0:
            return None
        blocks = draw(_request(pairs, blocks.block[-1] + 1 + np.arange(len(pairs)), np.full(len(pairs), size)))
    return statistics.proven_dependent(blocks)
