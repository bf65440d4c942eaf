"""A simulator's named amounts, and the one amount that an objective makes of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.checks import check_measure
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import listed
from anchormdp.model.measures import sole_measure

Range = tuple[float, float]


@dataclass(frozen=True)
class NamedStep:
    """A step that returns named amounts, made to return them in a fixed order: as a tuple, or a batch as records."""

    step: Callable[..., Any]
    names: tuple[str, ...]
    declared: int  # how many of them, from the first, a plain tuple holds

    def __call__(self, state: Any, action: Any, rng: np.random.Generator, *size: int) -> Any:
        output = self.step(state, action, rng, *size)
        if not isinstance(output, tuple | list) or len(output) < 2:
            return output  # which the caller refuses
        values = in_order(output[1], self.names, self.declared)
        if not size:
            return output[0], tuple([value + 0.0 for value in values]), *output[2:]
        records = np.empty(size, [(f"f{k}", float) for k in range(len(values))])
        for field, column in zip(records.dtype.names or (), values, strict=True):
            np.copyto(records[field], column)
        return output[0], records, *output[2:]


def in_order(amounts: Any, names: tuple[str, ...], declared: int) -> Any:
    """Return a step's amounts in the order of `names`. A plain tuple holds the first `declared` of them."""
    if type(amounts) is dict or isinstance(amounts, Mapping):
        for name in amounts:
            if name not in names:
                check_measure(name, names, "The step")
        return [amounts.get(name, 0.0) for name in names]
    if hasattr(amounts, "_asdict"):
        return in_order(amounts._asdict(), names, declared)
    if isinstance(amounts, tuple) and len(amounts) == declared:
        return [*amounts, *[0.0] * (len(names) - declared)]
    raise ModelError(f"The amount {brief(amounts)} has no name. Return a mapping with keys among {listed(names)}.")


def columns_of(amounts: Any, width: int) -> Floats:
    """Return what `NamedStep` gave for some samples, with a row for each measure."""
    flat = amounts.view(float) if isinstance(amounts, np.ndarray) else np.array(amounts, float)
    return flat.reshape(-1, width).T.copy()


def weighed(amounts: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    """Return the weighted sum of some measures' amounts. Rounding is monotone, so it stays within `weighed_range`."""
    return sum((weight * amounts[name] for name, weight in weights.items()), np.float64(0))


def weighed_range(ranges: Mapping[str, Range], weights: Mapping[str, float]) -> tuple[Range, float]:
    """Return the range of `weighed`, and the most by which rounding can move it."""
    low, high = (
        float(weighed({name: ranges[name][(weights[name] < 0) != upper] for name in weights}, weights))
        for upper in (False, True)
    )
    size = sum(abs(weight) * max(map(abs, ranges[name])) for name, weight in weights.items())
    return (low, high), 0.0 if sole_measure(weights) else 2 * len(weights) * EPS * size


def weighed_exactly(amounts: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """Return the weighted sum of finite amounts, rounded once. A name that is left out pays 0."""
    if (name := sole_measure(weights)) is not None:
        return float(amounts.get(name, 0.0))
    return float(sum(Fraction(weight) * Fraction(float(amounts.get(name, 0))) for name, weight in weights.items()))
