"""A model as a table with a row per transition."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.export import label_series, labels_at
from anchormdp.formats.reading import Options
from anchormdp.formats.tables import read_table, write_table
from anchormdp.formats.tables.columns import LABELS, Layout
from anchormdp.formats.tables.labels import Numbering, number_labels
from anchormdp.formats.tables.numbers import read_numbers
from anchormdp.formats.tables.table import Table, match_key
from anchormdp.kernels.rows import signed
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP
from anchormdp.model.transitions import RawRows

_NEEDS = (*((role,) for role in LABELS), ("probability", "rate"), ("reward", "cost", "reward_rate", "cost_rate"))
_CLASHES = (
    ("probability", "rate", "A model moves by one or the other, so remove one."),
    ("rate", "duration", "Rates set the durations, so remove one."),
    *(
        (gain, loss, "Choose one with reward=, or merge them into one.")
        for gain in ("reward", "reward_rate")
        for loss in ("cost", "cost_rate")
    ),
)
_YES, _NO = ["1", "1.0", "true", "yes", "y", "x"], ["0", "0.0", "false", "no", "n", ""]


def read_model(source: Any, options: Options) -> MDP:
    chosen = None if options.reward is None else str(options.reward)
    table = read_table(source, Layout(_NEEDS, ("duration", "initial"), chosen, strict=True), options)
    _check_columns(table)
    numbers = read_numbers(table, [r for r in table.frame.columns if r not in (*LABELS, "initial")], options.decimal)
    labels = number_labels(table)
    pairs = _Pairs.of(table, labels)
    numbers = {role.replace("cost", "reward"): pairs.arrange(column) for role, column in numbers.items()}
    weights = numbers["rate" if "rate" in table else "probability"]
    if weights.min() < 0:
        place = int(np.argmax(weights < 0))
        kind = "rate" if "rate" in table else "probability"
        raise table.fault(pairs.row(place), f"the {kind} is {weights[place]}. It cannot be negative.")
    for place in np.flatnonzero(numbers["duration"] < 0)[:1].tolist() if "duration" in numbers else ():
        raise table.fault(pairs.row(place), f"the duration is {numbers['duration'][place]}. It cannot be negative.")
    successors = pairs.arrange(labels.successor)
    mdp = assemble(
        state=pairs.state,
        action=pairs.action,
        indptr=pairs.indptr,
        indices=successors,
        data=weights,
        states=labels.states,
        actions=labels.actions,
        minimize=options.costs("cost" in table or "cost_rate" in table),
        rates="rate" in table,
        initial=_initial(table, labels) if "initial" in table else None,
        normalize=options.normalize,
        locate=lambda pair: table.locate(pairs.row(pairs.indptr[pair])),
        **_amounts(pairs, RawRows.of(pairs.indptr, successors, weights), numbers),
    )
    return replace(mdp, averaged="duration" in numbers and bool(pairs.changes(numbers["duration"]).any()))


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    space, amount = mdp.space, "cost" if mdp.minimize else "reward"
    if mdp.averaged:
        raise ModelError(
            "This model's durations are means over next states, which a table cannot say. Save it as .npz."
        )
    states = _writable(mdp.states)
    _writable([mdp.actions[number] for number in np.unique(space.action).tolist()])
    pair = np.repeat(np.arange(mdp.n_pairs), np.diff(signed(mdp.rows.indptr)))
    columns: dict[str, Any] = {
        "state": states.gather(space.state[pair]),
        "action": labels_at(mdp.actions, space.action).gather(pair),
        "next_state": states.gather(mdp.rows.indices),
    }
    per_pair = {amount: mdp.reward, "duration": mdp.duration, f"{amount}_rate": mdp.reward_rate}
    if mdp.continuous and mdp.duration is not None:
        if mdp.reward.any():
            raise ModelError("A table of rates cannot hold amounts paid on choosing an action. Save it as .npz.")
        columns["rate"] = mdp.rows.data / mdp.duration[pair]
        steady, lumps = mdp.rate_parts or (mdp.reward_rate, mdp.reward)
        per_pair = {amount: lumps * mdp.duration if lumps.any() or steady is None else None, f"{amount}_rate": steady}
    else:
        columns["probability"] = mdp.rows.data
    if mdp.initial is not None:
        per_pair["initial"] = np.isin(space.state, mdp.initial).astype(np.int8)
    columns |= {name: column[pair] for name, column in per_pair.items() if column is not None}
    write_table(pl.DataFrame(columns), file, suffix)


@dataclass(frozen=True)
class _Pairs:
    """The table's rows, grouped by state and action."""

    table: Table
    state: Ints
    action: Ints
    indptr: Ints
    order: Ints | None  # the rows in their grouped order; None where they are so already

    @classmethod
    def of(cls, table: Table, labels: Numbering) -> _Pairs:
        key = labels.state.astype(np.int64) * len(labels.actions) + labels.action
        bounds = np.append(labels.starts, table.frame.height)
        if (key[1:] > key[:-1]).all():
            return cls(table, labels.state, labels.action, bounds, None)
        runs = _stable_order(key)
        key, lengths = key[runs], np.diff(bounds)[runs]
        bounds = np.append(0, np.cumsum(lengths))
        order = np.repeat(labels.starts[runs] - bounds[:-1], lengths) + np.arange(bounds[-1])
        first = np.flatnonzero(np.diff(key, prepend=-1))
        state, action = np.divmod(key[first], len(labels.actions))
        return cls(table, state, action, np.append(bounds[first], bounds[-1]), order)

    def arrange(self, column: np.ndarray) -> np.ndarray:
        return column if self.order is None else column[self.order]

    def row(self, place: int) -> int:
        return int(place if self.order is None else self.order[place])

    def changes(self, column: Floats) -> Flags:
        """Whether each entry differs from the one before it in its pair."""
        changed = np.append(False, column[1:] != column[:-1])
        changed[self.indptr[:-1]] = False
        return changed

    def constant(self, column: Floats, name: str) -> Floats:
        """Each pair's one value."""
        for place in np.flatnonzero(self.changes(column))[:1]:
            raise self.table.fault(
                self.row(place),
                f"the {name} is {column[place]}, but on {self.table.locate(self.row(place - 1))} the same state and "
                f"action have {column[place - 1]}. It belongs to the pair, so write one value on all of its rows.",
            )
        return column[self.indptr[:-1]]


