"""Where the runs of a transition table end: by its columns `done` and `terminal_value`, and by `terminal=`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.formats.tables.pairs import Numbering
from anchormdp.formats.tables.table import Table
from anchormdp.formats.terminal import counting_for
from anchormdp.model.payments import Named, by_name, each
from anchormdp.model.terminal import Ends, Terminal, TerminalStates


def find_terminal_states(
    moves: Table,
    numbering: Numbering,
    done: Flags | None,
    declared: Ends | None,
    terminal: TerminalStates | None,
    measure: str | None,
) -> tuple[Numbering, Ends | None]:
    """Return the numbering in which each transition that is `done` leads to a terminal state, and those states.

    They are the ones `declared` by rows of their own, those that `terminal` names, and those without rows that only
    `done` transitions lead to. The other `done` transitions lead to one more state, "end". An amount in
    `terminal` that has no name counts for `measure`.
    """
    if done is None and declared is None and terminal is None and numbering.listed.all():
        return numbering, None
    n_states, successor = len(numbering.states), numbering.successor
    ended, amounts = np.zeros(n_states + 1, bool), dict[str | None, Floats]()
    for ends in (declared, counting_for(measure, _named(terminal, numbering))):
        if ends is not None:
            ended[ends.states] = True
            for name, values in by_name(ends.amounts).items():
                amounts.setdefault(name, np.zeros(n_states + 1))[ends.states] = values
    stranded = ~(numbering.listed | ended[:-1])[successor]
    _check_stranded(moves, numbering, stranded if done is None else stranded & ~done)
    ended[:-1] |= ~numbering.listed
    if done is not None and (onward := done & ~ended[successor]).any():
        ended[-1], successor = True, np.where(onward, np.int32(n_states), successor)
        numbering = replace(numbering, successor=successor, states=(*numbering.states, _end_label(numbering.states)))
    return numbering, Ends(np.flatnonzero(ended), each(lambda values: values[ended], amounts))


def declared_ends(rows: Table, values: Named, numbering: Numbering) -> Ends:
    """Return the terminal states of these rows, each of which must be its state's only row."""
    states = numbering.index.find(rows.frame["state"])
    again = np.isin(states, numbering.state) | ~pl.Series(states).is_first_distinct().to_numpy()
    for row in np.flatnonzero(again | rows.given("next_state"))[:1].tolist():
        raise rows.fault(
            row,
            f"the state {numbering.states[states[row]]!r} has a terminal value, so the run ends there. Give it that "
            "one row, with no next state, and leave the terminal value empty on the rows of other states.",
        )
    return Ends(states, values)


def _named(terminal: TerminalStates | None, numbering: Numbering) -> Ends | None:
    """Return the states that `terminal=` names. A label matches by its text, so 7 names the state "7"."""
    if terminal is None:
        return None
    given, states = Terminal.of(terminal), numbering.states
    if given.amounts and given.mask is None:
        texts = pl.Series([str(label) for label in given.amounts])
        names = numbering.index.names
        numbers = numbering.index.find(texts if names.dtype == pl.String else texts.cast(names.dtype, strict=False))
        labels = [label if k < 0 else states[k] for label, k in zip(given.amounts, numbers.tolist(), strict=True)]
        given = replace(given, amounts=dict(zip(labels, given.amounts.values(), strict=True)))
    ends = given.among(states)
    if given.test is not None and not len(ends.states):
        raise ModelError(f"terminal is true of no state. It is given the table's labels, such as {states[0]!r}.")
    return ends if given.valued else Ends(ends.states)


def _check_stranded(moves: Table, numbering: Numbering, stranded: Flags) -> None:
    """Refuse the flagged transitions, which go on to a state without rows."""
    for row in np.flatnonzero(stranded)[:1].tolist():
        label, others = numbering.states[numbering.successor[row]], len(np.unique(numbering.successor[stranded])) - 1
        listed = (state for state, has_rows in zip(numbering.states, numbering.listed, strict=True) if has_rows)
        raise moves.fault(
            row,
            f"the next state {label!r} has no rows of its own{f', nor have {others:,} others' * (others > 0)}."
            f"{did_you_mean(label, listed)} Correct the name, or give the state its rows. "
            "If the run ends there, name it in terminal=.",
        )


def _end_label(states: Sequence[Hashable]) -> str:
    label = "end"
    while label in states:
        label = f"({label})"
    return label
