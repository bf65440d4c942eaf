"""A table's columns by role, whatever held them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from anchormdp.core.arrays import Flags
from anchormdp.core.errors import ModelError

_YES, _NO = ["1", "1.0", "1,0", "true", "t", "yes", "y", "x"], ["0", "0.0", "0,0", "false", "f", "no", "n", ""]


@dataclass(frozen=True)
class Table:
    """The cells of a table, with what messages need to point at one."""

    frame: pl.DataFrame  # a column per role
    locate: Callable[[int], str]  # where a row came from, such as "line 12"
    header: Sequence[object]  # the names of all the columns, as written
    places: Mapping[str, int]  # where each column of `frame` is in `header`
    restore: Callable[[pl.Series], list[Hashable]] = pl.Series.to_list  # the labels that cells of text stand for
    separator: str | None = None  # of a text file
    unused: Mapping[int, pl.Series] = field(default_factory=dict)  # columns without a role, by place, if asked for
    uncalculated: frozenset[int] = frozenset()  # the places of those that have formulas without results

    def __contains__(self, role: str) -> bool:
        return role in self.frame.columns

    def name(self, role: str) -> str:
        """Return a column's name as the header has it."""
        return str(self.header[self.places[role]]).strip()

    def fault(self, row: int, complaint: str) -> ModelError:
        """Return the error for a complaint about a row."""
        return ModelError(f"On {self.locate(int(row))}, {complaint}")

    def cell_fault(self, role: str, row: int, complaint: str) -> ModelError:
        """Return the error that shows a cell, and goes on with `complaint`."""
        return self.fault(row, f"the {role} is {self.frame[role][int(row)]!r}{complaint}")

    def labels(self, column: pl.Series) -> list[Hashable]:
        """Return the labels that cells stand for."""
        return self.restore(column) if column.dtype == pl.String else column.to_list()

    def where(self, kept: Flags | pl.Series) -> Table:
        """Return the table of the rows that are flagged."""
        if kept.all():
            return self
        rows = pl.Series(kept).arg_true()
        unused = {place: column.gather(rows) for place, column in self.unused.items()}
        return replace(self, frame=self.frame[rows], locate=lambda row: self.locate(rows[row]), unused=unused)

    def tidy(self) -> Table:
        """Return the table without its empty rows. There must be another."""
        table = self
        if all(column.has_nulls() for column in self.frame):
            table = self.where(self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
        if table.frame.is_empty():
            raise ModelError("The table has a header but no rows. Add them below it.")
        return table

    def given(self, role: str) -> Flags:
        """Return whether each cell of a column holds anything."""
        column = self.frame[role]
        held = column.str.strip_chars() != "" if column.dtype == pl.String else column.is_not_null()
        return held.fill_null(False).to_numpy()

    def filled(self, role: str) -> pl.Series:
        """Return a column, which must have no empty cell."""
        column = self.frame[role]
        if column.has_nulls():
            raise self.empty_cell(role, column.is_null().arg_true()[0])
        return column

    def empty_cell(self, role: str, row: int) -> ModelError:
        """Return the error for a cell that must not be empty."""
        others = ", ".join(repr(cell) for cell in self.frame.row(row)[:3] if cell is not None)
        advice = "Write 0 where there is none" if role.startswith(("reward", "cost", "amount")) else "Fill it in"
        return self.fault(row, f"the {role} is empty (the row has {others}). {advice}, or remove the row.")

    def flags(self, role: str) -> Flags:
        """Return a column of yes and no. An empty cell is no."""
        column = self.frame[role]
        zero, one = ("0", "1") if column.dtype == pl.String else (0, 1)
        if ((ones := column.eq_missing(one)) | column.eq_missing(zero)).all():
            return ones.to_numpy()
        known = column.drop_nulls().unique(maintain_order=True)
        words = known.cast(pl.String).str.strip_chars().str.to_lowercase()
        for word in known.filter(~words.is_in(_YES + _NO))[:1]:
            row = (column == word).arg_true()[0]
            raise self.fault(row, f"the column {self.name(role)!r} has {word!r}. Write 1 for yes, and 0 for no.")
        return column.is_in(known.filter(words.is_in(_YES)).implode()).fill_null(False).to_numpy()
