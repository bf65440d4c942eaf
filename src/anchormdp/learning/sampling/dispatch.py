"""Cutting a request into tasks, and putting their results back in order.

The blocks of a request are fixed before any is drawn, and are handed on in that order. The clock decides only how
they are grouped into tasks, so neither the workers nor their speed can change which samples count.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling.counts import Counts, pointers
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.stepper import Outcome
from anchormdp.learning.sampling.streams import Blocks, labels_of
from anchormdp.learning.sampling.workers import ATTEMPTS, Pending, Workers, given_up, submitted

_CALL_COST = 500  # what calling a batched step costs, in samples
_LEAST_SECONDS = 0.002  # worth a task of its own
_TAPER = 4  # how much shorter the last tasks of a request get
_OVERRUN = 4  # a task that takes this many times its due hands the rest back
_GROWTH = 16  # of a task over the largest one timed so far
_POLL_SECONDS = 0.1


class Request:
    """`sizes[i]` draws of `pairs[i]`, from its stream `first[i]` on. The blocks are made only as tasks need them.

    Where no states are listed, the pairs are those of `found`, which takes in the new states.
    """

    def __init__(
        self, key: Ints, pairs: Ints, first: Ints, sizes: Ints, block_size: int, found: FoundStates | None = None
    ) -> None:
        self.found = found
        self._key, self._pairs, self._first, self._sizes, self._block_size = key, pairs, first, sizes, block_size
        self.ptr = pointers(-(-sizes // block_size))
        self.n_blocks = int(self.ptr[-1])
        self.samples = np.concatenate([[0.0], np.cumsum(sizes, dtype=float)])

    def blocks(self, start: int, stop: int) -> Blocks:
        index = np.arange(start, stop)
        row = np.searchsorted(self.ptr, index, side="right") - 1
        place = index - self.ptr[row]
        size = np.minimum(self._sizes[row] - place * self._block_size, self._block_size)
        labels = None if self.found is None else labels_of(self.found.space, self._pairs[row])
        return Blocks(self._key, self._pairs[row], self._first[row] + place, size, labels)


class _Task(NamedTuple):
    start: int
    stop: int
    failures: int = 0
    with_simulator: bool = False


class Dispatcher:
    """Draws requests on workers, and learns their speed as it goes."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._call_cost = _CALL_COST if workers.simulator.batched else 1
        self._cost = self._largest = 0.0  # of the tasks timed, in samples; the older ones fade
        self._seconds = 1e-9

    def draw(self, request: Request, pulse: Callable[[], object] = lambda: None) -> Generator[Counts, None, None]:
        """Yield the request's blocks in order, a row for each. The first fault in that order is raised."""
        fresh, again = self._tasks(request), list[_Task]()
        running: dict[Pending, _Task] = {}
        finished: dict[int, Outcome] = {}
        done = 0
        try:
            while done < request.n_blocks:
                pulse()
                room = self._room() - len(running)
                while room > 0 and (task := again.pop() if again else next(fresh, None)):
                    running[self._submit(request, task)], room = task, room - 1
                if not any(future.done() for future in running):
                    wait(running, _POLL_SECONDS, FIRST_COMPLETED)
                for future in [future for future in running if future.done()]:  # wait overlooks cancelled ones
                    again += self._receive(request, running.pop(future), future, finished)
                while outcome := finished.pop(done, None):
                    done += len(outcome.counts.pair)
                    if len(outcome.counts.pair):
                        found = request.found
                        yield outcome.counts if found is None else found.renumbered(outcome.counts, outcome.labels)
                    if outcome.fault:
                        self._fail(request, done, outcome.fault.what, outcome.fault.cause)
        finally:
            for future in running:
                future.cancel()

    def _room(self) -> int:
        return self._workers.slots() + self._workers.backlog()

    def _tasks(self, request: Request) -> Generator[_Task, None, None]:
        """Yield tasks of the workers' preferred length, and shorter ones at the end so that all finish together."""
        blocks = request.ptr.astype(float)
        costs = request.samples + self._call_cost * blocks
        start, reached = 0, 0.0
        while start < request.n_blocks:
            speed, slots = self._cost / self._seconds, self._workers.slots()
            most = max(min(speed * self._workers.task_seconds(), _GROWTH * self._largest), 1.0)
            share = max((costs[-1] - reached) / slots, min(costs[-1] / slots, most / _TAPER), speed * _LEAST_SECONDS)
            reached += min(share, most)
            stop = round(float(np.interp(reached, costs, blocks)))
            if stop <= start:
                stop = start + 1
                reached = float(np.interp(stop, blocks, costs))
            yield _Task(start, stop)
            start = stop

    def _submit(self, request: Request, task: _Task) -> Pending:
        blocks = request.blocks(task.start, task.stop)
        seconds = _OVERRUN * self._workers.task_seconds()
        return submitted(lambda: self._workers.submit(blocks, seconds, task.with_simulator))

    def _receive(self, request: Request, task: _Task, future: Pending, finished: dict[int, Outcome]) -> list[_Task]:
        """File a task's outcome. Returns what is left of the task, to be drawn from the same streams."""
        try:
            outcome = future.result()
        except SimulatorError:
            raise
        except Exception as error:
            if task.failures + 1 == ATTEMPTS:
                self._fail(request, task.start, given_up(error), error)
            return [task._replace(failures=task.failures + 1)]
        if outcome is None:
            return [task._replace(with_simulator=True)]
        finished[task.start], drawn = outcome, len(outcome.counts.pair)
        cost = outcome.counts.samples + self._call_cost * drawn
        self._cost, self._seconds = self._cost / 2 + cost, self._seconds / 2 + outcome.seconds
        self._largest = max(self._largest, cost)
        start = task.stop if outcome.fault else task.start + drawn
        middle = (start + task.stop) // 2
        return [_Task(a, b) for a, b in ((middle, task.stop), (start, middle)) if a < b]

    def _fail(self, request: Request, block: int, what: str, cause: BaseException | None) -> None:
        if isinstance(cause, KeyboardInterrupt):
            raise cause
        pair = int(request.blocks(block, block + 1).pair[0])
        space = (request.found or self._workers.simulator).space
        raise SimulatorError(f"In {space.describe(pair)}, the simulator {what}") from cause