def _stable_order(key: Ints) -> Ints:
    """A stable argsort. Where each key fits in one word with its place, a plain sort is several times faster."""
    bits = len(key).bit_length()
    if int(key.max()).bit_length() + bits > 63:
        return np.argsort(key, kind="stable")
    return np.sort(key << bits | np.arange(len(key))) & (2**bits - 1)


def _check_columns(table: Table) -> None:
    for first, second, advice in _CLASHES:
        if first in table and second in table:
            raise ModelError(f"The table has both a {first} column and a {second} column. {advice}")
    for role in ("reward_rate", "cost_rate"):
        if role in table and "rate" not in table and "duration" not in table:
            raise ModelError(f"The column {role} is an amount per unit of time. Add a duration column, or use rates.")


def _amounts(pairs: _Pairs, rows: RawRows, numbers: dict[str, Floats]) -> dict[str, Any]:
    """Each pair's reward, duration and reward rate."""
    amounts = dict.fromkeys(("reward", "lump_sum"), np.zeros(len(pairs.state)))
    if "reward_rate" in numbers:
        amounts["reward_rate"] = pairs.constant(numbers["reward_rate"], "amount per unit of time")
    if "reward" in numbers:
        amounts["lump_sum" if "rate" in numbers else "reward"] = rows.means(numbers["reward"])
    if "duration" in numbers:
        amounts["duration"] = rows.means(numbers["duration"])
    return amounts


def _initial(table: Table, labels: Numbering) -> Ints | None:
    """The states that any row marks as a start."""
    column = table.frame["initial"]
    known = column.drop_nulls().unique()
    words = known.cast(pl.String).str.strip_chars().str.to_lowercase()
    for word in known.filter(~words.is_in(_YES + _NO))[:1]:
        raise table.fault((column == word).arg_true()[0], f"initial is {word!r}. Write 1 for a start state, or else 0.")
    rows = column.is_in(known.filter(words.is_in(_YES)).implode()).arg_true().to_numpy()
    return np.unique(labels.state[np.searchsorted(labels.starts, rows, side="right") - 1]) if len(rows) else None


def _writable(labels: Sequence[Hashable]) -> pl.Series:
    """Labels as a column, if they would all be read back as they are and apart."""
    column = label_series(labels)
    if column.dtype == pl.String:
        lost = (column != column.str.strip_chars()) | (column == "") | match_key(column).is_duplicated()
        for place in lost.arg_true()[:1]:
            raise ModelError(
                f"A table cannot hold the label {labels[place]!r}, which is empty, has spaces around it or reads "
                "like another. Rename it, or save the model as .npz."
            )
        for label in islice((label for label in labels if not isinstance(label, str)), 1):
            warnings.warn(f"A table holds labels such as {label!r} as text. An .npz file keeps them.", stacklevel=4)
    return column
