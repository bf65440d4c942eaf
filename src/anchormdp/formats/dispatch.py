"""The public verbs, which choose a format by the file's suffix."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.files import PathLike, atomic_write
from anchormdp.formats.reading import Options, reading

if TYPE_CHECKING:
    from anchormdp.core.solution import Solution
    from anchormdp.core.space import Space
    from anchormdp.model.mdp import MDP

_TABLES = dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx", ".parquet"), "tables.transitions")
_MODELS = _TABLES | {".npz": "npz", ".drn": "checkers.drn", ".umb": "checkers.umb"}
_MODEL_READERS = _MODELS | {".tra": "checkers.explicit", ".pexp": "checkers.explicit"}
_WRITERS = {
    "model": _MODELS,
    "solution": dict.fromkeys((*_TABLES, ".json"), "policies") | {".npz": "npz"},
}


def load(
    source: PathLike | Any,
    *,
    reward: str | int | None = None,
    minimize: bool | None = None,
    normalize: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    max_bytes: int | None = None,
) -> MDP:
    """Read a model from a file, or from a pandas or Polars transition table.

    `reward` chooses a reward structure or a table's column. `minimize` says whether the amounts are costs, where the
    file does not or is to be overruled. `normalize` scales rows that do not sum to 1. `encoding` and `decimal`
    ("." or ",") describe a text table, and `sheet` names a worksheet. `max_bytes` is the most that an archive may
    unpack to.
    """
    options = Options(reward, minimize, normalize, encoding, decimal, sheet, max_bytes)
    if not isinstance(source, str | os.PathLike):
        return _module("tables.transitions").read_model(source, options)
    path = Path(source).expanduser()
    with reading(path):
        return _module(_choose(path, _MODEL_READERS, "Models are read from")).read_model(path, options)


def load_solution(path: PathLike, *, max_bytes: int | None = None) -> Solution:
    """Read a solution that `save` wrote to an .npz file."""
    path = Path(path).expanduser()
    with reading(path):
        module = _choose(path, {".npz": "npz"}, "A whole solution is read from")
        return _module(module).read_solution(path, Options(max_bytes=max_bytes))


def load_policy(path: PathLike, space: Space, **options: Any) -> dict[Hashable, dict[Hashable, float]]:
    """Read a policy, as the probability of each action in each state, by the labels of `space`.

    The file is a saved solution, or a table with the columns state, action and, optionally, probability.
    `options` are `encoding`, `decimal`, `sheet` and `max_bytes`, as in `load`.
    """
    path = Path(path).expanduser()
    with reading(path):
        _choose(path, _WRITERS["solution"], "Policies are read from")
        return _module("policies").read_policy(path, space, Options(**options))


def save(item: MDP | Solution, path: PathLike) -> None:
    """Write a model or a solution, atomically, in the format that the suffix names."""
    from anchormdp.core.solution import Solution
    from anchormdp.model.mdp import MDP

    if not isinstance(item, MDP | Solution):
        raise ModelError(f"save takes a model or a solution, and then a path. It was given a {type(item).__name__}.")
    kind: Literal["model", "solution"] = "model" if isinstance(item, MDP) else "solution"
    path = Path(path).expanduser()
    write = getattr(_module(_writer(path, kind)), f"write_{kind}")
    with atomic_write(path) as file:
        write(item, file, path.suffix.lower())


def check_output(path: PathLike, kind: Literal["model", "solution"] = "solution") -> None:
    """Raise ModelError now if `save` could not write to `path` later. Imports nothing heavy."""
    path = Path(path).expanduser()
    _writer(path, kind)
    if path.is_dir():
        raise ModelError(f"{path} is a folder. Give the name of a file.")
    folder = path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        fault = "is not writable" if folder.is_dir() else "does not exist"
        raise ModelError(f"Cannot write {path}: the folder {folder} {fault}. Choose another.")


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
