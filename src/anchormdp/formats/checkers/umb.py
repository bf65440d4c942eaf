"""The unified Markov binary format, version 1: a tar archive of an index and little-endian arrays."""

from __future__ import annotations

import io
import json
import tarfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from anchormdp import __version__
from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.formats.checkers.choices import INITIAL, Choices
from anchormdp.formats.checkers.export import Export
from anchormdp.formats.checkers.structures import Rewards, read_structures
from anchormdp.formats.checkers.tarball import read_members
from anchormdp.formats.reading import (
    Options,
    check_declared,
    check_pointers,
    check_range,
    check_states,
    damaged,
    library_errors,
)
from anchormdp.formats.terminal import counts_rewards
from anchormdp.model.mdp import MDP

_DOUBLE = {"type": "double", "size": 64}
_BIT = {"type": "bool", "size": 1}
_KIND_KEYS = ("time", "#players", "#observations")
_KINDS = {"MDP": ("discrete", 1, 0), "DTMC": ("discrete", 0, 0), "CTMC": ("stochastic", 0, 0)}
_LABELS = "annotations/aps/"
_REWARDS = "annotations/rewards/"
_ACTIONS = "actions/choices"


def read_model(path: Path, options: Options) -> MDP:
    with library_errors(Exception):  # from tarfile, gzip, lzma and json, or from an index of the wrong shape
        archive = _Archive(path, options)
        system = archive.index["transition-system"]
        n_states, n_choices, n_branches = system["#states"], system["#choices"], system["#branches"]
        # The arrays of branches come first: once they are found whole, no count can be larger than the file.
        data = archive.reals("branch-to-probability.bin", system["branch-probability-type"], n_branches)
        targets = archive.array("branch-to-target.bin", "<i8", n_branches, optional=n_states == 1)
        if not n_states <= n_choices <= n_branches:
            raise ModelError(
                f"It has {n_states:,} states, {n_choices:,} choices and {n_branches:,} branches. "
                "Give every state a choice, such as a self-loop, and every choice a branch."
            )
        check_range("branch-to-target.bin", targets, n_states)
        state_ptr = archive.pointers("state-to-choices.bin", n_states, n_choices)
        names, name = _action_names(archive, system["#choice-actions"], n_choices)
        choices = Choices(
            model_type=archive.model_type,
            states=range(n_states),
            state=np.repeat(np.arange(n_states, dtype=np.int32), np.diff(state_ptr)),
            indptr=archive.pointers("choice-to-branches.bin", n_choices, n_branches),
            indices=targets,
            data=data,
            names=names,
            name=name,
            labels=_labels(archive, n_states),
            locate="choice {}".format,
        )
        if archive.model_type == "CTMC":
            exit_rates = archive.reals("state-to-exit-rate.bin", system["exit-rate-type"], n_states)
            choices = replace(choices, data=data * np.repeat(exit_rates[choices.state], np.diff(choices.indptr)))
            choices.check_exit_rates(exit_rates)
        rewards = read_structures(options, lambda place: _rewards(archive, choices, place), archive.structures)
    return choices.model(rewards, options)


def write_model(mdp: MDP, file: BinaryIO, suffix: str) -> None:
    export, rows = Export.of(mdp, suffix), mdp.rows
    names = [name.encode() for name in export.names]
    labels = {f"label{place}": name for place, name in enumerate(export.labels) if name != INITIAL}
    counts = dict(zip(_KIND_KEYS, _KINDS["MDP"], strict=True)) | {
        "#states": mdp.n_states,
        "#initial-states": len(export.labels[INITIAL]),
        "#choices": mdp.n_pairs,
        "#choice-actions": len(names),
        "#branches": mdp.n_transitions,
        "#branch-actions": 0,
    }
    measures = {f"reward{place}": name for place, name in enumerate(export.structures)}
    rewards = {key: {"alias": name, "applies-to": ["choices"], "type": _DOUBLE} for key, name in measures.items()}
    aps = {key: {"alias": name, "applies-to": ["states"], "type": _BIT} for key, name in labels.items()}
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "anchormdp", "tool-version": __version__},
        "transition-system": counts | {"branch-probability-type": _DOUBLE},
        "annotations": {"rewards": rewards} | ({"aps": aps} if aps else {}),
    }
    members: dict[str, tuple[Any, str]] = {
        "index.json": (bytearray(json.dumps(index, indent=2).encode()), "u1"),
        "state-to-choices.bin": (rows.state_ptr, "<u8"),
        "state-is-initial.bin": (_bits(export.labels[INITIAL], mdp.n_states), "u1"),
        "choice-to-branches.bin": (rows.indptr, "<u8"),
        "branch-to-target.bin": (rows.indices, "<u8"),
        "branch-to-probability.bin": (rows.data, "<f8"),
        f"{_ACTIONS}/values.bin": (export.name, "<u4"),
        f"{_ACTIONS}/string-mapping.bin": (np.cumsum([0, *map(len, names)]), "<u8"),
        f"{_ACTIONS}/strings.bin": (bytearray(b"".join(names)), "u1"),
    }
    for key, name in measures.items():
        members[f"{_REWARDS}{key}/choices/values.bin"] = export.structures[name], "<f8"
    for key, name in labels.items():
        members[f"{_LABELS}{key}/states/values.bin"] = _bits(export.labels[name], mdp.n_states), "u1"
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, (array, dtype) in members.items():
            content, member = np.asarray(array, dtype).tobytes(), tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def _bits(states: Ints, n_states: int) -> np.ndarray:
    """Return a set of states as one bit for each, in whole 64-bit words."""
    flags = np.zeros(n_states + -n_states % 64, bool)
    flags[states] = True
    return np.packbits(flags, bitorder="little")


