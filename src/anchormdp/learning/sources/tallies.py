"""From the single steps of a log or an environment to batches of counts.

A step's numbers come as `columns`, in the user's sign and in the order of the source's `drawn_ranges`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.hash_table import HashTable
from anchormdp.learning.certificate.draws import Draws
from anchormdp.learning.sampling.amounts import DeclaredAmounts
from anchormdp.learning.sampling.named_amounts import Range, weighed
from anchormdp.learning.sources.source import Batch

_FIRST_ROOM = 2**12 - 1

Refusal = Callable[[str, Range, Floats, int], Exception]  # of a column's name, range and values, and the step at fault


def within_ranges(
    system: DeclaredAmounts, columns: Sequence[Floats], refusal: Refusal
) -> tuple[list[Floats], dict[str, int]]:
    """Return the columns inside their ranges, and by name how many numbers had to be clipped, if that is allowed."""
    inside, clipped = [], {}
    for (name, (least, most)), values in zip(system.drawn_ranges.items(), columns, strict=True):
        outside = ~((least <= values) & (values <= most))
        for step in np.flatnonzero(np.isnan(values) if system.clip else outside)[:1].tolist():
            raise refusal(name, (least, most), values, step)
        clipped[name] = int(outside.sum())
        inside.append(values.clip(least, most) if clipped[name] else values)
    return inside, clipped


def tallied(
    system: DeclaredAmounts,
    pair: Ints,
    successor: Ints,
    columns: Sequence[Floats],
    batch: Ints | None = None,
    times: Floats | None = None,
) -> list[Batch]:
    """Return the counts of each `batch`, with the moments of the objective, the duration and each measure.

    A row that happened several `times` gives the means of its numbers.
    """
    batch = np.zeros(len(pair), np.int64) if batch is None else batch
    entry, first = grouped(batch << 32 | pair, successor)
    order = np.lexsort((successor[first], pair[first], batch[first]))

    def total(values: Floats) -> Floats:
        return np.bincount(entry, values if times is None else values * times, len(first)).astype(float)

    size = np.bincount(entry, times, len(first))

    def moments(values: Floats, least: float, most: float) -> tuple[Floats, Floats, Floats]:
        """Return each entry's mean and scatter, in order, and each row's deviation from its mean."""
        mean = np.clip(values[first] + total(values - values[first][entry]) / size, least, most)
        deviation = values - mean[entry]
        scatter = total(deviation**2)
        if times is not None:  # around a row's mean, its amounts may fill the whole range
            scatter += total((most - values) * (values - least) * (times > 1))
        return mean[order], scatter[order], deviation

    fields: dict[str, np.ndarray] = {"successors": successor[first][order].astype(np.int64)}
    fields["counts"] = size[order].astype(np.int64)
    measures = dict(zip(system.measure_ranges, columns, strict=False))
    if system.reward_range is not None:
        amount = weighed(measures, system.weights) if measures else columns[0]
        fields["reward_mean"], fields["reward_scatter"], off = moments(amount, *system.reward_range)
    if system.duration_range is not None:
        fields["duration_mean"], fields["duration_scatter"], late = moments(columns[-1], *system.duration_range)
        if system.reward_range is not None:
            fields["cross_scatter"] = total(off * late)[order]
    if measures:
        fields["measures"] = np.array([moments(measures[name], *system.measure_ranges[name])[:2] for name in measures])

    first, batches = first[order], []
    for start, stop in pairwise(_run_bounds(batch[first])):
        pairs = pair[first[start:stop]].astype(np.int64)
        ptr, own = _run_bounds(pairs), {name: values[..., start:stop] for name, values in fields.items()}
        batches.append(Batch(pairs[ptr[:-1]], Draws(ptr, **own)))
    return batches


def maximised_batch(batch: Batch, sign: float) -> Batch:
    """Return a batch with its amounts as rewards to be maximised."""
    factors = {"reward_mean": sign, "cross_scatter": sign, "measures": np.array([[sign], [1.0]])}
    drawn = {name: values for name in factors if (values := getattr(batch.draws, name)) is not None}
    return batch._replace(draws=batch.draws._replace(**{name: factors[name] * drawn[name] + 0.0 for name in drawn}))


def grouped(major: Ints, minor: Ints) -> tuple[Ints, Ints]:
    """Return a number for each entry, which equal entries of both arrays share, and the first entry of each number."""
    keys, numbers = np.empty((len(major), 2), np.int64), np.empty(len(major), np.int32)
    keys[:, 0], keys[:, 1] = major, minor
    return numbers, HashTable(2, min(len(keys), _FIRST_ROOM)).add(keys, numbers)


def _run_bounds(values: Ints) -> Ints:
    """Return where each run of equal values starts, and the end of the last."""
    return np.append(np.flatnonzero(np.diff(values, prepend=-1)), len(values))
