"""Numbering the states and actions of a transition table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import did_you_mean
from anchormdp.core.space import number_actions
from anchormdp.formats.tables.table import Table, match_key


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
    changes = pl.DataFrame([state, action]).select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
    starts = changes.to_series().arg_true()
    state, action = state.gather(starts), action.gather(starts)
    state_names, action_names = _distinct(state), _distinct(action)
    if (own := _own_numbers(state_names)) is not None:
        state_names = own
    numbers, actions = number_actions(_labels(table, action_names))
    successors = _places(successor, state_names)
    if successors.has_nulls():
        _refuse_missing(table, successor, successors, state_names)
    for role, column in (("state", state), ("action", action)):
        for run in (column.cast(pl.String).str.strip_chars() == "").arg_true()[:1] if column.dtype == pl.String else ():
            raise table.fault(starts[run], f"the {role} is empty. Fill it in, or remove the row.")
    return Numbering(
        starts.to_numpy().astype(np.int64),
        _places(state, state_names).to_numpy(),
        np.array(numbers)[_places(action, action_names).to_numpy()],
        successors.to_numpy(),
        range(len(own)) if own is not None and own.dtype.is_integer() else _labels(table, state_names),
        actions,
    )


def _distinct(column: pl.Series) -> pl.Series:
    """Each label once, in the order and the spelling in which it first appears."""
    names = column.unique(maintain_order=True)
    if names.dtype != pl.String:
        return names
    return names.filter(match_key(names).is_first_distinct()).str.strip_chars()


def _own_numbers(names: pl.Series) -> pl.Series | None:
    """The labels in rising order, if they are the whole numbers from 0 up, as numbers or as text."""
    rising = pl.int_range(len(names), eager=True).cast(names.dtype, strict=False)
    return rising if names.cast(pl.Int64, strict=False).sort().cast(names.dtype).equals(rising) else None


def _labels(table: Table, names: pl.Series) -> tuple[Hashable, ...]:
    return tuple(map(table.restore, names.to_list()) if names.dtype == pl.String else names.to_list())


def _places(column: pl.Series, names: pl.Series) -> pl.Series:
    """The place in `names` of each cell; null where it has none."""
    places = _exact_places(column, names)
    if places.has_nulls() and column.dtype == pl.String:
        return _exact_places(match_key(column), match_key(names))
    return places


def _exact_places(column: pl.Series, names: pl.Series) -> pl.Series:
    if (own := _own_numbers(names)) is not None and own.equals(names) and not column.dtype.is_float():
        numbers = column.cast(pl.Int32, strict=False)
        if not numbers.has_nulls() and numbers.is_between(0, len(names) - 1).all() and _canonical(column, numbers):
            return numbers  # many times faster than hashing
    if column.dtype == pl.String:
        return column.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32)
    return column.replace_strict(names, pl.int_range(len(names), dtype=pl.Int32, eager=True), default=None)


def _canonical(column: pl.Series, numbers: pl.Series) -> bool:
    """Whether no cell has a sign or leading zeros, either of which would make it longer than its number."""
    if column.dtype != pl.String:
        return True
    digits = len(numbers) + sum(np.count_nonzero(numbers.to_numpy() >= 10**power) for power in range(1, 10))
    return int(column.str.len_bytes().to_numpy().sum(dtype=np.int64)) == digits


def _refuse_missing(table: Table, successor: pl.Series, places: pl.Series, names: pl.Series) -> None:
    row = places.is_null().arg_true()[0]
    others = successor.filter(places.is_null()).n_unique() - 1
    raise table.fault(
        row,
        f"the next state {successor[row]!r} has no rows of its own{f', nor have {others:,} others' * (others > 0)}."
        f"{did_you_mean(successor[row], names)} Correct the name, or give the state its rows. "
        "A final state needs one row that leads back to itself, with reward 0.",
    )
