"""Compressed files: their names, and opening a zip archive without trusting the sizes that it states."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from anchormdp.formats.reading import Options, damaged, library_errors

_BEST_RATIO = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}  # no stream of the method can unpack to more


def unpacked_name(path: Path) -> Path:
    """Return the path without a final .gz or .xz."""
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".xz") else path


@contextmanager
def open_zip(path: Path, options: Options) -> Iterator[ZipFile]:
    """The archive, if its members are within the limit. Reading a member never gives more than its stated size."""
    with library_errors(Exception), ZipFile(path) as archive:  # bad bytes raise a dozen unrelated types
        members, packed = archive.infolist(), path.stat().st_size
        options.check_unpacked(sum(member.file_size for member in members), path)
        for member in members:
            if member.file_size > _BEST_RATIO.get(member.compress_type, 0) * min(member.compress_size, packed):
                raise damaged(f"{member.filename!r} is not {member.file_size:,} bytes, stored or deflated")
        yield archive
