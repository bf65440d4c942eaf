"""The features that a tree may test: the parts of the state, or what the user's functions make of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import Space

StateFunction = Callable[[Any], Hashable]
Features = Mapping[str, StateFunction | str] | Iterable[StateFunction | str] | StateFunction | str

NUMBER = r"(?:(?<!\w)-)?[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?"
_MOST_APART = 8  # states that are unlike the rest, such as "broken" among tuples, and so are listed by name


class Origin(NamedTuple):
    """How a feature is read from a state."""

    function: StateFunction | None = None  # the user's, applied first
    path: tuple[int, ...] = ()  # then these entries of nested tuples
    numeral: int | None = None  # then, if that is text, this one of the numbers in it


@dataclass(frozen=True, eq=False)
class Feature:
    """One thing that a tree may ask of a state."""

    name: str
    origin: Origin
    values: Sequence[Hashable]  # the distinct values: rising if `ordered`, and otherwise as first met
    codes: Ints  # for each state that the tree decides, its place in `values`
    ordered: bool


def decided_states(space: Space, *, by_parts: bool) -> Ints:
    """Return the states in which a tree chooses: those with a choice, less a few that lack the others' parts."""
    states = np.flatnonzero(np.diff(space.state_ptr) > 1)
    if not len(states):
        raise ModelError("No state of this model has a choice of actions, so there is no rule to find.")
    if not by_parts:
        return states
    labels = list(space.states)
    shapes = [_shape(labels[state]) for state in states.tolist()]
    usual, number = Counter(shapes).most_common(1)[0]
    if len(states) - number > _MOST_APART or usual is str:
        return states
    return states[[shape == usual for shape in shapes]]


def read_features(labels: Sequence[Hashable], wanted: Features | None) -> list[Feature]:
    """Return the features of these states: all their parts, or else the parts and functions that are `wanted`."""
    if wanted is None:
        return list(_parts("state", Origin(), labels))
    found: list[Feature] = []
    for name, entry in _named(wanted).items():
        if isinstance(entry, str):
            parts = {part.name: part for part in _parts("state", Origin(), labels)}
            if entry not in parts:
                known = ", ".join(map(repr, parts))
                raise ModelError(f"The state has no part {entry!r}. Its parts are {known}.{did_you_mean(entry, parts)}")
            found.append(replace(parts[entry], name=name))
        else:
            found += _parts(name, Origin(entry), [_applied(name, entry, label) for label in labels])
    return found


def numeric_parts(labels: Sequence[Hashable]) -> Floats | None:
    """Return a row of numbers for each label, if all of their parts are numbers."""
    parts = list(_parts("", Origin(), labels)) if labels else []
    if not parts or not all(part.ordered for part in parts):
        return None
    places = np.column_stack([np.array(part.values, float)[part.codes] for part in parts])
    return places if np.isfinite(places).all() and len(np.unique(places, axis=0)) == len(labels) else None


def _named(wanted: Features) -> dict[str, StateFunction | str]:
    """Return the user's features by name."""
    if isinstance(wanted, Mapping):
        named = {str(name): entry for name, entry in wanted.items()}
    else:
        named = {}
        for entry in wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]:
            name = entry if isinstance(entry, str) else getattr(entry, "__name__", "<lambda>")
            named[f"feature_{len(named)}" if name == "<lambda>" or name in named else name] = entry
    if not named or not all(isinstance(entry, str) or callable(entry) for entry in named.values()):
        raise ModelError(
            f"features is {wanted!r}. Give names of the state's parts or functions of the state, "
            "such as {'stock': sum, 'day': 'weekday'}."
        )
    return named


def _applied(name: str, function: StateFunction, label: Hashable) -> Hashable:
    try:
        value = function(label)
    except Exception as error:
        error.add_note(f"This came from the feature {name!r}, in state {label!r}.")
        raise
    if not isinstance(value, Hashable) or value != value:
        raise ModelError(f"The feature {name!r} is {value!r} in state {label!r}. It must be a number, text or a tuple.")
    return value


def _shape(label: Hashable) -> Hashable:
    return len(label) if isinstance(label, tuple) else Real if isinstance(label, Real) else str


def _parts(name: str, origin: Origin, values: Sequence[Any]) -> Iterator[Feature]:
    """Yield a feature for each part of tuples, for each number in texts of one pattern, or else for the whole."""
    first, whole_state = values[0], origin == Origin()
    if isinstance(first, tuple) and all(isinstance(value, tuple) and len(value) == len(first) for value in values):
        for i, column in enumerate(zip(*values, strict=True)):
            own = first._fields[i] if hasattr(first, "_fields") else None
            part = f"{name}[{i}]" if own is None else own if whole_state else f"{name}.{own}"
            yield from _parts(part, origin._replace(path=(*origin.path, i)), column)
        return
    distinct = list(dict.fromkeys(values))
    if (between := _pattern(distinct)) is None:
        yield _feature(name, origin, values)
        return
    numerals = {text: re.findall(NUMBER, text) for text in distinct}
    numbers = {text: [float(x) if set(x) & set(".e") else int(x) for x in found] for text, found in numerals.items()}
    for i, before in enumerate(between[:-1]):
        key = re.search(r"(\w+) ?= ?$", before)  # as in "day=3"
        part = key[1] if key else name if len(between) == 2 else f"{name}[{i}]"
        yield _feature(part, origin._replace(numeral=i), [numbers[text][i] for text in values])


def _pattern(texts: Sequence[Any]) -> list[str] | None:
    """Return the words around the numbers, if these are texts that differ only in numbers, as "3 in stock" does."""
    if not all(isinstance(text, str) for text in texts) or len(between := re.split(NUMBER, texts[0])) == 1:
        return None
    return between if all(re.split(NUMBER, text) == between for text in texts) else None


def _feature(name: str, origin: Origin, values: Sequence[Any]) -> Feature:
    distinct = list(dict.fromkeys(values))
    ordered = all(isinstance(value, Real) and not isinstance(value, bool) and value == value for value in distinct)
    if ordered:
        distinct.sort()
    code = {value: place for place, value in enumerate(distinct)}
    return Feature(name, origin, distinct, np.fromiter(map(code.__getitem__, values), np.int64, len(values)), ordered)
