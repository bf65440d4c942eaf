"""Steps whose outcome the table lacks. Where the outcome is why, the others of their time must be left out too."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.wording import count
from anchormdp.formats.records.sequences import Sequences

_BETWEEN_STEPS = "and the bounds assume that the unit left between two steps there, not during one."


def ends_without_rivals(rows: Sequences, done: Flags, unfinished: Flags) -> Flags:
    """Return the rows that are `done` at the table's last time, if the steps that went on from then are `unfinished`.

    An end needs no further row, so those steps would count only where they ended. At any other time that is refused,
    unless the row has no action, and so no step began.
    """
    if not (done.any() and unfinished.any()):
        return np.zeros(len(done), bool)
    last = np.zeros(len(done), bool) if rows.clock is None else rows.clock.values == rows.clock.values.max()
    for place in np.flatnonzero(unfinished & ~last & rows.arrange(rows.table.given("action")))[:1].tolist():
        raise rows.table.fault(
            rows.row(place),
            "the run goes on, but no row says to which state. Leaving out such steps, and keeping those that are "
            "done, would make ends seem too common. Add the next state. If it was not yet known whether the run "
            "would end there, clear the row's action.",
        )
    return done & last & (unfinished & last).any()


def overtaking_steps(
    rows: Sequences, unfinished: Flags, unfollowed: Flags, durations: Floats, longest: float
) -> tuple[Flags, list[str]]:
    """Return the rows that began no earlier than a step that was still under way when the records stop, and any note.

    Of the steps of that time, only the short ones are in the table. The step under way is that of an `unfinished` row,
    which has no outcome, or else the unrecorded one after an `unfollowed` row. A unit that has been silent for more
    than the `longest` step has left, and is not waited for: it must not have left in mid-step.
    Units with clocks of their own are taken to have started together.
    """
    clock = rows.calendar or rows.clock
    if clock is None:
        waiting = ~rows.continues & rows.continues[:-1].all()  # only a lone unit is known to be the last
        late = waiting & unfinished
    else:
        times, linked = clock.values, rows.continues & ~unfinished
        lasted = durations.sum(where=linked)
        pace = np.diff(times).sum(where=linked[:-1]) / lasted if lasted > 0 else 0.0  # their units may differ
        waiting = times.max() - times <= longest * pace * (1 + 1e-9) * (1 + unfollowed)
        late = times >= times.min(where=waiting & unfinished, initial=np.inf)
        late |= times > times.min(where=waiting & unfollowed, initial=np.inf)
    for place in np.flatnonzero(unfinished & ~late & rows.arrange(rows.table.given("action")))[:1].tolist():
        raise rows.table.fault(
            rows.row(place),
            "a step begins, and no row says how it ended, though the records go on. Long steps are the likeliest to "
            "be cut off so, and the rest would seem too short. If the unit left at this row, clear the row's action. "
            f"If it left in mid-step, keep only its steps that began at least {longest:g} before it left, and end with "
            "the next row, without its action. If the run ended there, say so in terminal= or a column 'done'.",
        )
    left = int(((unfinished | unfollowed) & ~waiting & ~late).sum())
    return late, [f"The records break off early in {count(left, 'place')}, {_BETWEEN_STEPS}"] if left else []


def unseen_steps(rows: Sequences, unjoined: Flags) -> list[str]:
    """Return a note if some rows are `unjoined`: their unit's next row does not begin where they ended."""
    if not unjoined.any():
        return []
    if rows.unit is not None:
        return [f"A unit's rows do not join up in {count(int(unjoined.sum()), 'place')}, {_BETWEEN_STEPS}"]
    return [
        "The rows do not join up and name no unit, so the bounds assume that no step was under way when the records "
        "stop. If some were, the rest seem too short: give columns of units and times."
    ]
