"""State labels that are tuples of whole numbers, kept as one array."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints, read_only

_BLOCK = 65_536


class TupleLabels(Sequence[tuple[int, ...]]):
    """The rows of `parts` as tuples, made only on demand. With `fields` they are named tuples."""

    def __init__(self, parts: Ints, fields: Sequence[str] = ()) -> None:
        self.parts, self.fields = read_only(parts), tuple(fields)
        self._kind: Any = None  # the user's own named tuple

    @classmethod
    def like(cls, example: Any, parts: Ints) -> TupleLabels:
        """Labels of the same kind of tuple as `example`."""
        labels = cls(parts, getattr(example, "_fields", ()))
        if labels.fields and type(example) is not _kind(labels.fields):
            labels._kind = type(example)
        return labels

    @classmethod
    def product(cls, shape: Sequence[int], fields: Sequence[str] = ()) -> TupleLabels:
        """Every tuple below `shape`, with the last part changing fastest."""
        return cls(np.indices(shape, np.int32).reshape(len(shape), -1).T, fields)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TupleLabels.like(self.label(()), self.parts[index])
        return self.label(self.parts[index].tolist())

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        for start in range(0, len(self), _BLOCK):
            yield from map(self.label, self.parts[start : start + _BLOCK].tolist())

    def __contains__(self, label: object) -> bool:
        return len(self._matches(label)) > 0

    def __eq__(self, other: object) -> bool:
        if isinstance(other, TupleLabels):
            return other is self or np.array_equal(self.parts, other.parts)
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Ints:
        return np.array(self.parts, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:4]))}{f', ... {len(self):,} in all' if len(self) > 4 else ''}]"

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        start, stop, _ = slice(start, stop).indices(len(self))
        for number in self[start:stop]._matches(label):
            return start + int(number)
        raise ValueError(f"{label!r} is not among the labels")

    def label(self, parts: Sequence[Any]) -> tuple[Any, ...]:
        """These parts as a tuple of the labels' own kind."""
        return tuple.__new__(self._kind or _kind(self.fields), parts) if self.fields else tuple(parts)

    def _matches(self, label: object) -> Ints:
        if not isinstance(label, tuple) or len(label) != self.parts.shape[1]:
            return np.empty(0, int)
        return np.flatnonzero(np.logical_and.reduce([a == b for a, b in zip(self.parts.T, label, strict=True)]))


def same_labels(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> bool:
    """Whether two lists name the same things in the same order, also where a file has turned one into text."""
    return ours == theirs or (
        len(ours) == len(theirs) and all(a == b or str(a) == str(b) for a, b in zip(ours, theirs, strict=True))
    )


def _named(fields: tuple[str, ...], parts: Sequence[Any]) -> tuple[Any, ...]:
    return tuple.__new__(_kind(fields), parts)


@cache
def _kind(fields: tuple[str, ...]) -> Any:
    class State(namedtuple("State", fields, rename=True)):  # type: ignore[misc]
        __slots__ = ()

        def __reduce__(self) -> tuple[Any, ...]:  # pickle cannot import a class made on the spot
            return _named, (fields, tuple(self))

    return State
