"""Unpacking tar archives and compressed text, gzip or xz, into memory and within the limit on size."""

from __future__ import annotations

import gzip
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anchormdp.core.errors import ModelError
from anchormdp.formats.reading import Options, damaged, library_errors

_LONGEST_HEADER = 2**20
_MOST_MEMBERS = 100_000


def unpacked(path: Path, options: Options) -> bytes | None:
    """Return the text that a compressed file holds, bare or as the one file of a tar archive. None if it is plain."""
    if (opener := _opener(path)) is open:
        return None
    with library_errors(OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError), opener(path, "rb") as stream:
        pieces = [stream.read(tarfile.BLOCKSIZE)]
        if pieces[0][257:262] == b"ustar":
            pieces = [content for _, content in read_members(path, options, lambda name: True)]
            if len(pieces) != 1:
                raise ModelError(f"{path.name} is an archive of {len(pieces)} files. Unpack it first.")
            return pieces[0]
        while pieces[-1]:
            pieces.append(stream.read(2**20))
            options.check_unpacked(stream.tell(), path)
        return b"".join(pieces)


def read_members(path: Path, options: Options, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each regular file that is `wanted`, in one pass. Links are never followed."""
    opener = _opener(path)
    with opener(path, "rb") as stream:
        headers: Any = _Headers(stream)
        for count, member in enumerate(tarfile.TarFile(fileobj=headers)):
            name = member.name.removeprefix("./").removeprefix("/")
            options.check_unpacked(member.offset_data + member.size, path)
            if member.size < 0 or count > _MOST_MEMBERS or member.issparse() or not (member.isfile() or member.isdir()):
                raise damaged(f"{name!r} is not one of a model's plain files")
            if member.isfile() and wanted(name):
                if opener is open and member.offset_data + member.size > path.stat().st_size:
                    raise damaged(f"it ends within {name!r}")
                stream.seek(member.offset_data)
                yield name, stream.read(member.size)
        if headers.last != bytes(tarfile.BLOCKSIZE):  # tarfile ends in silence at a header that is cut or corrupt
            raise damaged("the archive has no end")
        while stream.read(2**20):  # on to the checksum
            options.check_unpacked(stream.tell(), path)


def _opener(path: Path) -> Any:
    with path.open("rb") as file:
        magic = file.read(6)
    return gzip.open if magic.startswith(b"\x1f\x8b") else lzma.open if magic == b"\xfd7zXZ\0" else open


class _Headers:
    """The stream as `tarfile` sees it, which reads only headers and would believe any length that one states."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.seek, self.tell, self.last = stream, stream.seek, stream.tell, b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_HEADER:
            raise damaged(f"a header claims {size:,} bytes")
        self.last = self.stream.read(size)
        return self.last
