"""The .npz container of saved models, solutions and checkpoints. No size that a file states is taken on trust."""

import math
import os
from collections.abc import Mapping
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from anchormdp.core.errors import ModelError

_BEST_RATIO = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}  # no stream of the method can unpack to more


def write_arrays(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    """Write what `np.savez` would. In NumPy 2.0 that leaves its archive open on a full disk, and prints a traceback."""
    with ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_arrays(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """Return every array of an archive, by name. Damage raises ValueError, or one of `zipfile`'s errors."""
    with ZipFile(path) as archive:
        check_members(archive, os.path.getsize(path))
        names = [member.removesuffix(".npy") for member in archive.namelist()]
        return {name: read_array(archive, name) for name in names}


def check_members(archive: ZipFile, packed: int) -> None:
    """Raise ValueError if a member states a size that `packed` bytes cannot hold. Reading never gives more."""
    for member in archive.infolist():
        if member.file_size > _BEST_RATIO.get(member.compress_type, 0) * min(member.compress_size, packed):
            raise ValueError(f"{member.filename!r} is not {member.file_size:,} bytes, stored or deflated")


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    """Return one array. Its shape is checked against its size before memory is taken, and its checksum on reading."""
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise ModelError(f"Its array {name!r} holds pickled objects, which could run code and are never read.")
        declared, found = math.prod(shape) * dtype.itemsize, member.file_size - file.tell()
        if declared != found:
            raise ValueError(f"it declares {declared:,} bytes of {name!r} but holds {found:,}")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
