"""Measures, the named amounts that a model pays, and objectives, which pick one or weigh several."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from anchormdp.core.arrays import EPS, Floats, read_only
from anchormdp.core.checks import check_finite, check_measure
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import listed

Objective: TypeAlias = str | Mapping[str, float]  # a measure's name, or a weight for each of several

_SPLITTER = 2.0**27 + 1  # splits a double into two halves whose products are exact
_SAFE = 2.0**400  # between this and its inverse, no product of two halves overflows or underflows
_TINY = 5e-324


@dataclass(frozen=True, eq=False)
class Measure:
    """What a model pays of one kind, such as waste. `MDP` describes the arrays, which are in the user's sign."""

    reward: Floats
    reward_rate: Floats | None = None
    rate_parts: tuple[Floats, Floats] | None = None  # where known, the shares of `reward_rate`: steady, and lump sums
    terminal_value: Floats | None = None
    # In a weighted sum of measures: how far rounding may have moved each entry, and any terminal amount.
    reward_error: Floats | None = None
    rate_error: Floats | None = None
    terminal_error: float = 0.0


def no_objective(names: Collection[str]) -> ModelError:
    first, second, *_ = names
    return ModelError(
        f"There are several measures ({listed(names)}), and no objective. Choose one, as in objective={first!r}, or "
        f"weigh them, as in objective={{{first!r}: 1, {second!r}: 5}}. A model's with_objective() takes the same."
    )


def weights_of(objective: Objective | None, names: Collection[str]) -> dict[str, float] | None:
    """Return the weight of each measure in an objective. None is the only measure, or the amounts without a name."""
    if objective is None:
        if len(names) > 1:
            raise no_objective(names)
        return dict.fromkeys(names, 1.0) or None
    weights = {objective: 1.0} if isinstance(objective, str) else objective
    if not isinstance(weights, Mapping) or not weights:
        raise ModelError(f"objective is {objective!r}. Give a measure's name, or a mapping from names to weights.")
    for name in weights:
        check_measure(name, names)
    return {name: check_finite(f"The weight of {name!r}", weight) for name, weight in weights.items()}


def sole_measure(weights: Mapping[str, float] | None) -> str | None:
    """Return the measure that an objective is, where it is just one, unscaled."""
    return next(iter(weights)) if weights and list(weights.values()) == [1] else None


def leading_measure(weights: Mapping[str, float]) -> str:
    """Return the measure whose direction an objective takes: the first that has a positive weight, if any has."""
    return next((name for name, weight in weights.items() if weight > 0), next(iter(weights)))


def weighted(measures: Mapping[str, Measure], weights: Mapping[str, float]) -> Measure:
    """Return the weighted sum of some measures, with bounds on its rounding."""
    if (name := sole_measure(weights)) is not None:
        return measures[name]

    def summed(part: str) -> tuple[Floats | None, Floats | None]:
        arrays = {name: array for name in weights if (array := getattr(measures[name], part)) is not None}
        return weighted_sum(arrays, weights) if arrays else (None, None)

    (reward, reward_error), (rate, rate_error) = summed("reward"), summed("reward_rate")
    terminal_value, terminal_errors = summed("terminal_value")
    parts = None
    if shares := {name: both for name in weights if (both := measures[name].rate_parts) is not None}:
        steady, lumps = (weighted_sum({name: shares[name][k] for name in shares}, weights)[0] for k in (0, 1))
        parts = steady, lumps
    assert reward is not None
    terminal_error = 0.0 if terminal_errors is None else float(terminal_errors.max())
    return Measure(reward, rate, parts, terminal_value, reward_error, rate_error, terminal_error)


def weighted_sum(arrays: Mapping[str, Floats], weights: Mapping[str, float]) -> tuple[Floats, Floats | None]:
    """Return the weighted sum of the named arrays, and a bound on each entry's error, or None if all are exact.

    Each operation's own error is computed, not estimated. So an entry that is exactly 0 is known to be, which matters
    under the total: a loop that might pay a little would have no bound.
    """
    shape = np.shape(next(iter(arrays.values())))
    total, error = np.zeros(shape), np.zeros(shape)
    with np.errstate(all="ignore"):
        for name in (name for name in arrays if weights.get(name)):
            term = weights[name] * arrays[name]
            before, total = total, total + term
            added = total - before  # Knuth's two-sum
            error += abs((before - (total - added)) + (term - added))
            error += _product_error(weights[name], arrays[name], term)
    if not (np.isfinite(total).all() and np.isfinite(error).all()):
        raise ModelError(f"With the weights {dict(weights)}, the objective overflows. Scale them down.")
    if not error.any():
        return read_only(total), None
    # The last term lets a caller add the bound to the sum, or subtract it, without a further allowance.
    return read_only(total), read_only(error * (1 + 2 * (len(arrays) + 1) * EPS) + 2 * EPS * abs(total) * (error > 0))


def _product_error(weight: float, values: Floats, product: Floats) -> Floats:
    """Return a bound on the error of `product`: Dekker's exact one, but for numbers near the ends of the range."""
    (high, low), (highs, lows) = _halves(np.asarray(weight)), _halves(values)
    exact = abs(((high * highs - product) + high * lows + low * highs) + low * lows)
    safe = (1 / _SAFE < abs(weight) < _SAFE) & (abs(values) > 1 / _SAFE) & (abs(values) < _SAFE)
    return np.where(safe, exact, (EPS * abs(product) + _TINY) * (values != 0))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    scaled = _SPLITTER * values
    high = scaled - (scaled - values)
    return high, values - high
