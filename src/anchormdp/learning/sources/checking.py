"""`Simulator.check`: the probe's tests, on every pair."""

from __future__ import annotations

import time
from typing import NamedTuple

import numpy as np

from anchormdp.core.wording import count
from anchormdp.learning.sampling.counts import Counts
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.probe import VISITS, Probe
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sampling.workers import Workers

_LEAST_VISITS = 4  # to each pair of a batched step, each of two batches
_MOST_FOUND_PAIRS = 1000  # after which no further states are tried


class Checked(NamedTuple):
    """What `Simulator.check` tried."""

    pairs: int
    samples: int
    seconds: float

    def __repr__(self) -> str:
        return f"No fault in {count(self.samples, 'sample')} of {count(self.pairs, 'pair')} ({self.seconds:.2g} s)"


def check_every_pair(simulator: SimulatedSystem, found: FoundStates | None, samples: int) -> Checked:
    """Return what was tried, or raise the first fault. States that are found on the way are tried in their turn."""
    size, began = min(-(-samples // 2), simulator.block_size), time.perf_counter()
    dispatcher, drawn, done, tried = Dispatcher(Workers(simulator)), [], 0, 0

    def draw(request: Request) -> Counts:
        counts = Counts.joined(list(dispatcher.draw(request)))
        drawn.append(counts.samples)
        return counts

    while (space := (found or simulator).space).n_pairs > done:
        pairs = done + np.flatnonzero(~space.terminal[space.state[done:]])
        visits = -(-samples // (2 * size))
        if simulator.batched:
            visits = max(visits, _LEAST_VISITS, VISITS // space.n_pairs)
        if len(pairs):
            Probe(simulator, draw, found).test(np.repeat(pairs, visits), size)
        done, tried = space.n_pairs, tried + len(pairs)
        if found is not None and done < _MOST_FOUND_PAIRS:
            found.declare()
    return Checked(tried, sum(drawn), time.perf_counter() - began)
