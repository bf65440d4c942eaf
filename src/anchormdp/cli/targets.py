"""Checking, before a long run, that its results can be written and would destroy nothing."""

import os
from collections.abc import Iterable
from pathlib import Path

from anchormdp.core.errors import ModelError


def check_targets(targets: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    read = [path for name in inputs if name and (path := Path(name).expanduser()).exists()]
    written: set[Path] = set()
    for target in filter(None, targets):
        whole = target.expanduser().resolve()
        if whole.exists() and any(whole.samefile(path) for path in read):
            raise ModelError(f"{target} is an input of this command, and would be overwritten. Choose another name.")
        if whole in written:
            raise ModelError(f"{target} is given for two outputs. Choose another name for one of them.")
        if whole.exists() and not whole.is_file():
            raise ModelError(f"{target} is a folder or a device. Give the name of a file.")
        if not whole.parent.is_dir():
            raise ModelError(f"Cannot write {target}: there is no folder {target.parent}. Create it first.")
        if not os.access(whole.parent, os.W_OK):
            raise ModelError(f"Cannot write {target}: the folder {whole.parent} is not writable.")
        written.add(whole)
