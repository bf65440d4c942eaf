"""What learners draw from: a source, behind checks of each request and of the run's limits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.space import Space
from anchormdp.core.steps import Stop
from anchormdp.kernels.multinomial import LARGEST_BATCH
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sampling.counts import pointers
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sampling.streams import stream_key
from anchormdp.learning.sources.given_policy import GivenPolicy
from anchormdp.learning.sources.source import Batch, SampleSource, samples_left


class Sampler:
    """Draws from a source, in pair numbers and in rewards to be maximised.

    Drawing raises `Stop` at a limit, and never passes `max_samples`. Samplers with another `seed` or `purpose` draw
    unrelated samples. So do those for other `policies`; where states are found, once the policies differ on them.
    """

    def __init__(
        self,
        source: SampleSource,
        monitor: Monitor,
        seed: int,
        purpose: str = "learning",
        policies: Sequence[GivenPolicy] = (),
    ) -> None:
        self._source, self._monitor, self.costly, self.fixed = source, monitor, source.costly, source.fixed
        self.steered = source.steered
        self._policies = () if source.declared.listed else policies
        self._seed, self._purpose, self._key = seed, purpose, stream_key(seed, purpose)
        for policy in policies if source.declared.listed else ():
            self.keep_apart_from(policy.weights(self.space))

    @property
    def declared(self) -> Declarations:
        """What is known without drawing, of the states found so far."""
        return self._source.declared

    @property
    def space(self) -> Space:
        return self.declared.space

    @property
    def samples(self) -> int:
        return self._monitor.samples

    @property
    def remaining(self) -> int | None:
        """The samples left under `max_samples`, if that is set."""
        return samples_left(self._monitor)

    def request(self, pairs: ArrayLike, sizes: ArrayLike) -> Batch:
        """Ask for `sizes[i]` fresh draws of `pairs[i]`, which rise, and return what the source gives."""
        pairs, sizes = self._checked(pairs, sizes)
        self._admit(sum(sizes.tolist()), sizes.max(initial=0))
        wanted, key = np.flatnonzero(sizes), self._key
        if self._policies:
            weights = [policy.weights(self.space) for policy in self._policies]
            key = stream_key(self._seed, f"{self._purpose} {digest(weights)}")
        return self._source.draw(key, pairs[wanted], sizes[wanted].astype(np.int64))

    def draw(self, pairs: ArrayLike, sizes: ArrayLike) -> Draws:
        """Return a row of `sizes[i]` fresh draws for each of `pairs`, from a source that gives what is asked."""
        batch, lengths = self.request(pairs, sizes), np.zeros(np.size(pairs), np.int64)
        if not np.array_equal(batch.pairs, np.asarray(pairs)[np.broadcast_to(sizes, lengths.shape) > 0]):
            raise ModelError('This method needs samples of the pairs that it chooses. Use method="auto".')
        lengths[np.searchsorted(pairs, batch.pairs)] = np.diff(batch.draws.ptr)
        return batch.draws._replace(ptr=pointers(lengths))

    def mean(self, vector: ArrayLike, size: int) -> Floats:
        """Return, for every pair, the mean of `vector` over `size` fresh successors, in memory linear in the pairs."""
        values = np.require(vector, float, ["C", "W"])
        if values.shape != (self.space.n_states,) or not (size >= 1 and size % 1 == 0):
            raise ModelError(
                f"mean got a vector of shape {values.shape} and the size {size!r}. "
                f"It needs a number for each of the {self.space.n_states} states, and a whole size of 1 or more."
            )
        self._admit(int(size) * self.space.n_pairs, int(size))
        return self._source.mean(self._key, values, int(size))

    def keep_apart_from(self, given: np.ndarray) -> None:
        """Go on with streams keyed by `given`, which may have been fitted to an earlier run with the same seed."""
        self._purpose += f" {digest(given)}"
        self._key = stream_key(self._seed, self._purpose)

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
        self._monitor.stop_if_done()
        self._monitor.pulse()
        if self.remaining is not None and total > self.remaining:
            raise Stop("max_samples")
        if (total if self.costly else largest) > LARGEST_BATCH:
            raise Stop("precision", f"The method asks for {total:.3g} samples at once, too many to count exactly.")
