"""A log's transitions cut into batches, in the order of time (docs/guarantee.md, step 12)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.sources.source import Batch

# The schedule must not depend on the length of the log, which may depend on its outcomes.
_FIRST_BATCH, _GROWTH = 256, 1.5


def discovery_places(batches: Sequence[Batch], n_pairs: int) -> Ints:
    """Return, by pair, at least its place in the order in which the pairs were first taken.

    That order is not known within a batch, so a pair gets the last place of the batch that it first shows in.
    """
    places, found = np.full(n_pairs, -1), 0
    for batch in batches:
        new = batch.pairs[places[batch.pairs] < 0]
        found += len(new)
        places[new] = found - 1
    return np.where(places < 0, found, places)


def batch_numbers(moment: Floats) -> Ints:
    """Return each record's batch. A batch ends with the moment at which the records so far reach its size."""
    rounds = np.arange(max(np.log(len(moment) / _FIRST_BATCH) / np.log(_GROWTH), 0))
    sizes = np.minimum((_FIRST_BATCH * _GROWTH**rounds).astype(np.int64), len(moment))
    return np.searchsorted(np.unique(np.sort(moment)[sizes - 1]), moment)
