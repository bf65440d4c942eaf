"""Text files of one record per line, parsed a column at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.formats.checkers.tarball import unpacked
from anchormdp.formats.reading import Options, library_errors

LINE = pl.col("text")
_FEW = 10_000  # lines, below which a parallel query costs more than it saves
_COMPRESSED = (b"\x1f\x8b", b"x", b"\x28\xb5")  # Polars would unpack these, to any size


@dataclass(frozen=True)
class Lines:
    """Some lines of a file: their `number`, their `text`, and any fields that were cut from it."""

    frame: pl.DataFrame
    source: str = ""  # the file's name, if it is not the one that the user gave
    constants: Mapping[str, float] = field(default_factory=dict)  # names that may stand for numbers

    @classmethod
    def read(cls, path: Path, options: Options, *, companion: bool = False, limit: int | None = None) -> Lines:
        """Return the lines that are not blank, without the spaces around them, among the first `limit`."""
        with library_errors(pl.exceptions.PolarsError):
            lines = scan(path, options, limit).with_columns(LINE.str.strip_chars(" \t\r\ufeff"))
            return cls(lines.filter(LINE != "").collect(), path.name if companion else "")

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, rows: slice | Ints) -> Lines:
        return replace(self, frame=self.frame[rows])

    def text(self, row: int) -> str:
        """Return one line; empty past the end."""
        return str(self.frame["text"][int(row)]) if row < len(self) else ""

    def where(self, condition: pl.Expr | pl.Series) -> Lines:
        return replace(self, frame=self.frame.filter(condition))

    def rows(self, condition: pl.Expr | pl.Series) -> Ints:
        """Return the places of the lines that meet a condition."""
        flags = condition if isinstance(condition, pl.Series) else self.frame.select(condition).to_series()
        return np.flatnonzero(flags.fill_null(False).to_numpy() if flags.has_nulls() else flags.to_numpy())

    def refuse(self, condition: pl.Expr | pl.Series, complaint: str) -> None:
        """Raise ModelError at the first line that meets a condition."""
        for row in self.rows(condition)[:1]:
            raise self.fault(row, complaint)

    def cut(self, *unnamed: pl.Expr, **fields: pl.Expr) -> Lines:
        return replace(self, frame=self.frame.lazy().with_columns(*unnamed, **fields).collect())

    def split(self, separator: str, *names: str) -> Lines:
        """Return the lines, each cut into these fields, of which the last takes the rest."""
        text = LINE
        if separator == " " and self.frame["text"].str.contains_any(["  ", "\t"]).any():
            text = LINE.str.replace_all(r"\s+", " ")
        return self.cut(text.str.splitn(separator, len(names)).struct.rename_fields(names).struct.unnest())

    def locate(self, row: int) -> str:
        return f"line {self.frame['number'][int(row)]}" + (f" of {self.source}" if self.source else "")

    def fault(self, row: int, complaint: str) -> ModelError:
        return ModelError(f"On {self.locate(row)}, {self.text(row)[:80]!r}, {complaint}")

    def integers(self, field: str, stop: int) -> Ints:
        """Return a field that counts from 0 up to `stop`, exclusive."""
        numbers = self._cast(field, pl.Int64)
        if len(numbers) and (numbers.has_nulls() or not numbers.is_between(0, stop - 1).all()):
            row = numbers.is_between(0, stop - 1).fill_null(False).arg_min() or 0
            raise self.fault(row, f"the {field} is {self._shown(field, row)}. It must be from 0 to {stop - 1}.")
        return numbers.to_numpy()

    def reals(self, field: str) -> Floats:
        """Return a field of finite decimals, fractions or constants, each rounded once."""
        numbers = self._cast(field, pl.Float64)
        if numbers.has_nulls():
            text = self.frame[field].str.strip_chars()
            fractions = text.filter(numbers.is_null() & text.str.contains(r"^-?\d+/\d+$")).unique()
            known = {fraction: _fraction(fraction) for fraction in fractions} | dict(self.constants)
            words, values = pl.Series(list(known), dtype=pl.String), pl.Series(list(known.values()), dtype=pl.Float64)
            numbers = numbers.fill_null(text.replace_strict(words, values, default=None, return_dtype=pl.Float64))
        array = numbers.to_numpy()
        for row in np.flatnonzero(~np.isfinite(array))[:1].tolist():
            raise self.fault(
                row, f"the {field} is {self._shown(field, row)}. It must be a number, not an interval or a formula."
            )
        return array

    def names(self, field: str) -> tuple[list[str], Ints]:
        """Return a field's distinct words in order of appearance, and each line's place among them. Null is ""."""
        words = self.frame[field].fill_null("")
        distinct = words.unique(maintain_order=True)
        return distinct.to_list(), words.cast(pl.Enum(distinct)).to_physical().to_numpy()

    def words(self, field: str, pattern: str) -> dict[str, Ints]:
        """Return each match of `pattern` in a field, in order of appearance, with the places of its lines."""
        lines = self.frame.lazy().select(word=field).with_row_index("row").filter(pl.col("word") != "")
        words = lines.with_columns(pl.col("word").str.extract_all(pattern)).explode("word").drop_nulls()
        groups = words.group_by("word", maintain_order=True).agg("row").collect()
        return {word: rows.to_numpy() for word, rows in zip(groups["word"], groups["row"], strict=True)}

    def _cast(self, field: str, kind: type[pl.DataType]) -> pl.Series:
        if len(self) < _FEW:
            numbers = self.frame[field].cast(kind, strict=False)
        else:
            numbers = self.frame.lazy().select(pl.col(field).cast(kind, strict=False)).collect().to_series()
        return self.frame[field].str.strip_chars().cast(kind, strict=False) if numbers.has_nulls() else numbers

    def _shown(self, field: str, row: int) -> str:
        cell = self.frame[field][row]
        return repr(cell.strip()[:40]) if cell else "missing"


def scan(path: Path, options: Options, limit: int | None = None) -> pl.LazyFrame:
    """Return the `number` and `text` of a file's lines, just as they stand. The file may be compressed."""
    check_polars_usable()
    content = unpacked(path, options)
    with path.open("rb") as file:
        if (file.read(2) if content is None else content).startswith(_COMPRESSED):
            raise ModelError(f"{path.name} is not plain text, gzip or xz. Unpack it first.")
    source = path.resolve() if content is None else content
    return pl.scan_lines(source, name="text", n_rows=limit, row_index_name="number", row_index_offset=1, glob=False)


def _fraction(text: str) -> float | None:
    try:
        return float(Fraction(text))
    except (ZeroDivisionError, OverflowError, ValueError):
        return None
