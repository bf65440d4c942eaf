"""Finding observed values among the declared outcomes or contexts, whatever holds them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from functools import cache

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import LabelIndex, as_label
from anchormdp.core.wording import kind_of

_MOST_SHOWN = 6


class Numbering:
    """Numbers observations by their place among `labels`, which are a system's outcomes or its contexts."""

    def __init__(self, labels: Sequence[Hashable], noun: str) -> None:
        self._labels, self._noun, self._index = labels, noun, LabelIndex(enumerate(labels))

    def find(self, label: Hashable) -> int:
        """Return the label's number, or -1. One part in a tuple stands for itself, as in a table of one column."""
        number = self._index.find(label)
        return self.find(label[0]) if number < 0 and isinstance(label, tuple) and len(label) == 1 else number

    def numbers(self, observed: object, locate: Callable[[int], str]) -> Ints:
        """Return the number of each row of a list, an array, a series or a data frame.

        `locate` says where a row is, for the error that a value which was not declared raises.
        """
        rows = self._rows(observed)
        if isinstance(rows, np.ndarray):
            first, kind = _distinct_rows(rows)
            numbers = np.array([self.find(as_label(label)) for label in rows[first].tolist()], np.int64)[kind]
        else:
            numbers = np.fromiter(map(cache(self.find), rows), np.int64, len(rows))
        if len(strays := np.flatnonzero(numbers < 0)):
            row = int(strays[0])
            others = f" So {'does 1 more row' if len(strays) == 2 else f'do {len(strays) - 1:,} more rows'}."
            raise ModelError(f"{locate(row)} has {self.complaint(_label(rows[row]), others * (len(strays) > 1))}")
        return numbers

    def complaint(self, label: Hashable, others: str = "") -> str:
        """Return what is wrong with a label that is not among them, and the remedy."""
        parts = label if isinstance(label, tuple) else (label,)
        if any(part is None or str(part) == "<NA>" or (isinstance(part, float) and math.isnan(part)) for part in parts):
            return f"no {self._noun} ({label!r}).{others} Fill it in, or leave out the rows that were not recorded."
        shown = [repr(known) for known in self._labels[:_MOST_SHOWN]]
        if len(self._labels) > _MOST_SHOWN:
            shown[-2:] = "...", repr(self._labels[-1])
        remedy = "add it to outcomes=" if self._noun == "outcome" else "give the system a state with that context"
        near = did_you_mean(label, self._labels) if isinstance(label, str) else ""
        return (
            f"{label!r}, which is not one of the system's {self._noun}s ({', '.join(shown)}).{others} "
            f"Correct it, or {remedy}.{near}"
        )

    def _rows(self, observed: object) -> np.ndarray | list[Hashable]:
        """Return an array where the rows are numbers, which is far quicker, and otherwise a list of labels."""
        if hasattr(observed, "to_numpy"):
            observed = observed.to_numpy()
        unordered = isinstance(observed, str | bytes | os.PathLike | Mapping | Set)
        if unordered or not isinstance(observed, Iterable) or getattr(observed, "ndim", 1) == 0:
            raise ModelError(
                f"The {self._noun}s are given as {kind_of(observed)}. Give a list, an array or a column of a "
                "data frame, with a row for each observation."
            )
        if isinstance(observed, np.ndarray):
            plain = observed.dtype.kind in "biuf" and observed.ndim <= 2 and not np.ma.is_masked(observed)
            return np.asarray(observed) if plain and observed.size else list(map(_label, observed.tolist()))
        return list(map(_label, observed))


def _label(row: object) -> Hashable:
    label = as_label(row.tolist() if isinstance(row, np.ndarray | np.generic) else row)
    return label if isinstance(label, Hashable) else repr(label)


def _distinct_rows(rows: np.ndarray) -> tuple[Ints, Ints]:
    """Return where one row of each kind stands, and each row's kind. Sorting whole rows would be far slower."""
    columns = iter(rows.reshape(len(rows), -1).T)
    kind = np.unique(next(columns), return_inverse=True)[1]
    for column in columns:
        kind = np.unique(kind * len(rows) + np.unique(column, return_inverse=True)[1], return_inverse=True)[1]
    first = np.empty(kind.max() + 1, np.int64)
    first[kind] = np.arange(len(rows))
    return first, kind
