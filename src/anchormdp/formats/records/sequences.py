"""Each unit's rows in order: which of them follow one another, and whether the table shows an order of time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.wording import count
from anchormdp.formats.records.columns import are_episodes
from anchormdp.formats.records.times import Times, read_times
from anchormdp.formats.tables.labels import LabelIndex
from anchormdp.formats.tables.table import Table

_LEEWAY = 0.25  # a step may differ from the usual one by this share, as months do from each other
_LEAST_MOVES = 20  # changes of state that must join up, before an order is believed on that evidence


@dataclass(frozen=True)
class Sequences:
    """The rows sorted by unit and then by time. All arrays are in that order."""

    table: Table
    order: Ints | None  # the table's row at each place; None where the rows are sorted already
    unit: Ints | None
    continues: Flags  # whether the next row is of the same unit
    role: str | None  # of the column that orders a unit's rows
    clock: Times | None  # that column
    calendar: Times | None  # the times on a clock that all units share

    @classmethod
    def of(cls, table: Table, date_format: str | None, decimal: str | None, *, timing: bool) -> Sequences:
        """Sort the rows. A unit with two rows at one time is refused. With `timing`, the clock gives the durations."""
        times = {role: read_times(table, role, date_format, decimal) for role in ("step", "time") if role in table}
        unit, role = LabelIndex(table.filled("unit")).numbers if "unit" in table else None, next(iter(times), None)
        if "time" in times and (timing or (unit is None and "next_state" in table)):
            role = "time"  # the steps' numbers give no durations, and may be those of several units
        order = _sorted(unit, None if role is None else times[role].values)
        if order is not None:
            unit = None if unit is None else unit[order]
            times = {name: Times(column.values[order], column.dated) for name, column in times.items()}
        continues = np.append(np.ones(table.frame.height - 1, bool) if unit is None else unit[1:] == unit[:-1], False)
        clock, calendar = times.get(role or ""), times.get("time")
        if calendar is not None and not calendar.dated and are_episodes(table):
            calendar = None
        found = cls(table, order, unit, continues, role, clock, calendar)
        if clock is not None and (unit is not None or "next_state" not in table) and "count" not in table:
            found._check_distinct()
        return found

    def arrange(self, column: np.ndarray) -> np.ndarray:
        """Return a column of the table in the sorted order."""
        return column if self.order is None else column[self.order]

    def row(self, place: int) -> int:
        """Return the table's row at a place in the sorted order."""
        return int(place if self.order is None else self.order[place])

    def elapsed(self) -> Floats:
        """Return the time from each row to the next. It means nothing where the unit changes."""
        assert self.clock is not None
        return np.diff(self.clock.values, append=self.clock.values[-1])

    def gaps(self, going: Flags, lengths: Floats | None, max_gap: float | None) -> tuple[Flags, list[str]]:
        """Return whether records are missing after each row that is `going` on to the next, and a note if any are.

        Without `max_gap`, the time to the next row must be about the usual multiple of the step's length, which is 1
        unless `lengths` gives it.
        """
        elapsed = self.elapsed()
        if max_gap is not None:
            gap = going & (elapsed > max_gap * (1 + 1e-9))
        elif going.any():
            with np.errstate(divide="ignore", invalid="ignore"):
                pace = elapsed if lengths is None else elapsed / lengths
            usual = float(np.quantile(pace[going], 0.5, method="lower"))
            for place in np.flatnonzero(going & (pace < (1 - _LEEWAY) * usual))[:1].tolist():
                expected = usual * (1 if lengths is None else lengths[place])
                raise self.table.fault(
                    self.row(place + 1),
                    f"{self._leap(place)}, where a step usually takes {self._span(expected)}. If steps differ in "
                    "length, give duration_range=. If each row is one step whatever the time, give max_gap=, the "
                    "longest time between two rows that follow one another.",
                )
            gap = going & (pace > (1 + _LEEWAY) * usual)
        else:
            gap = going
        if not gap.any():
            return gap, []
        first = int(gap.argmax())
        return gap, [
            f"Rows are not joined across {count(int(gap.sum()), 'gap')} in time. The first is on "
            f"{self.table.locate(self.row(first + 1))}, where {self._leap(first)}. To join such rows, give max_gap=."
        ]

    def moments(self, state: Ints, joined: Flags, restarts: Flags, stated: bool) -> Floats | None:
        """Return a number for each row that rises with time, or None if the table does not show that order.

        A row is `joined` if the unit's next row begins where it ended, and `restarts` if the run ends with it. Rows
        that have their next state `stated` may have been sorted by anything, even by a column called time. So unless
        they have dates, they must all join up. Rows with equal numbers may be in any order among themselves.
        """
        several = not self.continues[:-1].all()
        if self.calendar is not None and self.calendar.dated:
            return self.calendar.values
        if several and self.calendar is None:
            return None
        moved = np.append(False, state[1:] != state[:-1])
        if stated:
            broken = self.continues & ~joined & ~restarts
            # Whole episodes still join up when they are sorted by their totals.
            unproved = self.clock is None and restarts[:-1].any()
            if broken.any() or unproved or np.count_nonzero(joined[:-1] & moved[1:]) < _LEAST_MOVES:
                return None
        times = self.calendar or self.clock
        return np.cumsum(moved).astype(float) if times is None else times.values

    def _check_distinct(self) -> None:
        assert self.role is not None
        for place in np.flatnonzero(self.continues & (self.elapsed() == 0))[:1].tolist():
            first, second = sorted((self.row(place), self.row(place + 1)))
            advice = "" if "unit" in self.table else " If the rows are of several units, give columns={'unit': ...}."
            raise self.table.fault(
                second,
                f"{self._subject(place)}the {self.role} {self._cell(self.role, place)} again, as on "
                f"{self.table.locate(first)}. Remove one of the two rows, or give finer times.{advice}",
            )

    def _leap(self, place: int) -> str:
        assert self.role is not None and self.clock is not None
        span = self._span(self.clock.values[place + 1] - self.clock.values[place])
        return (
            f"{self._subject(place)}the {self.role} {self._cell(self.role, place + 1)}, {span} after "
            f"{self._cell(self.role, place)}"
        )

    def _span(self, time: float) -> str:
        return f"{time:.6g}" + (" day" + "s" * int(time != 1) if self.clock and self.clock.dated else "")

    def _subject(self, place: int) -> str:
        return f"the unit {self._cell('unit', place)} has " if "unit" in self.table else "the table has "

    def _cell(self, role: str, place: int) -> str:
        cell = self.table.frame[role][self.row(place)]
        return repr(cell) if isinstance(cell, str) else str(cell)


def _sorted(unit: Ints | None, times: Floats | None) -> Ints | None:
    """Return the rows by unit and then by time, or else as they stand; None if they are in that order."""
    later = True if times is None else times[1:] >= times[:-1]
    if np.all(later if unit is None else (unit[1:] > unit[:-1]) | ((unit[1:] == unit[:-1]) & later)):
        return None
    by_time = None if times is None else np.argsort(times)
    if unit is None:
        return by_time
    # Sorting each unit's number with the row's rank in one word is several times faster than a stable argsort.
    keys = (unit if by_time is None else unit[by_time]).astype(np.int64) << 32 | np.arange(len(unit))
    ranks = np.sort(keys) & (2**32 - 1)
    return ranks if by_time is None else by_time[ranks]
