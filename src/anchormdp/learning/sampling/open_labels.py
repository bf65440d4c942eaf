"""The labels of states that nobody listed: numbering them as they come, their one form, and saving them as JSON."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Integral
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError
from anchormdp.kernels.hash_table import HashTable
from anchormdp.learning.sampling.lookup import Lookup, as_label, as_labels

SAVABLE = "A state that is not listed must be made of numbers, text, tuples, frozen sets, enums or frozen dataclasses."


class OpenLookup(Lookup):
    """Gives each new label the next number, and -1 to what cannot be a state. `example` is a state."""

    def __init__(self, example: Hashable) -> None:
        self._example, self.by_label = example, {}
        self.labels: list[Hashable] = []
        self._states = self.labels

    def numbers(self, labels: Any) -> Ints:
        if not isinstance(labels, np.ndarray):
            return super().numbers(labels)
        if labels.dtype.kind not in "bi" or labels.ndim > 2 or not labels.size:
            return super().numbers(as_labels(labels))
        words = np.require(labels, np.int64, ["C", "W"]).reshape(len(labels), -1)
        places = np.empty(len(words), np.int64)
        firsts = HashTable(words.shape[1], min(len(words), 1024)).add(words, places)
        return super().numbers(as_labels(labels[firsts]))[places]

    def number(self, label: Any) -> int:
        try:
            if isinstance(label, Hashable) and label in self.by_label:
                return self.by_label[label]
        except TypeError:  # a tuple that holds a list
            pass
        try:
            label = shaped_like(self._example, label)
        except TypeError:
            return -1
        if label is None and self._example is not None:  # the step forgot to return
            return -1
        if label not in self.by_label:
            self.by_label[label] = len(self.labels)
            self.labels.append(label)
        return self.by_label[label]


def shaped_like(example: Any, label: Any) -> Hashable:
    """Return an equal label in the types of `example`, or raise `TypeError` if it could not be saved.

    An array turns a named tuple into a plain one, and whole numbers into floats. The step gets them back.
    """
    kind = type(label)
    if kind is type(example) and kind in (int, str, bool):
        return label
    label = as_label(label) if isinstance(label, np.ndarray | np.generic) else label
    if isinstance(label, tuple | list):
        alike = isinstance(example, tuple) and len(example) == len(label)
        parts = map(shaped_like, example if alike else [None] * len(label), label)
        return getattr(label, "_make", getattr(example, "_make", tuple) if alike else tuple)(parts)
    if isinstance(label, int | float) and not isinstance(label, Enum):
        if label != label:
            raise TypeError
        if isinstance(example, float) and float(label) == label:
            return float(label)
        if label in (0, 1) and isinstance(example if isinstance(example, int) else label, bool):
            return bool(label)
        return int(label) if label % 1 == 0 else label
    hash(label), encoded(label)
    return label


def encoded(label: Any) -> Any:
    """Return a label as JSON values, or raise `TypeError`. A class is given by its name, never by its code."""
    kind = type(label)
    name = f"{kind.__module__}:{kind.__qualname__}"
    if isinstance(label, Enum):
        return {"enum": name, "parts": [label.name]}
    if label is None or isinstance(label, str | bool):
        return label
    if isinstance(label, Integral | float | np.floating | np.bool_):
        return label.item() if isinstance(label, np.generic) else label
    parts = [encoded(part) for part in _parts(label)]
    if kind is tuple:
        return parts
    if kind is frozenset:
        return {"set": name, "parts": sorted(parts, key=repr)}
    if hasattr(label, "_make") or is_dataclass(label):
        return {"record": name, "parts": parts}
    raise TypeError


def decoded(nodes: Sequence[Any], examples: Sequence[Hashable]) -> list[Hashable]:
    """Return the labels that `encoded` gave `nodes` for. Classes are those of `examples`, or of imported modules."""
    classes = {f"{kind.__module__}:{kind.__qualname__}": kind for label in examples for kind in _classes(label)}

    def decode(node: Any) -> Any:
        if not isinstance(node, dict):
            return tuple(map(decode, node)) if isinstance(node, list) else node
        parts = list(map(decode, node["parts"]))
        if "set" in node:
            return frozenset(parts)
        name = node.get("enum") or node["record"]
        module, _, attribute = name.partition(":")
        kind: Any = classes.get(name) or vars(sys.modules.get(module, sys)).get(attribute)
        if isinstance(kind, type) and issubclass(kind, Enum) and parts[0] in kind.__members__:
            return kind[parts[0]]
        if isinstance(kind, type) and issubclass(kind, tuple) and len(getattr(kind, "_fields", ())) == len(parts):
            return tuple.__new__(kind, parts)
        if isinstance(kind, type) and is_dataclass(kind) and len(fields(kind)) == len(parts):
            label: Any = object.__new__(kind)  # no code that a file names is run
            for field, part in zip(fields(kind), parts, strict=True):
                object.__setattr__(label, field.name, part)
            return label
        raise ModelError(
            f"The saved run has found states of the class {name}, which is missing or has changed. "
            "Define it as it was, at the top of that module, and resume again."
        )

    return list(map(decode, nodes))


def _parts(label: Any) -> Sequence[Any]:
    if is_dataclass(label) and not isinstance(label, type):
        return [getattr(label, field.name) for field in fields(label)]
    return list(label) if isinstance(label, tuple | frozenset) else ()


def _classes(label: Any) -> Iterator[type]:
    yield type(label)
    for part in _parts(label):
        yield from _classes(part)
