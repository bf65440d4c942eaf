"""Numbering the states and actions of a transition table."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from anchormdp.core.arrays import Ints, read_only
from anchormdp.core.errors import did_you_mean
from anchormdp.core.space import number_actions
from anchormdp.formats.tables.table import Table, match_key
from anchormdp.kernels.interning import intern_hashes, look_up_hashes
from anchormdp.kernels.threads import over

_FEW = 1000  # so few labels share a hash with a chance below 3e-14
_PIECE = 2**19
_UNTIDY = r"^\s|\s$|[^\x00-\x7f]"


class Numbering(NamedTuple):
    """A table's rows, as runs of consecutive rows with one state and action."""

    starts: Ints  # the first row of each run
    state: Ints  # by run
    action: Ints  # by run
    successor: Ints  # by row
    states: Sequence[Hashable]
    actions: Sequence[Hashable]


def number_labels(table: Table) -> Numbering:
    state, action, successor = map(table.filled, ("state", "action", "next_state"))
    if state.dtype != successor.dtype:
        common = pl.Int64 if state.dtype.is_integer() and successor.dtype.is_integer() else pl.String
        state, successor = state.cast(common), successor.cast(common)
    changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    runs = pl.LazyFrame([state, action]).with_columns(changed=changed).with_row_index().filter("changed").collect()
    starts = runs["index"].cast(pl.Int64).to_numpy()
    states, actions = (_Counting.of(runs[role]) or _Index(runs[role]) for role in ("state", "action"))
    for role, index in (("state", states), ("action", actions)):
        for blank in (index.names == "").arg_true() if index.names.dtype == pl.String else ():
            raise table.fault(starts[np.argmax(index.numbers == blank)], f"the {role} is empty. Fill it in.")
    successors = states.find(successor)
    if successors.min() < 0:
        _refuse_missing(table, successor, successors < 0, states.names)
    _warn_of_twins(states.names, successors)
    if "rate" in table and actions.names.dtype == pl.String:  # rates have no sum that would show a pair split in two
        for name in actions.names.filter(~actions.names.str.to_lowercase().is_first_distinct())[:1]:
            warnings.warn(f"The action {name!r} differs from another only in case, and is kept apart.", stacklevel=4)
    names, state_numbers = states.names, states.numbers
    if (own := _own_numbers(names)) is not None and (own[1:] < own[:-1]).any():
        names, state_numbers, successors = names.gather(np.argsort(own)), own[state_numbers], own[successors]
    numbers, action_labels = number_actions(table.labels(actions.names))
    state_labels = range(len(names)) if own is not None and names.dtype.is_integer() else tuple(table.labels(names))
    action_numbers = np.array(numbers, np.int32)[actions.numbers]
    return Numbering(starts, state_numbers, action_numbers, successors, state_labels, action_labels)


class _Counting(NamedTuple):
    """Labels that are the integers from 0 up, and so are their own numbers."""

    names: pl.Series
    numbers: Ints

    @classmethod
    def of(cls, column: pl.Series) -> _Counting | None:
        if not column.dtype.is_integer() or not column.is_between(0, len(column) - 1).all():
            return None
        counts = np.bincount(numbers := column.cast(pl.Int32).to_numpy())
        return cls(pl.int_range(len(counts), eager=True), numbers) if counts.all() else None

    def find(self, column: pl.Series) -> Ints:
        known = pl.when(pl.first().is_between(0, len(self.names) - 1)).then(pl.first().cast(pl.Int32, strict=False))
        return column.to_frame().lazy().select(known.otherwise(-1)).collect().to_series().to_numpy()


class _Index:
    """A column's distinct labels, in the order and the spelling in which they first appear, and each cell's number.

    Labels are found by their 64-bit hashes, several times faster than by their text. A misspelt label passes for one
    of a million others with a chance of 5e-14.
    """

    names: pl.Series

    def __init__(self, column: pl.Series) -> None:
        self.seed = 0
        self._intern(column)
        if column.dtype == pl.String and self.names.str.contains(_UNTIDY).any():
            self._intern(match_key(column))
            self.names = column.gather(self.firsts).str.strip_chars()

    def find(self, column: pl.Series) -> Ints:
        """The number of each cell's label, or -1."""
        numbers = self._look_up(column)
        return self._look_up(match_key(column)) if column.dtype == pl.String and numbers.min() < 0 else numbers

    def _intern(self, keys: pl.Series) -> None:
        hashes, self.numbers, room, count = self._hashes(keys), np.empty(len(keys), np.int32), 64, -1
        enough = 1 << int(np.count_nonzero(hashes[1:] != hashes[:-1])).bit_length()
        while count < 0:
            room = min(32 * room, enough)
            self.table, firsts = np.zeros((2 * room, 2), np.int64), np.empty(room, np.int64)
            count = intern_hashes(hashes, self.table, self.numbers, firsts)
        self.firsts, self.names = firsts[:count], keys.gather(firsts[:count])
        if count > _FEW and not self.names.gather(self.numbers).equals(keys):  # two labels share a hash
            self.seed += 1
            self._intern(keys)

    def _look_up(self, keys: pl.Series) -> Ints:
        numbers = np.empty(len(keys), np.int32)
        pieces = [(start, min(start + _PIECE, len(keys))) for start in range(0, len(keys), _PIECE)]
        over(pieces, look_up_hashes, self._hashes(keys), self.table, numbers)
        return numbers

    def _hashes(self, keys: pl.Series) -> Ints:
        hashes = keys.to_frame().lazy().select(pl.first().hash(self.seed)).collect().to_series()
        return read_only(hashes.to_numpy().view(np.int64))


def _own_numbers(names: pl.Series) -> Ints | None:
    """Each label's value, if the labels are the whole numbers from 0 up, as numbers or as text."""
    values = names.cast(pl.Int32, strict=False)
    if values.has_nulls() or values.min() != 0 or values.max() != len(names) - 1:
        return None
    return values.to_numpy() if values.cast(names.dtype).equals(names) else None


def _warn_of_twins(names: pl.Series, successors: Ints) -> None:
    """A state that nothing leads to, and that differs from another only in case, is likely a slip."""
    if names.dtype != pl.String or not names.str.contains(r"\p{Lu}").any():
        return
    unreached = np.ones(len(names), bool)
    unreached[successors] = False
    for name in names.filter(names.str.to_lowercase().is_duplicated() & pl.Series(unreached))[:1]:
        warnings.warn(f"No row leads to the state {name!r}, which differs from another only in case.", stacklevel=5)


def _refuse_missing(table: Table, successor: pl.Series, missing: np.ndarray, names: pl.Series) -> None:
    row, others = int(missing.argmax()), successor.filter(missing).n_unique() - 1
    raise table.fault(
        row,
        f"the next state {successor[row]!r} has no rows of its own{f', nor have {others:,} others' * (others > 0)}."
        f"{did_you_mean(successor[row], names)} Correct the name, or give the state its rows. "
        "A final state needs one row that leads back to itself, with reward 0.",
    )
