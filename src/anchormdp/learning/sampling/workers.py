"""Where blocks are drawn: here, on local threads or processes, or on the user's executor."""

from __future__ import annotations

import multiprocessing
import os
import secrets
import shutil
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from anchormdp.core.errors import ModelError
from anchormdp.kernels.threads import thread_count
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.options import ExecutorLike
from anchormdp.learning.sampling import worker_cache
from anchormdp.learning.sampling.stepper import Outcome, Stepper
from anchormdp.learning.sampling.streams import Blocks
from anchormdp.learning.sampling.system import SimulatedSystem

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

Pending = Future[Outcome | None]

ATTEMPTS = 4  # at a task whose worker dies or cannot be reached
_LOCAL_TASK, _REMOTE_TASK = 0.02, 0.25  # seconds
_BETWEEN_RESULTS = 0.008  # on many slots tasks grow, so that the coordinator gets no busier


class Workers:
    """The calling thread alone, and the base of every other kind."""

    def __init__(self, simulator: SimulatedSystem) -> None:
        self.simulator = simulator

    @cached_property
    def _stepper(self) -> Stepper:
        return Stepper(self.simulator)

    def slots(self) -> int:
        """Return how many tasks can run at once."""
        return 1

    def task_seconds(self) -> float:
        """Return how long a task should take: much longer than its overhead, and short enough for Ctrl-C."""
        return _LOCAL_TASK

    def backlog(self) -> int:
        """Return how many tasks should wait their turn, so that no slot idles."""
        return 0

    def submit(self, blocks: Blocks, seconds: float, with_simulator: bool) -> Pending:
        future: Pending = Future()
        future.set_result(self._stepper.draw(blocks, seconds))
        return future

    def close(self) -> None:
        """Give back what the run held."""


class ExecutorWorkers(Workers):
    """An executor that its owner shuts down."""

    def __init__(self, simulator: SimulatedSystem, executor: Executor, slots: int) -> None:
        super().__init__(simulator)
        self.executor, self._slots, self.token = executor, slots, secrets.token_hex(16)
        worker_cache.deliver(self.token, simulator)  # threads of this process need no copy

    @cached_property
    def packed(self) -> bytes:
        return worker_cache.pack(self.simulator)

    def slots(self) -> int:
        return self._slots

    def task_seconds(self) -> float:
        return max(_REMOTE_TASK, _BETWEEN_RESULTS * self.slots())

    def backlog(self) -> int:
        return self.slots()

    def submit(self, blocks: Blocks, seconds: float, with_simulator: bool) -> Pending:
        return self.executor.submit(
            worker_cache.work, self.token, blocks, seconds, self.packed if with_simulator else None
        )

    def close(self) -> None:
        worker_cache.discard(self.token)


class _Threads(ExecutorWorkers):
    def __init__(self, simulator: SimulatedSystem, count: int) -> None:
        super().__init__(simulator, ThreadPoolExecutor(count, thread_name_prefix="anchormdp-sampling"), count)

    def task_seconds(self) -> float:
        return _LOCAL_TASK

    def close(self) -> None:
        self.executor.shutdown(cancel_futures=True)
        super().close()


class _Processes(ExecutorWorkers):
    """Fresh interpreters: forking is unsafe beside threads, and `spawn` would run the user's script again."""

    def __init__(self, simulator: SimulatedSystem, count: int) -> None:
        pool = RenewedPool(lambda: process_pool(count, self.token, self.packed))
        super().__init__(simulator, pool, count)

    def close(self) -> None:
        self.executor.shutdown()
        super().close()


class RenewedPool(Executor):
    """A pool of processes that starts with its first task, and starts again when a dead worker has broken it."""

    def __init__(self, start: Callable[[], Executor]) -> None:
        self._start = start
        self._pool: Any = None

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if self._pool is not None:
            with suppress(BrokenExecutor):
                return self._pool.submit(task, *arguments, **keywords)
        self._pool = self._start()
        return self._pool.submit(task, *arguments, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers, whatever they are doing."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)


def submitted(submit: Callable[[], Future[Any]]) -> Future[Any]:
    """Return the future of a task. An executor's refusal becomes its exception, so that it counts as a failed try."""
    try:
        return submit()
    except SimulatorError:
        raise
    except Exception as error:
        refused: Future[Any] = Future()
        refused.set_exception(error)
        return refused


def given_up(error: BaseException) -> str:
    """Return the end of a message on a task that has failed at every try."""
    return f"could not be run: {ATTEMPTS} tries ended in {type(error).__name__}: {error}"


def process_pool(count: int, token: str, packed: bytes) -> Executor:
    """Return a pool of `count` processes that each hold the simulator."""
    from loky import process_executor
    from loky.backend.utils import psutil

    if os.name == "posix" and psutil is None and not shutil.which("pgrep"):
        # loky needs one of the two to find a worker's own children. Without them it kills nothing, and waits for ever.
        process_executor.kill_process_tree = _kill_worker
    arguments = token, packed, os.getpid()
    return process_executor.ProcessPoolExecutor(count, initializer=worker_cache.start_local_worker, initargs=arguments)


def _kill_worker(process: BaseProcess) -> None:
    if process.pid and process.is_alive():
        os.kill(process.pid, signal.SIGKILL)
    process.join()


def make_workers(simulator: SimulatedSystem, count: int | None, executor: ExecutorLike | None) -> Workers:
    """Return the workers that `learn(workers=count, executor=executor)` stands for, unless that is a Dask cluster."""
    if isinstance(executor, Executor):
        return ExecutorWorkers(simulator, executor, count or getattr(executor, "_max_workers", thread_count()))
    if executor is not None:
        raise ModelError(f"executor is {executor!r}. It must be a concurrent.futures.Executor or a Dask client.")
    count = count or (thread_count() if simulator.compiled else 1)
    if count > 1 and simulator.compiled:
        return _Threads(simulator, count)
    if count > 1 and not multiprocessing.current_process().daemon:  # a daemon may have no children
        return _Processes(simulator, count)
    return Workers(simulator)
