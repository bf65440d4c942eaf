"""A solution as a data frame, and as plain data for JSON."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.grid import state_parts
from anchormdp.core.labels import TupleLabels

if TYPE_CHECKING:
    import polars as pl

    from anchormdp.core.solution import Solution


def per_state(solution: Solution) -> dict[str, np.ndarray]:
    """The numeric columns of the policy table."""
    bias = {} if solution.bias is None else {"bias": solution.bias}
    return {"value": solution.value, "lower": solution.lower, "upper": solution.upper, **bias, **solution.columns}


def random_choices(solution: Solution) -> tuple[Ints, Ints, Floats] | None:
    """The state, action and probability of each choice that a random policy makes. None for any other policy."""
    weights = solution.details.get("pair_probabilities")
    if weights is None or solution.policy.ndim != 1:
        return None
    pairs = np.flatnonzero(weights)
    return solution.space.state[pairs], solution.space.action[pairs], weights[pairs]


def to_frame(solution: Solution) -> pl.DataFrame:
    import polars as pl

    policy, n_states = solution.policy.ravel(), len(solution.states)
    numbers = {name: pl.Series(array.ravel()[: policy.size]) for name, array in per_state(solution).items()}
    states = {"state": label_series(solution.states)}
    for name, part in state_parts(solution.states).items():
        states[f"state_{name}" if name in {"step", "state", "action", "probability", *numbers} else name] = (
            label_series(part)
        )
    if solution.policy.ndim == 2:
        step, state = np.divmod(np.arange(policy.size), n_states)
        states = {"step": pl.Series(step)} | {name: series.gather(state) for name, series in states.items()}
        numbers = {name: series.extend_constant(None, policy.size - len(series)) for name, series in numbers.items()}
    elif choices := random_choices(solution):
        state, policy, weights = choices
        states = {name: series.gather(state) for name, series in states.items()}
        numbers = {"probability": pl.Series(weights)} | {name: series.gather(state) for name, series in numbers.items()}
    return pl.DataFrame(states | {"action": labels_at(solution.actions, policy)} | numbers)


def label_series(labels: Sequence[Hashable]) -> pl.Series:
    """Labels as one column: numbers if all are integers or all are floats, and otherwise text."""
    import polars as pl

    if isinstance(labels, range):
        return pl.Series(np.arange(labels.start, labels.stop, labels.step))
    if isinstance(labels, TupleLabels):
        template = str(labels.label(["{}"] * labels.parts.shape[1])).replace("'", "")
        return pl.select(pl.format(template, *(pl.lit(pl.Series(part)) for part in labels.parts.T))).to_series()
    values = list(labels)
    kinds = set(map(type, values))
    for family, dtype in (((int, np.integer), np.int64), ((float, np.floating), np.float64)):
        if all(issubclass(kind, family) and kind is not bool for kind in kinds):
            with suppress(OverflowError):  # integers past 64 bits stay exact, as text
                return pl.Series(np.array(values, dtype))
    return pl.Series(values if kinds == {str} else list(map(str, values)), dtype=pl.String)


def labels_at(labels: Sequence[Hashable], numbers: Ints) -> pl.Series:
    """The label of each number, as a column."""
    import polars as pl

    if isinstance(labels, range):
        return pl.Series(labels.start + labels.step * numbers.astype(np.int64))
    return label_series(labels).gather(numbers)


def labelled_choices(solution: Solution) -> list[tuple[Hashable, Hashable, float]]:
    """The `random_choices`, by label and one by one."""
    rows = zip(*(part.tolist() for part in random_choices(solution) or ()), strict=True)
    return [(solution.states[state], solution.actions[action], weight) for state, action, weight in rows]


def to_dict(solution: Solution) -> dict[str, Any]:
    used, places = np.unique(solution.policy, return_inverse=True)
    labels = np.fromiter((plain(solution.actions[number]) for number in used.tolist()), object, len(used))
    fields = ("policy", "states", "value", "lower", "upper", "bias", "gap", "tol", "delta", "converged", "status")
    rest = ("evaluated", "method", "iterations", "samples", "notes", "columns")
    return {
        "criterion": {"kind": solution.criterion.kind, **asdict(solution.criterion)},
        "action": labels[places].tolist(),
        **({"choices": plain(choices)} if (choices := labelled_choices(solution)) else {}),
        **{name: plain(getattr(solution, name)) for name in (*fields, *rest)},
        "details": {name: plain(entry) for name, entry in solution.details.items() if np.ndim(entry) == 0},
        "history": [plain(record._asdict()) for record in solution.history],
    }


def plain(entry: Any) -> Any:
    """What JSON can hold: lists for arrays and tuples, null for what is not finite, and text for other objects."""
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