class _Archive:
    """The files that the model needs. The index usually comes first, and is then judged before the rest is read."""

    def __init__(self, path: Path, options: Options) -> None:
        self.index: dict[str, Any] = {}
        self.files: dict[str, bytes] = {}
        self.model_type = ""
        self.structures: list[str] = []  # the name of each reward structure
        self.folders = (_ACTIONS, _LABELS, _REWARDS) if counts_rewards(options) else (_ACTIONS, _LABELS)
        for name, content in read_members(path, options, self._wanted):
            if name == "index.json":
                self._read_index(json.loads(content), options)
            self.files[name] = content
        if not self.index:
            raise damaged("it has no index.json")

    def array(self, name: str, dtype: str, count: int, optional: bool = False) -> np.ndarray:
        """Return a file of `count` items, or zeros where it is optional and absent."""
        if optional and name not in self.files:
            return np.zeros(count, dtype)
        check_declared(f"bytes of {name}", count * np.dtype(dtype).itemsize, len(self.files[name]))
        return np.frombuffer(self.files[name], dtype)

    def states(self, name: str, n_states: int) -> Ints:
        """Return the states whose bits are set in a file."""
        bits = self.array(name, "u1", -(-n_states // 64) * 8, optional=True)
        return np.flatnonzero(np.unpackbits(bits, count=n_states, bitorder="little"))

    def pointers(self, name: str, count: int, total: int) -> Ints:
        pointers = self.array(name, "<i8", count + 1) if name in self.files else np.arange(count + 1)
        check_pointers(name, pointers, count, total)
        return pointers

    def reals(self, name: str, kind: dict[str, Any], count: int) -> Floats:
        if kind["type"] == "double":
            return self.array(name, "<f8", count)
        if kind["type"] != "rational":
            raise ModelError(f"{name} has the type {kind['type']!r}. Export the model with doubles or rationals.")
        half = kind.get("size", 128) // 16
        distinct, places = np.unique(self.array(name, f"V{2 * half}", count), return_inverse=True)
        fractions = [
            int.from_bytes(raw[:half], "little", signed=True) / int.from_bytes(raw[half:], "little")
            for raw in distinct.tolist()
        ]
        return np.array(fractions, float)[places]

    def _wanted(self, name: str) -> bool:
        return "/" not in name or name.startswith(self.folders)

    def _read_index(self, index: dict[str, Any], options: Options) -> None:
        if index["format-version"] > 1:
            raise ModelError(f"It is in version {index['format-version']} of UMB. Only version 1 can be read.")
        system = index["transition-system"]
        kind = tuple(system[key] for key in _KIND_KEYS)
        self.model_type = next((name for name, known in _KINDS.items() if known == kind), "")
        if not self.model_type:
            found = ", ".join(f"{key} {system[key]!r}" for key in _KIND_KEYS)
            raise ModelError(f"It has {found}. Only MDPs and Markov chains (DTMC, CTMC) can be read.")
        check_states(system["#states"])
        rewards = index.get("annotations", {}).get("rewards", {})
        self.structures = [annotation.get("alias", key) for key, annotation in rewards.items()]
        options.choose_reward(self.structures)
        self.index = index


def _labels(archive: _Archive, n_states: int) -> dict[str, Ints]:
    """Return the states of each atomic proposition, and the start states."""
    labels = {}
    for key, annotation in archive.index.get("annotations", {}).get("aps", {}).items():
        name = annotation.get("alias", key)
        if annotation["applies-to"] != ["states"] or annotation["type"]["type"] != "bool":
            raise ModelError(f"The label {name!r} is not a truth value for each state. Export the model without it.")
        labels[name] = archive.states(f"{_LABELS}{key}/states/values.bin", n_states)
    return labels | {INITIAL: archive.states("state-is-initial.bin", n_states)}


def _action_names(archive: _Archive, n_names: int, n_choices: int) -> tuple[list[str], Ints]:
    """Return the actions' names, or else their numbers as text, and each choice's place among them."""
    name = archive.array(f"{_ACTIONS}/values.bin", "<u4", n_choices, optional=True)
    named = f"{_ACTIONS}/string-mapping.bin" in archive.files
    if not named and f"{_ACTIONS}/values.bin" not in archive.files:
        return [], name
    check_range(f"{_ACTIONS}/values.bin", name, n_names)
    if not named:
        numbers, name = np.unique(name, return_inverse=True)
        return list(map(str, numbers.tolist())), name
    text = archive.files[f"{_ACTIONS}/strings.bin"]
    ends = archive.pointers(f"{_ACTIONS}/string-mapping.bin", n_names, len(text))
    return [text[start:stop].decode() for start, stop in pairwise(ends.tolist())], name


def _rewards(archive: _Archive, choices: Choices, place: int) -> Rewards:
    key, annotation = list(archive.index["annotations"]["rewards"].items())[place]
    if "probability-type" in annotation:
        raise ModelError(f"The rewards {archive.structures[place]!r} are distributions. Export their expectations.")
    counts = {"states": len(choices.states), "choices": len(choices.state), "branches": len(choices.data)}
    by_state, by_choice = np.zeros(counts["states"]), np.zeros(counts["choices"])
    for entity in dict.fromkeys(annotation["applies-to"]):
        if (name := f"{_REWARDS}{key}/{entity}/values.bin") not in archive.files:
            continue  # the format reads an absent file as zeros
        values = archive.reals(name, annotation["type"], counts[entity])
        if entity == "states":
            by_state = values
        else:
            by_choice += choices.mean(values) if entity == "branches" else values
    return Rewards(by_state, by_choice)
