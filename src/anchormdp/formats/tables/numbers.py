"""Numbers as people write them: 0.25, 0,25, 25%, 1/4, 1 200, 1200,-, −3, (3) and $3.

A table has one decimal mark. A cell is read only if the whole of it fits the grammar of numbers with that mark.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.formats.tables.table import Table

CURRENCY_SIGNS = "$€£¥₹₩"

_OTHER = {".": ",", ",": "."}
_CURRENCY = f"[{CURRENCY_SIGNS}]"
_EITHER_WAY = r"(?:^|[+/-])[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9.,]|$)"  # 1,200 is 1.2 or 1200
# Unicode's own folding would also turn 10² into 102, and 1½ into 11/2.
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
_TYPOGRAPHY = _FULL_WIDTH | dict.fromkeys("−–—", "-") | {"⁄": "/", "’": "'", "￥": "¥"}


def _grammar(mark: str) -> str:
    grouped = "|".join(rf"(?:[{separator}][0-9]{{3}})+" for separator in (_OTHER[mark], " ", "'"))
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouped}))"
    number = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"^[+-]?{number}(?:%|/{number})?$"


_GRAMMAR = {mark: _grammar(mark) for mark in _OTHER}


def read_numbers(table: Table, roles: Sequence[str], decimal: str | None) -> dict[str, Floats]:
    """Return each of these columns as finite numbers. One column's decimal mark settles another's doubtful cells."""
    columns = {role: table.filled(role) for role in roles}
    texts = {role: column.cast(pl.String) for role, column in columns.items() if not column.dtype.is_numeric()}
    if decimal == "," or not all(map(_is_plain, texts.values())):
        _check_currency(texts.values())
        texts = {role: _undecorated(text) for role, text in texts.items()}
        mark = decimal or _decimal_mark(table, texts)
        texts = {role: _values(table, role, text, mark) for role, text in texts.items()}
    numbers = {role: column.cast(float).to_numpy() for role, column in (columns | texts).items()}
    for role, values in numbers.items():
        for row in np.flatnonzero(~np.isfinite(values))[:1].tolist():
            raise _not_a_number(table, role, row)
    return numbers


def shown_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that is a number with only one of the two marks."""
    for cell in cells:
        marks = [mark for mark, grammar in _GRAMMAR.items() if re.match(grammar, cell)]
        if len(marks) == 1:
            return marks[0]
    return None


def _is_plain(text: pl.Series) -> bool:
    """Return whether every cell is a number as programs write them, and can be read in no other way."""
    return not (text.cast(float, strict=False).has_nulls() or text.str.contains(_EITHER_WAY).any())


def _check_currency(texts: Iterable[pl.Series]) -> None:
    cells = "".join(text.str.join().item() for text in texts)
    signs = [sign for sign in CURRENCY_SIGNS if sign in cells]
    if len(signs) > 1:
        raise ModelError(f"The table has amounts in {' and '.join(signs)}. Convert them to one currency.")


def _undecorated(text: pl.Series) -> pl.Series:
    """Return the cells in ASCII, without currency signs, and with any minus sign first."""
    if not text.str.contains(r"[^0-9.,/%eE+-]|-$").any():
        return text
    text = text.str.replace_many(_TYPOGRAPHY).str.replace_all(r"\p{Cf}", "").str.replace_all(r"\p{Zs}", " ")
    text = text.str.strip_chars().str.replace(rf"^([(+-]?){_CURRENCY} ?| ?{_CURRENCY}(\)?)$", "$1$2")
    text = text.str.replace(r"([.,])--?$", "$1")  # the dash of a price without cents
    return text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2").str.replace_all(" ?([/%]) ?", "$1")


def _decimal_mark(table: Table, texts: dict[str, pl.Series]) -> str:
    """Return the decimal mark that most cells show. Refuse a cell such as 1,200 if they leave its value open."""
    shown = dict.fromkeys(_OTHER, 0)
    grouped_by_points = False
    for text in texts.values():
        point, comma = (text.str.contains(_GRAMMAR[mark]) for mark in ".,")
        shown["."] += int((point & ~comma).sum())
        shown[","] += int((comma & ~point).sum())
        grouped_by_points |= text.filter(comma & ~point).str.contains(".", literal=True).any()
    mark = max(shown, key=shown.__getitem__)
    if shown[mark] and (mark == "." or grouped_by_points):
        return mark
    for role, text in texts.items():
        doubtful = text.str.contains(_EITHER_WAY)
        if shown[","]:  # 2.500 among decimal commas may have been typed with the wrong mark
            doubtful &= text.str.contains(".", literal=True)
        elif table.separator == ",":  # such a file has decimal points, but 1.200 ends as only round thousands do
            doubtful &= text.str.contains(r",|\.[0-9]{2}0")
        for row in doubtful.arg_true()[:1]:
            raise table.cell_fault(
                role,
                row,
                ", which may have a decimal mark or a thousands separator. "
                "Give the decimal mark with decimal=',' or decimal='.', or remove the thousands separators.",
            )
    return mark


def _values(table: Table, role: str, text: pl.Series, mark: str) -> pl.Series:
    """Return the value of each cell, all of which must be numbers with this decimal mark."""
    for row in (~text.str.contains(_GRAMMAR[mark])).arg_true()[:1]:
        if re.match(_GRAMMAR[_OTHER[mark]], text[row]):
            raise table.cell_fault(role, row, f", but the table's decimal mark is {mark!r}. Use one mark throughout.")
        raise _not_a_number(table, role, row)
    text = text.str.replace_many({_OTHER[mark]: "", " ": "", "'": "", mark: ".", "%": "e-2"})
    if not text.str.contains("/", literal=True).any():
        return text.cast(float, strict=False)
    above, below = text.str.splitn("/", 2).struct.unnest()
    return above.cast(float) / below.fill_null("1").cast(float)


def _not_a_number(table: Table, role: str, row: int) -> ModelError:
    return table.cell_fault(role, row, ". Write a finite number, such as 0.25, 25% or 1/4.")
