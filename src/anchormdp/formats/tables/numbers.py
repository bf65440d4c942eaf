"""Numbers as people write them: 0.25, 0,25, 25%, 1/4, 1 200, −3, (3) and $3."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats
from anchormdp.formats.tables.table import Table

_OTHER = {".": ",", ",": "."}
_CURRENCY = "[$€£¥]"


def read_numbers(table: Table, roles: Sequence[str], decimal: str | None) -> dict[str, Floats]:
    """Each of these columns as finite numbers. One column's decimal mark settles another's doubtful cells."""
    columns = {role: table.filled(role) for role in roles}
    texts = {role: column.cast(pl.String) for role, column in columns.items() if not column.dtype.is_numeric()}
    if decimal == "," or table.semicolons or any(text.cast(float, strict=False).has_nulls() for text in texts.values()):
        texts = {role: _plain(text) for role, text in texts.items()}
        mark = decimal or _evident_mark(table, texts)
        texts = {role: _parse(text, mark) for role, text in texts.items()}
    numbers = {}
    for role, column in (columns | texts).items():
        numbers[role] = column.cast(float, strict=False).to_numpy()
        for row in np.flatnonzero(~np.isfinite(numbers[role]))[:1]:
            raise table.fault(
                row, f"the {role} is {columns[role][int(row)]!r}. Write a finite number, such as 0.25, 25% or 1/4."
            )
    return numbers


def _plain(text: pl.Series) -> pl.Series:
    """Without currency signs or spaces between thousands, and with any minus sign first."""
    if not text.str.contains(r"[^0-9.,/%eE+-]|-$").any():
        return text
    text = text.str.normalize("NFKC").str.strip_chars().str.replace_many({"−": "-", "–": "-", "⁄": "/"})
    text = text.str.replace(rf"^([(+-]?){_CURRENCY} ?", "$1").str.replace(rf" ?{_CURRENCY}$", "")
    text = text.str.replace(r"^\((.+)\)$|^(\d.*)-$", "-$1$2").str.replace_all(" ?([/%]) ?", "$1")
    spaced = text.str.contains(r"^[+-]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$")
    return text.str.replace_all("[ '’]", "").zip_with(spaced, text)


def _grouped(mark: str) -> str:
    """The pattern of a whole number with `mark` between its thousands."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _evident_mark(table: Table, texts: dict[str, pl.Series]) -> str | None:
    """The decimal mark by which to read cells such as 1,234. None where there are no such cells."""
    doubts = {
        mark: (role, rows[0])
        for role, text in texts.items()
        for mark in _OTHER
        if len(rows := text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}%?$").arg_true())
    }
    if not doubts:
        return None
    evident = {mark for mark in _OTHER for text in texts.values() if _shows_decimal(text, mark)}
    if evident == {"."} or (not evident and "," not in doubts and not table.semicolons):
        return "."
    if evident == {","} and "." not in doubts:
        return ","
    role, row = doubts.get(".") or doubts[","]
    raise table.fault(
        row,
        f"the {role} is {table.frame[role][row]!r}, which may have a decimal mark or a thousands separator. "
        "Give the decimal mark with decimal=',' or decimal='.', or remove the thousands separators.",
    )


def _shows_decimal(text: pl.Series, mark: str) -> bool:
    return bool((text.str.contains(rf"[{mark}]\d+%?$") & ~text.str.contains(_grouped(mark) + "%?$")).any())


def _parse(text: pl.Series, mark: str | None) -> pl.Series:
    """The value of each cell; null where it has none. A cell that can be read in only one way needs no `mark`."""
    for separator in [_OTHER[mark]] if mark else _OTHER:
        grouped = text.str.contains(_grouped(separator) + rf"([{_OTHER[separator]}]\d*)?%?$")
        if grouped.any():
            text = text.str.replace_all(separator, "", literal=True).zip_with(grouped, text)
    text = text.str.replace(",", ".", literal=True).str.replace("%", "e-2", literal=True)
    if not text.str.contains("/", literal=True).any():
        return text.cast(float, strict=False)
    above, below = text.str.splitn("/", 2).struct.unnest()
    return above.cast(float, strict=False) / below.fill_null("1").cast(float, strict=False)
