"""Steps whose outcome the table lacks. Where the outcome is why, the others of their time must be left out too."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags
from anchormdp.formats.records.sequences import Sequences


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


def overtaking_steps(rows: Sequences, under_way: Flags, longest: float) -> Flags:
    """Return the rows that began no earlier than a step that was still `under_way` when the records stop.

    Of the steps of that time, only the short ones are in the table. A unit that has been silent for more than the
    `longest` step has left, and is not waited for. Units with clocks of their own are taken to have started together.
    """
    assert rows.clock is not None
    times = rows.clock.values
    return times >= times.min(where=under_way & (times >= times.max() - longest), initial=np.inf)
