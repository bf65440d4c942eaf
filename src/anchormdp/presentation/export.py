"""A solution as plain data for JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.labels import TupleLabels
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.presentation.limits import limit_entries
from anchormdp.presentation.measures import measure_entries

_MANY_NUMBERS = 50_000  # in each of a solution's vectors, from which they repay the import of Polars


def per_state(solution: Solution) -> dict[str, np.ndarray]:
    """Return the numeric columns of the policy table."""
    bias = {} if solution.bias is None else {"bias": solution.bias}
    return {"value": solution.value, "lower": solution.lower, "upper": solution.upper, **bias, **solution.columns}


def to_dict(solution: Solution) -> dict[str, Any]:
    """Return the JSON object of docs/command-line.md."""
    return _opening(solution) | plain(_figures(solution))


def to_json(solution: Solution, **more: object) -> str:
    """Return `to_dict(solution)`, and any more entries, as JSON. On a large model this is several times faster."""
    return f"{json.dumps(_opening(solution))[:-1]}, {_json(_figures(solution) | more)[1:]}"


def _opening(solution: Solution) -> dict[str, Any]:
    """Return the criterion and the policy, as plain data."""
    policy = _policy_entries(solution.to_policy()) if solution.has_policy else {"action": None, "policy": None}
    return {"criterion": {"kind": solution.criterion.kind, **asdict(solution.criterion)}, **policy}


def _figures(solution: Solution) -> dict[str, Any]:
    """Return the other entries, with their arrays as they are."""
    fields = ("states", "value", "lower", "upper", "bias", "gap", "tol", "loss", "max_loss", "starts", "delta")
    rest = ("converged", "status", "evaluated", "method", "iterations", "samples", "notes", "columns")
    data = {name: getattr(solution, name) for name in (*fields, *rest)} | measure_entries(solution)
    data |= limit_entries(solution)
    data["details"] = {name: entry for name, entry in solution.details.items() if np.ndim(entry) == 0}
    data["history"] = [record._asdict() for record in solution.history]
    if (by_step := solution.by_step) is not None:
        data["by_step"] = by_step._asdict()
    if (infinite := np.isinf(solution.value)).any():  # null alone would not tell a dead end from an open bound
        data["infinite"] = [[state, str(solution.value[state])] for state in np.flatnonzero(infinite).tolist()]
    return data


def _json(entry: object) -> str:
    """Return `plain(entry)` as JSON. Polars writes long lists of doubles, in a fraction of the time."""
    if isinstance(entry, Mapping):
        return "{" + ", ".join(f"{json.dumps(str(name))}: {_json(part)}" for name, part in entry.items()) + "}"
    if isinstance(entry, np.ndarray) and entry.dtype == float and entry.ndim == 1 and len(entry) >= _MANY_NUMBERS:
        with suppress(ModelError):  # in a forked process, where Polars would hang
            check_polars_usable()
            import polars as pl

            numbers = pl.Series(np.where(np.isfinite(entry), entry, np.nan), nan_to_null=True)
            return f"[{numbers.cast(pl.String).fill_null('null').str.join(', ').item()}]"
    return json.dumps(plain(entry))


def _policy_entries(policy: Policy) -> dict[str, Any]:
    used, places = np.unique(policy.numbers, return_inverse=True)
    labels = np.fromiter((plain(policy.actions[number]) for number in used.tolist()), object, len(used))
    entries = {"action": labels[places].tolist(), "policy": policy.numbers.tolist()}
    if policy.is_random:
        rows = zip(*(part.tolist() for part in policy.choices()), strict=True)
        by_step: list[list[Any]] = [[] for _ in range(policy.steps or 1)]
        for step, state, action, weight in rows:
            by_step[step].append([plain(policy.states[state]), plain(policy.actions[action]), weight])
        entries["choices"] = by_step[0] if policy.steps is None else by_step
    return entries


def plain(entry: object) -> Any:
    """Return what JSON can hold: lists for arrays and tuples, None for what is not finite, and text for the rest."""
    if entry is None or isinstance(entry, int | str):
        return entry
    if isinstance(entry, float):
        return float(entry) if math.isfinite(entry) else None
    if isinstance(entry, np.ndarray | np.generic):
        if entry.dtype.kind == "f" and not np.isfinite(entry).all():
            return np.where(np.isfinite(entry), entry, np.array(None)).tolist()
        return entry.tolist() if entry.dtype.kind in "biufU" else plain(entry.tolist())
    if isinstance(entry, range):
        return list(entry)
    if isinstance(entry, TupleLabels):
        return entry.parts.tolist()
    if isinstance(entry, Mapping):
        return {str(name): plain(part) for name, part in entry.items()}
    if isinstance(entry, Sequence) and not isinstance(entry, bytes):
        return list(map(plain, entry))
    return str(entry)
