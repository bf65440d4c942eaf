"""Writing arrays as an .npz archive."""

from collections.abc import Mapping
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np


def write_arrays(file: BinaryIO, arrays: Mapping[str, np.ndarray]) -> None:
    """Write what `np.savez` would. In NumPy 2.0 that leaves its archive open on a full disk, and prints a traceback."""
    with ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
