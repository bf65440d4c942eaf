"""Numbering a column of labels, and finding those that look mistyped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Ints, read_only
from anchormdp.core.errors import is_near_miss
from anchormdp.kernels.hash_table import HashTable
from anchormdp.kernels.threads import parallel_map

BLANKS = " \t\n\r\v\f\0\x85\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"  # taken off a label's ends

_FEW = 1000  # so few labels share a hash with a chance below 3e-14
_FIRST_ROOM = 2**15 - 1  # labels: the table takes microseconds to clear, and most columns never outgrow it
_PIECE = 2**19  # cells for one thread at a time: some milliseconds
_MOST_COMPARISONS = 20_000  # of two names, in Python: a warning is not worth a longer search
_HANDFUL = 12  # so few names are compared sooner than they are grouped


def match_key(text: pl.Series) -> pl.Series:
    """Return text as labels are compared.

    Invisible characters and the encoding of accents do not count. Nor do spaces, except as a break between two words.
    """
    key = pl.first().str.replace_all(r"[\p{Default_Ignorable_Code_Point}\p{Cc}--\s]", "").str.normalize("NFC")
    return text.to_frame().select(key.str.replace_all(r"\b\s+\b", "\0").str.replace_all(r"\s+", "")).to_series()


class LabelIndex:
    """A column's distinct labels as `names`, and each cell's place among them as `numbers`.

    Labels count in order of appearance, unless they are the whole numbers from 0 up, which are `self_numbered`.
    """

    names: pl.Series
    numbers: Ints

    def __init__(self, column: pl.Series) -> None:
        self._exact: _Hashed | None = None
        self._renumbering: Ints | None = None  # from the numbers of `_exact`, with a last entry of -1 for "absent"
        self.self_numbered = column.dtype.is_integer() and self._count(column)
        if self.self_numbered:
            return
        self._exact = _Hashed(column)
        self.names, self.numbers = self._exact.names, self._exact.numbers
        if column.dtype == pl.String and _may_be_untidy(self.names):
            self._merge_spellings()
        if (own := _own_numbers(self.names)) is not None:
            self.self_numbered = True
            if (own[1:] < own[:-1]).any():
                self._renumber(own, self.names.gather(np.argsort(own)))

    def find(self, column: pl.Series) -> Ints:
        """Return the number of each cell's label, or -1."""
        if self._exact is None:
            known = pl.when(pl.first().is_between(0, len(self.names) - 1)).then(pl.first().cast(pl.Int32, strict=False))
            return column.to_frame().lazy().select(known.otherwise(-1)).collect().to_series().to_numpy()
        numbers = self._exact.find(column)
        numbers = numbers if self._renumbering is None else self._renumbering[numbers]
        if column.dtype == pl.String and numbers.min(initial=0) < 0:
            absent = np.flatnonzero(numbers < 0)
            numbers[absent] = self._keys.find(match_key(column.gather(absent)))
        return numbers

    @cached_property
    def _keys(self) -> _Hashed:
        return _Hashed(match_key(self.names))

    def _count(self, column: pl.Series) -> bool:
        """Take integers as their own numbers, if they are those from 0 up, and return whether they are."""
        if not column.is_between(0, len(column) - 1).all():
            return False
        self.numbers = column.cast(pl.Int32).to_numpy()
        counts = np.bincount(self.numbers)
        self.names = pl.int_range(len(counts), eager=True)
        return bool(counts.all())

    def _merge_spellings(self) -> None:
        """Make one label of the spellings that share a key. The shortest is its name."""
        keys, self.names = match_key(self.names), self.names.str.strip_chars(BLANKS)
        if keys.n_unique() == len(keys):
            return
        label, names = _Hashed(keys).numbers, self.names
        order = np.lexsort((names.str.len_bytes().to_numpy(), label))
        self._renumber(label, names.gather(order[np.diff(label[order], prepend=-1) > 0]))

    def _renumber(self, new: Ints, names: pl.Series) -> None:
        self.names, self.numbers, new = names, new[self.numbers], np.append(new, np.int32(-1))
        self._renumbering = new if self._renumbering is None else new[self._renumbering]


