"""A table's columns by role, whatever held them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import polars as pl

from anchormdp.core.errors import ModelError


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame  # a column per role
    locate: Callable[[int], str]  # where a row came from, such as "line 12"
    restore: Callable[[pl.Series], list[Hashable]] = pl.Series.to_list  # the labels that cells of text stand for
    semicolons: bool = False  # a hint that the decimal mark may be a comma

    def __contains__(self, role: str) -> bool:
        return role in self.frame.columns

    def fault(self, row: int, complaint: str) -> ModelError:
        return ModelError(f"On {self.locate(int(row))}, {complaint}")

    def labels(self, column: pl.Series) -> list[Hashable]:
        return self.restore(column) if column.dtype == pl.String else column.to_list()

    def tidy(self) -> Table:
        """Without its empty rows. There is at least one other."""
        table = self
        if all(column.has_nulls() for column in self.frame):
            kept = self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
            table = replace(self, frame=self.frame[kept], locate=lambda row: self.locate(kept[row]))
        if table.frame.is_empty():
            raise ModelError("The table has a header but no rows. Add them below it.")
        return table

    def filled(self, role: str) -> pl.Series:
        """A column, which must have no empty cell."""
        column = self.frame[role]
        if column.has_nulls():
            row = column.is_null().arg_true()[0]
            others = ", ".join(repr(cell) for cell in self.frame.row(row)[:3] if cell is not None)
            advice = "Write 0 where there is none" if role.startswith(("reward", "cost")) else "Fill it in"
            raise self.fault(row, f"the {role} is empty (the row has {others}). {advice}, or remove the row.")
        return column


def match_key(text: pl.Series) -> pl.Series:
    """Text as labels are compared: spaces around it, and the way that an accent is encoded, do not count."""
    return text.str.strip_chars().str.normalize("NFC")
