"""Reading a system's history of outcomes from named columns of a table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.formats.reading import Options, reading
from anchormdp.formats.tables import CONTAINERS, read_cells
from anchormdp.formats.tables.columns import Layout, name_and_unit
from anchormdp.formats.tables.numbers import read_numbers
from anchormdp.formats.tables.table import Table
from anchormdp.model.system.observations import Column, History
from anchormdp.model.system.system import System


@dataclass(frozen=True)
class _Named(Layout):
    """Columns that the user names, whatever their case or unit. `names` gives the name of each role's column."""

    names: dict[str, str] = field(default_factory=dict)

    def role_of(self, column: object) -> str | None:
        spellings = str(column).strip().casefold(), name_and_unit(column)[0].casefold()
        return next((role for role, name in self.names.items() if name.strip().casefold() in spellings), None)

    def missing(self, group: Sequence[str], header: Sequence[object]) -> ModelError:
        name, found = self.names[group[0]], [str(column).strip() for column in header]
        listed = ", ".join(repr(column[:40]) for column in found[:12])
        return ModelError(f"The table has no column {name!r}. Its columns are {listed}.{did_you_mean(name, found)}")


def read_history(system: System, path: Path, columns: Sequence[str], context: str | None, options: Options) -> History:
    """Return the history in a table's `columns`, one for each part of an outcome, with each row's `context`."""
    parts = [f"outcome's part {k + 1}" for k in range(len(columns))] if len(columns) > 1 else ["outcome"]
    names = dict(zip(parts, columns, strict=True)) | ({} if context is None else {"context": context})
    rules = system.table  # so that a fault in the rules is not blamed on the file
    with reading(path):
        if path.suffix.lower() not in CONTAINERS:
            raise ModelError(f"A history is read from {', '.join(CONTAINERS)}. Save it as one of those.")
        layout = _Named([[role] for role in names], keep_unused=True, names=names)
        table = _filled_rows(read_cells(path, layout, options))
        observed = _labels(table, parts, rules.outcomes, options)
        contexts = None if context is None else _labels(table, ["context"], rules.contexts or (), options)
        return History.of(rules, observed, contexts, lambda row: table.locate(row).capitalize())


def _filled_rows(table: Table) -> Table:
    """Return the table without its empty rows. One with a date and no outcome is refused later: it may mean zero."""
    cells = pl.DataFrame({str(k): column for k, column in enumerate([*table.frame, *table.unused.values()])})
    return table.where(cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


def _labels(table: Table, roles: list[str], declared: Sequence[Hashable], options: Options) -> Column:
    """Return each row's label, a tuple for several columns. Its parts are numbers where the declared ones are."""
    columns: list[Any] = []
    for k, role in enumerate(roles):
        own = [x[k] if isinstance(x, tuple) and len(x) == len(roles) else x for x in declared]
        if own and all(isinstance(x, Real) and not isinstance(x, bool) for x in own):
            numbers = read_numbers(table, [role], options.decimal)[role]
            whole = abs(numbers).max(initial=0) < 2**53 and not (numbers % 1).any()
            columns.append(
                numbers.astype(np.int64) if whole else [int(x) if x.is_integer() else x for x in numbers.tolist()]
            )
        else:
            columns.append([x.strip() if isinstance(x, str) else x for x in table.labels(table.filled(role))])
    if all(isinstance(column, np.ndarray) for column in columns):  # far quicker to number than a list
        return np.column_stack(columns) if len(roles) > 1 else columns[0]
    return list(zip(*columns, strict=True)) if len(roles) > 1 else columns[0]
