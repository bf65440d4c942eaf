"""Tables: text files, workbooks, Parquet and data frames."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from anchormdp.core.forks import check_polars_usable
from anchormdp.formats.reading import Options
from anchormdp.formats.tables.columns import Layout
from anchormdp.formats.tables.table import Table

CONTAINERS = {".csv": "delimited", ".tsv": "delimited", ".txt": "delimited", ".xlsx": "workbook", ".parquet": "frames"}


def read_table(source: Any, layout: Layout, options: Options) -> Table:
    """Return the columns that `layout` knows, from a path or a data frame."""
    return read_cells(source, layout, options).tidy()


def read_cells(source: Any, layout: Layout, options: Options) -> Table:
    """Return the same as `read_table`, with the rows in which all those columns are empty."""
    check_polars_usable()
    container = CONTAINERS[source.suffix.lower()] if isinstance(source, Path) else "frames"
    read: Callable[..., Table] = import_module(f"{__name__}.{container}").read
    return read(source, layout, options)


def write_table(frame: pl.DataFrame, file: BinaryIO, suffix: str) -> None:
    """Write a frame in the format that the suffix names."""
    check_polars_usable()
    import_module(f"{__name__}.{CONTAINERS[suffix]}").write(frame, file, suffix)
