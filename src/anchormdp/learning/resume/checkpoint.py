"""All that a run needs to go on, as plain arrays: in a solution's `memory`, or in a file."""

from __future__ import annotations

import json
import os
import time
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchormdp.core.archive import read_arrays, write_arrays
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike, atomic_write
from anchormdp.core.monitor import Progress
from anchormdp.core.solution import Record, Solution
from anchormdp.learning.errors import CheckpointError

_FORMAT, _VERSION = "anchormdp-checkpoint", 2
_OURS = "run."
RESUMED = "The solution in resume="
_IN_HEADER = ("problem", "seed", "purpose", "iterations", "samples", "history", "history_stride")
_LEAST_WAIT, _LONGEST_WAIT = 0.2, 60.0  # seconds between saves, which grow to 1% of the run so far
_WORK_PER_SAVE = 25


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A run as it stood after a step, with the blocks drawn since."""

    problem: dict[str, Any]  # what must be the same on resuming
    seed: int
    purpose: str  # of the random streams; empty for the usual ones
    iterations: int = 0
    samples: int = 0
    history: list[Record] = field(default_factory=list)
    history_stride: int = 1

    source: Mapping[str, np.ndarray] = field(default_factory=dict)  # what the source restores itself from
    memory: Mapping[str, np.ndarray] = field(default_factory=dict)  # the learner's

    def arrays(self) -> dict[str, np.ndarray]:
        header = {"format": _FORMAT, "version": _VERSION} | {name: getattr(self, name) for name in _IN_HEADER}
        ours = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **self.source}
        return {**self.memory, **{_OURS + name: array for name, array in ours.items()}}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], origin: str) -> Snapshot:
        memory = {name: np.array(array) for name, array in arrays.items() if not name.startswith(_OURS)}
        source = {name.removeprefix(_OURS): np.array(array) for name, array in arrays.items() if name not in memory}
        try:
            header = {"purpose": ""} | json.loads(source.pop("header").tobytes())
            if header["format"] == _FORMAT and header["version"] in (1, _VERSION):
                if header["version"] == 1:
                    source["clipped"] = np.array(header["clipped"])
                header["history"] = [Record(*record) for record in header["history"]]
                return cls(**{name: header[name] for name in _IN_HEADER}, source=source, memory=memory)
        except (KeyError, TypeError, ValueError):
            raise ModelError(f"{origin} holds no learning run to go on from.") from None
        raise ModelError(f"{origin} has format version {header['version']}, newer than {_VERSION}. Upgrade anchormdp.")

    @property
    def drawn(self) -> int:
        return self.samples + int(np.sum(self.source.get("ahead.size", 0)))


def resumed(resume: Solution | PathLike) -> Snapshot:
    """Return the run that `resume=` stands for: that of a solution, or of a checkpoint file."""
    if isinstance(resume, Solution):
        return Snapshot.of(resume.memory or {}, RESUMED)
    if not isinstance(resume, str | os.PathLike):
        raise ModelError(f"resume is {resume!r}. It must be a solution from learn, or the path of a checkpoint.")
    if not os.path.exists(resume):
        raise ModelError(f"There is no file {resume} to resume from. To start one, use checkpoint= in its place.")
    return read(resume)


def read(path: PathLike) -> Snapshot:
    """Return the run that a checkpoint file holds."""
    try:
        arrays = read_arrays(path)
    except (OSError, KeyError, ValueError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile) as error:
        raise ModelError(
            f"The checkpoint {path} cannot be read ({error}): it may be truncated or damaged. It is left as it is. "
            "Restore a copy, or give another path to start afresh."
        ) from error
    if "header" in arrays and f"{_OURS}header" not in arrays:
        raise ModelError(
            f"The file {path} holds no learning run as a checkpoint does. If it is a saved solution, go on from it "
            "with resume=load_solution(path)."
        )
    return Snapshot.of(arrays, f"The file {path}")


class Saver:
    """Saves a run now and then, so rarely that saving takes a small share of its time."""

    def __init__(self, path: PathLike, snapshot: Callable[[], Snapshot]) -> None:
        self._path, self._snapshot = path, snapshot
        self._began = self._due = time.monotonic()

    def on_pulse(self, progress: Progress) -> None:
        self.save_if_due()

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        began = time.monotonic()
        arrays = self._snapshot().arrays()
        try:
            with atomic_write(self._path) as file:
                write_arrays(file, arrays)
        except OSError as error:
            raise CheckpointError(
                f"The checkpoint {self._path} cannot be written: {error.strerror}. Any earlier one is unchanged. "
                "Make room, or give another path."
            ) from error
        now = time.monotonic()
        wait = min(max((now - self._began) / 100, _LEAST_WAIT), _LONGEST_WAIT)
        self._due = now + max(wait, _WORK_PER_SAVE * (now - began))
