"""A policy as a table or as JSON."""

from __future__ import annotations

import ast
import json
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.export import labelled_choices
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.formats.reading import Options, library_errors

_LONGEST_LITERAL = 1000
_PER_STEP = "It has a policy per step of a finite horizon. Give a table with one step's actions."


def write_solution(solution: Solution, file: BinaryIO, suffix: str) -> None:
    if suffix == ".json":
        file.write(json.dumps(solution.to_dict(), allow_nan=False).encode() + b"\n")
    else:
        from anchormdp.formats.tables import write_table

        write_table(solution.to_frame(), file, suffix)


def read_policy(path: Path, space: Space, options: Options) -> dict[Hashable, dict[Hashable, float]]:
    rows = {".npz": _from_solution, ".json": _from_json}.get(path.suffix.lower(), _from_table)(path, options)
    states = _Labels("state", space.states)
    actions = _Labels("action", [space.actions[number] for number in np.unique(space.action).tolist()])
    policy: dict[Hashable, dict[Hashable, float]] = {}
    for row, (state, action) in enumerate(zip(rows.states, rows.actions, strict=True)):
        try:
            state, action = states.find(state), actions.find(action)
            choices = policy.setdefault(state, {})
            if action in choices or (choices and rows.probabilities is None):
                raise ModelError(f"state {state!r} comes again. Give it one row, or one per action with a probability.")
        except ModelError as error:
            raise ModelError(f"On {rows.locate(row)}, {error}") from None
        choices[action] = 1.0 if rows.probabilities is None else rows.probabilities[row]
    return policy


class _Rows(NamedTuple):
    states: Iterable[Hashable]
    actions: Iterable[Hashable]
    probabilities: Sequence[float] | None = None
    locate: Callable[[int], str] = "entry {}".format


class _Labels:
    """Finds the model's label for what a file holds: the label itself, or its text."""

    def __init__(self, kind: str, labels: Sequence[Hashable]) -> None:
        self.kind, self.labels = kind, {label: label for label in labels}

    @cached_property
    def by_text(self) -> dict[str, Hashable]:
        return {_text(label): label for label in self.labels}

    def find(self, given: Hashable) -> Hashable:
        if given in self.labels:
            return self.labels[given]
        if (text := _text(given)) in self.by_text:
            return self.by_text[text]
        with suppress(ValueError, SyntaxError, TypeError, KeyError, RecursionError):
            if len(text) <= _LONGEST_LITERAL:
                return self.labels[_as_label(ast.literal_eval(text))]  # such as (0,1) or 2.0; it runs nothing
        raise ModelError(f"the model has no {self.kind} {given!r}.{did_you_mean(given, self.labels)}")


def _text(label: Hashable) -> str:
    return unicodedata.normalize("NFC", str(label).strip())


def _as_label(entry: Any) -> Any:
    return tuple(map(_as_label, entry)) if isinstance(entry, list) else entry


def _from_solution(path: Path, options: Options) -> _Rows:
    from anchormdp.formats.npz import read_solution

    solution = read_solution(path, options)
    if solution.policy.ndim != 1:
        raise ModelError(_PER_STEP)
    if choices := labelled_choices(solution):
        return _from_choices(choices)
    return _Rows(solution.states, [solution.actions[number] for number in solution.policy.tolist()])


def _from_choices(choices: Iterable[tuple[Hashable, Hashable, float]]) -> _Rows:
    weights = {(state, action): float(weight) for state, action, weight in choices}
    return _Rows((state for state, _ in weights), (action for _, action in weights), list(weights.values()))


def _from_json(path: Path, options: Options) -> _Rows:
    with library_errors(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        saved = json.loads(path.read_bytes())
        if "states" not in saved or "action" not in saved:
            raise ModelError("It lacks the lists 'states' and 'action' of a saved solution. Give one, or a table.")
        if saved.get("criterion", {}).get("horizon"):
            raise ModelError(_PER_STEP)
        if "choices" in saved:
            return _from_choices(_as_label(saved["choices"]))
        rows = dict(zip(_as_label(saved["states"]), _as_label(saved["action"]), strict=True))
        hash(tuple(rows.values()))
        return _Rows(rows.keys(), rows.values())


def _from_table(path: Path, options: Options) -> _Rows:
    from anchormdp.formats.tables import read_table
    from anchormdp.formats.tables.columns import Layout
    from anchormdp.formats.tables.numbers import read_numbers

    table = read_table(path, Layout([["state"], ["action"]], ["probability"]), options)
    states, actions = (table.labels(table.filled(role)) for role in ("state", "action"))
    if "probability" not in table:
        return _Rows(states, actions, None, table.locate)
    probabilities = read_numbers(table, ["probability"], options.decimal)["probability"]
    return _Rows(states, actions, probabilities.tolist(), table.locate)
