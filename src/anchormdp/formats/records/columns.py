"""The columns of a table of records, by their usual names or by those that the user gives."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.formats.tables.columns import Layout, name_and_unit, named_amount
from anchormdp.formats.tables.table import Table

NEEDS = (("state",), ("action",))
OPTIONAL = ("next_state", "unit", "time", "step", "reward", "cost", "duration", "done", "count", "probability")

_EPISODES = ("episode", "run", "trajectory", "rollout")  # such units follow one another, each with its own clock
_PERIODS = ("day", "week", "month", "quarter", "year", "period")
_NAMES = {
    "unit": (*_EPISODES, "machine", "asset", "vehicle", "bus", "truck", "engine", "device", "patient", "customer"),
    "time": ("date", "datetime", "timestamp", *_PERIODS),
    "step": ("t", "timestep", "visit"),
    "count": ("counts", "frequency", "occurrences"),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in (role, *names)}
_MAYBE_COUNTS = ("n", "len", "freq", "times", "weight", "cases", "records", "transitions", "observations", "size")


def _word(column: object) -> str:
    """Return a column's name in lower case, without its unit, its punctuation or a closing "id"."""
    return re.sub(r"(?<=[^\W_]{3})[\W_]?(id|no|nr|number)\W*$|[\W_]", "", name_and_unit(column)[0].casefold())


@dataclass(frozen=True)
class RecordLayout(Layout):
    """The layout of records. `named` gives the column of some roles, or None for a role that no column has."""

    named: Mapping[str, str | None] = field(default_factory=dict)
    measures: Mapping[str, str] = field(default_factory=dict)  # the role of each, such as "cost 'waste'"

    @classmethod
    def of(cls, named: Mapping[str, str | None], unused: Sequence[str], measures: Mapping[str, str]) -> RecordLayout:
        """Return the layout in which the `unused` roles have no column, and each of the `measures` has one."""
        roles = ("state", "action", *OPTIONAL)
        if not isinstance(named, Mapping):
            raise ModelError(f"columns is {named!r}. Give a mapping from roles to names, as in {{'state': 'wear'}}.")
        own = {name: role for name, role in measures.items() if name not in roles or name in unused}
        for role in (role for role in named if role not in roles and role not in own):
            raise ModelError(
                f"columns has the key {role!r}. The keys are the roles, and the values your own column names. "
                f"The roles are {', '.join(roles[:-1])}.{did_you_mean(role, roles)}"
            )
        named = {own.get(role, role): name for role, name in named.items()} | dict.fromkeys(unused)
        return cls(NEEDS, (*OPTIONAL, *measures.values()), named=named, measures=measures)

    def role_of(self, column: object) -> str | None:
        for role, name in self.named.items():
            if name is not None and str(name).strip().casefold() in (_plain(column), _plain(name_and_unit(column)[0])):
                return role
        usual = super().role_of(column) or _ROLES.get(_word(column))
        kind, stated = named_amount(column) or (None, name_and_unit(column)[0])
        for name, role in self.measures.items():
            # A plain name that another role goes by, such as "time", stays with that role.
            fits = role.startswith(f"{kind} ") if kind else usual is None or usual in self.named
            if fits and _plain(name) == _plain(stated):
                usual = role
        return None if usual in self.named else usual

    def roles(self, header: Sequence[object]) -> dict[str, int]:
        names = [str(name).strip() for name in header if str(name).strip()]
        for role, name in self.named.items():
            if name is not None and names and role not in map(self.role_of, names):
                raise ModelError(
                    f"There is no column {name!r} to give the {role}.{did_you_mean(name, names)} "
                    f"The columns are {', '.join(repr(name[:40]) for name in names[:12])}."
                )
        places = super().roles(header)
        for name, role in self.measures.items():
            if role not in places:
                raise ModelError(
                    f"There is no column '{role.split()[0]}: {name}' to give the {role}.{did_you_mean(name, names)} "
                    f"Rename the one that is meant, or give columns={{{name!r}: ...}}."
                )
        return places

    def missing(self, group: Sequence[str], header: Sequence[object]) -> ModelError:
        return ModelError(f"{super().missing(group, header)} Or name it: columns={{{group[0]!r}: ...}}.")

    def unread(self, table: Table) -> list[str]:
        """Return the names of the columns without a role. One that may hold counts is refused."""
        names = (str(name).strip() for place, name in enumerate(table.header) if place not in table.places.values())
        unread = [name for name in names if name]
        if "next_state" in table and "count" not in table and "count" not in self.named:
            for name in (name for name in unread if _word(name) in _MAYBE_COUNTS):
                raise ModelError(
                    f"The column {name!r} may say how often each row happened. If it does, give "
                    f"columns={{'count': {name!r}}}. If not, give columns={{'count': None}}."
                )
        return unread


def are_episodes(table: Table) -> bool:
    """Return whether the units are named as runs that follow one another."""
    return "unit" in table and _word(table.name("unit")) in _EPISODES


def _plain(column: object) -> str:
    return str(column).strip().casefold()
