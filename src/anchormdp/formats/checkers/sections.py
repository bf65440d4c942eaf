"""Gathering the parts of an explicit model: the files beside a .tra file, or the sections of a .pexp file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from anchormdp.core.errors import ModelError
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.reading import damaged

_HEADINGS = {
    "# transitions": "transitions",
    "# states": "states",
    "# labels": "labels",
    "# state rewards": "state",
    "# transition rewards": "transition",
}
_REWARD_SUFFIXES = {"srew": "state", "state.rew": "state", "trew": "transition", "trans.rew": "transition"}
_STRUCTURE = re.compile(r'#\s*Reward structure(?:\s+"(.*)")?')
_COMMENT = LINE.str.starts_with("#")


@dataclass
class Structure:
    """One reward structure. Its files are read only if it is chosen."""

    name: str
    number: str
    parts: dict[str, Lines | Path] = field(default_factory=dict)  # under "state" and "transition"

    def lines(self, kind: str) -> Lines | None:
        part = self.parts.get(kind)
        return Lines.read(part, companion=True).where(~_COMMENT) if isinstance(part, Path) else part


@dataclass
class Sections:
    transitions: Lines
    states: Lines | None
    labels: Lines | None
    structures: list[Structure]

    @classmethod
    def beside(cls, path: Path) -> Sections:
        """From `name.tra`, `name.sta`, `name.lab` and reward files such as `name2.srew` or `name.time.trans.rew`."""
        states, labels = (
            Lines.read(other, companion=True).where(~_COMMENT) if other.is_file() else None
            for other in (path.with_suffix(".sta"), path.with_suffix(".lab"))
        )
        return cls(Lines.read(path).where(~_COMMENT), states, labels, _structures_beside(path))

    @classmethod
    def within(cls, path: Path) -> Sections:
        """From one file, in which comments head the sections."""
        lines = Lines.read(path)
        found: dict[str, Lines] = {}
        structures: list[Structure] = []
        name = ""
        for start, stop in pairwise([*lines.frame.select(_COMMENT).to_series().arg_true(), len(lines)]):
            heading, body = lines.text(start), lines[start + 1 : stop]
            kind = _HEADINGS.get(heading.partition(" (")[0].lower())
            if named := _STRUCTURE.match(heading):
                name = named[1] or ""
            if kind in ("state", "transition"):
                last = structures[-1] if structures else None
                if last is None or last.name != name or kind == "state" or kind in last.parts:
                    structures.append(Structure(name, str(len(structures) + 1)))
                structures[-1].parts[kind] = body
            elif kind:
                found[kind] = body
            elif len(body):
                raise lines.fault(start, "the heading is not one of an MDP's sections. Remove it.")
        if "transitions" not in found:
            raise ModelError("It has no section '# Transitions (MDP)'. Export the model again, with its headings.")
        if structures and "transition" not in structures[-1].parts:
            raise damaged("its last reward structure has no section '# Transition rewards'")
        return cls(found["transitions"], found.get("states"), found.get("labels"), structures)


def _structures_beside(path: Path) -> list[Structure]:
    suffixes = "|".join(map(re.escape, _REWARD_SUFFIXES))
    pattern = re.compile(rf"{re.escape(path.stem)}(\d*|\.[^.]+)\.({suffixes})")
    structures: dict[str, Structure] = {}
    for other in sorted(path.parent.iterdir(), key=lambda other: (len(other.name.split(".")[0]), other.name)):
        if not (match := pattern.fullmatch(other.name)):
            continue
        tag, kind = match[1], _REWARD_SUFFIXES[match[2]]
        if tag and path.with_stem(path.stem + tag).exists():
            continue  # it belongs to that other model
        number = tag if tag.isdecimal() else "0" if not tag else str(len(structures) + 1)
        structure = structures.setdefault(tag, Structure(tag[1:] if tag.startswith(".") else "", number))
        if kind in structure.parts:
            raise ModelError(f"{other.name} and {structure.parts[kind]} both give {kind} rewards. Move one away.")
        structure.parts[kind] = other
        with other.open(errors="replace") as file:
            named = _STRUCTURE.match(file.readline(1000).lstrip("\ufeff"))
        structure.name = (named and named[1]) or structure.name
    if list(structures) == [""]:
        structures[""].number = "1"
    return list(structures.values())
