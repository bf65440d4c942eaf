"""A system's history of outcomes on the command line."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import anchormdp as am
from anchormdp.cli.options import Observed, Reading
from anchormdp.core.errors import ModelError

if TYPE_CHECKING:
    from anchormdp.model.system.observations import History


def check_history_options(file: Path, observed: Observed) -> None:
    """Refuse options that cannot give a history, before any file is read."""
    if not (observed.history and observed.outcome):
        raise ModelError("A history needs both --history PATH, its table, and --outcome COLUMN, its column.")
    if file.suffix.lower() != ".py":
        raise ModelError(f"--history needs rules, and {file} is no Python file. Give one that defines `system`.")


def with_history(file: Path, names: Mapping[str, object], observed: Observed, reading: Reading) -> History:
    """Return the system among the `names` that a Python file defines, with the history that the options name."""
    from anchormdp.formats.reading import Options
    from anchormdp.formats.tables.histories import read_history

    system = names.get("system")
    assert observed.history and observed.outcome
    if not isinstance(system, am.System):
        raise ModelError(
            f"--history needs rules, and {file} has none. Assign system = am.System(...) at its top level."
        )
    if observed.context is None and system.table.contexts is not None:
        raise ModelError("Each of this system's contexts has its own law. Name their column with --context COLUMN.")
    options = Options(encoding=reading.encoding or "utf-8", decimal=reading.decimal, sheet=reading.sheet)
    return read_history(system, observed.history.expanduser(), observed.outcome, observed.context, options)
