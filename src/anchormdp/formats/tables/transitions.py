"""A model as a table with a row per transition."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import Options
from anchormdp.formats.tables import read_table
from anchormdp.formats.tables.columns import AMOUNTS, NUMBERS, Layout
from anchormdp.formats.tables.labels import LabelIndex
from anchormdp.formats.tables.measures import AmountColumns, find_amounts
from anchormdp.formats.tables.numbers import read_numbers
from anchormdp.formats.tables.pairs import Numbering, Pairs
from anchormdp.formats.tables.saving import write_model
from anchormdp.formats.tables.table import Table
from anchormdp.formats.tables.terminal import declared_ends, find_terminal_states
from anchormdp.formats.tables.units import check_units, in_time_unit, is_percent
from anchormdp.formats.tables.unused import check_unused
from anchormdp.formats.terminal import as_chosen, counts_rewards
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP, as_mdp
from anchormdp.model.payments import each
from anchormdp.model.raw_rows import RawRows
from anchormdp.model.terminal import Terminal

__all__ = ["read_model", "write_model"]

_PAIR = ("state", "action")
_NEEDS = (("state",), ("next_state",), ("probability", "rate"))
_OPTIONAL = ("action", *AMOUNTS, "duration", "initial", "done", "available", "terminal_value")
_CLASHES = (
    ("probability", "rate", "A model moves by one or the other, so remove one."),
    ("rate", "duration", "Rates set the durations, so remove one."),
)


def read_model(source: Any, options: Options) -> MDP:
    """Return the model of a transition table, from a path or a data frame."""
    table, amounts, notes = _read_columns(source, options)
    worths = amounts.of_kind("terminal_value")
    final = np.any([table.given(column) for column in worths], axis=0) if worths else None
    live = _live_rows(table, final)
    moves = table if live is None else table.where(live)
    done = moves.flags("done") if "done" in moves else None
    if done is not None:  # the end of a run needs no next state
        following = pl.when(pl.Series(done & ~moves.given("next_state"))).then("state").otherwise("next_state")
        moves = replace(moves, frame=moves.frame.with_columns(next_state=following))
    numbers = _read_numbers(table, amounts, live, final, options.decimal)
    numbering = Numbering.of(table, moves)
    worth = {amounts.parts[column].measure: numbers.pop(column) for column in worths if column in numbers}
    declared = None if final is None else declared_ends(table.where(final), worth, numbering)
    ended, ends = find_terminal_states(moves, numbering, done, declared, options.terminal, amounts.chosen)
    numbering.warn_of_stray_states()
    pairs = Pairs.of(moves, ended)
    numbers = {role: pairs.arrange(column) for role, column in numbers.items()}
    successors, weights = pairs.arrange(ended.successor), numbers["rate" if "rate" in table else "probability"]
    mdp = assemble(
        state=pairs.state,
        action=pairs.action,
        indptr=pairs.indptr,
        indices=successors,
        data=weights,
        states=ended.states,
        actions=ended.actions,
        minimize=options.costs(bool(amounts.costs)),
        rates="rate" in table,
        initial=_initial(table, numbering.index),
        normalize=options.normalize,
        locate=lambda pair: moves.locate(pairs.row(pairs.indptr[pair])),
        terminal=ends,
        **_amounts(pairs, RawRows.of(pairs.indptr, successors, weights), numbers, amounts),
    )
    mdp = as_chosen(mdp, amounts.chosen, amounts.costs, options)
    averaged = "duration" in numbers and bool(pairs.changes(numbers["duration"]).any())
    return as_mdp(replace(mdp, averaged=averaged, notes=(*mdp.notes, *notes)))


def _read_columns(source: Any, options: Options) -> tuple[Table, AmountColumns, list[str]]:
    """Return the columns that count, once the header is understood, and what results should say about them."""
    layout = Layout(_NEEDS, _OPTIONAL, None if options.reward is None else str(options.reward), keep_unused=True)
    table, notes = read_table(source, layout, options), []
    worth_given, counted = isinstance(options.terminal, Mapping), counts_rewards(options)
    named = any(isinstance(worth, Mapping) for worth in Terminal.of(options.terminal).amounts.values())
    table, amounts = find_amounts(table, layout, named)
    paid = amounts.of_kind("reward", "reward_rate")
    if "action" in table and not (amounts.parts or worth_given):
        raise layout.missing(AMOUNTS, table.header)
    check_unused(table, layout, maybe=None if "action" in table else "action")
    _check_roles(table, amounts)
    check_units(table, layout)
    frame = table.frame
    if "duration" in table and frame["duration"].dtype == pl.Duration:
        durations, unit = in_time_unit(table, "duration")
        frame = frame.with_columns(duration=durations)
        notes.append(f"Time is counted in {unit}s.")
    if paid and not counted:
        name, role = table.name(paid[0]), amounts.parts[paid[0]].role
        frame, amounts = frame.drop(paid), amounts.without(paid)
        asks_a_chance = set(Terminal.of(options.terminal).amounts.values()) <= {0, 1}
        if role.startswith("cost") and options.minimize is None and not asks_a_chance:
            raise ModelError(
                f"The table has costs, and the terminal amounts could be costs or rewards. Give reward={name!r} to "
                "add them to its costs. To count them alone, give minimize=True or minimize=False."
            )
        notes.append(f"Only the terminal amounts count. To add the column {name!r}, load with reward={name!r}.")
        warnings.warn(notes[-1], stacklevel=4)
    kinds = frame["state"].dtype, frame["next_state"].dtype
    if kinds[0] != kinds[1]:
        common = pl.Int64 if all(kind.is_integer() for kind in kinds) else pl.String
        frame = frame.with_columns(pl.col("state", "next_state").cast(common))
    return replace(table, frame=frame, unused={}), amounts, notes


def _check_roles(table: Table, amounts: AmountColumns) -> None:
    for first, second, advice in _CLASHES:
        if first in table and second in table:
            raise ModelError(f"The table has both a {first} column and a {second} column. {advice}")
    for column in amounts.of_kind("reward_rate") if "rate" not in table and "duration" not in table else ():
        name = column if column in AMOUNTS else repr(table.name(column))
        raise ModelError(f"The column {name} is an amount per unit of time. Add a duration column, or use rates.")


def _live_rows(table: Table, final: Flags | None) -> Flags | None:
    """Return whether each row is a transition: it is available, and not `final`. None stands for all rows."""
    live = None if final is None else ~final
    if "available" in table:
        for row in np.flatnonzero(~table.given("available") & (True if live is None else live))[:1].tolist():
            raise table.fault(row, f"the column {table.name('available')!r} is empty. Write 1 for yes, and 0 for no.")
        available = table.flags("available")
        pair = {role: LabelIndex(table.frame[role].cast(str).fill_null("")).numbers for role in _PAIR if role in table}
        mixed = pl.DataFrame(pair | {"flag": available}).select(pl.col("flag").any().over(*pair) & ~pl.col("flag"))
        for row in mixed.to_series().arg_true()[:1]:
            raise table.fault(row, "an action is not available, but another of its rows says that it is. Correct one.")
        live = available if live is None else live & available
    if live is not None and not live.any():
        raise ModelError("Every row of the table is unavailable or terminal. A model needs at least one transition.")
    return live


def _read_numbers(
    table: Table, amounts: AmountColumns, live: Flags | None, final: Flags | None, decimal: str | None
) -> dict[str, Floats]:
    """Return the numbers by role: the terminal values of the `final` rows, and all others of the `live` rows."""
    worths, roles = amounts.of_kind("terminal_value"), [role for role in NUMBERS if role in table]
    rows = {role: final if role in worths else live for role in (*roles, *amounts.parts)}
    frame = table.frame
    for role, read in rows.items():
        if read is not None:  # the other cells may hold anything
            zero = pl.lit(0).cast(frame[role].dtype)
            frame = frame.with_columns(pl.when(pl.Series(read)).then(role).otherwise(zero))
    table = replace(table, frame=frame)
    numbers = read_numbers(table, roles, decimal)
    for column in (column for column in rows if column not in roles):  # each measure may be in its own currency
        try:
            numbers[column] = read_numbers(table, [roles[0], column], decimal)[column]
        except ModelError:
            if column not in amounts.optional:
                raise
    for role in ("probability", "rate", "duration"):
        if role in numbers and numbers[role].min() < 0:
            row = int(np.argmax(numbers[role] < 0))
            raise table.fault(row, f"the {role} is {numbers[role][row]}. It cannot be negative.")
    if "probability" in table and is_percent(table, "probability") and numbers["probability"].max() > 1:
        numbers["probability"] = numbers["probability"] / 100  # else the cells had their own signs, or were formatted
    return {
        role: numbers[role] if read is None else numbers[role][read] for role, read in rows.items() if role in numbers
    }


def _amounts(pairs: Pairs, rows: RawRows, numbers: dict[str, Floats], columns: AmountColumns) -> dict[str, Any]:
    """Return each pair's duration, and its reward and reward rate by measure."""

    def by_measure(kind: str) -> dict[str | None, Floats]:
        return {columns.parts[column].measure: numbers[column] for column in columns.of_kind(kind) if column in numbers}

    amounts: dict[str, Any] = dict.fromkeys(("reward", "lump_sum"), np.zeros(len(pairs.state)))
    if steady := by_measure("reward_rate"):
        amounts["reward_rate"] = each(lambda values: pairs.constant(values, "amount per unit of time"), steady)
    if paid := by_measure("reward"):
        amounts["lump_sum" if "rate" in numbers else "reward"] = each(rows.means, paid)
    if "duration" in numbers:
        amounts["duration"] = rows.means(numbers["duration"])
    return amounts


def _initial(table: Table, states: LabelIndex) -> Ints | None:
    """Return the states that any row marks as a start."""
    if "initial" not in table or not (marked := table.flags("initial")).any():
        return None
    return np.unique(states.find(table.frame["state"].filter(marked)))
