"""From a table of records to its transitions."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import LabelIndex
from anchormdp.core.wording import count, kind_of
from anchormdp.formats.reading import Options
from anchormdp.formats.records.censoring import ends_without_rivals, overtaking_steps, unseen_steps
from anchormdp.formats.records.columns import RecordLayout
from anchormdp.formats.records.labels import number_labels
from anchormdp.formats.records.sequences import Sequences
from anchormdp.formats.tables import read_table
from anchormdp.formats.tables.numbers import read_numbers
from anchormdp.formats.tables.table import Table
from anchormdp.formats.tables.units import check_units, in_time_unit
from anchormdp.learning.sources.log.transitions import Transitions
from anchormdp.model.terminal import Terminal

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")


@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    """What the user says of a table of records, as far as reading it depends on that."""

    table: Options
    columns: Mapping[str, str | None]
    states: Sequence[Hashable] | None
    terminal: Terminal
    amounts_known: bool  # so that any column of amounts is left unread
    measures: Mapping[str, str]  # the role of each measure that has a column, such as "cost 'waste'"
    longest: float | None  # the most that a step can last, if steps differ in length
    max_gap: float | None
    date_format: str | None


def read_transitions(source: object, options: RecordOptions) -> Transitions:
    """Return the transitions that a data frame, or the file at a path, records."""
    table, notes = _read_columns(source, options)
    stated, timing = "next_state" in table, options.longest is not None and "duration" not in table
    rows = Sequences.of(table, options.date_format, options.table.decimal, timing=timing)
    numbers, states, warnings = number_labels(table, ["state", "next_state"][: 1 + stated], options.states)
    state = _filled(rows, "state", rows.arrange(numbers[0]), True)
    terminal = _by_text(options.terminal, states)
    ended = np.append(terminal.among(states, complete=options.states is not None).flags(len(states)), True)
    done = rows.arrange(table.flags("done")) if "done" in table else np.zeros(len(state), bool)
    live, following = ~ended[state], np.append(state[1:], np.int32(-1))  # nothing is done in a terminal state
    done &= live

    if stated:
        successor = _filled(rows, "next_state", rows.arrange(numbers[1]), live & ~done & rows.continues)
        taken = live & (successor >= 0) | done  # what follows a unit's last row may not be known yet
        amounts = _read_amounts(rows, taken, options)
        if not live.all():
            notes.append(f"Left out, as the run has ended in their state: {count(int((~live).sum()), 'row')}.")
    else:
        going, amounts, gaps = _linked(rows, live & rows.continues & (~done | ended[following]), done, options)
        successor, taken, warnings = np.where(going, following, np.int32(-1)), going | done, warnings + gaps
    successor = np.where(done & ((successor < 0) | ~ended[successor]), np.int32(len(states)), successor)
    late = ends_without_rivals(rows, done, live & ~taken)
    if options.longest is not None and "count" not in table:
        unfollowed = taken & ~rows.continues & ~ended[successor]
        overtaking, remarks = overtaking_steps(rows, live & ~taken, unfollowed, amounts["duration"], options.longest)
        late |= taken & overtaking
        remarks += unseen_steps(rows, taken & rows.continues & ~ended[successor] & (successor != following))
        notes += remarks + ["Time is counted in days."] * bool(timing and rows.clock and rows.clock.dated)
    if late.any():
        taken &= ~late
        notes.append(f"Left out, as others of their time have no outcome yet: {count(int(late.sum()), 'late step')}.")
    if "count" in amounts:
        taken &= amounts["count"] > 0
    if not taken.any():
        raise ModelError("The table holds no transition: no row has a next state, or a later row of its unit.")

    (action,), actions, slips = number_labels(table, ["action"], None)
    action = _filled(rows, "action", rows.arrange(action), taken)
    joined = taken & rows.continues & (successor == following)
    moment = None if "count" in table else rows.moments(state, joined, ended[successor] | ended[state], stated)
    kept = slice(None) if taken.all() else np.flatnonzero(taken)
    return Transitions(
        states=states,
        actions=actions,
        terminal=terminal,
        may_end=bool("done" in table and (not terminal or (successor[kept] == len(states)).any())),
        state=state[kept],
        action=action[kept],
        successor=successor[kept],
        amount_name=next((role for role in ("reward", "cost") if role in table), None),
        numbers={role: column[kept] for role, column in amounts.items() if role != "count"},
        count=amounts["count"][kept] if "count" in amounts else None,
        moment=None if moment is None else moment[kept],
        context=_context(rows, state, joined, kept, moment is not None),
        locate=lambda number: table.locate(rows.row(np.flatnonzero(taken)[number])),
        notes=tuple(notes),
        warnings=(*warnings, *slips),
    )


def _read_columns(source: object, options: RecordOptions) -> tuple[Table, list[str]]:
    """Return the columns that count, once the header is understood, and what results should say about them."""
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
        if source.suffix.lower() not in SUFFIXES:
            raise ModelError(f"Records are read from {', '.join(SUFFIXES)}, or from a data frame.")
    elif not hasattr(source, "collect_schema") and not hasattr(source, "iloc"):
        raise ModelError(f"Log takes a path, or a pandas or Polars data frame, not {kind_of(source)}.")
    unused = ("reward", "cost") if options.amounts_known or options.measures else ()
    layout = RecordLayout.of(options.columns, unused, options.measures)
    table = read_table(source, layout, options.table)
    if "probability" in table:
        raise ModelError(
            f"The column {table.name('probability')!r} makes this a model, which load reads. If the rows are records, "
            "give columns={'probability': None}."
        )
    if "reward" in table and "cost" in table:
        raise ModelError("The table has both rewards and costs. Merge them, or give columns={'reward': None}.")
    if "next_state" not in table and ("count" in table or ("time" not in table and "step" not in table)):
        raise ModelError(
            "The table does not say what followed each row. It needs a column 'next_state', or else a row for each "
            f"unit and time. Its columns are {', '.join(repr(str(name)) for name in table.header[:12])}. Name those "
            "that are meant, as in columns={'next_state': ...} or columns={'unit': ..., 'time': ...}."
        )
    if "duration" in table and options.longest is None:
        raise ModelError(
            f"The column {table.name('duration')!r} says that steps differ in length. Give the least and the most "
            "that one can last in duration_range=, or give columns={'duration': None} to count steps."
        )
    if options.longest is not None and "next_state" in table and "duration" not in table:
        raise ModelError("duration_range= is given, but the table has no column 'duration'. Add it, or name it.")
    check_units(table, layout)
    notes = [f"Columns not used: {', '.join(map(repr, unread))}."] if (unread := layout.unread(table)) else []
    if "duration" in table and table.frame["duration"].dtype == pl.Duration:
        durations, unit = in_time_unit(table, "duration")
        table = replace(table, frame=table.frame.with_columns(duration=durations))
        notes.append(f"Time is counted in {unit}s.")
    return table, notes


def _linked(
    rows: Sequences, going: Flags, done: Flags, options: RecordOptions
) -> tuple[Flags, dict[str, Floats], list[str]]:
    """Return which of the rows that are `going` on do lead to the next, their numbers, and a warning of any gaps."""
    amounts, warnings = _read_amounts(rows, going | done, options), list[str]()
    until_next_row = options.longest is not None and "duration" not in amounts
    if not until_next_row or options.max_gap is not None:
        gap, warnings = rows.gaps(going & ~done, amounts.get("duration"), options.max_gap)
        going = going & ~gap
    if until_next_row:
        for place in np.flatnonzero(done & ~going)[:1].tolist():
            raise rows.table.fault(rows.row(place), "the run ends, and no row says when. Add a column 'duration'.")
        amounts["duration"] = rows.elapsed()
    return going, amounts, warnings


def _read_amounts(rows: Sequences, needed: Flags, options: RecordOptions) -> dict[str, Floats]:
    """Return the columns of numbers, sorted. Rows that are not `needed`, such as a unit's last, may be empty."""
    table = rows.table
    roles = [role for role in ("reward", "cost", *options.measures.values(), "duration", "count") if role in table]
    for role in roles:
        if not (given := table.given(role)).all():
            _filled(rows, role, rows.arrange(given) - 1, needed)
            zero = pl.lit(0).cast(table.frame[role].dtype)
            table = replace(table, frame=table.frame.with_columns(pl.when(pl.Series(given)).then(role).otherwise(zero)))
    numbers = read_numbers(table, roles, options.table.decimal)
    if (counts := numbers.get("count")) is not None:
        for row in np.flatnonzero((counts < 0) | (counts % 1 != 0) | (np.cumsum(counts) > 2**52))[:1].tolist():
            raise table.cell_fault("count", row, ". Write how often the row happened: a whole number, below 10^15.")
    return {role: rows.arrange(column) for role, column in numbers.items()}


