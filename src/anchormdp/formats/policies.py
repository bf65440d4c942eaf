"""A policy as a table or as JSON."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, BinaryIO

from anchormdp.core.errors import ModelError
from anchormdp.core.labels import as_label
from anchormdp.core.policy_tables import PolicyTable, Rule
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.formats.reading import Options, library_errors
from anchormdp.presentation.export import to_json


def write_solution(solution: Solution, file: BinaryIO, suffix: str) -> None:
    if suffix == ".json":
        file.write(to_json(solution).encode() + b"\n")
    else:
        from anchormdp.formats.tables import write_table

        write_table(solution.to_frame(), file, suffix)


def read_policy(path: Path, space: Space | None, options: Options) -> Rule | list[Rule] | PolicyTable:
    """Return the probability of each action by state, in the labels of `space`; a list of those for a plan by step."""
    table = {".npz": _from_solution, ".json": _from_json}.get(path.suffix.lower(), _from_table)(path, options)
    return table if space is None else table.rules(space)


def _from_solution(path: Path, options: Options) -> PolicyTable:
    from anchormdp.formats.npz import read_solution

    policy = read_solution(path, options).to_policy()
    steps, states, actions, probabilities = (column.tolist() for column in policy.choices())
    states, actions = [policy.states[state] for state in states], [policy.actions[action] for action in actions]
    return PolicyTable(states, actions, probabilities, None if policy.steps is None else steps, "entry {}".format)


def _from_json(path: Path, options: Options) -> PolicyTable:
    with library_errors(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        saved = json.loads(path.read_bytes())
        if "states" not in saved or "action" not in saved:
            raise ModelError("It lacks the lists 'states' and 'action' of a saved solution. Give one, or a table.")
        plan = bool(saved.get("criterion", {}).get("horizon"))
        if plan and saved.get("gap", 0) is None and saved.get("delta") is None:
            raise ModelError("It holds no plan: its run ended before the first step. Solve again, and let it finish.")
        given = as_label(saved.get("choices", saved["action"]))
        by_step: Any = given if plan else [given]
        if "choices" not in saved:
            states = as_label(saved["states"])
            by_step = [[(*choice, 1.0) for choice in zip(states, actions, strict=True)] for actions in by_step]
        rows = [(state, action, float(p), step) for step, rule in enumerate(by_step) for state, action, p in rule]
        hash(tuple(rows))  # an object in the place of a label is no label
        states, actions, probabilities, steps = zip(*rows, strict=True)
        return PolicyTable(states, actions, probabilities, steps if plan else None, "entry {}".format)


def _from_table(path: Path, options: Options) -> PolicyTable:
    from anchormdp.formats.tables import read_table
    from anchormdp.formats.tables.columns import Layout
    from anchormdp.formats.tables.numbers import read_numbers

    table = read_table(path, Layout([["state"], ["action"]], ["probability", "step"]), options)
    states, actions = (list(table.labels(table.filled(role))) for role in ("state", "action"))
    roles = [role for role in ("probability", "step") if role in table]
    numbers = {role: read_numbers(table, [role], options.decimal)[role].tolist() for role in roles}
    return PolicyTable(states, actions, numbers.get("probability"), numbers.get("step"), table.locate)
