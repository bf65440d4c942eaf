"""Where a batch's walks are taken: here, on local processes, or on the user's executor or Dask cluster."""

from __future__ import annotations

import multiprocessing
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from copy import copy
from typing import Any

from anchormdp.core.errors import ModelError
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.worker_cache import pack
from anchormdp.learning.sampling.workers import process_pool
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.walker import blamed
from anchormdp.learning.sources.environment.walks import Walk, Walked, take

_POLL_SECONDS = 0.1


class Crew:
    """Takes walks, and hands their records on in order. Each walk that is sent away makes a simulation of its own."""

    def __init__(self, given: Environment, options: RunOptions) -> None:
        self._given, self._at_once, executor = given, options.workers, options.executor
        if executor is not None and not isinstance(executor, Executor):
            if not hasattr(executor, "get_executor"):
                raise ModelError(
                    f"executor is {executor!r}. It must be a concurrent.futures.Executor or a Dask client."
                )
            executor = executor.get_executor(pure=False)  # type: ignore[call-arg]
        self._executor: Any = executor
        self._own_pool = executor is None and (options.workers or 1) > 1
        if executor is None and not self._own_pool:
            return
        if given.make is None or given.make() is given.env:
            raise ModelError(
                "Each worker needs a simulation of its own. Give Environment a function that makes a new one, such as "
                "lambda: gymnasium.make(name)."
            )
        self._own_pool &= not multiprocessing.current_process().daemon  # a daemon may have no children
        self._unmade = copy(given)
        del self._unmade.env

    def take(self, walks: Sequence[Walk], pulse: Callable[[], None]) -> list[Walked]:
        """Return what each walk drew. The first fault in their order is raised."""
        if len(walks) == 1 or (self._executor is None and not self._own_pool):
            return [take(self._given, walk, pulse) for walk in walks]
        waiting, running, walked = deque(walks), deque[Future[Any]](), []
        try:
            while waiting or running:
                pulse()
                with blamed("A worker"):
                    while waiting and sum(not future.done() for future in running) < (self._at_once or len(walks)):
                        running.append(self._submit(waiting.popleft()))
                    if not running[0].done():
                        wait([future for future in running if not future.done()], _POLL_SECONDS, FIRST_COMPLETED)
                    if running[0].done():
                        result = running.popleft().result()
                        walked.append(pickle.loads(result) if isinstance(result, bytes) else result)
        finally:
            for future in running:
                future.cancel()
        return walked

    def close(self) -> None:
        """Give back the processes that the run started."""
        if self._own_pool and self._executor is not None:
            self._executor.shutdown(kill_workers=True)

    def _submit(self, walk: Walk) -> Future[Any]:
        if isinstance(self._executor, ThreadPoolExecutor):
            return self._executor.submit(_work, self._unmade, walk)
        packed = pack((self._unmade, walk))
        if self._executor is None:
            self._executor = process_pool(self._at_once or 1, "", b"")
        return self._executor.submit(_work_packed, packed)


def _work(unmade: Environment, walk: Walk) -> Walked:
    given = copy(unmade)
    assert given.make is not None
    given.env = given.make()
    try:
        return take(given, walk)
    finally:
        getattr(given.env, "close", lambda: None)()


def _work_packed(packed: bytes) -> bytes:
    """Pack both ways, since plain pickling cannot carry a script's own functions and classes."""
    return pack(_work(*pickle.loads(packed)))
