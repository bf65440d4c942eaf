"""The one protocol through which a run gets samples, whatever they come from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.monitor import Monitor
from anchormdp.core.solution import Solution
from anchormdp.core.space import Labelled
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.draws import Draws
from anchormdp.model.mdp import MDP

Arrays = Mapping[str, np.ndarray]


class Batch(NamedTuple):
    """The samples that a source gave. They are numbered as in its `declared` after the draw."""

    pairs: Ints  # rising; each has a row in `draws`, with at least one sample
    draws: Draws
    places: Ints | None = None  # if the declarations grew: the new number of each old pair


class SampleSource(Protocol):
    """Where one run's samples come from. It counts them on the run's monitor, and speaks in rewards to be maximised.

    A source that inherits from this class gets the defaults of the last four methods.
    """

    declared: Declarations  # replaced by a larger one when states or pairs are found
    system: Labelled  # what a user's policy is read against
    costly: bool  # whether a request takes time in proportion to its samples
    fixed: bool = False  # whether its samples exist beforehand, and each empty request gives the next batch of them
    steered: bool = False  # whether it reaches a pair only by way of others, and so takes a request as a wish
    model: MDP | None = None  # the true model, where it is known; its probabilities are never for learning

    def draw(self, key: Ints, pairs: Ints, sizes: Ints) -> Batch:
        """Return fresh samples from the streams of `key`: if it can, `sizes[i]` of `pairs[i]`, but never more in all.

        `key` stands for the run's seed and purpose. It recurs, so the source keeps its own place in each stream.
        It may return samples of other pairs. An empty batch says that it has no more to give.
        """

    def mean(self, key: Ints, vector: Floats, size: int) -> Floats:
        """Return, for every pair, the mean of `vector` over `size` fresh successors, or raise a `ModelError`."""

    def describe(self) -> dict[str, object]:
        """Return what must be the same for a run to be resumed, as JSON values."""

    def mark(self, *, keep: bool = False) -> Callable[[], Arrays]:
        """Note that the learner has taken in every batch, and return a function that gives what `restore` needs.

        An array "ahead.size" holds the sizes of any samples that were drawn after the mark, and are kept.
        With `keep`, the learner has yet to start, and such samples of an earlier run stay on offer.
        """

    def restore(self, saved: Arrays) -> None:
        """Go on from an earlier run's mark."""

    def mismatch(self) -> str | None:
        """Return how the source differs from the one that was restored, if only drawing can show that."""
        return None

    def test(self, pairs: Ints) -> None:
        """Check the source on some of `pairs`, before the learner draws."""
        return None

    def close(self) -> None:
        """Give back what the run held."""
        return None

    def annotate(self, solution: Solution) -> Solution:
        """Return the solution with what its reader should know of the samples."""
        return solution


def samples_left(monitor: Monitor) -> int | None:
    """Return the samples left under `max_samples`, if that is set."""
    most = monitor.limits.max_samples
    return None if most is None else max(most - monitor.samples, 0)
