"""A simulator as the source of one run: its workers, its streams, and the blocks that outlast an interruption."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Stop
from anchormdp.core.wording import count
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.counts import Counts, pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.independence import BatchMonitor
from anchormdp.learning.sampling.journal import Journal
from anchormdp.learning.sampling.probe import replay, spot_check
from anchormdp.learning.sampling.workers import Workers, make_workers
from anchormdp.learning.sources.arguments import maximised
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource, samples_left

_REPLAY_SECONDS = 10.0  # that replaying may take whatever max_seconds is: without it, earlier bounds are not known


class SimulatorSource(SampleSource):
    """Draws exactly what is asked, in blocks that each have a random stream of their own."""

    costly = True

    def __init__(self, simulator: Simulator, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        self._simulator, self._sign, self._monitor = simulator, criterion.sign, monitor
        self.declared = _declarations(simulator, criterion.sign)
        self._blocks = np.zeros(simulator.n_pairs, np.int64)  # for each pair, its next stream
        self._clipped = 0
        self._probe = self._nothing = Counts.empty(simulator.reward is None)
        self._journal = Journal(self._nothing, simulator.n_states)
        self._independence = BatchMonitor(simulator) if simulator.batched else None
        self._workers = _workers(simulator, options)
        self._dispatcher = Dispatcher(self._workers)

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        counts = self._simulate(key, pairs, sizes)
        draws = Draws(pointers(counts.length), counts.successor.copy(), counts.times.copy())
        if self.declared.reward is None:
            mean, scatter = counts.moments.T
            draws = draws._replace(reward_mean=self._sign * mean + 0.0, reward_scatter=scatter.copy())
        return Batch(pairs, draws)

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        least, n_pairs = vector.min(), len(self._blocks)  # sums are taken about it, so that rounding follows the span
        return least + self._simulate(key, np.arange(n_pairs), np.full(n_pairs, size), vector - least).total / size

    def describe(self) -> dict[str, object]:
        simulator = self._simulator
        return {
            "source": "a simulator",
            **describe_pairs(simulator.space, simulator.reward),
            "the range of rewards or costs": simulator.reward_range and list(simulator.reward_range),
            "successors": digest(simulator.support),
            "block_size": simulator.block_size,
            "restart": simulator.restarts_for_average or None,  # None matches a checkpoint without this key
        }

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        if not keep:
            self._drop_journal()
        fixed, journal = {"blocks": self._blocks.copy(), "clipped": np.array(self._clipped)}, self._journal
        return lambda: fixed | journal.contents().saved("ahead") | self._probe.saved("probe")

    def restore(self, saved: Arrays) -> None:
        self._blocks, self._clipped = saved["blocks"].copy(), int(saved["clipped"])
        self._probe = Counts.restored(saved, "probe")
        self._journal = Journal(Counts.restored(saved, "ahead"), self._simulator.n_states)

    def mismatch(self) -> str | None:
        def pulse() -> None:
            if self._monitor.seconds > _REPLAY_SECONDS:
                self._monitor.pulse()

        def redraw(request: Request) -> Counts:  # these samples were counted when they were first drawn
            return Counts.joined(list(self._dispatcher.draw(request, pulse)))

        if not len(self._probe.pair) or (pair := replay(self._probe, redraw)) is None:
            return None
        other = "That is another simulator, or another version of NumPy"
        return f"replayed draws differ in {self._simulator.space.describe(pair)}. {other}"

    def test(self, pairs: Ints) -> None:
        def draw(request: Request) -> Counts:
            return Counts.joined(list(map(self._count, self._dispatcher.draw(request, self._monitor.pulse))))

        self._probe = spot_check(self._simulator, draw, pairs, samples_left(self._monitor), self._probe)

    def close(self) -> None:
        self._workers.close()

    def annotate(self, solution: Solution) -> Solution:
        simulator, clipped = self._simulator, self._clipped
        if not (simulator.clip or clipped):
            return solution
        note = (
            f"{count(clipped, simulator.amount)} in {count(solution.samples, 'sample')} had to be clipped to "
            f"{simulator.reward_range}. The bounds are those of the system with clipped {simulator.amount}s."
        )
        return replace(solution, notes=(*solution.notes, note), details={**solution.details, "clipped": clipped})

    def _drop_journal(self) -> None:
        """Start a new journal, and count the blocks that an earlier run drew and this one has not asked for."""
        self._count(self._journal.unclaimed)
        self._journal = Journal(self._nothing, self._simulator.n_states)

    def _count(self, counts: Counts) -> Counts:
        if len(counts.pair):
            self._monitor.count_samples(counts.samples)
            self._clipped += int(counts.clipped.sum())
        return counts

    def _simulate(self, key: Ints, pairs: Ints, sizes: Ints, vector: Floats | None = None) -> Counts:
        """Return a row of counts for each pair; given a `vector`, only its total over the pair's successors."""
        if not len(pairs):
            return self._nothing
        first, block_size = self._blocks[pairs], self._simulator.block_size
        tag = 0 if vector is None else int(digest(vector), 16) + 1
        drawn = self._journal.open(pairs, first, sizes, tag, block_size)
        kept, left = self._count(drawn.total()), sizes.copy()
        left[np.searchsorted(pairs, kept.pair)] -= kept.size
        remaining = samples_left(self._monitor)
        if remaining is not None and left.any() and left.sum() + self._journal.unclaimed.samples > remaining:
            raise Stop("max_samples")
        request = Request(key, pairs, first + (sizes - left) // block_size, left, block_size)
        with closing(self._dispatcher.draw(request, self._monitor.pulse)) as arriving:
            for counts in arriving:
                if self._independence:
                    self._independence.watch(counts)
                drawn.add(counts if vector is None else counts.along(vector, tag))
                self._count(counts)
        self._blocks[pairs] += -(-sizes // block_size)
        return drawn.total()


def _declarations(simulator: Simulator, sign: float) -> Declarations:
    ends = simulator.reward_range and sorted(sign * end + 0.0 for end in simulator.reward_range)
    return Declarations(
        space=simulator.space,
        reward=maximised(simulator.reward, sign),
        reward_range=(ends[0], ends[1]) if ends else None,
        support=simulator.support,
    )


def _workers(simulator: Simulator, options: RunOptions) -> Workers:
    if any(kind.__module__.startswith("distributed.") for kind in type(options.executor).__mro__):
        from anchormdp.learning.sampling.cluster import Cluster

        return Cluster(simulator, options.executor, options.workers)
    return make_workers(simulator, options.workers, options.executor)
