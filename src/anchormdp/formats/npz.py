"""Whole models and solutions, in the project's own versioned format. docs/formats.md describes it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from anchormdp.core.arrays import index_type
from anchormdp.core.criterion import Criterion
from anchormdp.core.labels import TupleLabels
from anchormdp.core.solution import Record, Solution
from anchormdp.core.space import Space
from anchormdp.formats.documents import read_document, write_document
from anchormdp.formats.reading import (
    Options,
    check_declared,
    check_pointers,
    check_range,
    check_states,
    damaged,
    open_zip,
)
from anchormdp.model.payments import Payments, by_name

if TYPE_CHECKING:
    from anchormdp.model.mdp import MDP

_AMOUNTS = ("reward", "duration", "reward_rate", "lump_rate")
_MODEL_DEFAULTS: dict[str, Any] = {"terminal_value": None, "must_end": False, "labels": [], "notes": []}
_MODEL_DEFAULTS |= {"objective": None, "costs": None}
_RESULTS = ("policy", "value", "lower", "upper", "bias")
_ACCOUNT = ("tol", "status", "method", "iterations", "samples", "delta", "evaluated", "notes")
_EXTRAS = ("columns", "details", "memory")
_OPTIONAL = ("starts", "loss_bound", "max_loss")  # a reader that lacks them sees a wider gap, which is still true


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    from anchormdp.kernels.rows import signed

    rows = {"indptr": signed(mdp.rows.indptr), "indices": signed(mdp.rows.indices), "data": mdp.rows.data}
    rest = {name: getattr(mdp, name) for name in ("duration", "minimize", "continuous", "averaged", "initial")}
    rest |= {"labels": [[name, states] for name, states in mdp.labels.items()], "notes": list(mdp.notes)}
    for name, amounts in vars(Payments.of(mdp.all_amounts)).items():
        rest[name] = amounts if amounts is None or mdp.measures else amounts[None]
    # A reader of version 1 would pass over these, and so solve another model.
    newer = {"terminal_value": rest.pop("terminal_value"), "must_end": mdp.must_end, "objective": mdp.objective}
    newer["costs"] = mdp.costs
    version = 2 if newer["terminal_value"] is not None or mdp.must_end or mdp.measures else 1
    write_document(file, "model", _space_entries(mdp.space) | rows | rest | (newer if version > 1 else {}), version)


def read_model(path: Path, options: Options) -> MDP:
    from anchormdp.formats.terminal import end_saved_model
    from anchormdp.model.assemble import checked
    from anchormdp.model.data import ModelData
    from anchormdp.model.dynamics import SparseDynamics
    from anchormdp.model.mdp import as_mdp
    from anchormdp.model.raw_rows import RawRows
    from anchormdp.model.transitions import checked_probabilities

    with open_zip(path, options) as archive:
        saved = _MODEL_DEFAULTS | read_document(archive, "model")
        space = _space(saved)
        _check_lengths(saved, _AMOUNTS, space.n_pairs)
        _check_lengths(saved, ["data"], len(saved["indices"]))
        check_pointers("indptr", saved["indptr"], space.n_pairs, len(saved["indices"]))
        check_range("indices", saved["indices"], space.n_states)
        if saved["initial"] is not None:
            check_range("initial", saved["initial"], space.n_states)
        raw = RawRows.of(saved["indptr"], saved["indices"], saved["data"])
        rows, rescaled = checked_probabilities(raw, space, options.normalize, space.describe)
        _check_annotations(saved, space)
        entries = {name: saved[name] for name in ("duration", "initial", "objective", "costs")}
        entries |= {name: bool(saved[name]) for name in ("minimize", "continuous", "averaged", "must_end")}
        labels, notes = dict(saved["labels"]), (*saved["notes"], *rescaled)
        data = ModelData(space=space, dynamics=SparseDynamics(rows), labels=labels, notes=notes, **entries)
        payments = Payments(*(saved[name] for name in ("reward", "reward_rate", "lump_rate", "terminal_value")))
        data = checked(data, payments, space.describe)
    return end_saved_model(as_mdp(data), options)


def _check_annotations(saved: dict[str, Any], space: Space) -> None:
    """Refuse a model's terminal amounts, labels or notes unless they fit its states."""
    _check_lengths(saved, ["terminal_value"], space.n_states)
    if any(values[~space.terminal].any() for values in by_name(saved["terminal_value"]).values()):
        raise damaged("it gives a terminal amount to a state that is not terminal")
    for name, states in saved["labels"]:
        check_range(f"label {name}", states, space.n_states)
    if not isinstance(saved["notes"], list) or not all(isinstance(note, str) for note in saved["notes"]):
        raise damaged("its notes are not a list of sentences")


