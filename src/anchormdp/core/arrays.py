"""Array types, and the floating-point constants that every bound uses."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[Any]  # any integer width: 32 bits where they suffice, unsigned inside kernels
Flags = NDArray[np.bool_]

EPS = 2.0**-52  # twice the unit roundoff
UNDERFLOW = 1e-305  # more than any row can lose to products too small to represent

_Array = TypeVar("_Array", bound=np.ndarray)
_WIDE = 2**31


def read_only(array: _Array) -> _Array:
    """A view that cannot be written through."""
    view = array.view()
    view.setflags(write=False)
    return view


def index_type(largest: int) -> type[np.signedinteger]:
    """The narrowest index type, of the two in use, that holds `largest`."""
    return np.int32 if largest < _WIDE else np.int64


def interval_widths(lower: Floats, upper: Floats) -> Floats:
    """Return `upper - lower`, which is zero where both ends are the same infinity."""
    with np.errstate(over="ignore"):
        return np.subtract(upper, lower, out=np.zeros(np.shape(upper)), where=upper != lower)


def pointers(counts: Ints) -> Ints:
    """Return where each of some runs of these lengths begins, and where the last one ends."""
    starts = np.zeros(len(counts) + 1, index_type(int(counts.sum())))
    np.cumsum(counts, out=starts[1:])
    return starts