def _filled(rows: Sequences, role: str, numbers: Ints, needed: Flags | bool) -> Ints:
    """Return a column's numbers, in which no `needed` row may have the -1 of an empty cell."""
    for place in np.flatnonzero((numbers < 0) & needed)[:1].tolist():
        raise rows.table.empty_cell(role, rows.row(place))
    return numbers


def _by_text(terminal: Terminal, states: Sequence[Hashable]) -> Terminal:
    """Return the terminal states under the table's own labels, so that 7 names the state "7"."""
    if terminal.mask is not None:
        return terminal
    find = LabelIndex(enumerate(states)).find
    amounts = {label if find(label) < 0 else states[find(label)]: worth for label, worth in terminal.amounts.items()}
    return replace(terminal, amounts=amounts)


def _context(rows: Sequences, state: Ints, joined: Flags, kept: slice | Ints, ordered: bool) -> dict[str, Ints]:
    """Return, by name, what else is known of each transition and should not predict it; -1 where it is not known."""
    context: dict[str, Ints] = {}
    if "count" in rows.table:
        return context
    if ordered or (rows.clock is not None and rows.unit is not None) or (joined | ~rows.continues).mean() > 0.9:
        context["previous state"] = np.append(np.int32(-1), np.where(joined, state, np.int32(-1))[:-1])[kept]
    if rows.unit is not None:
        context["unit"] = rows.unit[kept]
    if rows.calendar is not None and ordered:
        context["time"] = rows.calendar.values[kept].view(np.int64)
    return context
