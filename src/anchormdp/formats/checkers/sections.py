"""Gathering the parts of an explicit model: the files beside a .tra file, or the sections of a .pexp file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.formats.checkers.companions import Folder
from anchormdp.formats.checkers.lines import LINE, Lines
from anchormdp.formats.reading import Options, damaged

COMMENT = LINE.str.starts_with("#")

_HEADING = re.compile(r"#\s*(transitions|states|labels|state|transition)(?: rewards)?:?\s*(?:\((.*?)\).*)?", re.I)
_STRUCTURE = re.compile(r'#\s*Reward structure:?\s*(?:"(.*)".*|(\S*))', re.I)
_MOST_COMMENTS = 1000  # before a file's first record


class _Heading(NamedTuple):
    """What a block of comments says of the lines below it."""

    kind: str  # "transitions", "states" or "labels"; for rewards "state" or "transition"; or ""
    model_type: str  # such as "MDP", or ""
    structure: str | None  # the name of a reward structure


class _Part(NamedTuple):
    """The state rewards or the transition rewards of a structure. A file is read whole only if it is chosen."""

    kind: str
    name: str
    tag: str  # parts with the same tag belong together, unless their names differ
    content: Lines | Path


@dataclass
class Structure:
    """One reward structure."""

    name: str
    number: str
    parts: dict[str, Lines | Path] = field(default_factory=dict)  # under "state" and "transition"

    def lines(self, kind: str, options: Options) -> Lines | None:
        part = self.parts.get(kind)
        return Lines.read(part, options, companion=True).where(~COMMENT) if isinstance(part, Path) else part


@dataclass
class Sections:
    """The parts of an explicit model, without comments. Storm's labels keep theirs, which have a meaning."""

    model_type: str  # as PRISM's heading gives it, or ""
    transitions: Lines
    states: Lines | None
    labels: Lines | None
    structures: list[Structure]

    @classmethod
    def beside(cls, path: Path, options: Options, with_rewards: bool) -> Sections:
        """Read `name.tra`, `name.sta`, `name.lab` and reward files such as `name2.srew` or `name.time.trans.rew`."""
        folder, lines = Folder(path), Lines.read(path, options)
        states, labels = (
            None if other is None else Lines.read(other, options, companion=True)
            for other in map(folder.companion, (".sta", ".lab"))
        )
        parts = []
        for other, kind, tag in folder.reward_files() if with_rewards else ():
            name = _heading(Lines.read(other, options, companion=True, limit=_MOST_COMMENTS)).structure
            parts.append(_Part(kind, name or tag.partition(".")[2], tag, other))
        states = None if states is None else states.where(~COMMENT)
        return cls(_heading(lines).model_type, lines.where(~COMMENT), states, labels, _structures(parts))

    @classmethod
    def within(cls, path: Path, options: Options) -> Sections:
        """Read one file, in which comments head the sections. These may come in any order."""
        found: dict[str, Lines] = {}
        parts: list[_Part] = []
        unnamed: Counter[str] = Counter()
        model_type = name = kind = ""
        for section in _sections(Lines.read(path, options)):
            heading, body = _heading(section), section.where(~COMMENT)
            name = name if heading.structure is None else heading.structure
            if not (heading.kind or len(body)):
                continue
            kind = heading.kind or ("" if found or parts else "transitions")
            model_type = heading.model_type if kind == "transitions" else model_type
            if kind in ("state", "transition"):
                unnamed[kind] += not name
                parts.append(_Part(kind, name, f".{name}" if name else f"#{unnamed[kind]}", body))
            elif kind and kind not in found:
                found[kind] = body
            else:
                raise section.fault(0, "the heading is not one of an MDP's or a chain's, or comes twice. Remove it.")
        if "transitions" not in found:
            raise ModelError("It has no section '# Transitions'. Export the model again, with its headings.")
        if kind == "state" and not any(part.kind == "transition" and part.tag == parts[-1].tag for part in parts):
            raise damaged("it ends in state rewards, which PRISM follows with a section '# Transition rewards'")
        return cls(model_type, found["transitions"], found.get("states"), found.get("labels"), _structures(parts))


def _sections(lines: Lines) -> Iterator[Lines]:
    """Yield each block of comments with the lines below it."""
    opens = (COMMENT & ~COMMENT.shift(fill_value=False)) | (pl.int_range(pl.len()) == 0)
    for start, stop in pairwise([*lines.rows(opens).tolist(), len(lines)]):
        yield lines[start:stop]


def _heading(lines: Lines) -> _Heading:
    """Return what the comments at the top of these lines say, in whichever order they come."""
    kind, model_type, structure = "", "", None
    for row in range(min(len(lines), _MOST_COMMENTS)):
        if not (text := lines.text(row)).startswith("#"):
            break
        heading, named = _HEADING.fullmatch(text), _STRUCTURE.fullmatch(text)
        if (heading and kind) or (named and structure is not None):
            raise lines.fault(row, "a second heading follows the first. Restore the lines between them, or remove one.")
        if heading:
            kind, model_type = heading[1].lower(), heading[2] or ""
        if named:
            structure = named[1] or named[2] or ""
    return _Heading(kind, model_type, structure)


def _structures(parts: list[_Part]) -> list[Structure]:
    """Return the structures that the parts make up: by name, and where a part has none, by its tag."""
    names = {part.tag: part.name for part in parts if part.name}
    structures: dict[tuple[str, str], Structure] = {}
    tagged = any(part.tag for part in parts)
    for kind, name, tag, content in parts:
        name = name or names.get(tag, "")
        number = tag if tag.isdecimal() else "0" if tagged and not tag else str(len(structures) + 1)
        structure = structures.setdefault((name, "" if name else tag), Structure(name, number))
        if kind in structure.parts:
            first, second = (
                part.name if isinstance(part, Path) else "a section" for part in (structure.parts[kind], content)
            )
            raise ModelError(
                f"The {kind} rewards of structure {name or number!r} come twice, in {first} and {second}. Remove one."
            )
        structure.parts[kind] = content
    return list(structures.values())
