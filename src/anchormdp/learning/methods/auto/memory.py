"""The learner's evidence and state as named arrays, which is how checkpoints and solutions keep them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from anchormdp.core.arrays import Flags
from anchormdp.learning.certificate.betting import BettingSequence, WeightedSums
from anchormdp.learning.certificate.counts import Moments, TransitionCounts, transition_keys
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.certificate.side import Side
from anchormdp.learning.methods.auto.state import LearnerState
from anchormdp.learning.methods.task import Task

Memory = dict[str, np.ndarray]
_Record = TypeVar("_Record")

_FORMAT_1 = (  # the names that the learner's arrays began with there
    *("keys", "counts", "reward", "scatter", "optimist_", "pessimist_"),
    *("pairs", "lower", "upper", "vectors", "blame", "noise", "floor", "stuck", "epoch_start"),
)


def save(memory: Memory, evidence: Evidence, state: LearnerState) -> None:
    """Replace the learner's entries of `memory`."""
    save_counts(memory, evidence.counts)
    memory.update(_flat("sides", evidence.sides) | _flat("state", state))


def save_counts(memory: Memory, counts: TransitionCounts) -> None:
    """Replace the learner's entries of `memory` with the counts alone."""
    for name in [name for name in memory if name.startswith(("sides.", "state.", *_FORMAT_1))]:
        del memory[name]
    memory.update(_flat("counts", counts))


def restore(task: Task, needed: Flags, intervals: int) -> tuple[Evidence, LearnerState]:
    """Return the evidence and the state that the task's memory holds, or those of a new run."""
    declared, memory = task.sampler.declared, task.memory
    evidence = Evidence.empty(declared, task.criterion, task.delta, needed, intervals)
    evidence, state = (
        replace(evidence, counts=restore_counts(memory, declared)),
        LearnerState.empty(declared.space, intervals),
    )
    if "state.gap" in memory:
        sides = tuple(_record(Side, f"sides.{number}", memory) for number in range(2 * intervals))
        return replace(evidence, sides=sides), _record(LearnerState, "state", memory)
    if "optimist_total" in memory:
        evidence = replace(
            evidence, sides=(_first_side(memory, "optimist", 1.0), _first_side(memory, "pessimist", -1.0))
        )
    return evidence, state


def restore_counts(memory: Mapping[str, np.ndarray], declared: Declarations) -> TransitionCounts:
    """Return the counts that `memory` holds, in either format; empty ones if it has none."""
    if "counts.keys" in memory:
        return _record(TransitionCounts, "counts", memory)
    empty = TransitionCounts.empty(declared)
    if "keys" not in memory:
        return empty
    keys = transition_keys(*np.divmod(memory["keys"], declared.space.n_states))
    counts = TransitionCounts(keys, memory["counts"], Moments(memory["reward"], memory["scatter"]), empty.duration)
    return counts.grown(declared, np.arange(declared.space.n_pairs))


def _first_side(memory: Mapping[str, np.ndarray], name: str, sign: float) -> Side:
    """Return a side of format 1. Its sums serve any stake, and its outcomes may have used their whole reach."""
    references, total = memory[f"{name}_references"], memory[f"{name}_total"]
    sums = WeightedSums(memory[f"{name}_weights"], total, memory[f"{name}_rounding"], memory[f"{name}_squares"])
    references = np.column_stack([references, references.max(1)])
    return Side(sign, references, np.zeros(len(references)), BettingSequence(sums, np.ones(len(total))))


def _flat(name: str, value: Any) -> Memory:
    """Return the arrays and numbers within records and tuples, each under its path."""
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple):
        parts = {str(number): part for number, part in enumerate(value)}
    else:
        return {} if value is None else {name: np.asarray(value)}
    return {path: array for key, part in parts.items() for path, array in _flat(f"{name}.{key}", part).items()}


def _record(kind: type[_Record], name: str, memory: Mapping[str, np.ndarray]) -> _Record:
    """Return the record that `_flat` gave these arrays for."""

    def read(hint: Any, path: str) -> Any:
        if not any(key == path or key.startswith(f"{path}.") for key in memory):
            return None
        if get_origin(hint) in (Union, UnionType):
            hint = next(option for option in get_args(hint) if option is not NoneType)
        if get_origin(hint) is tuple:
            parts = (read(get_args(hint)[0], f"{path}.{number}") for number in range(len(memory)))
            return tuple(iter(lambda: next(parts), None))
        if isinstance(hint, type) and is_dataclass(hint):
            return _record(hint, path, memory)
        return float(memory[path]) if hint is float else memory[path]

    return kind(**{key: read(hint, f"{name}.{key}") for key, hint in get_type_hints(kind).items()})
