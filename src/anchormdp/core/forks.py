"""A guard for Polars in forked processes.

A forked child inherits Polars' thread pools without their threads, and would wait on them for ever.
"""

import os
import sys
import threading

from anchormdp.core.errors import ModelError

_PROBE_SECONDS = 3.0  # working pools answer in milliseconds

_used_by: int | None = None  # the process in which our tables have started the pools
_probe: threading.Thread | None = None
# Whether Polars may have come from a parent. A child that imports this module late has missed the fork's hook.
_inherited = "polars" in sys.modules and bool(
    (processes := sys.modules.get("multiprocessing")) and processes.parent_process()
)


def check_polars_usable() -> None:
    """Raise ModelError if Polars would hang in this process. Call it before any work on a table."""
    global _used_by
    if _used_by == os.getpid():
        return
    if _used_by is not None or (_inherited and not _pools_answer()):
        raise ModelError(
            "Tables cannot be read or written in this process: it was forked after its parent had used Polars, which "
            "would hang here. Start processes with multiprocessing.get_context('spawn'), or load the model in the "
            "parent, or use .npz files."
        )
    _used_by = os.getpid()


def _pools_answer() -> bool:
    """Return whether a small query finishes. Only this tells a parent that used Polars from one that imported it."""
    global _probe
    if _probe is None:
        _probe = threading.Thread(target=_query, name="anchormdp-polars-probe", daemon=True)
        _probe.start()
        _probe.join(_PROBE_SECONDS)
    return not _probe.is_alive()


def _query() -> None:
    """Run a query that uses each of Polars' pools: those for files, for streaming and for computation."""
    import polars as pl

    pl.scan_csv(b"key\n2\n1\n").collect(engine="streaming").lazy().group_by("key").len().collect(engine="in-memory")


def _note_fork() -> None:
    global _inherited, _probe
    _inherited, _probe = "polars" in sys.modules, None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
