"""Where blocks are drawn: here, on local threads or processes, or on the user's executor."""

from __future__ import annotations

import multiprocessing
import os
import secrets
import shutil
import signal
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

from anchormdp.core.errors import ModelError
from anchormdp.kernels.threads import thread_count
from anchormdp.learning.options import ExecutorLike
from anchormdp.learning.sampling import worker_cache
from anchormdp.learning.sampling.stepper import Outcome, Stepper
from anchormdp.learning.sampling.streams import Blocks
from anchormdp.learning.sampling.system import SimulatedSystem

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

Pending = Future[Outcome | None]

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

    executor: Any

    def __init__(self, simulator: SimulatedSystem, count: int) -> None:
        super().__init__(simulator, Executor(), count)
        self.executor = None

    def submit(self, blocks: Blocks, seconds: float, with_simulator: bool) -> Pending:
        if self.executor is None:
            self.executor = process_pool(self.slots(), self.token, self.packed)
        try:
            return super().submit(blocks, seconds, with_simulator)
        except BrokenExecutor:  # a worker died, and took the pool with it
            self.executor = None
            return self.submit(blocks, seconds, with_simulator)

    def close(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
        super().close()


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
