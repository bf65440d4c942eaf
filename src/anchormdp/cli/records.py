"""Telling a table of records from a model, and reading either."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import anchormdp as am
from anchormdp.cli.options import Reading, Recorded, flag, given
from anchormdp.core.errors import ModelError


def read_data(path: Path, keywords: dict[str, Any], reading: Reading, recorded: Recorded | None) -> dict[str, Any]:
    """Return the "model" or the "log" in a data file. `recorded` is None for a command that takes no records."""
    if recorded is not None and given(recorded):
        return {"log": _read_log(path, keywords, recorded)}
    try:
        return {"model": am.load(path, **keywords)}
    except ModelError as error:
        if not _lacks_probabilities(path, reading):
            raise
        if recorded is None:
            raise ModelError(f"{error} If its rows are records of what happened, try: anchormdp learn {path}") from None
    try:
        return {"log": _read_log(path, keywords, recorded)}
    except ModelError as error:
        raise ModelError(f"{error} (With no column 'probability' or 'rate', the table is read as records.)") from None


def _read_log(path: Path, keywords: dict[str, Any], recorded: Recorded) -> am.Log:
    for name in keywords.keys() & {"reward", "normalize"}:
        raise ModelError(f"{flag(name)} is for models. For records, name a column with --column ROLE=NAME.")
    columns: dict[str, str | None] = {}
    for text in recorded.column or ():
        role, sign, name = text.partition("=")
        if not sign:
            raise ModelError(f"--column is {text!r}. Write ROLE=NAME, such as state=condition.")
        columns[role.strip()] = name.strip() or None
    own = {name: value for name, value in given(recorded).items() if name != "column"}
    return am.Log(path, columns=columns, **keywords, **own)


def _lacks_probabilities(path: Path, reading: Reading) -> bool:
    """Return whether the file is a table of states or actions whose header names no probabilities or rates."""
    from anchormdp.formats.reading import Options
    from anchormdp.formats.records.reader import SUFFIXES
    from anchormdp.formats.tables import read_table
    from anchormdp.formats.tables.columns import Layout

    if path.suffix.lower() not in SUFFIXES:
        return False
    layout, weights = Layout((("state", "action", "cost", "reward"),), ("probability", "rate")), {"probability", "rate"}
    try:
        options = Options(encoding=reading.encoding or "utf-8", sheet=reading.sheet, max_bytes=reading.max_bytes)
        header = read_table(path.expanduser(), layout, options).header
    except ModelError:
        return False
    return not any(weights & {layout.role_of(name), layout.nearest_role(name)} for name in header)
