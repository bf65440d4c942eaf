"""A column of times as numbers. Dates count in days."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats
from anchormdp.formats.tables.labels import BLANKS, LabelIndex
from anchormdp.formats.tables.numbers import read_numbers
from anchormdp.formats.tables.table import Table

_DAY = 86_400
_ISO = r"^\d{4}-\d\d-\d\d"
_NUMBER, _MONTH = r"^[+-]?[\d ]*[.,]?\d*([eE][+-]?\d+)?$", r"^(0[1-9]|1[0-2])\.(19|20)\d\d$"  # 03.2024 fits both
_YEARS = range(1800, 2300)
_DATES = (
    *(mark.join(order) for mark in "/.-" for order in (("%Y", "%m", "%d"), ("%Y", "%m"), ("%m", "%Y"))),
    *(mark.join((*order, year)) for mark in "/.-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y", "%b-%y"),
)
_FORMATS = tuple(map("".join, product(_DATES, ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"))))


class Times(NamedTuple):
    values: Floats
    dated: bool  # whether they are dates, and so surely of one clock


def read_times(table: Table, role: str, date_format: str | None, decimal: str | None) -> Times:
    """Return the times of a column that holds numbers or dates."""
    column = table.filled(role)
    if column.dtype.is_temporal():
        return Times(_days(column), True)
    if date_format is not None or column.dtype == pl.String:
        index = LabelIndex(column.cast(pl.String))
        if (days := _dates(table, role, index, date_format)) is not None:
            return Times(days[index.numbers], True)
    return Times(read_numbers(table, [role], decimal)[role], False)


def _days(dates: pl.Series) -> Floats:
    return dates.dt.epoch("us").to_numpy() / (_DAY * 1e6)


def _dates(table: Table, role: str, index: LabelIndex, date_format: str | None) -> Floats | None:
    """Return the day of each distinct cell; None if the cells are numbers."""
    texts = index.names.cast(pl.String).str.strip_chars(BLANKS)
    if date_format is None and texts.str.contains(_ISO).all():
        with suppress(pl.exceptions.PolarsError):
            return _days(texts.str.to_datetime(time_unit="us"))
    if date_format is None and texts.str.contains(_NUMBER).all() and not texts.str.contains(_MONTH).all():
        return None
    forms = [date_format] if date_format else [form for form in _FORMATS if np.isfinite(_day(texts[0], form))]
    readings = {form: np.array([_day(text, form) for text in texts]) for form in forms}
    whole = {form: days for form, days in readings.items() if np.isfinite(days).all()}
    if not whole:
        unread = max((int(np.isfinite(days).argmin()) for days in readings.values()), default=0)
        raise table.cell_fault(
            role,
            int(np.argmax(index.numbers == unread)),
            ", which is no number, and no date in the form of the others. Write dates as 2024-03-31, or give their "
            "form, as in date_format='%d/%m/%Y'.",
        )
    (first, days), *others = whole.items()
    for other, other_days in others:
        for doubtful in np.flatnonzero(days != other_days)[:1]:
            raise table.cell_fault(
                role,
                int(np.argmax(index.numbers == doubtful)),
                f", and no date shows whether the day or the month comes first. Give date_format={first!r} or "
                f"date_format={other!r}.",
            )
    return days


def _day(text: str, form: str) -> float:
    """Return the day that a text gives in this form; NaN if it gives none."""
    try:
        moment = datetime.strptime(text, form)
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY if moment.year in _YEARS else np.nan
