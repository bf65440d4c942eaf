"""Labels as the columns of a data frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.labels import TupleLabels

if TYPE_CHECKING:
    import polars as pl


def label_series(labels: Sequence[Hashable]) -> pl.Series:
    """Return labels as one column: numbers if all are integers or all are floats, and otherwise text."""
    import polars as pl

    if isinstance(labels, range):
        return pl.Series(np.arange(labels.start, labels.stop, labels.step))
    if isinstance(labels, TupleLabels):
        template = str(labels.label(["{}"] * labels.parts.shape[1])).replace("'", "")
        return pl.select(pl.format(template, *(pl.lit(pl.Series(part)) for part in labels.parts.T))).to_series()
    values = list(labels)
    kinds = set(map(type, values))
    for family, dtype in (((int, np.integer), np.int64), ((float, np.floating), np.float64)):
        if all(issubclass(kind, family) and kind is not bool for kind in kinds):
            with suppress(OverflowError):  # integers past 64 bits stay exact, as text
                return pl.Series(np.array(values, dtype))
    return pl.Series(values if kinds == {str} else list(map(str, values)), dtype=pl.String)


def labels_at(labels: Sequence[Hashable], numbers: Ints) -> pl.Series:
    """Return the label of each number, as a column."""
    import polars as pl

    if isinstance(labels, range):
        return pl.Series(labels.start + labels.step * numbers.astype(np.int64))
    return label_series(labels).gather(numbers)
