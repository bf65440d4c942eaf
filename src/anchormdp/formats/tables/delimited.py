"""CSV and TSV. Polars reads a regular file at full speed; the csv module reads any other, and counts lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import Options
from anchormdp.formats.tables.columns import HEADER_DEPTH, NUMBERS, Layout
from anchormdp.formats.tables.numbers import shown_mark
from anchormdp.formats.tables.table import Table

_SEPARATORS = ",;\t|"
_BATCH = 100_000
_FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet runs text that starts like this, unless an apostrophe comes first
_NEGATIVE_NUMBER = r"-[0-9]+(\.[0-9]+)?$"


class _Text(NamedTuple):
    path: Path
    encoding: str
    separator: str

    def records(self, after: int = 0) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, the last line and the cells of each record that follows line `after`."""
        with self.path.open(encoding=self.encoding, newline="") as file:
            lines = (line.removeprefix("\ufeff") for line in islice(file, after, None))
            reader, last = csv.reader(lines, delimiter=self.separator, skipinitialspace=True), after
            try:
                for cells in reader:
                    first, last = last + 1, after + reader.line_num
                    yield first, last, cells
            except csv.Error as error:
                raise ModelError(f"Line {last + 1} cannot be read: {error}. Look for an unclosed quote.") from None


def read(path: Path, layout: Layout, options: Options) -> Table:
    try:
        return _read(path, layout, options)
    except UnicodeError as error:
        raise ModelError(
            f"The file is not {options.encoding} text ({getattr(error, 'reason', error)}). Save it as CSV UTF-8, "
            "or give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from None


def write(frame: pl.DataFrame, file: BinaryIO, suffix: str) -> None:
    text = pl.col(pl.String)
    escaped = frame.lazy().with_columns(pl.when(_risky(text)).then("'" + text).otherwise(text).name.keep())
    escaped.sink_csv(file, separator="," if suffix == ".csv" else "\t")


def _read(path: Path, layout: Layout, options: Options) -> Table:
    text, header_end, header = _find_header(path, layout, options.encoding)
    roles = layout.roles(header)
    unused = layout.unused(header, roles)
    places = [*roles.values(), *unused]
    frame = _regular(text, header_end, len(header), roles, options.decimal)
    if frame is None:
        frame = pl.concat(_irregular(text, header_end, header, places, len(roles)))

    def locate(row: int) -> str:
        return f"line {next(islice(text.records(header_end), row, None))[0]}"

    columns = pl.DataFrame({role: frame[str(place)] for role, place in roles.items()})
    others = {place: frame[str(place)] for place in unused}
    return Table(columns, locate, header, roles, _unescape, text.separator, others)


def _find_header(path: Path, layout: Layout, encoding: str) -> tuple[_Text, int, list[str]]:
    """Return the text under the separator that best fits a header, that header's last line, and its cells."""
    found = []
    for separator in _SEPARATORS:
        text = _Text(path, encoding, separator)
        for _, last, cells in islice(text.records(), HEADER_DEPTH):
            found.append((layout.score(cells), text, last, cells))
            if found[-1][0] == len(layout.needs):
                return text, last, cells
    return max(found, key=lambda entry: entry[0])[1:] if found else (text, 0, [])


def _regular(
    text: _Text, header_end: int, width: int, roles: Mapping[str, int], decimal: str | None
) -> pl.DataFrame | None:
    """Return the columns, named by their places, unless some record needs a closer look."""
    with text.path.open(encoding=text.encoding, newline="") as file:
        head = "".join(islice(file, 2 * HEADER_DEPTH))
    if re.search("\r(?!\n)", head) or f'{text.separator} "' in head:
        return None  # Polars would take a lone carriage return, or quotes after a space, for part of a cell
    numeric = {place for role, place in roles.items() if role in NUMBERS}
    mark = _only_mark(text, header_end, numeric, decimal)
    for kind in (pl.Float64, pl.String) if mark else (pl.String,):
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = pl.read_csv(
                text.path.resolve(),
                has_header=False,
                skip_lines=header_end,
                separator=text.separator,
                schema={str(place): kind if place in numeric else pl.String for place in range(width)},
                encoding="utf8" if text.encoding == "utf-8" else text.encoding,
                decimal_comma=mark == ",",
                glob=False,
            )
            if any(frame[:, place].str.contains("\n").any() for place in set(range(width)) - {*roles.values()}):
                return None  # a stray quote in a note may have swallowed rows
            return None if _has_filler(frame, roles) else frame
    return None


def _has_filler(frame: pl.DataFrame, roles: Mapping[str, int]) -> bool:
    """Return whether a record with empty cells may be a comment, or has cells of nothing but spaces."""
    used = [str(place) for place in roles.values()]
    if not any(frame[name].has_nulls() for name in used):
        return False
    partial = frame.filter(pl.any_horizontal(pl.col(used).is_null()))
    return any(column.str.contains(r"^\s*(#|$)").any() for column in partial.select(pl.col(pl.String)))


def _only_mark(text: _Text, header_end: int, numeric: set[int], decimal: str | None) -> str | None:
    """Return the decimal mark under which Polars may parse the numbers itself, because no cell can be in doubt."""
    records = (cells for _, _, cells in islice(text.records(header_end), HEADER_DEPTH))
    whole = (cells for cells in records if cells and not cells[0].startswith("#"))
    mark = decimal or shown_mark(cell for cells in whole for place, cell in enumerate(cells) if place in numeric)
    if mark == ".":
        return mark  # a cell with a comma then fails to parse
    with text.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if content.find(b".") >= 0 or mark == text.separator:
            return None  # Polars would take any point for a decimal mark
    return mark or "."


def _irregular(
    text: _Text, header_end: int, header: list[str], places: list[int], least_width: int
) -> Iterator[pl.DataFrame]:
    """Yield the columns at these places, named by them, in batches of rows."""
    records = text.records(header_end)
    while True:
        rows = []
        for first, last, cells in islice(records, _BATCH):
            if last > first:
                _check_quotes(first, cells, text.separator, least_width)
            rows.append(_fit(first, cells, header, text.separator))
        columns = {str(place): [row[place].strip() or None for row in rows] for place in places}
        yield pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        if len(rows) < _BATCH:
            return


def _check_quotes(line: int, cells: list[str], separator: str, width: int) -> None:
    """Refuse a cell of several lines in which a later line reads like a row of the table."""
    for inner in (inner for cell in cells for inner in cell.splitlines()[1:]):
        if inner.count(separator) >= width - 1:
            raise ModelError(
                f"A quote on line {line} makes {inner[:80]!r} part of a cell. If that is a row, close or remove the "
                "quote. If not, put the cell on one line."
            )


def _fit(line: int, cells: list[str], header: list[str], separator: str) -> list[str]:
    """Return a record at the width of the header. A comment becomes an empty record."""
    spare = [cell for cell in cells[len(header) :] if cell.strip()]
    if cells and cells[0].startswith("#") and (spare or len(cells) < len(header) or not any(cells[1:])):
        return [""] * len(header)
    if spare:
        raise ModelError(
            f"Line {line} has {len(cells)} cells, but the header has {len(header)}: {separator.join(cells)[:80]!r}. "
            f"Put quotes around any cell that holds {separator!r}."
        )
    return cells + [""] * (len(header) - len(cells))


def _risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(f"^{_FORMULA}") & ~text.str.contains(f"^{_NEGATIVE_NUMBER}")


def _unescape(labels: pl.Series) -> list[Hashable]:
    if labels.str.starts_with("'").any():
        bare = pl.first().str.strip_prefix("'")
        labels = labels.to_frame().select(pl.when(_risky(bare)).then(bare).otherwise(pl.first())).to_series()
    return labels.to_list()
