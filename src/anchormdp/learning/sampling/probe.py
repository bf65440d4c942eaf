"""A few draws, made twice: they test a simulator, and later tell it from another one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.dispatch import Request
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.independence import SHARED_DRAW, BatchStatistics
from anchormdp.learning.sampling.stepper import USE_RNG
from anchormdp.learning.sampling.streams import stream_key
from anchormdp.learning.sampling.system import SimulatedSystem

Draw = Callable[[Request], Counts]

VISITS = 32  # each of two blocks
_CHEAP_SIZE, _PLAIN_SIZE, _LEAST_BATCH = 16, 4, 4
_SHARE, _FOLLOW_UP_SHARE = 32, 8  # the probe takes at most one sample in so many, and so do its follow-ups
_FOLLOW_UP_SIZES, _FOLLOW_UP_COUPLES = (64, 256, 1024, 4096), 4


@dataclass(frozen=True)
class Probe:
    """Draws from streams of its own, whatever the seed. Where no states are listed, it has its own `found` too."""

    simulator: SimulatedSystem
    draw: Draw
    found: FoundStates | None

    def spot_check(self, pairs: Ints, remaining: int | None, earlier: int) -> Counts | None:
        """Test some of `pairs`, unless a probe of `earlier` samples was as large as the samples left allow."""
        simulator, visits = self.simulator, VISITS
        size = min(_CHEAP_SIZE if simulator.batched or simulator.compiled else _PLAIN_SIZE, simulator.block_size)
        if remaining is not None:
            affordable = remaining // (4 * _SHARE)
            # A shared draw shows only in batches of some size.
            size = min(size, max(affordable // visits, min(_LEAST_BATCH, affordable) if simulator.batched else 1, 1))
            visits = min(visits, affordable // size)
        if 2 * visits * size <= earlier or not len(pairs):
            return None
        spread = np.random.default_rng(0).choice(pairs, min(visits, len(pairs)), replace=False)
        spare = math.inf if remaining is None else remaining // _FOLLOW_UP_SHARE
        return self.test(np.sort(np.resize(spread, visits)), size, spare)

    def test(self, pairs: Ints, size: int, spare: float = math.inf) -> Counts:
        """Return two blocks of each of `pairs`, which must come out the same when drawn again.

        Up to `spare` further samples go to batches that seem to share a draw.
        """
        pairs, space = np.repeat(pairs, 2), (self.found or self.simulator).space
        first = self._blocks(pairs, np.arange(len(pairs)), np.full(len(pairs), size))
        if (pair := self.replay(first)) is not None:
            what = f"gave different results from the same random numbers. {USE_RNG}"
            raise SimulatorError(f"In {space.describe(pair)}, the simulator {what}")
        if self.simulator.batched and (pair := self._dependent_pair(first, spare)) is not None:
            raise SimulatorError(f"In {space.describe(pair)}, the simulator {SHARED_DRAW}")
        return first

    def replay(self, earlier: Counts) -> int | None:
        """Draw a probe's blocks again. Return a pair whose results differ, if there is one."""
        again = self._blocks(earlier.pair, earlier.block, earlier.size)
        differing = earlier.pair[earlier.length != again.length]
        if not len(differing):
            same = (earlier.successor == again.successor) & (earlier.times == again.times)
            then, now = (np.hstack([counts.moments, counts.measures]) for counts in (earlier, again))
            scale = np.abs(then).max(axis=0, initial=0.0)
            same &= (abs(then - now) <= 1e-12 * scale).all(axis=1)  # processors round differently
            differing = np.repeat(earlier.pair, earlier.length)[~same]
        return int(differing[0]) if len(differing) else None

    def _blocks(self, pairs: Ints, blocks: Ints, sizes: Ints) -> Counts:
        return self.draw(Request(stream_key(0, "probe"), pairs, blocks, sizes, int(sizes.max(initial=1)), self.found))

    def _dependent_pair(self, blocks: Counts, spare: float) -> int | None:
        """Return a pair whose batches share a draw. Suspects get ever larger batches, until cleared or proven."""
        statistics = BatchStatistics(self.simulator, self.found)
        for wanted in _FOLLOW_UP_SIZES:
            if (pair := statistics.proven_dependent(blocks)) is not None:
                return pair
            size = min(wanted, self.simulator.block_size)
            suspects = statistics.suspects(blocks, again=wanted > _FOLLOW_UP_SIZES[0])
            pairs = np.repeat(suspects, 2 * _FOLLOW_UP_COUPLES * (wanted // size))
            spare -= len(pairs) * size
            if not len(pairs) or spare < 0:
                return None
            blocks = self._blocks(pairs, blocks.block[-1] + 1 + np.arange(len(pairs)), np.full(len(pairs), size))
        return statistics.proven_dependent(blocks)
