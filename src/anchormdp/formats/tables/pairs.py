"""The states and actions of a transition table by number, and its rows grouped into state-action pairs."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.space import number_actions
from anchormdp.formats.tables.labels import LabelIndex, near_misses
from anchormdp.formats.tables.table import Table
from anchormdp.kernels.graphs import mark_entered

_MOST_WARNINGS = 3
_KEPT_APART = "They are kept apart, so correct one if it is a slip."


@dataclass(frozen=True)
class Numbering:
    """A table's transitions, as runs of consecutive rows with one state and action."""

    bounds: Ints  # the rows of run k are bounds[k]:bounds[k + 1]
    state: Ints  # by run
    action: Ints  # by run
    successor: Ints  # by row
    index: LabelIndex  # of the states
    listed: Flags  # by state: whether it is in the column of states, and not only in that of next states
    states: Sequence[Hashable]
    actions: Sequence[Hashable]

    @classmethod
    def of(cls, table: Table, moves: Table) -> Numbering:
        """Number the states of `table`, and the actions of `moves`, which has those of its rows that are transitions.

        A next state need not have rows here. Names that look mistyped get a warning.
        """
        keys = [moves.filled(role) for role in ("state", "action") if role in moves]
        changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
        runs = pl.LazyFrame(keys).with_columns(changed=changed).with_row_index().filter("changed").collect()
        bounds = np.append(runs["index"].cast(pl.Int64).to_numpy(), moves.frame.height)
        own, following = runs["state"] if moves is table else table.filled("state"), moves.filled("next_state")
        index = LabelIndex(own)
        successor = index.find(following)
        if successor.min() < 0:
            index = LabelIndex(pl.concat([own, following.filter(successor < 0)]))
            successor = index.find(following)
        _check_blank(table, index, ("state", "next_state"))
        listed = np.zeros(len(index.names), bool)
        listed[index.numbers[: len(own)]] = True
        state = index.numbers[: len(own)] if moves is table else index.find(runs["state"])
        counted = index.self_numbered and index.names.dtype.is_integer()
        states = range(len(listed)) if counted else tuple(table.labels(index.names))
        action, actions = _number_actions(moves, runs)
        return cls(bounds, state, action, successor, index, listed, states, actions)

    def warn_of_stray_states(self) -> None:
        """Warn of a state that nothing leads to, or that has no rows, if its name just misses another's."""
        if self.index.self_numbered or self.index.names.dtype != pl.String:
            return
        entered = np.zeros(len(self.states), bool)
        mark_entered(self.bounds, read_only(self.state), read_only(self.successor), entered)
        for stray, other in near_misses(self.index.names, ~(entered & self.listed))[:_MOST_WARNINGS]:
            name, near = self.states[stray], self.states[other]
            finding = f"No other state leads to {name!r}" if self.listed[stray] else f"The state {name!r} has no rows"
            warnings.warn(f"{finding}, and its name is close to {near!r}. {_KEPT_APART}", stacklevel=4)


@dataclass(frozen=True)
class Pairs:
    """The table's rows, grouped by state and action."""

    table: Table
    state: Ints
    action: Ints
    indptr: Ints
    order: Ints | None  # the rows in their grouped order; None where they are so already

    @classmethod
    def of(cls, table: Table, numbering: Numbering) -> Pairs:
        key = numbering.state.astype(np.int64) * len(numbering.actions) + numbering.action
        if (key[1:] > key[:-1]).all():
            return cls(table, numbering.state, numbering.action, numbering.bounds, None)
        runs = _stable_order(key)
        key, lengths = key[runs], np.diff(numbering.bounds)[runs]
        bounds = np.append(0, np.cumsum(lengths))
        order = np.repeat(numbering.bounds[runs] - bounds[:-1], lengths) + np.arange(bounds[-1])
        first = np.flatnonzero(np.diff(key, prepend=-1))
        state, action = np.divmod(key[first], len(numbering.actions))
        return cls(table, state, action, np.append(bounds[first], bounds[-1]), order)

    def arrange(self, column: np.ndarray) -> np.ndarray:
        """Return a column in the grouped order."""
        return column if self.order is None else column[self.order]

    def row(self, place: int) -> int:
        """Return the table's row at a place in the grouped order."""
        return int(place if self.order is None else self.order[place])

    def changes(self, column: Floats) -> Flags:
        """Return whether each entry differs from the one before it in its pair."""
        changed = np.append(False, column[1:] != column[:-1])
        changed[self.indptr[:-1]] = False
        return changed

    def constant(self, column: Floats, name: str) -> Floats:
        """Return each pair's one value."""
        for place in np.flatnonzero(self.changes(column))[:1]:
            raise self.table.fault(
                self.row(place),
                f"the {name} is {column[place]}, but on {self.table.locate(self.row(place - 1))} the same state and "
                f"action have {column[place - 1]}. It belongs to the pair, so write one value on all of its rows.",
            )
        return column[self.indptr[:-1]]


def _number_actions(moves: Table, runs: pl.DataFrame) -> tuple[Ints, Sequence[Hashable]]:
    """Return each run's action number, and the label of each number. A Markov chain has the one action 0."""
    if "action" not in moves:
        return np.zeros(runs.height, np.int32), range(1)
    index = LabelIndex(runs["action"])
    _check_blank(moves, index, ("action",))
    labels = moves.labels(index.names)
    twins = {tuple(sorted(pair)) for pair in near_misses(index.names, np.ones(len(labels), bool))}
    for first, second in sorted(twins)[:_MOST_WARNINGS]:
        warnings.warn(
            f"The name of the action {labels[second]!r} is close to {labels[first]!r}. {_KEPT_APART}", stacklevel=5
        )
    numbers, actions = number_actions(labels)
    return np.array(numbers, np.int32)[index.numbers], actions


def _check_blank(table: Table, index: LabelIndex, roles: Sequence[str]) -> None:
    """Refuse a label of nothing but spaces, which came from one of these columns."""
    if index.names.dtype == pl.String and (blank := index.names == "").any():
        for role in roles:
            for row in np.flatnonzero(index.find(table.frame[role].fill_null("")) == blank.arg_max())[:1].tolist():
                raise table.empty_cell(role, row)


def _stable_order(key: Ints) -> Ints:
    """Return a stable argsort. Where each key fits in one word with its place, a plain sort is several times faster."""
    bits = len(key).bit_length()
    if int(key.max()).bit_length() + bits > 63:
        return np.argsort(key, kind="stable")
    return np.sort(key << bits | np.arange(len(key))) & (2**bits - 1)
