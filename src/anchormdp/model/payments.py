"""Amounts as builders collect them, with or without names, and the checked measures that they become."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.wording import listed
from anchormdp.model.measures import Measure

# One array, or one for each measure. Under the key None stands whatever came without a name.
Named: TypeAlias = Floats | Mapping[Any, Floats]


def by_name(amounts: Any) -> dict[Any, Any]:
    """Return amounts as a dictionary, in which those without a name stand under None."""
    return {} if amounts is None else dict(amounts) if isinstance(amounts, Mapping) else {None: amounts}


def each(change: Callable[[Any], Any], amounts: Any) -> Any:
    """Return `change(amounts)`, or for a mapping the same names with each entry changed. None stays None."""
    if isinstance(amounts, Mapping):
        return {name: change(values) for name, values in amounts.items()}
    return None if amounts is None else change(amounts)


def read_each(argument: str, given: Any, read: Callable[[str, Any], Any]) -> Any:
    """Return a user's argument, or each entry of a mapping, as `read(what messages call it, its value)` gives it."""
    if not isinstance(given, Mapping):
        return None if given is None else read(argument, given)
    if not given:
        raise ModelError(f"{argument} is an empty mapping. Name at least one measure, or leave it out.")
    check_names(given, argument)
    for name in (name for name, value in given.items() if value is None):
        raise ModelError(f"{argument}[{name!r}] is None. Give its amounts, or leave it out.")
    return {name: read(f"{argument}[{name!r}]", value) for name, value in given.items()}


def unnested(argument: str, amounts: Any) -> Any:
    """Return an argument's amounts. Refuse names within names, and names for durations, which all measures share."""
    if argument == "duration" and isinstance(amounts, Mapping):
        raise ModelError("duration is a mapping, but all measures share one clock. Give one duration for each pair.")
    for name in (name for name, values in by_name(amounts).items() if isinstance(values, Mapping)):
        raise ModelError(f"{argument}[{name!r}] gave a mapping. It is one measure, so it must give a number.")
    return amounts


def check_names(names: Iterable[object], where: str) -> None:
    for name in names:
        if not isinstance(name, str) or not name:
            raise ModelError(f"{where} is a mapping with the key {name!r}. Its keys name measures, so they are text.")


class AmountList:
    """A growing list of amounts, each a number or a mapping of named numbers. A name that is left out pays 0."""

    def __init__(self, amounts: Iterable[Any] = ()) -> None:
        self.plain = array("d")  # loops that must be fast append numbers here, and call `append` if that fails
        self._named: dict[str, tuple[array[int], array[float]]] = {}
        for amount in amounts:
            self.append(amount)

    def append(self, amount: Any) -> None:
        """Add an amount, or raise TypeError if it is none."""
        if type(amount) is not dict and not isinstance(amount, Mapping):
            return self.plain.append(amount)
        place = len(self.plain)
        for name, value in amount.items():
            if name not in self._named:
                check_names([name], "An amount")
                self._named[name] = array("q"), array("d")
            places, values = self._named[name]
            values.append(value)
            places.append(place)
        return self.plain.append(0.0)

    def arrays(self) -> Named:
        """Return the amounts as one array, or as one for each name."""
        plain = np.asarray(self.plain)
        named: dict[str | None, Floats] = {name: np.zeros(len(plain)) for name in self._named}
        for name, (places, values) in self._named.items():
            named[name][np.asarray(places)] = values
        return plain if not named else named | {None: plain} if plain.any() else named


@dataclass(frozen=True)
class Payments:
    """A model's amounts before they are checked: by pair, but for `terminal_value`, which is by state."""

    reward: Named | None = None
    reward_rate: Named | None = None
    lump_rate: Named | None = None  # the lump sums times their rates, where they are known apart from `reward_rate`
    terminal_value: Named | None = None

    @classmethod
    def of(cls, measures: Mapping[Any, Measure]) -> Payments:
        """Return the payments that would make these measures. The key None stands for amounts without a name."""
        parts: tuple[dict[Any, Floats], ...] = {}, {}, {}, {}
        for name, measure in measures.items():
            rates = measure.rate_parts or (measure.reward_rate, None)
            for part, values in zip(parts, (measure.reward, *rates, measure.terminal_value), strict=True):
                if values is not None:
                    part[name] = values
        return cls(*(part or None for part in parts))

    def measures(
        self, n_pairs: int, word: str, describe: Callable[[int], str], state: Callable[[int], str]
    ) -> dict[Any, Measure]:
        """Return the checked measures by name, or the one under None. `word` is "cost" or "reward"."""
        parts = [by_name(part) for part in vars(self).values()]
        names = list(dict.fromkeys(name for part in parts for name in part if name is not None))
        kinds = [(word, describe), (f"{word} rate", describe), ("lump sum", describe), ("terminal amount", state)]
        for part, (kind, place) in zip(parts, kinds, strict=True):
            for name, values in part.items():
                if not (finite := np.isfinite(values)).all():
                    what, at = kind if name is None else f"{kind} {name!r}", int(finite.argmin())
                    raise ModelError(f"The {what} of {place(at)} is {values[at]}. It must be a finite number.")
                if names and name is None and values.any():
                    raise ModelError(
                        f"The {kind} of {place(int((values != 0).argmax()))} has no name, but other amounts have: "
                        f"{listed(names)}. Say which measure it counts for, as in {{{names[0]!r}: ...}}."
                    )
        keys: list[Any] = names or [None]
        return {name: _measure(n_pairs, bool(parts[2]), *(part.get(name) for part in parts)) for name in keys}


def _measure(n_pairs: int, events: bool, *parts: Floats | None) -> Measure:
    """Return the measure with these parts, in the order of `Payments`. With `events`, its lump sums are known."""
    reward, rate, lump_rate, terminal_value = (None if part is None else read_only(part) for part in parts)
    shares = None
    if events:
        zeros = np.broadcast_to(0.0, n_pairs)
        lumps = zeros if lump_rate is None or not lump_rate.any() else lump_rate
        shares = zeros if rate is None else rate, lumps
        rate = read_only(shares[0] + lumps) if lumps is not zeros or rate is None else rate
    reward = read_only(np.zeros(n_pairs)) if reward is None else reward
    return Measure(reward, rate, shares, None if terminal_value is None or not terminal_value.any() else terminal_value)


def by_measure(amount: Any) -> Mapping[str | None, Any]:
    """Return what a function gave as an amount, by measure. An amount without a name stands under None."""
    if not isinstance(amount, Mapping):
        return {None: amount}
    check_names(amount, "An amount")
    return amount
