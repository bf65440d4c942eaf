"""A log's transitions as batches of counts, in the order of time (docs/guarantee.md, step 12)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.certificate.declarations import Range
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sources.log.transitions import grouped
from anchormdp.learning.sources.source import Batch

# The schedule must not depend on the length of the log, which may depend on its outcomes.
_FIRST_BATCH, _GROWTH = 256, 1.5


def count_batches(
    pair: Ints, successor: Ints, moment: Floats | None, amounts: Mapping[str, Floats], ranges: Mapping[str, Range]
) -> list[Batch]:
    """Return the batches, with amounts in the user's sign. Records of one `moment`, or of none, share a batch.

    `amounts` may hold each row's "count", and holds the "amount" and the "duration" that `ranges` names.
    """
    batch = np.zeros(len(pair), np.int64) if moment is None else _batch_numbers(moment)
    entry, first = grouped(batch << 32 | pair, successor)
    order, weight = np.lexsort((successor[first], pair[first], batch[first])), amounts.get("count")

    def total(values: Floats | None) -> Floats:
        weights = weight if values is None else values if weight is None else values * weight
        return np.bincount(entry, weights, len(first)).astype(float)

    size, deviations = total(None), []
    fields: dict[str, np.ndarray] = {}
    for name, field in (("amount", "reward"), ("duration", "duration")):
        if name in ranges:
            values, (least, most) = amounts[name], ranges[name]
            mean = np.clip(total(values) / size, least, most)
            deviations.append(values - mean[entry])
            scatter = total(deviations[-1] ** 2)
            if weight is not None:  # a counted row gives a mean, around which its amounts may fill the whole range
                scatter += total((most - values) * (values - least) * (weight > 1))
            fields |= {f"{field}_mean": mean[order], f"{field}_scatter": scatter[order]}
    if len(deviations) == 2:
        fields["cross_scatter"] = total(deviations[0] * deviations[1])[order]

    first, batches = first[order], []
    entries: dict[str, np.ndarray] = {
        "successors": successor[first].astype(np.int64),
        "counts": size[order].astype(np.int64),
        **fields,
    }
    for start, stop in pairwise(_run_bounds(batch[first])):
        pairs = pair[first[start:stop]].astype(np.int64)
        ptr = _run_bounds(pairs)
        batches.append(Batch(pairs[ptr[:-1]], Draws(ptr, **{name: x[start:stop] for name, x in entries.items()})))
    return batches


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


def _batch_numbers(moment: Floats) -> Ints:
    """Return each record's batch. A batch ends with the moment at which the records so far reach its size."""
    rounds = np.arange(max(np.log(len(moment) / _FIRST_BATCH) / np.log(_GROWTH), 0))
    sizes = np.minimum((_FIRST_BATCH * _GROWTH**rounds).astype(np.int64), len(moment))
    return np.searchsorted(np.unique(np.sort(moment)[sizes - 1]), moment)


def _run_bounds(values: Ints) -> Ints:
    """Return where each run of equal values starts, and the end of the last."""
    return np.append(np.flatnonzero(np.diff(values, prepend=-1)), len(values))
