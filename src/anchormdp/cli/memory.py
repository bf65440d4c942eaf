"""Running under a limit on address space, as `ulimit -v` and some job schedulers set.

Native libraries that meet such a limit abort, spin, or raise errors that do not mention memory.
"""

import re
import sys

if sys.platform == "linux":
    import resource

_LEAST_BYTES = 800 * 10**6  # that Python, NumPy, SciPy, Polars and the compiler map for the smallest model
_M_ARENA_MAX = -8  # from glibc's malloc.h
_SYMPTOMS = re.compile(
    r"failed to map segment|cannot allocate memory|out of memory|bad_alloc|could not (spawn|find/load)"
    r"|can't start new thread|failed to spawn thread|OS can't spawn",
    re.IGNORECASE,
)


def prepare_for_limit() -> None:
    """Raise MemoryError if the limit leaves no room to start, and otherwise make the most of the room."""
    if (limit := _limit()) is None:
        return
    if limit < _LEAST_BYTES:
        raise MemoryError(f"At least {_LEAST_BYTES // 10**6} MB are needed to start.")
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # each thread would reserve 64 MB of its own, and Polars starts a dozen


def shortage(error: BaseException) -> str | None:
    """Return the message for an error that a lack of memory caused, and None for any other."""
    limit = _limit()
    if not (isinstance(error, MemoryError) or (limit and _SYMPTOMS.search(str(error)))):
        return None
    cause = str(error).removeprefix("There is not enough memory.").strip() if isinstance(error, MemoryError) else ""
    remedy = f"Raise the limit of {limit // 10**6:,} MB (ulimit -v)." if limit else "Use a machine with more."
    return " ".join(filter(None, ["There is not enough memory.", cause and cause.rstrip(".") + ".", remedy]))


def _limit() -> int | None:
    if sys.platform != "linux":
        return None
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit
