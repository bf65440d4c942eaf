"""Atomic writes."""

import errno
import glob
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from typing_extensions import Buffer

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is whole and on disk.

    It is written as a hidden draft beside `path`. If the process is killed, the next write to `path` removes that.
    """
    target = Path(path).resolve()
    try:
        if is_read_only(target):  # renaming over it would need only the folder's permission
            raise PermissionError(errno.EACCES, "The file is read-only")
        with _draft_of(target) as draft:
            with _WatchedFile(io.FileIO(draft, "w")) as file:
                yield file
                if file.failure:
                    raise file.failure
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


class _WatchedFile(io.BufferedWriter):
    """A file that remembers a failed write. Polars 1.38 drops the error of its last one, and leaves a short file.

    Polars writes to the descriptor of a plain file, but calls the `write` of a subclass.
    """

    failure: OSError | None = None

    def write(self, content: "Buffer", /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            self.failure = error
            raise


def is_read_only(path: Path) -> bool:
    """Return whether a file exists and is protected from writing. The superuser heeds the protection too."""
    return path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """Create an empty draft, locked while it is in use so that it can be told from those of dead processes."""
    stem = "." + os.fsencode(target.name)[:200].decode(errors="ignore")
    for other in target.parent.glob(f"{glob.escape(stem)}.{'[0-9a-f]' * 8}.tmp"):
        with suppress(OSError), _locked(other, wait=False) as abandoned:
            if abandoned:
                other.unlink()
    while True:
        draft = target.with_name(f"{stem}.{secrets.token_hex(4)}.tmp")
        draft.touch(exist_ok=False)
        try:
            with _locked(draft, wait=True):
                if draft.exists():  # another writer may have swept it away before the lock was taken
                    yield draft
                    return
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Lock a file for the length of the block, and yield whether that succeeded."""
    if sys.platform == "win32":  # where an open file cannot be removed anyway
        yield True
        return
    import fcntl

    descriptor, held = None, False
    try:
        with suppress(OSError):  # the file has gone, or is in use, or its file system has no locks
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held
    finally:
        if descriptor is not None:
            os.close(descriptor)
