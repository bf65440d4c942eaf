"""A simulator as the source of one run: its workers, its streams, and the blocks that outlast an interruption."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.core.steps import Stop
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.counts import Counts, pointers
from anchormdp.learning.sampling.digests import describe_pairs, digest
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.independence import BatchMonitor
from anchormdp.learning.sampling.journal import Journal
from anchormdp.learning.sampling.probe import Probe
from anchormdp.learning.sampling.workers import Workers, make_workers
from anchormdp.learning.sources.declaring import declarations
from anchormdp.learning.sources.measured import describe_ranges, noting_clips
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.learning.sources.source import Arrays, Batch, SampleSource, samples_left

_REPLAY_SECONDS = 10.0  # that replaying may take whatever max_seconds is: without it, earlier bounds are not known


class SimulatorSource(SampleSource):
    """Draws exactly what is asked, in blocks that each have a random stream of their own."""

    costly = True

    def __init__(self, simulator: Simulator, criterion: Criterion, monitor: Monitor, options: RunOptions) -> None:
        self.system = self._simulator = simulator
        self._sign, self._monitor, self._found = criterion.sign, monitor, simulator.fresh_states()
        self.declared = declarations(simulator, self._found, self._sign)
        self._blocks = np.zeros(simulator.n_pairs, np.int64)  # for each pair, its next stream
        self._clipped = 0
        self._probe = self._nothing = Counts.empty(len(simulator.ranges))
        self._probe_states, self._changed = "", False  # where states are found: see `mismatch`
        self._journal = Journal(self._nothing)
        self._independence = BatchMonitor(simulator, self._found) if simulator.batched else None
        self._workers = _workers(simulator, options)
        self._dispatcher = Dispatcher(self._workers)

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        space = self.declared.space
        ended = space.terminal[space.state[pairs]]
        counts = self._simulate(key, pairs[~ended], sizes[~ended])
        if ended.any():  # what follows is known, and costs no sample
            stays = Counts.certain(pairs[ended], sizes[ended], space.state[pairs[ended]], len(self._simulator.ranges))
            counts = Counts.joined([counts, stays]).by_pair()
        draws = _draws(counts, self.declared, self._sign)
        # A resumed run may know of further states, from draws that it has yet to ask for again.
        if self._found is None or (reached := int(counts.successor.max(initial=0)) + 1) <= space.n_states:
            return Batch(pairs, draws)
        try:
            self._found.declare(reached)
            self._grow()
        except Exception as error:
            what = " ".join([str(error), *getattr(error, "__notes__", ())])
            raise SimulatorError(f"A state that was found cannot be declared: {what}") from error
        return Batch(pairs, draws, np.arange(space.n_pairs))

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        if self._found is not None:
            raise ModelError("A mean over successors needs all the states. Give the simulator states= or successors=.")
        space, least = self.declared.space, vector.min()  # sums are about it, so that rounding follows the span
        means, pairs = vector[space.state], np.flatnonzero(~space.terminal[space.state])
        means[pairs] = least + self._simulate(key, pairs, np.full(len(pairs), size), vector - least).total / size
        return means

    def describe(self) -> dict[str, object]:
        simulator = self._simulator
        return {
            "source": "a simulator" if simulator.listed else "a simulator whose states are found",
            "restart": simulator.restarts_for_average or None,  # None matches a checkpoint without the key
            **describe_pairs(simulator.space, simulator.reward, simulator.terminal_value),
            **describe_ranges(simulator),
            "successors": digest(simulator.support),
            "block_size": simulator.block_size,
            "min_probability": simulator.min_probability,
            "start": None if simulator.initial is None else digest(simulator.initial),
        }

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        if not keep:
            self._drop_journal()
        fixed, journal = {"blocks": self._blocks.copy(), "clipped": np.array(self._clipped)}, self._journal
        declared = self.declared

        def saved() -> Arrays:
            arrays = fixed | journal.contents().saved("ahead") | self._probe.saved("probe")
            if self._found is None:
                return arrays
            found = {"labels": self._found.saved(), "declared": declared.space.n_states}
            found |= {"digest": _digest(declared), "probe": self._probe_states}
            return arrays | {f"found.{name}": np.asarray(entry) for name, entry in found.items()}

        return saved

    def restore(self, saved: Arrays) -> None:
        if self._found is not None:
            self._found.restore(saved["found.labels"], int(saved["found.declared"]))
            self._grow()
            self._probe_states = str(saved["found.probe"])
            self._changed = _digest(self.declared) != str(saved["found.digest"])
        self._blocks, self._clipped = saved["blocks"].copy(), int(saved["clipped"])
        self._probe = Counts.restored(saved, "probe")
        self._journal = Journal(Counts.restored(saved, "ahead"))

    def mismatch(self) -> str | None:
        def pulse() -> None:
            if self._monitor.seconds > _REPLAY_SECONDS:
                self._monitor.pulse()

        def redraw(request: Request) -> Counts:  # these samples were counted when they were first drawn
            return Counts.joined(list(self._dispatcher.draw(request, pulse)))

        if self._changed:
            return "the actions, the amounts or the ends differ in the states that were found"
        if not len(self._probe.pair):
            return None
        found = self._simulator.fresh_states()
        pair = Probe(self._simulator, redraw, found).replay(self._probe)
        if pair is None and _successors(self._probe, found) == self._probe_states:
            return None
        where = "their next states" if pair is None else self._simulator.space.describe(pair)
        return f"replayed draws differ in {where}. That is another simulator, or another version of NumPy"

    def test(self, pairs: Ints) -> None:
        def draw(request: Request) -> Counts:
            return Counts.joined(list(map(self._count, self._dispatcher.draw(request, self._monitor.pulse))))

        found, space = self._simulator.fresh_states(), self._simulator.space
        pairs = pairs[pairs < space.n_pairs]  # where states are found, those of the starts
        pairs, remaining = pairs[~space.terminal[space.state[pairs]]], samples_left(self._monitor)
        probe = Probe(self._simulator, draw, found).spot_check(pairs, remaining, self._probe.samples)
        if probe is not None:
            self._probe, self._probe_states = probe, _successors(probe, found)

    def close(self) -> None:
        self._workers.close()

    def annotate(self, solution: Solution) -> Solution:
        return noting_clips(solution, self._simulator, self._clipped)

    def _grow(self) -> None:
        """Take up the states that `found` has declared. The old pairs keep their numbers."""
        self.declared = declarations(self._simulator, self._found, self._sign)
        self._blocks = np.pad(self._blocks, (0, self.declared.space.n_pairs - len(self._blocks)))

    def _drop_journal(self) -> None:
        """Start a new journal, and count the blocks that an earlier run drew and this one has not asked for."""
        self._count(self._journal.unclaimed)
        self._journal = Journal(self._nothing)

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
        request = Request(key, pairs, first + (sizes - left) // block_size, left, block_size, self._found)
        with closing(self._dispatcher.draw(request, self._monitor.pulse)) as arriving:
            for counts in arriving:
                if self._independence:
                    self._independence.watch(counts)
                drawn.add(counts if vector is None else counts.along(vector, tag))
                self._count(counts)
        self._blocks[pairs] += -(-sizes // block_size)
        return drawn.total()


def _draws(counts: Counts, declared: Declarations, sign: float) -> Draws:
    """Return counts with their moments named, and with rewards to be maximised."""
    draws, moments = (
        Draws(pointers(counts.length), counts.successor.copy(), counts.times.copy()),
        counts.moments.T.copy(),
    )
    if declared.reward_range is not None:
        draws, moments = draws._replace(reward_mean=sign * moments[0] + 0.0, reward_scatter=moments[1]), moments[2:]
    if declared.duration_range is not None:
        cross = sign * moments[2] + 0.0 if len(moments) > 2 else None
        draws = draws._replace(duration_mean=moments[0], duration_scatter=moments[1], cross_scatter=cross)
    if declared.random_measures:
        columns = counts.widened(2 * declared.random_measures).measures.T.copy()
        draws = draws._replace(measures=np.stack([sign * columns[::2] + 0.0, columns[1::2]], axis=1))
    return draws


def _digest(declared: Declarations) -> str:
    return digest(describe_pairs(declared.space, declared.reward, declared.terminal_value), declared.unseen_ends)


def _successors(probe: Counts, found: FoundStates | None) -> str:
    """Return a digest of the states that a probe's numbers stand for, where it numbered them itself."""
    return "" if found is None else digest(found.labels()[: probe.successor.max() + 1])


def _workers(simulator: Simulator, options: RunOptions) -> Workers:
    if any(kind.__module__.startswith("distributed.") for kind in type(options.executor).__mro__):
        from anchormdp.learning.sampling.cluster import Cluster

        return Cluster(simulator, options.executor, options.workers)
    return make_workers(simulator, options.workers, options.executor)
