"""Users' labels and numbers as Python literals, so that in exported source they are data and never code."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Container, Hashable, Iterable, Sequence
from numbers import Integral, Real

import numpy as np


class NotPlain(ValueError):
    """A value has no literal: it is not made of numbers, text and Python's own containers."""


def literal(value: object) -> str:
    """Return source, in ASCII, that gives a value equal to this one."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | range):
        return repr(value)
    if isinstance(value, str):
        return ascii(str.__str__(value))  # a subclass could write anything for itself
    if isinstance(value, Integral):
        return repr(int(value))
    if isinstance(value, Real) and float(value) == value:
        return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, set | frozenset):
        return f"frozenset([{', '.join(sorted(map(literal, value)))}])"
    raise NotPlain(value)


def keys(expression: str, labels: Sequence[Hashable]) -> tuple[str, list[str]]:
    """Return source that can be compared with the labels, and their literals. Other objects go by their `repr`."""
    try:
        return expression, list(map(literal, labels))
    except NotPlain:
        return f"repr({expression})", [literal(repr(label)) for label in labels]


def table(name: str, entries: Iterable[tuple[str, str]]) -> str:
    """Return the assignment of a dict, given the literals of its keys and values."""
    return "\n".join([f"{name} = {{", *(f"    {key}: {value}," for key, value in entries), "}"])


def identifier(text: str, taken: Container[str]) -> str:
    """Return a name like the text that is a valid variable, and is not taken."""
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_") or "feature"
    name = f"feature_{name}" if name[0].isdigit() else name
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    return name
