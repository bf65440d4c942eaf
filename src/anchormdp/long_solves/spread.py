"""Backups that are spread by ranges of states over an executor's workers. Their digits are those of one machine."""

from __future__ import annotations

import secrets
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels.operator import Operator
from anchormdp.kernels.threads import thread_count
from anchormdp.learning.options import ExecutorLike
from anchormdp.long_solves import shares
from anchormdp.model.system.recomputed import RecomputedDynamics
from anchormdp.model.system.rowless import Rowless, RowlessOperator

_PULSE_SECONDS, _CLOSE_SECONDS = 0.2, 2.0
_GO_ON = "With checkpoint=, the same call goes on from the last save."


class _Pool:
    """An executor whose tasks may land on any worker."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def size(self) -> int:
        return getattr(self._executor, "_max_workers", thread_count())

    def homes(self, count: int) -> list[Executor]:
        """Return where to send the tasks of each of so many shares."""
        return [self._executor] * count

    def check(self) -> None:
        """Raise if tasks will never be answered."""


class _Cluster(_Pool):
    """A Dask client. A share stays with its worker while that lives, and then goes to the one with the fewest."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._addresses: dict[int, str] = {}

    def size(self) -> int:
        return len(self._workers())

    def homes(self, count: int) -> list[Executor]:
        live = self._workers()
        kept = self._addresses = {share: address for share, address in self._addresses.items() if address in live}
        for share in range(count if live else 0):
            kept.setdefault(share, min(live, key=list(kept.values()).count))
        places = [{"workers": [kept[share]], "allow_other_workers": True} if live else {} for share in range(count)]
        return [self._client.get_executor(pure=False, **place) for place in places]

    def check(self) -> None:
        if self._client.status != "running":
            raise ModelError(f"The connection to the Dask scheduler is lost. Start it again. {_GO_ON}")

    def _workers(self) -> list[str]:
        self.check()
        return sorted(self._client.nthreads())


def _pool_of(executor: ExecutorLike) -> _Pool:
    client = getattr(executor, "_client", executor)  # what a client's get_executor() returns stands for the client
    if hasattr(client, "get_executor") and hasattr(client, "nthreads"):
        return _Cluster(client)
    if isinstance(executor, Executor):
        return _Pool(executor)
    raise ModelError(f"executor is {executor!r}. It must be a concurrent.futures.Executor or a Dask client.")


class Spread:
    """One run's shares of the states, with about as many pairs in each. `pulse` is called while it waits."""

    def __init__(
        self, executor: ExecutorLike, dynamics: Rowless, reward: Floats, discount: float, pulse: Callable[[], None]
    ) -> None:
        self._pool, self._pulse, self._run = _pool_of(executor), pulse, secrets.token_hex(16)
        self._dynamics, self._reward, self._discount = dynamics, read_only(reward), float(discount)
        if not (count := self._pool.size()):
            raise ModelError("The Dask cluster has no workers. Call client.wait_for_workers(n) first.")
        cuts = np.searchsorted(dynamics.state_ptr, np.linspace(0, len(reward), count + 1))
        self._ranges = list(pairwise(np.unique(cuts).tolist()))

    def operator(self) -> Operator:
        return _SpreadOperator(self._dynamics, self._reward, self._discount, self._dynamics.workspace(), spread=self)

    def improve(self, vector: Floats, policy: Ints | None, best: Floats, pairs: Ints) -> None:
        """Write each state's best value and pair, or only its value under a `policy`."""
        homes, state_ptr = self._pool.homes(len(self._ranges)), self._dynamics.state_ptr

        def submit(share: int, rules: bytes | None) -> Future:
            start, stop = self._ranges[share]
            own = None if policy is None else policy[start:stop] - state_ptr[start]
            with warnings.catch_warnings():
                # The scheduler holds what is sent with a task, and so can run it again if its worker dies.
                warnings.filterwarnings("ignore", "Sending large graph")
                return homes[share].submit(shares.back_up, self._run, share, vector, own, rules)

        pending = {submit(share, None): share for share in range(len(homes))}
        try:
            while pending:
                if not (done := wait(pending, _PULSE_SECONDS, FIRST_COMPLETED).done):
                    self._pool.check()
                    self._pulse()
                for future in done:
                    start, stop = self._ranges[share := pending.pop(future)]
                    if (found := _result(future)) is None:
                        pending[submit(share, self._rules(start, stop))] = share
                    else:
                        best[start:stop], pairs[start:stop] = found[0], found[1] + state_ptr[start]
        finally:
            for future in pending:
                future.cancel()

    def close(self) -> None:
        """Let the workers drop their shares."""
        shares.discard(self._run)
        with suppress(Exception):  # a cluster that has gone must not cost the result
            homes = self._pool.homes(len(self._ranges))
            wait([home.submit(shares.discard, self._run) for home in homes], _CLOSE_SECONDS)

    def _rules(self, start: int, stop: int) -> bytes:
        import cloudpickle

        begin, end = self._dynamics.state_ptr[[start, stop]]
        try:
            return cloudpickle.dumps((self._dynamics.part(start, stop), self._reward[begin:end], self._discount))
        except Exception as error:
            raise ModelError(
                f"The rules cannot be sent to a worker: {error}. Let them hold no open file, lock or connection."
            ) from error


def _result(future: Future) -> tuple[Floats, Ints] | None:
    try:
        return future.result()
    except Exception as error:
        raise ModelError(
            f"A worker could not back up its states: {error!r}. Each needs memory for its share, and the same modules "
            f"and versions as here. {_GO_ON}"
        ) from error


@dataclass(eq=False, kw_only=True)
class _SpreadOperator(RowlessOperator):
    spread: Spread
    policy: Ints | None = None

    def improve(self, vector: Floats | None, best: Floats, pairs: Ints) -> None:
        if vector is None:  # the zero vector needs the rewards alone
            return super().improve(None, best, pairs)
        return self.spread.improve(vector, self.policy, best, pairs)

    def with_reward(self, reward: Floats) -> Operator:
        return self.dynamics.operator(reward, self.discount, "cpu")  # the workers hold the old rewards

    def under(self, pairs: Ints) -> RowlessOperator:
        chain = RowlessOperator(self.dynamics, self.reward, self.discount, self.workspace).under(pairs)
        if not isinstance(chain.dynamics, RecomputedDynamics):  # a sweep costs less than sending its vector
            return chain
        return _SpreadOperator(**vars(chain), spread=self.spread, policy=pairs)
