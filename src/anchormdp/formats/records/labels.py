"""Numbering the states and actions of records, in an order that does not depend on that of the rows."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from anchormdp.core import labels as core_labels
from anchormdp.core.arrays import Ints
from anchormdp.core.errors import did_you_mean
from anchormdp.formats.tables.labels import LabelIndex, near_misses
from anchormdp.formats.tables.table import Table

_MOST_SLIPS = 3
_WHOLE, _MISSING = r"^-?[0-9]+(\.0+)?$", r"(?i)^(nan|n/?a|null|#[a-z/0]+[!?]|#n/a)$"


def number_labels(
    table: Table, roles: Sequence[str], declared: Sequence[Hashable] | None
) -> tuple[list[Ints], Sequence[Hashable], list[str]]:
    """Return the numbers in the columns of `roles`, the label of each number, and warnings of likely slips.

    An empty cell gets -1. The labels are those `declared`, or else those found, in their natural order.
    """
    columns = [table.frame[role] for role in roles]
    if len({column.dtype for column in columns}) > 1:
        common = pl.Int64 if all(column.dtype.is_integer() for column in columns) else pl.String
        columns = [column.cast(common) for column in columns]
    cells, given = pl.concat(columns), np.concatenate([table.given(role) for role in roles])
    if not given.any():
        raise table.empty_cell(roles[0], 0)
    index = LabelIndex(cells if given.all() else cells.filter(given))
    found, slips = table.labels(index.names), []
    if declared is None:
        if index.names.dtype == pl.String and index.names.str.contains(_WHOLE).all():
            found = [str(label).partition(".")[0] for label in found]  # pandas writes 3.0 in a column with gaps
        labels: Sequence[Hashable] = tuple(sorted(set(found), key=_natural))
        place = {label: number for number, label in enumerate(labels)}
        missing = index.names.cast(pl.String).str.contains(_MISSING).to_numpy() & (roles[0] == "state")
        own = np.where(missing, -1, [place[label] for label in found])
        twins = {tuple(sorted(two)) for two in near_misses(index.names, np.ones(len(found), bool))}
        for first, second in sorted(two for two in twins if found[two[0]] != found[two[1]])[:_MOST_SLIPS]:
            slips.append(
                f"The {roles[0]}s {found[first]!r} and {found[second]!r} are kept apart. Correct one if it is a slip."
            )
    else:
        labels, own = declared, np.array(list(map(core_labels.LabelIndex(enumerate(declared)).find, found)))
    numbers = np.full(len(cells), -1, np.int32)
    numbers[given] = own.astype(np.int32)[index.numbers]
    for cell in np.flatnonzero(given & (numbers < 0))[:1].tolist():
        role, row = roles[cell // table.frame.height], cell % table.frame.height
        if declared is None:
            raise table.cell_fault(role, row, ", which marks a missing value. Remove the row, or list it in states=.")
        near = did_you_mean(cells[cell], labels)
        raise table.cell_fault(role, row, f", which is not among {roles[0]}s=.{near} Add it there, or correct the row.")
    return np.split(numbers, len(roles)), labels, slips


def _natural(label: Hashable) -> tuple[int, tuple[object, ...], str]:
    """Return a key that sorts numbers by size, also as text or within tuples, and other labels by their text."""
    if isinstance(label, tuple):
        return 1, tuple(map(_natural, label)), ""
    with suppress(ValueError, TypeError):
        if math.isfinite(size := float(label)):  # type: ignore[arg-type]
            return 0, (size,), str(label)
    return 2, (), str(label)
