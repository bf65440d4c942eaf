"""Where a batch's walks are taken: here, on local processes, or on the user's executor or Dask cluster."""

from __future__ import annotations

import multiprocessing
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from copy import copy
from functools import partial
from typing import Any

from anchormdp.core.errors import ModelError
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.options import RunOptions
from anchormdp.learning.sampling.worker_cache import pack
from anchormdp.learning.sampling.workers import ATTEMPTS, RenewedPool, given_up, process_pool, submitted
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
        if self._own_pool:
            self._executor = RenewedPool(partial(process_pool, self._at_once or 1, "", b""))
        self._unmade = copy(given)
        del self._unmade.env

    def take(self, walks: Sequence[Walk], pulse: Callable[[], None]) -> list[Walked]:
        """Return what each walk drew. The first fault in their order is raised.

        A walk whose worker dies is taken again from the same seed, so the death changes no sample.
        """
        if len(walks) == 1 or self._executor is None:
            return [take(self._given, walk, pulse) for walk in walks]
        waiting, failures = list(range(len(walks))), [0] * len(walks)
        running: dict[Future[Any], int] = {}
        outcomes: dict[int, Walked | SimulatorError] = {}
        walked: list[Walked] = []
        try:
            while len(walked) < len(walks):
                pulse()
                while waiting and len(running) < (self._at_once or len(walks)):
                    number = waiting.pop(0)
                    running[submitted(partial(self._submit, walks[number]))] = number
                wait(running, _POLL_SECONDS, FIRST_COMPLETED)
                for future in [future for future in running if future.done()]:
                    number = running.pop(future)
                    try:
                        outcomes[number] = _outcome(future)
                    except Exception as error:
                        failures[number] += 1
                        if failures[number] == ATTEMPTS:
                            raise SimulatorError(f"The environment {given_up(error)}") from error
                        waiting.insert(0, number)
                while (outcome := outcomes.pop(len(walked), None)) is not None:
                    if isinstance(outcome, SimulatorError):
                        raise outcome
                    walked.append(outcome)
        finally:
            for future in running:
                future.cancel()
        return walked

    def close(self) -> None:
        """Give back the processes that the run started."""
        if self._own_pool:
            self._executor.shutdown()

    def _submit(self, walk: Walk) -> Future[Any]:
        if isinstance(self._executor, ThreadPoolExecutor):
            return self._executor.submit(_work, self._unmade, walk)
        return self._executor.submit(_work_packed, pack((self._unmade, walk)))


def _outcome(future: Future[Any]) -> Walked | SimulatorError:
    """Return a finished walk, or the simulation's fault, which another try would repeat. Raise a worker's."""
    try:
        result = future.result()
    except SimulatorError as fault:
        return fault
    return pickle.loads(result) if isinstance(result, bytes) else result


def _work(unmade: Environment, walk: Walk) -> Walked:
    given = copy(unmade)
    assert given.make is not None
    with blamed():
        given.env = given.make()
    try:
        return take(given, walk)
    finally:
        getattr(given.env, "close", lambda: None)()


def _work_packed(packed: bytes) -> bytes:
    """Pack both ways, since plain pickling cannot carry a script's own functions and classes."""
    return pack(_work(*pickle.loads(packed)))
