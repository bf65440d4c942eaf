"""Numbering labels a batch at a time. A batch is a list for plain rules, and arrays for vectorised ones."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeAlias

import numpy as np

from anchormdp.core.arrays import Ints, index_type, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.kernels.hash_table import HashTable
from anchormdp.model.domain import native

Batch: TypeAlias = Any  # a list of labels, an array of whole numbers, or a tuple of such arrays

BATCH = 32_768  # states in one call: long enough to hide its cost, short enough for the cache
_MANY = 2_000_000


class Numbering(Protocol):
    """Distinct labels, numbered in the order in which they were met."""

    def __len__(self) -> int: ...

    def take(self, numbers: Ints) -> Batch:
        """Return the labels with these numbers."""

    def number(self, batch: Batch, size: int, add: bool = True) -> Ints:
        """Return the number of each label. A new one gets the next number, or -1 without `add`."""

    def labels(self) -> Sequence[Hashable]:
        """Return all the labels."""


class ObjectNumbering:
    """Labels of any hashable kind."""

    def __init__(self, labels: Sequence[Hashable] = ()) -> None:
        self._labels = list(labels)
        self._numbers = {label: number for number, label in enumerate(self._labels)}

    def __len__(self) -> int:
        return len(self._labels)

    def take(self, numbers: Ints) -> Batch:
        return list(map(self._labels.__getitem__, numbers.tolist()))

    def number(self, batch: Batch, size: int, add: bool = True) -> Ints:
        numbers = list(map(self._numbers.get, batch))
        if None in numbers:
            new = self._add if add else lambda label: -1
            numbers = [new(label) if known is None else known for label, known in zip(batch, numbers, strict=True)]
        return np.array(numbers, np.int32)

    def labels(self) -> Sequence[Hashable]:
        return tuple(self._labels)

    def _add(self, label: Hashable) -> int:
        if label not in self._numbers:
            self._labels.append(label := native(label))
            self._numbers[label] = len(self._numbers)
        return self._numbers[label]


class ArrayNumbering:
    """Labels that are whole numbers, or tuples of them as long as `example`."""

    def __init__(self, example: Any, capacity: int = 1024) -> None:
        self._example, self._is_tuple = example, isinstance(example, tuple)
        self.table = HashTable(max(len(example), 1) if self._is_tuple else 1, capacity, local=True)

    @classmethod
    def of(cls, labels: Sequence[Hashable]) -> ArrayNumbering:
        numbering, parts = cls(labels[0], len(labels)), whole_parts(labels)
        for start in range(0, len(parts), BATCH):
            block = parts[start : start + BATCH]
            numbering.number(as_batch(labels[0], block), len(block))
        return numbering

    def __len__(self) -> int:
        return self.table.count

    def take(self, numbers: Ints) -> Batch:
        return as_batch(self._example, self.table.keys.take(numbers, axis=0))

    def number(self, batch: Batch, size: int, add: bool = True) -> Ints:
        if self._is_tuple and not (isinstance(batch, tuple | list) and len(batch) == len(self._example)):
            raise ValueError(f"it is not a tuple of {len(self._example)} parts")
        shared = not any(map(np.ndim, batch if self._is_tuple else [batch]))  # one label for all
        # With two rows at least the keys are always in Fortran's order, and Numba compiles the table once.
        keys = np.empty((self.table.keys.shape[1], 2 if shared else max(size, 2)), np.int64)
        for part, values in enumerate((batch or [0]) if self._is_tuple else [batch]):
            np.copyto(keys[part], values)
        numbers = np.empty(keys.shape[1], index_type(len(self) + size))
        if add:
            self.table.add(keys.T, numbers)
        else:
            self.table.find(0, len(numbers), keys.T, numbers)
        return np.full(size, numbers[0]) if shared else numbers[:size]

    def labels(self) -> Sequence[Hashable]:
        keys = self.table.keys
        if not self._is_tuple:
            return tuple(keys[:, 0].tolist())
        return TupleLabels.like(self._example, narrowed(keys[:, : len(self._example)], len(keys)))


def whole_parts(labels: Sequence[Hashable]) -> Ints:
    """Return a row of whole numbers for each label, or raise `ModelError` if they are of another kind."""
    if isinstance(labels, TupleLabels):
        return labels.parts
    with suppress(ValueError):  # tuples of different lengths
        parts = np.arange(labels.start, labels.stop, labels.step) if isinstance(labels, range) else np.asarray(labels)
        if (parts.dtype.kind in "biu" or not parts.size) and parts.ndim <= 2:
            return parts if parts.ndim == 2 else parts[:, None]
    raise ModelError(
        f"A state is {labels[0]!r}. With vectorized=True, states must be whole numbers, "
        "or tuples of them that are all equally long."
    )


def as_batch(example: Any, parts: Ints) -> Batch:
    """Return rows of whole numbers as one array, or as a tuple of arrays like `example`."""
    columns = read_only(np.ascontiguousarray(parts.T, np.int64))  # `x += 1` in a rule would change its next call
    if not isinstance(example, tuple):
        return columns[0]
    return getattr(example, "_make", tuple)(columns[: len(example)])


def subset(batch: Batch, places: Ints) -> Batch:
    """Return the labels at these places of a batch."""
    if isinstance(batch, list):
        return list(map(batch.__getitem__, places.tolist()))
    if isinstance(batch, tuple):
        return getattr(batch, "_make", tuple)([subset(part, places) for part in batch])
    return read_only(batch.take(places))


def label_at(batch: Batch, place: int) -> Hashable:
    """Return one label of a batch."""
    if isinstance(batch, tuple):
        return getattr(batch, "_make", tuple)([label_at(part, place) for part in batch])
    return native(batch[place] if isinstance(batch, list) or np.ndim(batch) else batch)


def in_full(batch: Batch, size: int) -> Batch:
    """Return a batch in which a part that is one number for all is an array too."""
    if isinstance(batch, tuple):
        return getattr(batch, "_make", tuple)([in_full(part, size) for part in batch])
    return batch if isinstance(batch, list) or np.ndim(batch) else read_only(np.full(size, batch))


def narrowed(numbers: Ints, count: int) -> Ints:
    """Return the numbers in 32 bits if they fit, or in fewer where they are for a `count` of very many things."""
    kind = np.min_scalar_type(-1 - max(int(numbers.max(initial=0)), -1 - int(numbers.min(initial=0))))
    return numbers.astype(kind if count > _MANY else np.promote_types(kind, np.int32))


def grown(table: np.ndarray, *least: int) -> np.ndarray:
    """Return the table, or a copy padded with zeros that has at least this shape."""
    more = [0 if have >= need else max(need - have, have // 2) for have, need in zip(table.shape, least, strict=True)]
    return np.pad(table, [(0, extra) for extra in more]) if any(more) else table
