"""Checking, before a long run, that its results can be written and would destroy nothing."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from anchormdp.cli.recognition import Kind, is_checkpoint, is_earlier_result
from anchormdp.core.errors import ModelError
from anchormdp.core.files import is_read_only

_OR_FORCE = "Choose another name, or pass --force to replace it."


class Target(NamedTuple):
    """A file that a command will write."""

    path: Path
    kind: Kind | None  # None for a checkpoint, which `learn` goes on from or else refuses

    @property
    def whole(self) -> Path:
        return self.path.expanduser().resolve()


@dataclass(frozen=True)
class Targets:
    """All the files that a command will write. With `force`, they may replace anything but its named inputs."""

    files: Sequence[Target]
    force: bool

    def check(self, inputs: Iterable[Path | str | None] = ()) -> None:
        """Raise ModelError unless each file can be written, and nothing of value stands in its place."""
        from anchormdp.formats.dispatch import check_writable

        for target in self._among(inputs):
            raise ModelError(
                f"{target.path} is an input of this command, and would be overwritten. Choose another name."
            )
        written: set[Path] = set()
        for target in self.files:
            if target.whole in written:
                raise ModelError(f"{target.path} is given for two outputs. Choose another name for one of them.")
            written.add(target.whole)
            check_writable(target.path)
            if target.kind and target.whole.exists() and not self.force:
                _check_replaceable(target, target.kind)

    def check_unread(self, opened: Iterable[str]) -> None:
        """Raise ModelError if a result would replace one of the files that the user's Python has read."""
        for target in self._among(opened):
            if target.kind and not self.force:
                raise ModelError(f"{target.path} is read by your Python, and would be overwritten. {_OR_FORCE}")

    def unprotect(self) -> None:
        """Make writable the read-only files that `force` is to replace."""
        for target in self.files:
            if self.force and target.kind and is_read_only(target.whole):
                target.whole.chmod(target.whole.stat().st_mode | stat.S_IWUSR)

    def _among(self, names: Iterable[Path | str | None]) -> list[Target]:
        paths = [path for name in names if name and os.path.exists(path := os.path.expanduser(name))]
        return [target for target in self.files if target.whole.exists() and any(map(target.whole.samefile, paths))]


def _check_replaceable(target: Target, kind: Kind) -> None:
    path, whole = target.path, target.whole
    if is_read_only(whole):
        raise ModelError(f"{path} is read-only. {_OR_FORCE}")
    if whole.stat().st_size and not is_earlier_result(path.expanduser(), kind):
        found = "a checkpoint" if is_checkpoint(whole) else f"not {kind.description}, or has been edited"
        raise ModelError(f"{path} would be overwritten, and it is {found}. {_OR_FORCE}")
