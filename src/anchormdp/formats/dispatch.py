"""`load`, `load_solution` and `save`, which choose a format by the file's suffix."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.files import PathLike, atomic_write
from anchormdp.core.wording import kind_of
from anchormdp.formats.reading import Options, reading, unpacked_name

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from anchormdp.core.policy_tables import PolicyTable, Rule
    from anchormdp.core.solution import Solution
    from anchormdp.core.space import Space
    from anchormdp.model.mdp import MDP
    from anchormdp.model.terminal import TerminalStates

_TABLES = dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx", ".parquet"), "tables.transitions")
_CHECKERS = {".drn": "checkers.drn", ".umb": "checkers.umb", ".tra": "checkers.explicit", ".pexp": "checkers.explicit"}
_MODEL_READERS = _TABLES | {".npz": "npz"} | _CHECKERS
_WRITERS = {
    "model": {suffix: module for suffix, module in _MODEL_READERS.items() if module != "checkers.explicit"},
    "solution": dict.fromkeys((*_TABLES, ".json"), "policies") | {".npz": "npz"},
}


def load(
    source: PathLike | pl.DataFrame | pl.LazyFrame | pd.DataFrame,
    *,
    reward: str | int | None = None,
    terminal: TerminalStates | None = None,
    minimize: bool | None = None,
    normalize: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    max_bytes: int | None = None,
) -> MDP:
    """Return the model in a file, or in a pandas or Polars transition table.

    Parameters
    ----------
    source
        A data frame, or a path whose suffix names the format: a table (.csv, .tsv, .txt, .xlsx, .parquet), a saved
        model (.npz), or a model checker's file (.drn, .umb, .tra, .pexp).
    reward
        The reward structure, by name or number, or the table's column of amounts, that is the objective. The file's
        others are kept as measures.
    terminal
        Where a run ends: a label of the file such as "goal", a list of labels or states, a test for states, or a
        mapping to what each is worth. Beside such amounts, the file's own rewards count only if `reward` names them, so
        `{"goal": 1}` gives the chance of reaching the goal.
    minimize
        Whether the amounts are costs, where the file does not say or is to be overruled.
    normalize
        Whether to divide each row of probabilities by its sum.
    encoding, decimal
        A text table's encoding, and its decimal mark ("." or ",") where the cells leave that open.
    sheet
        The worksheet to read, where several hold a table.
    max_bytes
        The most that a compressed file may unpack to. By default, 200 times its size, from 512 MiB up to 64 GiB.

    Returns
    -------
    MDP
        The checked model.

    Examples
    --------
    >>> import anchormdp as am
    >>> import polars as pl
    >>> table = {"state": ["up", "down"], "next_state": ["down", "up"], "probability": [1, 1], "cost": [0, 5]}
    >>> am.load(pl.DataFrame(table)).states
    ('up', 'down')
    """
    options = Options(reward, minimize, normalize, encoding, decimal, sheet, max_bytes, terminal)
    if not isinstance(source, str | os.PathLike):
        return _module("tables.transitions").read_model(source, options)
    path = Path(source).expanduser()
    with reading(path):
        inner = unpacked_name(path)  # only the checkers' files may be compressed
        reader = _choose(inner if inner.suffix.lower() in _CHECKERS else path, _MODEL_READERS, "Models are read from")
        return _module(reader).read_model(path, options)


def load_solution(path: PathLike, *, max_bytes: int | None = None) -> Solution:
    """Return the solution that `save` wrote to an .npz file.

    Parameters
    ----------
    path
        The file.
    max_bytes
        The most that a compressed file may unpack to. By default, 200 times its size, from 512 MiB up to 64 GiB.

    Returns
    -------
    Solution
        The whole solution, with any samples that `learn` can resume from.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.save(am.solve(am.gallery.forest()), "best.npz")
    >>> am.load_solution("best.npz").action(0)
    'wait'
    """
    path = Path(path).expanduser()
    with reading(path):
        module = _choose(path, {".npz": "npz"}, "A whole solution is read from")
        return _module(module).read_solution(path, Options(max_bytes=max_bytes))


def load_policy(
    path: PathLike,
    space: Space | None,
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    max_bytes: int | None = None,
) -> Rule | list[Rule] | PolicyTable:
    """Read a policy, as the probability of each action in each state, by the labels of `space`.

    The file is a saved solution, or a table with the columns state, action and, optionally, probability and step.
    A plan by step comes as a list with a rule per step. Without a `space`, the rows are returned as they are.
    The other arguments are those of `load`.
    """
    path = Path(path).expanduser()
    with reading(path):
        _choose(path, _WRITERS["solution"], "Policies are read from")
        options = Options(encoding=encoding, decimal=decimal, sheet=sheet, max_bytes=max_bytes)
        return _module("policies").read_policy(path, space, options)


def save(item: MDP | Solution, path: PathLike) -> None:
    """Write a model or a solution to a file, atomically.

    Parameters
    ----------
    item
        The model or solution.
    path
        The file, whose suffix names the format. An .npz file keeps everything. A table (.csv, .tsv, .txt, .xlsx,
        .parquet) holds transitions or a policy; .json a solution; .drn and .umb a model.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.save(am.gallery.forest(), "forest.csv")
    >>> am.load("forest.csv").n_states
    3
    """
    from anchormdp.core.solution import Solution
    from anchormdp.model.mdp import MDP

    if not isinstance(item, MDP | Solution):
        raise ModelError(f"save takes a model or a solution, and then a path. It was given {kind_of(item)}.")
    kind = "model" if isinstance(item, MDP) else "solution"
    if isinstance(item, Solution):
        item.to_policy()  # refuses an unfinished plan
    path = Path(path).expanduser()
    write = getattr(_module(_writer(path, kind)), f"write_{kind}")
    with atomic_write(path) as file:
        write(item, file, path.suffix.lower())


def check_output(path: PathLike, kind: Literal["model", "solution"] = "solution") -> None:
    """Raise ModelError now if `save` could not write to `path` later. Imports nothing heavy."""
    _writer(Path(path), kind)
    check_writable(Path(path))


def check_writable(path: Path) -> None:
    """Raise ModelError unless a file can be written at `path`."""
    whole = path.expanduser().resolve()
    if whole.exists() and not whole.is_file():
        raise ModelError(f"{path} is a folder or a device. Give the name of a file.")
    if not whole.parent.is_dir():
        raise ModelError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if not os.access(whole.parent, os.W_OK):
        raise ModelError(f"Cannot write {path}: the folder {whole.parent} is not writable.")


def _writer(path: Path, kind: str) -> str:
    return _choose(path, _WRITERS[kind], f"A {kind} is saved as")


def _choose(path: Path, modules: Mapping[str, str], purpose: str) -> str:
    suffix = path.suffix.lower()
    if suffix not in modules:
        found = f"the suffix {suffix!r}" if suffix else "no suffix"
        raise ModelError(f"{purpose} {', '.join(modules)}, but this name has {found}.{did_you_mean(suffix, modules)}")
    return modules[suffix]


def _module(name: str) -> Any:
    return import_module(f"anchormdp.formats.{name}")
