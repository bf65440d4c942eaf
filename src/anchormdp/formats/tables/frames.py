"""Data frames and Parquet files, whose columns have types of their own."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import Options, library_errors
from anchormdp.formats.tables.columns import LABELS, Layout
from anchormdp.formats.tables.parquet_sizes import check_sizes
from anchormdp.formats.tables.table import Table


def read(source: Any, layout: Layout, options: Options) -> Table:
    objects: dict[str, Hashable] = {}  # labels of other types than text and numbers, by their text
    if isinstance(source, Path):
        columns = _from_parquet(source, layout, options)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        columns = _from_polars(source.lazy(), layout)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        source = source.reset_index() if set(source.index.names) - {None, *source.columns} else source
        roles = layout.roles(list(source.columns))
        columns = {role: _from_pandas(source.iloc[:, place], objects) for role, place in roles.items()}
    else:
        raise ModelError(f"load takes a path, or a pandas or Polars data frame, not a {type(source).__name__}.")
    frame = pl.DataFrame({role: _simple(column, role in LABELS, objects) for role, column in columns.items()})

    def restore(column: pl.Series) -> list[Hashable]:
        return [objects.get(text, text) for text in column]

    return Table(frame, lambda row: f"row {row} (counted from 0)", restore if objects else pl.Series.to_list)


def write(frame: pl.DataFrame, file: BinaryIO, suffix: str) -> None:
    frame.write_parquet(file)


def _from_parquet(path: Path, layout: Layout, options: Options) -> dict[str, pl.Series]:
    with library_errors(Exception, pl.exceptions.PanicException):
        check_sizes(path, options)
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        return _from_polars(scan, layout)


def _from_polars(frame: pl.LazyFrame, layout: Layout) -> dict[str, pl.Series]:
    roles = layout.roles(frame.collect_schema().names())
    return frame.select(pl.nth(place).alias(role) for role, place in roles.items()).collect().to_dict()


def _from_pandas(column: Any, objects: dict[str, Hashable]) -> pl.Series:
    """Without PyArrow, which pandas users may lack."""
    array = column.to_numpy()
    if array.dtype.kind in "biuf":
        return pl.Series(array, nan_to_null=True)
    return _from_objects(column.astype(object).where(column.notna(), None).tolist(), objects)


def _from_objects(cells: list[Any], objects: dict[str, Hashable]) -> pl.Series:
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [tuple(cell) if isinstance(cell, list) else cell for cell in cells]
        objects |= {str(cell): cell for cell in cells if isinstance(cell, Hashable) and not isinstance(cell, str)}
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells, dtype=pl.String)


def _simple(column: pl.Series, label: bool, objects: dict[str, Hashable]) -> pl.Series:
    """As numbers or as text. Labels that are all whole numbers are integers, though pandas may hold them as floats."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        cells = column.struct.unnest().rows() if column.dtype == pl.Struct else column.to_list()
        return _from_objects(cells, objects)
    if label and column.dtype.is_float() and (whole := column.cast(pl.Int64, strict=False)).eq_missing(column).all():
        return whole
    return column if column.dtype.is_numeric() else column.cast(pl.String)
