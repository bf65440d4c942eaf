"""Whole models and solutions, in the project's own versioned format. docs/formats.md describes it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from anchormdp.core.criterion import Criterion
from anchormdp.core.solution import Record, Solution
from anchormdp.core.space import Space
from anchormdp.formats.archives import open_zip
from anchormdp.formats.documents import read_document, write_document
from anchormdp.formats.reading import Options, check_declared, check_pointers, check_range, damaged

if TYPE_CHECKING:
    from anchormdp.model.mdp import MDP

_AMOUNTS = ("reward", "duration", "reward_rate")
_RESULTS = ("policy", "value", "lower", "upper", "bias")
_ACCOUNT = ("tol", "status", "method", "iterations", "samples", "delta", "evaluated", "notes")
_EXTRAS = ("columns", "details", "memory")


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    from anchormdp.kernels.rows import signed

    rows = {"indptr": signed(mdp.rows.indptr), "indices": signed(mdp.rows.indices), "data": mdp.rows.data}
    rest = {name: getattr(mdp, name) for name in (*_AMOUNTS, "minimize", "continuous", "initial")}
    write_document(file, "model", _space_entries(mdp.space) | rows | rest)


def read_model(path: Path, options: Options) -> MDP:
    from anchormdp.model.assemble import assemble

    options.choose_reward([])
    with open_zip(path, options) as archive:
        saved = read_document(archive, "model")
        space = _space(saved)
        _check_lengths(saved, _AMOUNTS, space.n_pairs)
        _check_lengths(saved, ["data"], len(saved["indices"]))
        check_pointers("indptr", saved["indptr"], space.n_pairs, len(saved["indices"]))
        check_range("indices", saved["indices"], space.n_states)
        if saved["initial"] is not None:
            check_range("initial", saved["initial"], space.n_states)
        mdp = assemble(
            state=space.state,
            action=space.action,
            states=space.states,
            actions=space.actions,
            minimize=options.costs(bool(saved["minimize"])),
            normalize=options.normalize,
            **{name: saved[name] for name in ("indptr", "indices", "data", "initial", *_AMOUNTS)},
        )
        return replace(mdp, continuous=bool(saved["continuous"]))


def write_solution(solution: Solution, file: BinaryIO, suffix: str) -> None:
    fields = {name: getattr(solution, name) for name in (*_RESULTS, *_ACCOUNT, *_EXTRAS)}
    rest = {"criterion": asdict(solution.criterion), "history": [list(record) for record in solution.history]}
    write_document(file, "solution", _space_entries(solution.space) | fields | rest)


def read_solution(path: Path, options: Options) -> Solution:
    with open_zip(path, options) as archive:
        saved = read_document(archive, "solution")
        space = _space(saved)
        for name in _RESULTS:
            if saved[name] is not None:
                check_declared(f"states for {name!r}", space.n_states, saved[name].shape[-1])
        check_range("policy", saved["policy"].ravel(), len(space.actions))
        return Solution(
            space=space,
            criterion=Criterion(**saved["criterion"]),
            history=tuple(Record(*record) for record in saved["history"]),
            **{name: saved[name] for name in (*_RESULTS, *_ACCOUNT, *_EXTRAS)},
        )


def _space_entries(space: Space) -> dict[str, Any]:
    labels = {"states": _pack(space.states), "actions": _pack(space.actions)}
    return {"state_ptr": space.state_ptr, "action": space.action, **labels}


def _space(saved: dict[str, Any]) -> Space:
    space = Space(saved["state_ptr"], saved["action"], _unpack(saved["states"]), _unpack(saved["actions"]))
    check_pointers("state_ptr", space.state_ptr, len(space.states), space.n_pairs)
    check_range("action", space.action, len(space.actions))
    return space


def _pack(labels: Sequence[Hashable]) -> Any:
    return labels if isinstance(labels, range) else list(labels)


def _unpack(packed: Any) -> Sequence[Hashable]:
    if isinstance(packed, range):
        return packed
    if len(set(packed)) < len(packed):
        raise damaged("it has a label twice")
    return tuple(packed)


def _check_lengths(saved: dict[str, Any], names: Sequence[str], length: int) -> None:
    for name in names:
        if saved[name] is not None and (np.shape(saved[name]) != (length,) or saved[name].dtype.kind != "f"):
            raise damaged(f"{name!r} is not a list of {length:,} real numbers")
