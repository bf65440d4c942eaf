"""Data frames and Parquet files, whose columns have types of their own."""

from __future__ import annotations

from collections.abc import Hashable
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.core.wording import kind_of
from anchormdp.formats.reading import Options, library_errors
from anchormdp.formats.tables.columns import NUMBERS, Layout
from anchormdp.formats.tables.parquet_sizes import check_sizes
from anchormdp.formats.tables.table import Table


def read(source: Any, layout: Layout, options: Options) -> Table:
    """Return the table in a Parquet file, or in a pandas or Polars frame."""
    if isinstance(source, Path):
        with library_errors(Exception, pl.exceptions.PanicException):
            check_sizes(source, options)
            return read(pl.scan_parquet(source.resolve(), glob=False, hive_partitioning=False), layout, options)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        source = source.lazy()
        header = source.collect_schema().names()
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        source = source.reset_index() if set(source.index.names) - {None, *source.columns} else source
        header = list(source.columns)
    else:
        raise ModelError(f"load takes a path, or a pandas or Polars data frame, not {kind_of(source)}.")
    roles = layout.roles(header)
    unused = layout.unused(header, roles)
    places = [*roles.values(), *unused]
    objects: dict[str, Hashable] = {}  # labels of other types than text and numbers, by their text
    if isinstance(source, pl.LazyFrame):
        columns = source.select(pl.nth(place).alias(str(k)) for k, place in enumerate(places)).collect().get_columns()
    else:
        columns = [_from_pandas(source.iloc[:, place], objects) for place in places]
    frame = pl.DataFrame({role: _simple(columns[k], role, objects) for k, role in enumerate(roles)})
    others = {place: _unused(column) for place, column in zip(unused, columns[len(roles) :], strict=True)}

    def restore(column: pl.Series) -> list[Hashable]:
        return [objects.get(text, text) for text in column] if objects else column.to_list()

    return Table(frame, "row {} (counted from 0)".format, header, roles, restore, unused=others)


def write(frame: pl.DataFrame, file: BinaryIO, suffix: str) -> None:
    frame.write_parquet(buffer := BytesIO())  # Polars would hide a full disk in an error of its own
    file.write(buffer.getbuffer())


def _from_pandas(column: Any, objects: dict[str, Hashable]) -> pl.Series:
    """Return a pandas column as a Polars one, without PyArrow, which pandas users may lack."""
    array = column.to_numpy()
    if array.dtype.kind in "biuf":
        return pl.Series(array, nan_to_null=True)
    if array.dtype.kind == "m":
        return pl.Series(array.astype("timedelta64[ms]") if array.dtype == "timedelta64[s]" else array)
    return _from_objects(column.astype(object).where(column.notna(), None).tolist(), objects)


def _from_objects(cells: list[Any], objects: dict[str, Hashable]) -> pl.Series:
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [tuple(cell) if isinstance(cell, list) else cell for cell in cells]
        objects |= {str(cell): cell for cell in cells if isinstance(cell, Hashable) and not isinstance(cell, str)}
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)


def _simple(column: pl.Series, role: str, objects: dict[str, Hashable]) -> pl.Series:
    """Return a column as numbers, text or, for durations, time spans.

    Labels that are all whole numbers are integers, though pandas may hold them as floats.
    """
    if (column.dtype == pl.Duration and role == "duration") or (
        role == "time" and column.dtype in (pl.Date, pl.Datetime)
    ):
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        cells = column.struct.unnest().rows() if column.dtype == pl.Struct else column.to_list()
        return _from_objects(cells, objects)
    if role not in NUMBERS and column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def _unused(column: pl.Series) -> pl.Series:
    """Return an unused column as numbers or text. What is neither is shown by the name of its type."""
    if column.dtype.is_numeric():
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return pl.repeat(str(column.dtype.base_type()), len(column), eager=True)
    return (column.to_physical() if column.dtype == pl.Duration else column).cast(pl.String)
