"""What learners draw from."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.driver import Run
from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Stop
from anchormdp.kernels.multinomial import LARGEST_BATCH
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sampling.counts import Counts, pointers
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sampling.dispatch import Dispatcher, Request
from anchormdp.learning.sampling.independence import BatchMonitor
from anchormdp.learning.sampling.journal import Journal
from anchormdp.learning.sampling.known import KnownModel
from anchormdp.learning.sampling.streams import stream_key
from anchormdp.learning.sampling.workers import Workers
from anchormdp.learning.sources.arguments import check_scale
from anchormdp.learning.sources.simulator import Simulator, refuse_terminal_amounts
from anchormdp.model.mdp import MDP

__all__ = ["Draws", "Position", "Sampler"]


class Position(NamedTuple):
    """Where a sampler stood after a learner's step, and what it has drawn since."""

    samples: int
    clipped: int
    blocks: Ints  # for each pair, its next stream
    journal: Journal


class Sampler:
    """Hides the probabilities and counts the draws. It speaks in pair numbers, and in rewards to be maximised.

    `reward` holds each pair's expected reward, or else `reward_range` bounds the random ones. `support` holds the
    declared successors as (pointers, states). The bounds rest on these, so they are read-only. Drawing raises `Stop`
    at a limit, and never passes `max_samples`. Samplers with another `seed` or `purpose` draw unrelated samples.
    """

    def __init__(
        self, source: MDP | Simulator, run: Run, seed: int, dispatcher: Dispatcher | None = None, purpose: str = ""
    ) -> None:
        if isinstance(source, MDP):
            refuse_terminal_amounts(source)
        self.space, self._run, sign = source.space, run, run.criterion.sign
        self.black_box = isinstance(source, Simulator)
        self.reward: Floats | None = None if source.reward is None else read_only(sign * source.reward + 0.0)
        self.reward_range: tuple[float, float] | None = None
        self.support: tuple[Ints, Ints] | None = None
        self.clipped = 0
        self._seed, self._purpose = seed, purpose or ("evaluation" if run.evaluated else "learning")
        self._key = stream_key(seed, self._purpose)
        self._blocks = np.zeros(self.space.n_pairs, np.int64)
        self._nothing = Counts.empty(self.reward is None)
        self._journal = Journal(self._nothing, self.space.n_states)
        self._model = KnownModel(source.rows) if isinstance(source, MDP) else None
        if isinstance(source, Simulator):
            self.support, self._block_size = source.support, source.block_size
            self._dispatcher = dispatcher or Dispatcher(Workers(source))
            self._monitor = BatchMonitor(source) if source.batched else None
            if source.reward_range is not None:
                low, high = sorted(sign * end + 0.0 for end in source.reward_range)
                self.reward_range = low, high
        check_scale(np.asarray(self.reward_range or self.reward))

    @property
    def samples(self) -> int:
        return self._run.samples

    @property
    def remaining(self) -> int | None:
        """The samples left under `max_samples`, if that is set."""
        return None if self._run.max_samples is None else max(self._run.max_samples - self.samples, 0)

    def draw(self, pairs: ArrayLike, sizes: ArrayLike) -> Draws:
        """`sizes[i]` fresh draws of `pairs[i]`. The pairs are distinct and rising."""
        pairs, sizes = self._checked(pairs, sizes)
        total = sum(sizes.tolist())
        self._admit(total, sizes.max(initial=0))
        sizes = sizes.astype(np.int64)
        if self._model:
            draws = self._model.draw(self._key, pairs, self._blocks[pairs], sizes)
            self._blocks[pairs] += 1
            self._run.samples += total
            return draws
        counts = self._simulate(pairs, sizes)
        lengths = np.zeros(len(pairs), np.int64)
        lengths[np.searchsorted(pairs, counts.pair)] = counts.length
        draws = Draws(pointers(lengths), counts.successor.copy(), counts.times.copy())
        if self.reward is not None:
            return draws
        mean = self._run.criterion.sign * counts.moments[:, 0] + 0.0
        return draws._replace(reward_mean=mean, reward_scatter=counts.moments[:, 1].copy())

    def mean(self, vector: ArrayLike, size: int) -> Floats:
        """For every pair, the mean of `vector` over `size` fresh successors. Takes memory of the order of the pairs."""
        values, n_pairs = np.require(vector, float, ["C", "W"]), self.space.n_pairs
        if values.shape != (self.space.n_states,) or not (size >= 1 and size % 1 == 0):
            raise ModelError(
                f"mean got a vector of shape {values.shape} and the size {size!r}. "
                f"It needs a number for each of the {self.space.n_states} states, and a whole size of 1 or more."
            )
        size = int(size)
        self._admit(size * n_pairs, size)
        if self._model:
            means = self._model.mean(self._key, values, self._blocks, size)
            self._blocks += 1
            self._run.samples += size * n_pairs
            return means
        least = values.min()  # sums are taken about it, so that rounding follows the span and not the level
        return least + self._simulate(np.arange(n_pairs), np.full(n_pairs, size), values - least).total / size

    def keep_apart_from(self, given: np.ndarray) -> None:
        """Go on with streams keyed by `given`, which may have been fitted to an earlier run with the same seed."""
        self._purpose += f" {digest(given)}"
        self._key = stream_key(self._seed, self._purpose)

    def mark(self) -> Position:
        """Note that the learner has taken in all that it drew."""
        self.count_unclaimed()
        self._journal = Journal(self._nothing, self.space.n_states)
        return Position(self.samples, self.clipped, self._blocks.copy(), self._journal)

    def restore(self, position: Position) -> None:
        self._run.samples, self.clipped, blocks, self._journal = position
        self._blocks = blocks.copy()

    def count(self, counts: Counts) -> None:
        if len(counts.pair):
            self._run.samples += counts.samples
            self.clipped += int(counts.clipped.sum())

    def count_unclaimed(self) -> None:
        """Count the blocks that an earlier run drew and this one has not asked for."""
        self.count(self._journal.unclaimed)

    def _checked(self, pairs: ArrayLike, sizes: ArrayLike) -> tuple[Ints, Ints]:
        pairs, sizes = np.asarray(pairs), np.asarray(sizes)
        rising = pairs.ndim == 1 and (pairs.dtype.kind in "iu" or not pairs.size) and (pairs[1:] > pairs[:-1]).all()
        if not rising or (pairs.size and not 0 <= pairs[0] <= pairs[-1] < self.space.n_pairs):
            raise ModelError(f"draw got the pairs {pairs}. They must rise, from 0 to {self.space.n_pairs - 1} at most.")
        whole = sizes.dtype.kind in "iu" or np.all(sizes % 1 == 0)
        if sizes.shape not in ((), pairs.shape) or not whole or sizes.min(initial=0) < 0:
            raise ModelError(f"draw got the sizes {sizes}. Give a whole number, 0 or more, for each pair.")
        if sizes.dtype.kind == "f":
            sizes = np.frompyfunc(int, 1, 1)(sizes)
        return pairs.astype(np.int64), np.broadcast_to(sizes, pairs.shape)

    def _admit(self, total: int, largest: int) -> None:
        stop_if_done(self._run)
        self._run.pulse()
        if self.remaining is not None and total > self.remaining:
            raise Stop("max_samples")
        if (total if self.black_box else largest) > LARGEST_BATCH:
            raise Stop("precision", f"The method asks for {total:.3g} samples at once, too many to count exactly.")

    def _simulate(self, pairs: Ints, sizes: Ints, vector: Floats | None = None) -> Counts:
        if not len(pairs):
            return self._nothing
        run, first, tag = self._run, self._blocks[pairs], 0 if vector is None else int(digest(vector), 16) + 1
        tally = self._journal.open(pairs, first, sizes, tag, self._block_size)
        kept, left = tally.total(), sizes.copy()
        left[np.searchsorted(pairs, kept.pair)] -= kept.size
        self.count(kept)
        if self.remaining is not None and left.any() and left.sum() + self._journal.unclaimed.samples > self.remaining:
            raise Stop("max_samples")
        request = Request(self._key, pairs, first + (sizes - left) // self._block_size, left, self._block_size)
        with closing(self._dispatcher.draw(request, run.pulse)) as arriving:
            for counts in arriving:
                if self._monitor:
                    self._monitor.watch(counts)
                tally.add(counts if vector is None else counts.along(vector, tag))
                self.count(counts)
        self._blocks[pairs] += -(-sizes // self._block_size)
        return tally.total()


def stop_if_done(run: Run) -> None:
    """A resumed run may already meet its `tol`, or its `max_iterations`."""
    if run.last is not None and run.last.may_stop and run.last.gap <= run.last.tol:
        raise Stop("converged")
    if run.max_iterations is not None and run.iterations >= run.max_iterations:
        raise Stop("max_iterations")
