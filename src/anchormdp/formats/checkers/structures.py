"""A checker's reward structures, each of which becomes a measure."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import Options
from anchormdp.formats.terminal import counts_rewards

_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # in total_cost, totalCost and TOTAL_COST alike
_COST = re.compile("costs?")
_COST_WITHIN = re.compile("(?i)cost(?!um|ed)")  # as in energycost, but not in costume
_GAIN = re.compile("(reward|profit|gain|revenue|income|benefit|saving|utility)s?|saved|avoided|neg(ative)?|minus")


class Rewards(NamedTuple):
    """One reward structure. In continuous time, states earn per unit of time and choices per jump."""

    by_state: Floats
    by_choice: Floats  # with the expectation of the transitions' rewards


class Structures(NamedTuple):
    """A file's reward structures by name. A lone one without a name stands under None."""

    rewards: Mapping[str | None, Rewards]
    chosen: str | None  # the one that `reward=` names
    costs: frozenset[str | None]  # those to minimise


def read_structures(
    options: Options, read: Callable[[int], Rewards], names: Sequence[str], numbers: Sequence[str] = ()
) -> Structures:
    """Return the structures that count, each as `read(its place)` gives it.

    Beside one that `reward=` names, another that cannot be used is left out, with a warning.
    """
    chosen, keys = options.choose_reward(names, numbers), _measure_names(names)
    rewards, costs = {}, set()
    for place, key in enumerate(keys if counts_rewards(options) else ()):
        wanted = chosen in (None, place)
        try:
            found = read(place)
            if not (wanted or all(np.isfinite(part).all() for part in found)):
                raise ModelError("Some of its rewards are not finite.")
            if _are_costs(names[place]) if options.minimize is None else options.minimize:
                costs.add(key)
            rewards[key] = found
        except ModelError as error:
            if wanted:
                raise
            warnings.warn(f"The reward structure {key!r} is left out. {error}", stacklevel=4)
    return Structures(rewards, None if chosen is None else keys[chosen], frozenset(costs))


def _measure_names(names: Sequence[str]) -> list[str | None]:
    """Return a different name for each structure. A missing or repeated one gets the structure's number, from 1."""
    if list(names) == [""]:
        return [None]
    keys: list[str | None] = []
    for place, name in enumerate(names):
        key = name if name and names.count(name) == 1 else f"{name}#{place + 1}"
        while key != name and (key in names or key in keys):
            key += "#"
        keys.append(key)
    return keys


def names_costs(structure: str) -> bool | None:
    """Return whether a reward structure's name says that it holds costs, or None if it could mean either."""
    words = [word.lower() for word in _WORD.findall(structure)]
    costs = any(map(_COST.fullmatch, words))
    doubtful = any(map(_GAIN.fullmatch, words)) if costs else _COST_WITHIN.search(structure)
    return None if doubtful else costs


def _are_costs(structure: str) -> bool:
    if (costs := names_costs(structure)) is None:
        raise ModelError(f"The structure {structure!r} could hold costs or rewards. Pass minimize=True or False.")
    return costs