def near_misses(names: pl.Series, suspect: Flags) -> list[tuple[int, int]]:
    """Return pairs of places in `names`: a suspect, and the one other name that it just misses.

    A name with several near misses is one of a family, such as the positions of a game, and is left out.
    """
    if names.dtype != pl.String or len(names) < 2 or not suspect.any():
        return []
    found, compared = [], 0
    for group in [dict(enumerate(names))] if len(names) <= _HANDFUL else _alike(names, suspect):
        for place in (place for place in group if suspect[place]):
            near = [other for other, name in group.items() if is_near_miss(group[place], name)]
            found += [(place, near[0])] if len(near) == 1 else []
            if (compared := compared + len(group)) > _MOST_COMPARISONS:
                return found
    return found


def _alike(names: pl.Series, suspect: Flags) -> Iterable[dict[int, str]]:
    """Return groups of names, by place, that hold each suspect's near misses. A slip keeps a name's numbers."""
    lengths = names.str.len_chars().to_numpy().astype(np.int64)
    places = np.flatnonzero((lengths >= lengths[suspect].min() - 3) & (lengths <= lengths[suspect].max() + 3))
    digits = names.gather(places).str.replace_all(r"\.0\b|[^0-9]+", " ").str.strip_chars()
    alike = (digits.is_duplicated() & digits.is_in(digits.filter(suspect[places]).implode())).to_numpy()
    groups: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for place, key, name in zip(places[alike].tolist(), digits.filter(alike), names.gather(places[alike]), strict=True):
        groups[key][place] = name
    return groups.values()


class _Hashed:
    """A column's distinct cells in order of appearance, and each cell's number.

    Cells are found by their 64-bit hashes, several times faster than by their text. A misspelt label passes for one
    of a million others with a chance of 5e-14.
    """

    def __init__(self, column: pl.Series) -> None:
        self._seed = 0
        self._intern(column)

    def find(self, column: pl.Series) -> Ints:
        """Return the number of each cell, or -1."""
        numbers = np.empty(len(column), np.int32)
        pieces = [(start, min(start + _PIECE, len(column))) for start in range(0, len(column), _PIECE)]
        parallel_map(pieces, self._table.find, self._hashes(column), numbers)
        return numbers

    def _intern(self, column: pl.Series) -> None:
        self._table, self.numbers = HashTable(1, min(len(column), _FIRST_ROOM)), np.empty(len(column), np.int32)
        self.names = column.gather(self._table.add(self._hashes(column), self.numbers))
        if len(self.names) > _FEW and not self.names.gather(self.numbers).equals(column):  # two labels share a hash
            self._seed += 1
            self._intern(column)

    def _hashes(self, column: pl.Series) -> Ints:
        if len(column) < _PIECE // 8:
            hashes = column.hash(self._seed)
        else:  # a query takes longer to start, but runs on every core
            hashes = column.to_frame().lazy().select(pl.first().hash(self._seed)).collect().to_series()
        return read_only(hashes.to_numpy().view(np.int64)[:, None])


def _may_be_untidy(names: pl.Series) -> bool:
    """Return False if these are surely names as they stand, with distinct keys. It is far quicker than the keys."""
    if not names.str.contains(r"[^!-~]").any():
        return False
    if names.str.contains(r"^ | $|[^ -~]").any():
        return True
    return names.str.replace_all(" ", "", literal=True).n_unique() < len(names)


def _own_numbers(names: pl.Series) -> Ints | None:
    """Return each label's value, if the labels are the whole numbers from 0 up, as numbers or as text."""
    values = names.cast(pl.Int32, strict=False)
    if values.has_nulls() or values.min() != 0 or values.max() != len(names) - 1:
        return None
    return values.to_numpy() if values.cast(names.dtype).equals(names) else None
