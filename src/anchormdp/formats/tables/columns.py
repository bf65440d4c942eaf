"""Finding the header row, and the role of each column in it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from anchormdp.core.errors import ModelError, did_you_mean, is_near_miss

HEADER_DEPTH = 100  # the rows in which a header is looked for
AMOUNTS = ("reward", "cost", "reward_rate", "cost_rate")
NUMBERS = ("probability", "rate", *AMOUNTS, "duration", "terminal_value")  # the other roles hold labels or flags

_SYNONYMS = {
    "state": "s, st, from, from state, state from, current, current state, source, source state, src, origin, "
    "state id, from id, id state, id state from",
    "action": "a, act, decision, choice, control, action id, id action",
    "next_state": "next, to, to state, state to, s', state', sp, s prime, s next, next s, ns, s t+1, state t+1, "
    "state next, new state, successor, successor state, target, target state, destination, destination state, dest, "
    "dst, next state id, to id, id state to",
    "probability": "p, pr, prob, proba, probs, probabilities, chance, transition probability, transition prob",
    "rate": "rates, transition rate",
    "reward": "r, rew, rewards, profit, payoff, expected reward, immediate reward",
    "cost": "c, costs, expected cost, immediate cost",
    "duration": "durations, mean duration, sojourn, sojourn time, mean time",
    "initial": "is initial, init",
    "done": "terminal, terminated, is done, is terminal, is terminated",
    "available": "is available, allowed, feasible, enabled",
}
_UNIT = re.compile(r"(?<=\S)\s*(?:[(\[]([^()\[\]]*)[)\]]|([$€£¥₹₩%]))\s*$")


def name_and_unit(column: object) -> tuple[str, str]:
    """Return a column's name and its unit, which is in brackets or is a sign at the end, as in "cost (EUR)"."""
    text = unicodedata.normalize("NFKC", str(column)).replace("’", "'").replace("′", "'").strip()
    unit = _UNIT.search(text[:200])
    return (text[: unit.start()], (unit[1] or unit[2] or "").strip()) if unit else (text, "")


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """Return a name without its case or punctuation. A minus sign before it counts."""
    return re.sub(r"(?!^-)[^\w']|_", "", name.casefold())


_ROLES = {_key(name): role for role, names in _SYNONYMS.items() for name in names.split(",")}


def named_amount(column: object) -> tuple[str, str] | None:
    """Return the role and the measure of a column such as "cost: waste", or None if it is no such column."""
    prefix, _, rest = str(column).partition(":")
    role = next((role for role in (*AMOUNTS, "terminal_value") if _key(role) == _key(prefix)), None)
    return (role, name) if role and (name := name_and_unit(rest)[0]) else None


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table. A role is known by its own name, and by any synonyms."""

    needs: Sequence[Sequence[str]]  # a table has at least one role of each group
    optional: Sequence[str] = ()
    chosen: str | None = None  # the name of the column of rewards, where the user gives it
    keep_unused: bool = False  # whether to read the columns without a role too

    def roles(self, header: Sequence[object]) -> dict[str, int]:
        """Return the place in `header` of each role that it has."""
        places = self._candidates(header)
        self._choose_reward(header, places)
        for role, found in places.items():
            found[:] = [place for place in found if _key(name_and_unit(header[place])[0]) == _key(role)] or found
            if len(found) > 1:
                first, second = (header[place] for place in found[:2])
                raise ModelError(f"The columns {first!r} and {second!r} both give the {role}. Rename or remove one.")
        for group in self.needs:
            if not any(role in places for role in group):
                raise self.missing(group, header)
        return {role: found[0] for role, found in places.items()}

    def unused(self, header: Sequence[object], roles: dict[str, int]) -> list[int]:
        """Return the places of the other columns to read."""
        return [place for place in range(len(header)) if self.keep_unused and place not in roles.values()]

    def score(self, row: Sequence[object]) -> int:
        """Return how many of the needed columns a row names. A whole header names them all."""
        places = self._candidates(row)
        return sum(any(role in places for role in group) for group in self.needs)

    def role_of(self, column: object) -> str | None:
        """Return the role that a column's name gives it. Brackets may be part of the name, as in "state (next)"."""
        name, unit = name_and_unit(column)
        return self._spellings.get(_key(f"{name} {unit}")) or self._spellings.get(_key(name))

    def nearest_role(self, column: object) -> str | None:
        """Return the one role whose name a column's name just misses, if there is one."""
        key = _key(name_and_unit(column)[0])
        spellings = ((name, role) for name, role in self._spellings.items() if name.isalpha())
        near = {role for name, role in spellings if (len(name) > 4 or name == role) and is_near_miss(key, name)}
        return near.pop() if len(near) == 1 else None

    def chosen_measure(self, header: Sequence[object]) -> str | None:
        """Return the chosen measure, if it is one that columns such as "cost: waste" name."""
        names = [found[1] for column in header if (found := named_amount(column))]
        wanted = found[1] if (found := named_amount(self.chosen)) else self.chosen
        return wanted if wanted in names else None

    def missing(self, group: Sequence[str], header: Sequence[object]) -> ModelError:
        """Return the error for a header that has none of these roles."""
        names = [str(name).strip() for name in header if str(name).strip()]
        if not names:
            return ModelError(f"The table is empty. Its header must name {', '.join(g[0] for g in self.needs)}.")
        found = f"Its columns are {', '.join(repr(name[:40]) for name in names[:12])}."
        near = [name for name in names if self.role_of(name) is None and self.nearest_role(name) in group]
        advice = f"Rename {near[0]!r}, if that is the one." if near else "Add it, or rename the one that is meant."
        timed = " An amount per unit of time needs the name 'reward_rate' or 'cost_rate'."
        choice = f" Or choose a column with reward=.{timed}" if "reward" in group else ""
        return ModelError(f"The table has no column {' or '.join(map(repr, group[:2]))}. {found} {advice}{choice}")

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The role that each name gives, with the roles in their order."""
        roles = (*(role for group in self.needs for role in group), *self.optional)
        return {_key(role): role for role in roles} | {name: role for name, role in _ROLES.items() if role in roles}

    def _candidates(self, header: Sequence[object]) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {role: [] for role in self._spellings.values()}
        for place, column in enumerate(header):
            if isinstance(column, str) and (role := self.role_of(column)):
                places[role].append(place)
        return {role: found for role, found in places.items() if found}

    def _choose_reward(self, header: Sequence[object], places: dict[str, list[int]]) -> None:
        """Give the chosen column its role, and take theirs from the amounts of the opposite sign."""
        if self.chosen is None or self.chosen_measure(header):
            return
        names, key = [str(name).strip() for name in header], _key(name_and_unit(self.chosen)[0])
        found = [place for place, name in enumerate(names) if name == self.chosen]
        found = found or [place for place, name in enumerate(names) if _key(name_and_unit(name)[0]) == key]
        if not found:
            raise ModelError(f"There is no column {self.chosen!r}.{did_you_mean(self.chosen, names)}")
        role = self.role_of(self.chosen) or ""
        role = role if role in AMOUNTS else "cost" if "cost" in key else "reward"
        for other in AMOUNTS:
            if other[:4] != role[:4]:
                places.pop(other, None)
        places[role] = found
