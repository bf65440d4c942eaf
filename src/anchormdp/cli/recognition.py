"""Telling the files that commands write from other people's work. A file in doubt counts as other work.

Only the start of a file is judged, so the check is quick however large the file is.
"""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile, is_zipfile

_Rows = Sequence[Sequence[object]]  # a table's header, and its first rows

TRADEOFF_TITLE = "A trade-off from anchormdp"
_OPENING_BYTES, _ROWS = 2**14, 200
_PLAIN_WORKBOOK = re.compile(r".*\.rels|\[Content_Types].xml|docProps/.*|xl/(\w+|theme/\w+|worksheets/sheet1).xml")
_MODEL_REALS = {"probability", "rate", "reward", "cost", "duration", "reward_rate", "cost_rate"}


class Kind(NamedTuple):
    """A kind of file that commands write."""

    description: str
    test: Callable[[Path], bool]


def is_earlier_result(path: Path, kind: Kind) -> bool:
    """Return whether the file is as a command would have written a result of this kind."""
    try:
        return kind.test(path)
    except MemoryError:
        raise
    except Exception:  # foreign bytes make the parsers raise a dozen unrelated types
        return False


def _is_solution(path: Path) -> bool:
    match path.suffix.lower():
        case ".npz":
            return _saved_kind(path) == "solution"
        case ".json":
            return _opening(path).startswith(b'{"criterion": {"kind": ')
    header, first, *_ = _first_rows(path)
    if not {"state", "action"} <= set(header) or header[0] not in ("step", "state"):
        return False
    # A column that someone added holds text, or gaps, where ours hold a number for every state.
    start = header.index("value")
    return list(header[start : start + 3]) == ["value", "lower", "upper"] and all(map(_is_number, first[start:]))


def _is_model(path: Path) -> bool:
    match path.suffix.lower():
        case ".npz":
            return _saved_kind(path) == "model"
        case ".umb":
            return b'"tool": "anchormdp"' in _opening(path)
        case ".drn":
            return _opening(path).startswith(b"@type: MDP\n@value_type: double\n")  # Storm opens with a comment
    header, *rows = _first_rows(path)
    if list(header[:3]) != ["state", "action", "next_state"] or not all(map(_is_number, rows[0][3:])):
        return False
    # Transition tables are also typed by hand, and there is no other copy of those. People write 1 where we write 1.0.
    reals = [
        cell
        for row in rows
        for name, cell in zip(header, row, strict=True)
        if str(name).partition(":")[0] in _MODEL_REALS
    ]
    return not any(isinstance(cell, str) and cell.lstrip("-").isdecimal() for cell in reals)


def _is_report(path: Path) -> bool:
    opening = _opening(path)
    return opening.startswith(b'<!doctype html><html lang="en"><head>') and b'<div class="cards">' in opening


def _is_figure(path: Path) -> bool:
    if path.suffix == ".png":
        return b"Matplotlib" in _opening(path) and _is_figure(path.with_suffix(".csv"))
    header = set(_first_rows(path)[0])
    return "method" in header and bool(header & {"k", "iteration", "epsilon"})


def _is_tradeoff(path: Path) -> bool:
    if path.suffix.lower() == ".png":
        return TRADEOFF_TITLE.encode() in _opening(path)
    header, first, *_ = _first_rows(path)
    ours = ["limit", "value", "lower", "upper", "measure_lower", "measure_upper", "price", "converged"]
    return list(header) == ours and all(map(_is_number, first))


def _is_plan(path: Path) -> bool:
    return _is_solution(path) and not _has_member(path, "memory.npy")


SOLUTION = Kind("a policy or solution that --output wrote", _is_solution)
PLAN = Kind("a policy or solution that --output wrote without samples", _is_plan)
MODEL = Kind("a model that convert wrote", _is_model)
REPORT = Kind("a page that --report wrote", _is_report)
FIGURE = Kind("a result of reproduce", _is_figure)
TRADEOFF = Kind("a table or plot that tradeoff wrote", _is_tradeoff)


def is_checkpoint(path: Path) -> bool:
    """Return whether the file is an archive with a checkpoint's header."""
    return _has_member(path, "run.header.npy")


def _has_member(path: Path, name: str) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return name in archive.namelist()


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES)


def _saved_kind(path: Path) -> str | None:
    """Return what one of our .npz files holds: "model" or "solution"."""
    with ZipFile(path) as archive, archive.open("header.npy") as member:
        found = re.search(rb'\{"format": "anchormdp", "version": \d+, "kind": "(\w+)"', member.read(_OPENING_BYTES))
    return found[1].decode() if found else None


def _first_rows(path: Path) -> _Rows:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return _workbook_rows(path)
    if suffix == ".parquet":
        import polars as pl

        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False).head(_ROWS).collect()
        return [frame.columns, *frame.rows()]
    with path.open(encoding="utf-8", newline="") as file:
        return list(islice(csv.reader(file, delimiter="," if suffix == ".csv" else "\t"), _ROWS))


def _workbook_rows(path: Path) -> _Rows:
    """Return no rows if the workbook has more than one plain sheet, or if a spreadsheet program has saved it."""
    from python_calamine import CalamineWorkbook

    with ZipFile(path) as archive:
        plain = all(map(_PLAIN_WORKBOOK.fullmatch, archive.namelist())) and "xl/calcChain.xml" not in archive.namelist()
        if not plain or b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml"):
            return []
    with CalamineWorkbook.from_path(path) as book:
        return book.get_sheet_by_index(0).to_python(skip_empty_area=False, nrows=_ROWS)


def _is_number(cell: object) -> bool:
    """Return whether a cell holds a number or a truth value, as itself or as text."""
    if isinstance(cell, str):
        return bool(re.fullmatch(r"true|false|nan|-?(inf|[\d.]+(e[-+]?\d+)?)", cell, re.IGNORECASE))
    return isinstance(cell, int | float)
