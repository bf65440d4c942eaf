"""Labels: tuples of whole numbers kept as one array, and finding a label from its text."""

from __future__ import annotations

import ast
import unicodedata
from collections import namedtuple
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints, read_only

_BLOCK = 65_536
_LONGEST_LITERAL = 1000


class TupleLabels(Sequence[tuple[int, ...]]):
    """The rows of `parts` as tuples, made only on demand. With `fields` they are named tuples."""

    def __init__(self, parts: Ints, fields: Sequence[str] = ()) -> None:
        self.parts, self.fields = read_only(parts), tuple(fields)
        self._kind: Any = None  # the user's own named tuple

    @classmethod
    def like(cls, example: Any, parts: Ints) -> TupleLabels:
        """Return labels of the same kind of tuple as `example`."""
        labels = cls(parts, getattr(example, "_fields", ()))
        if labels.fields and type(example) is not _tuple_type("State", labels.fields):
            labels._kind = type(example)
        return labels

    @classmethod
    def product(cls, shape: Sequence[int], fields: Sequence[str] = ()) -> TupleLabels:
        """Return every tuple below `shape`, with the last part changing fastest."""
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
        narrow = dtype is None and self.parts.itemsize < 4  # kept so to save memory, but arithmetic would overflow
        return np.array(self.parts, np.int32 if narrow else dtype, copy=copy)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:4]))}{f', ... {len(self):,} in all' if len(self) > 4 else ''}]"

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        start, stop, _ = slice(start, stop).indices(len(self))
        for number in self[start:stop]._matches(label):
            return start + int(number)
        raise ValueError(f"{label!r} is not among the labels")

    def is_rising(self) -> bool:
        """Return whether each tuple is less than the next."""
        for start in range(0, len(self), _BLOCK):
            block = self.parts[start : start + _BLOCK + 1]
            rises = np.zeros(len(block) - 1, bool)
            for part in block.T[::-1]:
                rises = (part[1:] > part[:-1]) | (rises & (part[1:] == part[:-1]))
            if not rises.all():
                return False
        return True

    def label(self, parts: Sequence[Any]) -> tuple[Any, ...]:
        """Return these parts as a tuple of the labels' own kind."""
        return tuple.__new__(self._kind or _tuple_type("State", self.fields), parts) if self.fields else tuple(parts)

    def _matches(self, label: object) -> Ints:
        if not isinstance(label, tuple) or len(label) != self.parts.shape[1]:
            return np.empty(0, int)
        return np.flatnonzero(np.logical_and.reduce([a == b for a, b in zip(self.parts.T, label, strict=True)]))


class LabelIndex:
    """Finds the number of a label, also where a file has turned the one or the other into text."""

    def __init__(self, numbered: Iterable[tuple[int, Hashable]]) -> None:
        self.numbers = {label: number for number, label in numbered}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {_text(label): number for label, number in self.numbers.items()}

    def find(self, given: Hashable) -> int:
        """Return the label's number, or -1 if there is none."""
        if given in self.numbers:
            return self.numbers[given]
        if (text := _text(given)) in self._by_text:
            return self._by_text[text]
        with suppress(ValueError, SyntaxError, TypeError, KeyError, RecursionError):
            if isinstance(given, str) and len(text) <= _LONGEST_LITERAL:
                return self.numbers[as_label(ast.literal_eval(text))]  # such as (0,1) or 2.0; it runs nothing
        return -1


def state_parts(states: Sequence[Hashable]) -> dict[str, Sequence[Any]]:
    """Return each part of the states by name, if all of them are tuples of one length; otherwise nothing."""
    first = states[0]
    if not isinstance(first, tuple):
        return {}
    names = getattr(first, "_fields", None) or [f"state_{i}" for i in range(len(first))]
    if isinstance(states, TupleLabels):
        return dict(zip(names, states.parts.T.tolist(), strict=True))
    labels: list[Any] = list(states)
    if not all(isinstance(label, tuple) and len(label) == len(first) for label in labels):
        return {}
    return {name: list(map(itemgetter(i), labels)) for i, name in enumerate(names)}


def as_label(entry: Any) -> Any:
    """Return the entry with its lists, which is how JSON and tables hold tuples, turned into tuples."""
    return tuple(map(as_label, entry)) if isinstance(entry, list) else entry


def _text(label: Hashable) -> str:
    return unicodedata.normalize("NFC", str(label).strip())


def same_labels(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> bool:
    """Return whether two lists name the same things in the same order, also where a file has turned one into text."""
    return ours == theirs or (
        len(ours) == len(theirs) and all(a == b or str(a) == str(b) for a, b in zip(ours, theirs, strict=True))
    )


def named_tuple(name: str, fields: Sequence[str], parts: Iterable[Any]) -> Any:
    """Return a named tuple that equals any other with these parts, and that can be pickled."""
    return tuple.__new__(_tuple_type(name, tuple(fields)), parts)


@cache
def _tuple_type(name: str, fields: tuple[str, ...]) -> Any:
    # Pickle cannot import a class that is made on the spot, so it is told to call `named_tuple`.
    methods = {"__slots__": (), "__reduce__": lambda self: (named_tuple, (name, fields, tuple(self)))}
    return type(name, (namedtuple(name, fields, rename=True),), methods)


def label_numbers(wanted: Collection[Hashable], states: Sequence[Hashable]) -> dict[Hashable, int]:
    """Return the number of each of the `wanted` labels that is one of the states."""
    if isinstance(states, range):  # which searches entry by entry for any number but Python's own int
        numeric: list[Any] = [label for label in wanted if isinstance(label, Real)]
        whole = {label: int(label) for label in numeric if float(label).is_integer()}
        return {label: states.index(number) for label, number in whole.items() if number in states}
    if len(wanted) <= 8:  # a search for each is then faster than one pass
        return {label: states.index(label) for label in wanted if label in states}
    return {state: number for number, state in enumerate(states) if state in wanted}
