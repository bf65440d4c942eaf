"""Finding the header row, and the role of each column in it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from anchormdp.core.errors import ModelError, did_you_mean

HEADER_DEPTH = 100  # the rows in which a header is looked for
LABELS = ("state", "action", "next_state")

_SYNONYMS = {
    "state": "s, from, from state, state from, current state, source, source state, origin",
    "action": "a, decision, choice, control",
    "next_state": "next, to, to state, state to, s', state', s next, state next, new state, successor, "
    "successor state, target, target state, destination",
    "probability": "p, prob, probabilities, transition probability",
    "rate": "transition rate",
    "reward": "r, rewards, profit, payoff, expected reward, immediate reward",
    "cost": "costs, expected cost, immediate cost",
    "duration": "durations, mean duration, sojourn, sojourn time, mean time",
    "reward_rate": "",
    "cost_rate": "",
    "initial": "is initial",
}
_AMOUNTS = {"reward", "cost", "reward_rate", "cost_rate"}
_AMOUNT_WORDS = re.compile("reward|cost|profit|payoff|revenue|penalt|income|utility|lump")
_TIME_WORDS = re.compile("duration|sojourn|times?$|^time(?!stamp)|^(second|minute|hour|day|week|month|year)s$")
_UNIT = re.compile(r"[(\[](?![^)\]]*(?:/|\bper\b))[^)\]]*[)\]]\s*$")  # "(EUR)", but not "(per hour)"


def _key(name: object) -> str:
    """A column's name without its case, punctuation or unit."""
    text = unicodedata.normalize("NFKC", str(name)).casefold().replace("’", "'")
    return re.sub(r"[^\w']|_", "", _UNIT.sub("", text))


_ROLES = {_key(name): role for role, names in _SYNONYMS.items() for name in (role, *names.split(",")) if name}


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table."""

    needs: Sequence[Sequence[str]]  # a table has at least one role of each group
    optional: Sequence[str] = ()
    chosen: str | None = None  # the name of the column of rewards, where the user gives it
    strict: bool = False  # whether to refuse a column that seems meant to have a role

    def roles(self, header: Sequence[object]) -> dict[str, int]:
        """The place in `header` of each role that it has."""
        places = self._candidates(header)
        self._choose_reward(header, places)
        for role, found in places.items():
            found[:] = [place for place in found if _key(header[place]) == _key(role)] or found
            if len(found) > 1:
                first, second = (header[place] for place in found[:2])
                raise ModelError(f"The columns {first!r} and {second!r} both give the {role}. Rename or remove one.")
        for group in self.needs:
            if not any(role in places for role in group):
                raise self._missing(group, header)
        roles = {role: places[role][0] for role in _SYNONYMS if role in places}
        if self.strict:
            self._check_unused(header, roles)
        return roles

    def score(self, row: Sequence[object]) -> int:
        """How many of the needed columns a row names. A whole header names them all."""
        places = self._candidates(row)
        if self.chosen is not None and _key(self.chosen) in map(_key, row):
            places["reward"] = []
        return sum(any(role in places for role in group) for group in self.needs)

    def _check_unused(self, header: Sequence[object], roles: Mapping[str, int]) -> None:
        """Refuse a column that has no role but seems meant to have one, since the model would lack its numbers."""
        absent = {_key(role): role for role in (*self.optional, *self.needs[-1]) if role not in roles}
        for place, name in enumerate(header):
            if place in roles.values() or (self.chosen and _AMOUNT_WORDS.search(_key(name))):
                continue
            near = get_close_matches(_key(name), [*absent, "reward", "cost"], n=1, cutoff=0.75)
            if near or _AMOUNT_WORDS.search(_key(name)) or _TIME_WORDS.search(_key(name)):
                meant = f" Did you mean {absent.get(near[0], near[0])!r}?" if near else ""
                raise ModelError(
                    f"The column {name!r} would be ignored, but it seems to be part of the model.{meant} "
                    f"Remove it, or rename it to {', '.join(absent.values())} or something unlike these. "
                    "Of several columns of rewards or costs, choose one with reward=."
                )

    def _candidates(self, header: Sequence[object]) -> dict[str, list[int]]:
        wanted = {*self.optional, *(role for group in self.needs for role in group)}
        places: dict[str, list[int]] = {}
        for place, key in enumerate(map(_key, header)):
            if (role := _ROLES.get(key)) and role in wanted:
                places.setdefault(role, []).append(place)
        return places

    def _choose_reward(self, header: Sequence[object], places: dict[str, list[int]]) -> None:
        if self.chosen is None:
            return
        names = [str(name).strip() for name in header]
        found = [place for place, name in enumerate(names) if name == self.chosen]
        found = found or [place for place, name in enumerate(names) if _key(name) == _key(self.chosen)]
        if not found:
            raise ModelError(f"There is no column {self.chosen!r}.{did_you_mean(self.chosen, names)}")
        key = _key(self.chosen)
        role = _ROLES[key] if _ROLES.get(key) in _AMOUNTS else "cost" if "cost" in key else "reward"
        for other in _AMOUNTS:
            if other[:4] != role[:4]:
                places.pop(other, None)
        places[role] = found

    def _missing(self, group: Sequence[str], header: Sequence[object]) -> ModelError:
        names = [str(name).strip() for name in header if str(name).strip()]
        if not names:
            return ModelError(f"The table is empty. Its header must name {', '.join(g[0] for g in self.needs)}.")
        found = f"Its columns are {', '.join(repr(name[:40]) for name in names[:12])}."
        unknown = [name for name in names if _key(name) not in _ROLES]
        near = [name for name in unknown if _key(name).startswith(tuple(group))]
        near = near or get_close_matches(group[0], unknown, n=1)
        advice = f"Rename {near[0]!r}, if that is the one." if near else "Add it, or rename the one that is meant."
        timed = " An amount per unit of time needs the name 'reward_rate' or 'cost_rate'."
        choice = f" Or choose a column with reward=.{timed}" if "reward" in group else ""
        return ModelError(f"The table has no column {' or '.join(map(repr, group[:2]))}. {found} {advice}{choice}")
