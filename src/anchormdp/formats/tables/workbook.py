"""Excel workbooks."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.formats.reading import Options, open_zip
from anchormdp.formats.tables.columns import HEADER_DEPTH, NUMBERS, Layout
from anchormdp.formats.tables.formulas import column_number, uncalculated_cells
from anchormdp.formats.tables.table import Table

_MOST_ROWS, _LONGEST_TEXT = 2**20 - 1, 32_767  # Excel's own limits
_CELL_BYTES = 32
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})([0-9]{1,12})["'][^<>]{0,200}(?<!/)>""")


def read(path: Path, layout: Layout, options: Options) -> Table:
    from python_calamine import CalamineWorkbook

    with open_zip(path, options) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                options.check_unpacked(_CELL_BYTES * _area(member), path)
        with CalamineWorkbook.from_path(path) as book:
            name, top = _find_header(book, layout, options.sheet)
            rows = _rows(book, name)
        uncalculated = uncalculated_cells(archive, name)
    header = rows[top] if rows else []
    roles = layout.roles(header) if layout.score(header) == len(layout.needs) or not uncalculated else {}
    unused = layout.unused(header, roles)
    for row, place in uncalculated:
        if not roles or row == top or (row > top and place in roles.values()):
            raise ModelError(
                f"On row {row + 1} of sheet {name!r}, the formula in column {place + 1} was never calculated. Open the "
                "workbook in a spreadsheet program, recalculate and save it. Or write values in place of formulas."
            )
        if top < row < len(rows) and place in unused:
            rows[row][place] = 0.0  # its result may well be a number

    def locate(row: int) -> str:
        return f"row {top + 2 + row} of sheet {name!r}"

    body = rows[top + 1 :]
    columns = {role: _column(role, [row[place] for row in body], locate) for role, place in roles.items()}
    others = {place: _unused([row[place] for row in body]) for place in unused}
    unknown = frozenset(place for row, place in uncalculated if row > top)
    return Table(pl.DataFrame(columns), locate, header, roles, unused=others, uncalculated=unknown)


def write(frame: pl.DataFrame, file: BinaryIO, suffix: str) -> None:
    from xlsxwriter import Workbook

    if frame.height > _MOST_ROWS:
        raise ModelError(f"The table has {frame.height:,} rows, and a sheet holds {_MOST_ROWS:,}. Save it as .csv.")
    buffer = BytesIO()  # XlsxWriter would hide a full disk in an error of its own
    with Workbook(buffer, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for place, column in enumerate(frame):
            sheet.write_string(0, place, column.name, bold)
            widest = column.head(1000).cast(pl.String).str.len_chars().to_list()
            sheet.set_column(place, place, min(max(len(column.name), *filter(None, widest), 1) + 2, 40))
            for row, cell in enumerate(column.to_list(), 1):
                _write_cell(sheet, row, place, cell)
    file.write(buffer.getbuffer())


class _AllDigits(float):
    """XlsxWriter formats numbers to 16 digits, which can move a bound inward. This one ignores the format."""

    def __format__(self, specification: str) -> str:
        return repr(float(self))


def _write_cell(sheet: Any, row: int, place: int, cell: object) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, place, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write_number(row, place, _AllDigits(cell) if isinstance(cell, float) else cell)
    elif len(str(cell)) > _LONGEST_TEXT:
        raise ModelError(f"The label {str(cell)[:40]!r}... is longer than a cell can hold. Save the table as .csv.")
    elif cell is not None:
        sheet.write_string(row, place, str(cell))


def _area(member: Any) -> int:
    """Return the number of cells from A1 to the farthest one in this XML. The reader would hold them all."""
    width, height, text = 0, 0, b""
    while block := member.read(2**22):
        text = text[-256:] + block
        if cells := _CELL.findall(text):
            letters, digits = zip(*cells, strict=True)
            width = max(width, *(column_number(name.decode()) for name in set(letters)))
            height = max(height, *map(int, set(digits)))
    return width * height


def _rows(book: Any, name: str, count: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)


def _find_header(book: Any, layout: Layout, chosen: str | None) -> tuple[str, int]:
    """Return the sheet and the row that best name the columns."""
    if chosen is not None and chosen not in book.sheet_names:
        raise ModelError(f"There is no sheet {chosen!r}.{did_you_mean(chosen, book.sheet_names)}")
    names = book.sheet_names if chosen is None else [chosen]
    scores = {name: [layout.score(row) for row in _rows(book, name, HEADER_DEPTH)] or [0] for name in names}
    whole = [name for name in names if max(scores[name]) == len(layout.needs)]
    if len(whole) > 1:
        raise ModelError(f"The sheets {', '.join(map(repr, whole))} each hold a table. Choose one with sheet=.")
    name = max(names, key=lambda name: max(scores[name]))
    return name, scores[name].index(max(scores[name]))


def _column(role: str, cells: Sequence[Any], locate: Callable[[int], str]) -> pl.Series:
    if role == "time":
        cells = [cell.isoformat() if isinstance(cell, date) else cell for cell in cells]
    kinds = set(map(type, cells))
    if role in NUMBERS and kinds <= {float, int}:
        return pl.Series(cells, dtype=pl.Float64)
    if not kinds <= {str, float, int, bool}:
        row, cell = next((row, cell) for row, cell in enumerate(cells) if not isinstance(cell, str | float | int))
        found = "date or time" if isinstance(cell, date | time | timedelta) else "error"
        raise ModelError(
            f"On {locate(row)}, the {role} is the {found} {cell}. Format the cell as text or a number, and retype it."
        )
    return pl.Series([_text(cell, role in NUMBERS) for cell in cells], dtype=pl.String)


def _unused(cells: Sequence[Any]) -> pl.Series:
    """Return a column without a role as numbers, if it has nothing else, or as text in which they keep their values."""
    if all(type(cell) in (float, int) or cell == "" for cell in cells):
        return pl.Series([None if cell == "" else cell for cell in cells], dtype=pl.Float64)
    texts = [_text(cell, isinstance(cell, float) and not cell.is_integer()) for cell in cells]
    return pl.Series(texts, dtype=pl.String)


def _text(cell: object, as_number: bool) -> str | None:
    if not isinstance(cell, float):
        return str(cell).strip() or None
    if not as_number:
        return repr(cell).removesuffix(".0")
    digits, _, exponent = f"{cell:.16e}".partition("e")  # without a decimal mark, it fits beside text with either
    return f"{digits.replace('.', '')}e{int(exponent or 0) - 16}"
