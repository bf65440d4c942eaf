"""The columns without a role. One that could change the answer is refused, by its name or by what it holds."""

from __future__ import annotations

import re

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.formats.tables.columns import NUMBERS, Layout, name_and_unit
from anchormdp.formats.tables.table import Table

# These match a name in lower case, with one space between its words.
_BOOKKEEPING = re.compile(
    r"^(n|num|number|id|unnamed 0)( |$)|^(level 0|)$|(^| )(id|no|nr|number|index|idx|row|line|key|code|counts?|obs"
    r"|observations|samples|sample size|visits|date|year|timestamp|version|updated|created|modified)$"
)
_NOTES = re.compile(r"(^| )(notes?|comments?|remarks?|description|label|name|tags?|source|ref|reference|author)$")
_OF_A_MODEL = re.compile(
    r"duration|sojourn|times?$|^time(?! ?stamp)|^(second|minute|hour|day|week|month|year)s$|discount|^gamma$"
    r"|availab|allow|feasib|forbid|permit|disabled|^(is )?(in|il)?(valid|legal|active|possible)$"
    r"|absorb|termina|truncat|^(is )?(start|initial|end|ends|ended|final|finished|goal|stop)( state)?$"
)
_OF_AMOUNTS = re.compile("reward|cost|profit|payoff|revenue|penalt|income|utility|lump|price|fee")
_IDENTIFIER = re.compile(r" (id|no|nr|key|code|date)$")
_OF_UNITS = re.compile(r"^((cost|reward|price|amount|time|duration|rate) )?(currency|ccy|units?)( code)?$")
_QUANTITY = r"^[^\p{L}\d]*(\p{Lu}{3} ?)?\d[\d\s.,:'’/]*([eE][+-]?\d+)?[^\d\s]*\s*$"  # such as -5, $1,200 or 2 hours
_AFTER_A_COMMA = r"^\s*([^\w\s]?[0-9]+(\.[0-9]+)?\s?[^\w\s]?|--?)\s*$"
_CELLS_SEEN = 100  # in telling whether a column holds amounts
_OTHERWISE = "If it does not matter, remove it or end its name with 'note'."


def check_unused(table: Table, layout: Layout, maybe: str | None = None) -> None:
    """Refuse the first unused column that could change the answer.

    `maybe` is an absent role that holds text, so that even a column without numbers could be meant for it.
    """
    for place, column in table.unused.items():
        cells = column.cast(pl.String)
        name = str(table.header[place]).strip()
        words = _words(name)
        bookkeeping, notes = _BOOKKEEPING.search(words) and (words or place == 0), _NOTES.search(words)
        near = layout.role_of(name) or layout.nearest_role(name)
        of_amounts = _OF_AMOUNTS.search(words) and not _IDENTIFIER.search(words)
        if not (near or maybe or of_amounts or _OF_A_MODEL.search(words)) and _numbers_the_rows(cells):
            continue
        if _OF_UNITS.search(words) and len(units := set(cells.str.strip_chars().unique()) - {"", None}) > 1:
            raise ModelError(f"The column {name!r} has {len(units)} different units. Convert them to one. {_OTHERWISE}")
        if notes or not cells.str.contains(r"\S").fill_null(False).all():  # else every row would have had to spill
            _check_spill(table, place, cells)
        if (bookkeeping and not of_amounts) or notes or not cells.str.contains(r"\S").any():
            continue
        if layout.chosen and (of_amounts or near in ("reward", "cost")):
            continue
        shown = f"The column {name!r}" if name else f"Column {place + 1}, which has no name,"
        if near or _OF_A_MODEL.search(words):
            absent = ", ".join(role for role in layout.optional if role not in table)
            advice = f" Did you mean {near!r}?" if near and near not in table else f" A table may also have {absent}."
            advice += "" if near else f" If it is a measure, name it as in 'cost: {words}'."
            raise ModelError(f"{shown} would be ignored, but it seems to be part of the model.{advice} {_OTHERWISE}")
        if maybe:
            raise ModelError(
                f"{shown} would be ignored, and the table has no column {maybe!r}. "
                f"Rename it, if that is the one. {_OTHERWISE}"
            )
        for row in _telling_cells(cells).arg_true()[:1] if layout.chosen is None else ():
            raise ModelError(
                f"{shown} would be ignored, but it holds numbers or flags, such as {cells[row]!r} on "
                f"{table.locate(row)}. If they are amounts, fill every row and name the column as in 'cost: fees'. If "
                "they do not matter, remove the column, or say which one holds the amounts with reward=."
            )


def holds_amounts(name: str, column: pl.Series, layout: Layout) -> bool:
    """Return whether a column has quantities, and is not named as bookkeeping or as a part of a model."""
    words = _words(name)
    of_amounts = _OF_AMOUNTS.search(words) and not _IDENTIFIER.search(words)
    if not words or layout.role_of(name) or layout.nearest_role(name) or _OF_A_MODEL.search(words):
        return False
    if _NOTES.search(words) or _OF_UNITS.search(words) or (_BOOKKEEPING.search(words) and not of_amounts):
        return False
    filled = column.drop_nulls().head(_CELLS_SEEN).cast(pl.String)
    if not len(filled) or not filled.str.contains(_QUANTITY).all():
        return False
    return bool(of_amounts) or not _numbers_the_rows(column)


def _numbers_the_rows(cells: pl.Series) -> bool:
    """Return whether a column of three cells or more counts up from 0 or 1."""
    numbers = (cells if cells.dtype.is_numeric() else cells.str.strip_chars()).cast(pl.Float64, strict=False)
    return len(cells) > 2 and numbers[0] in (0, 1) and bool(numbers.diff()[1:].eq_missing(1).all())


def _telling_cells(cells: pl.Series) -> pl.Series:
    """Return whether each cell is a quantity, or a "no" that sets its row apart from others with a "yes"."""
    telling = cells.str.contains(_QUANTITY)
    if cells.str.contains(r"(?i)^\s*(true|yes)\s*$").any():
        return telling | cells.str.contains(r"(?i)^\s*(false|no)\s*$")
    return telling


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name_and_unit(name)[0])
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold())) or "id" * bool(name)  # such as "#"


def _check_spill(table: Table, place: int, cells: pl.Series) -> None:
    """Refuse digits that may be the rest of the number before them, cut off at a comma without quotes around it."""
    for role in NUMBERS:
        if table.separator == "," and table.places.get(role) == place - 1:
            if not (digits := cells.str.contains(_AFTER_A_COMMA)).any():
                return
            before = table.frame[role].cast(pl.String).str.replace(r"\.0$", "")
            cut = digits & before.str.contains(r"^[^.,]*\d$")
            for row in cut.arg_true()[:1]:
                raise table.fault(
                    row,
                    f"the {role} {before[row]} is followed by {cells[row]!r} in the column "
                    f"{str(table.header[place]).strip()!r}, which would be ignored. If {before[row]},{cells[row]} is "
                    "one number, put quotes around it. If not, remove that column or add a word to the cell.",
                )
