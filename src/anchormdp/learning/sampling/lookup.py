"""Finding the state numbers of the labels that a simulator returns, many at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.labels import TupleLabels
from anchormdp.kernels.hash_table import HashTable

_WIDEST = 512  # bytes: a longer label is found as soon in a dictionary


def label_array(labels: Sequence[Hashable]) -> np.ndarray | None:
    """Return labels as one array if they are all numbers or all text, or equally long tuples of these; else None."""
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    if isinstance(labels, TupleLabels):
        return np.array(labels, np.int64, order="C")
    with suppress(ValueError):
        array = np.array(labels)
        if array.dtype.kind in "biufU" and array.ndim <= 2 and array.size and as_labels(array) == list(labels):
            return array.astype(np.int64) if array.dtype.kind in "biu" else array
    return None


def as_labels(array: np.ndarray) -> list[Any]:
    return list(map(tuple, array.tolist())) if array.ndim == 2 else array.tolist()


def as_label(value: Any) -> Any:
    """Return `value` with its lists and arrays, however nested, as tuples, and NumPy's numbers as Python's."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(as_label, value)) if isinstance(value, list | tuple) else value


class Lookup:
    """Finds states by their labels. A label that is no state gets a number outside `range(len(states))`."""

    def __init__(self, states: Sequence[Hashable]) -> None:
        self._states = states
        self.array = label_array(states)
        whole = self.array is not None and self.array.dtype.kind == "i"
        self._are_numbers = whole and np.array_equal(np.asarray(self.array), np.arange(len(states)))

    def __len__(self) -> int:
        return len(self._states)

    def numbers(self, labels: Any) -> Ints:
        """Return the state number of each label in a list or an array."""
        if not isinstance(labels, np.ndarray):
            try:
                return np.fromiter(map(self.by_label.__getitem__, labels), np.int64, len(labels))
            except (KeyError, TypeError):
                return np.fromiter(map(self.number, labels), np.int64, len(labels))
        words = self._words(labels)
        if words is None:
            return self.numbers(as_labels(labels))
        if self._are_numbers:
            return words.reshape(-1)
        numbers = np.empty(len(words), np.int64)
        self._table.find(0, len(words), words, numbers)
        return numbers

    def number(self, label: Any) -> int:
        """Return one label's state number, or -1. A list or an array stands for the tuple of its parts."""
        parts = label.tolist() if isinstance(label, np.ndarray) else label
        try:
            return self.by_label.get(tuple(parts) if isinstance(parts, list) else parts, -1)
        except TypeError:
            pass
        try:
            return self.by_label.get(as_label(parts), -1)
        except TypeError:
            return -1

    def _words(self, labels: np.ndarray) -> Ints | None:
        """Return a row of 64-bit words per label, equal just where the labels are; None if their type allows none."""
        if self.array is None or labels.shape[1:] != self.array.shape[1:] or self.array[:1].nbytes > _WIDEST:
            return None
        kinds = self.array.dtype.kind + labels.dtype.kind
        if kinds in ("ii", "iu", "ib"):
            words = np.require(labels, np.int64, ["C", "W"])
        elif kinds == "if":
            with np.errstate(invalid="ignore"):
                words = labels.astype(np.int64, order="C")
            if not np.array_equal(words, labels):
                return None
        elif kinds == "ff":
            words = np.add(labels, 0.0, dtype=float, order="C")  # -0.0 becomes 0.0
        elif kinds == "UU":  # wider than any state, so that a longer text is not cut down to one
            words = labels.astype(f"U{self.array.itemsize // 8 * 2 + 2}", order="C")
        else:
            return None
        return words.reshape(len(labels), -1).view(np.int64)

    @cached_property
    def by_label(self) -> dict[Hashable, int]:
        """Each state's number."""
        return dict(zip(self._states, range(len(self._states)), strict=True))

    @cached_property
    def _table(self) -> HashTable:
        assert self.array is not None
        words = self._words(self.array)
        assert words is not None
        table = HashTable(words.shape[1], 4 * len(words) + 512)  # mostly empty, so that one probe nearly always serves
        table.add(words, np.empty(len(words), np.int64))
        return table
