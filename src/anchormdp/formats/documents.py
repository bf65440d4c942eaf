"""A tree of plain values and arrays in an .npz archive: JSON in the member `header`, each array in its own member."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np

from anchormdp.core.archive import read_array, write_arrays
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import named_tuple
from anchormdp.formats.reading import damaged

VERSION = 2  # the newest that is read; a file states the oldest version that holds all of it
_READERS = {"model": "load", "solution": "load_solution"}


def write_document(file: BinaryIO, kind: str, content: Mapping[str, Any], version: int = 1) -> None:
    encoder = _Encoder()
    body = {name: encoder.encode(entry, name) for name, entry in content.items()}
    header = json.dumps({"format": "anchormdp", "version": version, "kind": kind, **body}, allow_nan=False)
    write_arrays(file, {"header": np.frombuffer(header.encode(), np.uint8), **encoder.arrays})
    if encoder.as_text:
        warnings.warn(f"Objects of type {', '.join(sorted(encoder.as_text))} were saved as text.", stacklevel=4)


def read_document(archive: ZipFile, kind: str) -> dict[str, Any]:
    header = json.loads(read_array(archive, "header").tobytes()) if "header.npy" in archive.namelist() else {}
    if header.get("format") != "anchormdp":
        raise ModelError("anchormdp did not write this archive. Pass its arrays to MDP.from_arrays or MDP.from_pairs.")
    if header["version"] > VERSION:
        raise ModelError(
            f"It is in version {header['version']} of the format, newer than {VERSION}. Upgrade anchormdp."
        )
    if header["kind"] != kind:
        raise ModelError(f"It holds a {header['kind']}, not a {kind}. Read it with {_READERS[header['kind']]}.")
    return {name: _decode(node, archive) for name, node in header.items()}


class _Encoder:
    """Gives each value that JSON lacks as an object whose first key names its type."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.as_text: set[str] = set()

    def encode(self, entry: Any, name: str) -> Any:
        entry = entry.item() if isinstance(entry, np.generic) else entry
        match entry:
            case None | bool() | str():
                return entry
            case Integral():
                return int(entry)
            case float():
                return entry if math.isfinite(entry) else {"float": str(entry)}
            case np.ndarray() if not entry.dtype.hasobject:
                member = name if name not in self.arrays else f"{name}.{len(self.arrays)}"
                self.arrays[member] = entry
                return {"array": member}
            case range():
                return {"range": [entry.start, entry.stop, entry.step]}
            case Mapping():
                return {"mapping": [self.encode(list(item), name) for item in entry.items()]}
            case list() | np.ndarray():
                return entry if _is_text(entry) else [self.encode(part, name) for part in entry]
            case tuple():
                return {"tuple": self.encode(list(entry), name), **_tuple_names(type(entry))}
            case frozenset():
                return {"frozenset": self.encode(sorted(entry, key=repr), name)}
        self.as_text.add(type(entry).__name__)
        return str(entry)


def _tuple_names(kind: type) -> dict[str, Any]:
    """Return the name and fields of a named tuple's type; empty for a plain tuple."""
    return {"name": kind.__name__, "fields": list(kind._fields)} if hasattr(kind, "_fields") else {}


def _is_text(entries: Any) -> bool:
    return isinstance(entries, list) and set(map(type, entries)) <= {str}


def _decode(node: Any, archive: ZipFile) -> Any:
    if isinstance(node, list):
        return node if _is_text(node) else [_decode(part, archive) for part in node]
    match node:
        case {"tuple": parts, "name": name, "fields": fields}:
            return named_tuple(name, fields, _decode(parts, archive))
        case {"tuple": parts}:
            return tuple(_decode(parts, archive))
        case {"array": member}:
            return read_array(archive, member)
        case {"mapping": items}:
            return dict(_decode(items, archive))
        case {"range": ends}:
            return range(*ends)
        case {"frozenset": parts}:
            return frozenset(_decode(parts, archive))
        case {"float": text}:
            return float(text)
        case dict():
            raise damaged(f"its header has the unknown entry {str(node)[:80]}")
    return node
