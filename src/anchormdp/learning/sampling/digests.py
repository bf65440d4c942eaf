"""Short digests of labels, arrays and settings, which are the same in every process."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.learning.sampling.lookup import label_array


def digest(*values: object) -> str:
    hashed = hashlib.sha256()
    for piece in _pieces(values):
        hashed.update(piece.encode() if isinstance(piece, str) else piece.data)
    return hashed.hexdigest()[:15]


def origin_of(policy: object) -> str:
    """Return a digest of the sampled run that `policy` is the result of, or "" if it is no such result."""
    if not (isinstance(policy, Solution) and policy.samples):
        return ""
    return digest(policy.samples, policy.lower, policy.upper, sorted((policy.memory or {}).items()))


def describe_pairs(space: Space, reward: Floats | None, terminal_value: Floats | None) -> dict[str, object]:
    """Return digests of a source's states, its actions, and its expected and terminal amounts."""
    actions = digest(space.state_ptr, space.action, _labels(space.actions))
    ends = None if terminal_value is None else digest(terminal_value)
    return {"states": _labels(space.states), "actions": actions, "rewards": digest(reward), "terminal": ends}


def _labels(labels: Sequence[Hashable]) -> str:
    array = label_array(labels)
    return digest(list(labels) if array is None else array)


def _pieces(value: Any) -> Iterator[str | np.ndarray]:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield str(value.shape)
        yield np.ascontiguousarray(value, np.int64 if value.dtype.kind in "iu" else value.dtype)
    elif isinstance(value, Set):
        yield str(sorted(map(digest, value)))
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _pieces([(field.name, getattr(value, field.name)) for field in fields(value) if field.compare])
    elif isinstance(value, Mapping | tuple | list | np.ndarray):
        yield f"({len(value)}"
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _pieces(part)
    else:
        value = value.item() if isinstance(value, np.generic) else value
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)) + ","
