"""The columns of amounts in a transition table, and the measure that each belongs to."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from anchormdp.core.errors import ModelError
from anchormdp.formats.tables.columns import AMOUNTS, Layout, name_and_unit, named_amount
from anchormdp.formats.tables.table import Table
from anchormdp.formats.tables.unused import holds_amounts

_PER_TIME = re.compile(r"(?i)/|(\b|_)(per|rate|annual|(hour|dai|week|month|quarter|year)ly)(\b|_)")


class Part(NamedTuple):
    """What a column holds."""

    role: str  # one of AMOUNTS, or "terminal_value"
    measure: str | None

    @property
    def kind(self) -> str:
        """The role, whichever its sign."""
        return self.role.replace("cost", "reward")


@dataclass(frozen=True)
class AmountColumns:
    """The columns of a table's frame that hold amounts."""

    parts: Mapping[str, Part]
    chosen: str | None = None  # the measure that `reward=` names
    optional: frozenset[str] = frozenset()  # the columns to leave out if they cannot be read

    @property
    def costs(self) -> set[str | None]:
        """The measures to minimise."""
        return {part.measure for part in self.parts.values() if part.role.startswith("cost")}

    def of_kind(self, *kinds: str) -> list[str]:
        return [column for column, part in self.parts.items() if part.kind in kinds]

    def without(self, columns: list[str]) -> AmountColumns:
        return replace(self, parts={column: part for column, part in self.parts.items() if column not in columns})


def find_amounts(table: Table, layout: Layout, named: bool) -> tuple[Table, AmountColumns]:
    """Return the table with its columns of measures moved out of the unused ones, and all its columns of amounts.

    The amounts get names if there are several, or if they must be `named`.
    """
    own = [role for role in AMOUNTS if role in table]
    others = _other_columns(table, layout, own)
    several = named or bool(others) or len({role[:4] for role in own}) > 1
    parts = {role: Part(role, _own_name(table, role) if several else None) for role in own}
    first = parts[own[0]].measure if own else None
    if "terminal_value" in table:
        parts["terminal_value"] = Part("terminal_value", first)
    columns = {f"amount in {str(table.header[place]).strip()!r}": place for place in others}
    for column, place in columns.items():
        part = others[place]
        for twin in (
            other for other in parts if (parts[other].kind, parts[other].measure) == (part.kind, part.measure)
        ):
            name = str(table.header[{**table.places, **columns}[twin]]).strip()
            if layout.chosen is None or named_amount(table.header[place]):
                raise ModelError(
                    f"The {column} and that in {name!r} are both the measure {part.measure!r}. Rename one."
                )
            break
        else:
            parts[column] = part
    columns = {column: place for column, place in columns.items() if column in parts}
    table = replace(
        table,
        frame=table.frame.with_columns(table.unused[place].alias(column) for column, place in columns.items()),
        places={**table.places, **columns},
        unused={place: cells for place, cells in table.unused.items() if place not in columns.values()},
    )
    if layout.chosen is None:
        return table, AmountColumns(parts)
    chosen = layout.chosen_measure(table.header) or first
    return table, AmountColumns(parts, chosen, frozenset(key for key in columns if parts[key].measure != chosen))


def _other_columns(table: Table, layout: Layout, own: list[str]) -> dict[int, Part]:
    """Return, by place, the columns without a role that hold measures."""
    stated = {place: Part(*found) for place in table.unused if (found := named_amount(table.header[place]))}
    roles = [*own, *(part.role for part in stated.values() if part.role in AMOUNTS)]
    usual = "cost" if roles and all(role.startswith("cost") for role in roles) else "reward"
    guessed, moving = {}, table.frame["next_state"].is_not_null()
    for place, cells in table.unused.items():
        heading = str(table.header[place]).strip()
        name, role = name_and_unit(heading)[0], layout.role_of(heading)
        if role in AMOUNTS and layout.chosen is not None:  # which took its place
            guessed[place] = Part(role, role.removesuffix("_rate") if role.endswith("_rate") else name)
        elif place in stated or _PER_TIME.search(heading) or (cells.is_null() & moving).any():
            continue
        elif holds_amounts(heading, cells, layout):
            guessed[place] = Part("cost" if "cost" in name.casefold() else usual, name)
    if "action" not in table or (not roles and len(guessed) < 2):  # a column may be the action, or misnamed
        guessed = {}
    return {place: part for place, part in sorted((stated | guessed).items()) if place not in table.uncalculated}


def _own_name(table: Table, role: str) -> str:
    """Return the name of the measure that a column with a role belongs to. A cost and a cost rate are one."""
    plain = role.removesuffix("_rate")
    return name_and_unit(table.name(plain))[0] if plain in table else plain