def write_solution(solution: Solution, file: BinaryIO, suffix: str) -> None:
    entries, version = _solution_entries(solution), 1
    if solution.objective is not None or solution.measures:  # which a reader of version 1 would pass over
        # A measure shares the solution's policy, and its samples.
        shared = {"policy": None, "memory": None}
        measures = {name: _solution_entries(measure) | shared for name, measure in solution.measures.items()}
        entries, version = entries | {"objective": solution.objective, "measures": measures}, 2
    write_document(file, "solution", _space_entries(solution.space) | entries, version)


def _solution_entries(solution: Solution) -> dict[str, Any]:
    fields = {name: getattr(solution, name) for name in (*_RESULTS, *_ACCOUNT, *_EXTRAS, *_OPTIONAL)}
    return fields | {"criterion": asdict(solution.criterion), "history": [list(record) for record in solution.history]}


def read_solution(path: Path, options: Options) -> Solution:
    with open_zip(path, options) as archive:
        saved = read_document(archive, "solution")
        space = _space(saved)
        measures = {
            name: _solution(entries | {"policy": saved["policy"], "objective": {name: 1.0}}, space, {})
            for name, entries in saved.get("measures", {}).items()
        }
        return _solution(saved, space, measures)


def _solution(saved: dict[str, Any], space: Space, measures: dict[str, Solution]) -> Solution:
    for name in _RESULTS:
        if saved[name] is not None:
            check_declared(f"states for {name!r}", space.n_states, saved[name].shape[-1])
    check_range("policy", saved["policy"].ravel(), len(space.actions))
    if saved.get("starts") is not None:
        check_range("starts", saved["starts"], space.n_states)
    return Solution(
        space=space,
        criterion=Criterion(**saved["criterion"]),
        objective=saved.get("objective"),
        measures=measures,
        history=tuple(Record(*record) for record in saved["history"]),
        **{name: saved[name] for name in (*_RESULTS, *_ACCOUNT, *_EXTRAS)},
        **{name: saved[name] for name in _OPTIONAL if name in saved},
    )


def _space_entries(space: Space) -> dict[str, Any]:
    labels = {"states": _pack(space.states), "actions": _pack(space.actions)}
    return {"state_ptr": space.state_ptr, "action": space.action, **labels}


def _space(saved: dict[str, Any]) -> Space:
    state_ptr, action = saved["state_ptr"], saved["action"]
    states, actions = _unpack(saved["states"]), _unpack(saved["actions"])
    check_states(len(states))
    check_pointers("state_ptr", state_ptr, len(states), len(action))
    check_range("action", action, min(len(actions), 2**31))
    rising = np.append(False, np.diff(action.astype(np.int64)) > 0)
    if (state_ptr[1:] == state_ptr[:-1]).any() or not np.delete(rising, state_ptr[:-1]).all():
        raise damaged("a state has no actions, or has them out of order")
    return Space(state_ptr.astype(index_type(len(action))), action.astype(np.int32), states, actions)


def _pack(labels: Sequence[Hashable]) -> Any:
    if isinstance(labels, TupleLabels):
        return {"parts": labels.parts, "fields": list(labels.fields)}
    return labels if isinstance(labels, range) else list(labels)


def _unpack(packed: Any) -> Sequence[Hashable]:
    if isinstance(packed, range):
        return packed
    if isinstance(packed, dict):
        parts, fields = packed["parts"], packed["fields"]
        if parts.ndim != 2 or parts.dtype.kind not in "iu" or len(fields) not in (0, parts.shape[1]):
            raise damaged("its tuple labels are not a table of whole numbers")
        return TupleLabels(parts, fields)
    if len(set(packed)) < len(packed):
        raise damaged("it has a label twice")
    return tuple(packed)


def _check_lengths(saved: dict[str, Any], names: Sequence[str], length: int) -> None:
    for name in names:
        if isinstance(saved[name], dict) and (name in ("data", "duration") or set(map(type, saved[name])) != {str}):
            raise damaged(f"{name!r} is not a mapping from the names of measures")
        if any(np.shape(part) != (length,) or part.dtype != np.float64 for part in by_name(saved[name]).values()):
            raise damaged(f"{name!r} is not a list of {length:,} real numbers")
