"""Running a kernel over pieces of a model on all cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numba
import numpy as np

from anchormdp.core.arrays import Ints

_Result = TypeVar("_Result")
Piece = tuple[int, int]
Pulse = Callable[[], None]

_LEAST_WORK = 150_000  # nonzeros worth waking a thread for
_MOST_WORK = 20_000_000  # nonzeros in one call, so that Ctrl-C is heard


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


def split(indptr: Ints, state_ptr: Ints | None = None, least: int = _LEAST_WORK) -> list[Piece]:
    """Ranges of rows (of states, given `state_ptr`) with about equal numbers of nonzeros."""
    size, work = len(indptr if state_ptr is None else state_ptr) - 1, int(indptr[-1])
    count = max(min(work // least, thread_count()), 1)
    if work > 16 * _LEAST_WORK * count:
        count *= max(4, work // (_MOST_WORK * count) + 1)  # spare pieces let a free core cover for a busy one
    if count == 1:
        return [(0, size)]
    cuts = np.searchsorted(indptr, (np.arange(1, count) * (work // count)).astype(indptr.dtype))
    if state_ptr is not None:
        cuts = np.searchsorted(state_ptr, cuts.astype(state_ptr.dtype))
    return list(pairwise(sorted({0, *cuts.tolist(), size})))


def launch(function: Callable[..., _Result], *arguments: object) -> Future[_Result]:
    """Call `function` on another thread, once one is free. After the main thread has ended, the call is cancelled."""
    try:
        return _pool().submit(function, *arguments)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
    refused: Future[_Result] = Future()
    refused.cancel()
    return refused


def parallel_map(pieces: Sequence[Piece], function: Callable[..., _Result], *arguments: object) -> list[_Result]:
    """`function(start, stop, *arguments)` for each piece, in any order. The caller's thread takes part."""
    if len(pieces) == 1:
        return [function(*pieces[0], *arguments)]
    waiting = list(reversed(pieces))
    results: dict[Piece, _Result] = {}

    def work() -> None:
        while True:
            try:
                piece = waiting.pop()
            except IndexError:
                return
            results[piece] = function(*piece, *arguments)

    helpers = [launch(work) for _ in range(min(thread_count(), len(pieces)) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[piece] for piece in pieces]


def look_up(table: Ints, places: Ints) -> Ints:
    """`table[places]`, as 64-bit integers."""
    found, step = np.empty(places.shape, np.int64), max(_LEAST_WORK // max(places[0].size, 1), 1)

    def fill(start: int, stop: int) -> None:
        found[start:stop] = table.take(places[start:stop])

    parallel_map([(start, start + step) for start in range(0, len(places), step)], fill)
    return found


@contextmanager
def in_background(
    work: int, pulse: Pulse, function: Callable[..., _Result], *arguments: object
) -> Iterator[Callable[[], _Result]]:
    """Start `function` on another core, if its `work` is worth one. Yields the call that waits for its result.

    After its `arguments` it is handed a pulse to call now and then, which ends it once the caller has left the block.
    """
    left = False

    def check() -> None:
        if left:
            raise CancelledError

    def result() -> _Result:
        if started is None or started.cancel():
            return function(*arguments, pulse)
        while not wait([started], timeout=0.05).done:
            pulse()
        return started.result()

    worthwhile = work >= _LEAST_WORK / 2 and thread_count() > 1
    started = launch(copy_context().run, lambda: function(*arguments, check)) if worthwhile else None
    try:
        yield result
    finally:
        left = True


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(thread_count() - 1, 1), thread_name_prefix="anchormdp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has the pool but none of its threads
