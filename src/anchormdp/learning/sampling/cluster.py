"""Sampling on a Dask cluster."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling import worker_cache
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sampling.workers import ExecutorWorkers

distributed = require("distributed", "dask")

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 1.0


@contextmanager
def join(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, to pass as `executor=`."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ModelError(f"There is no Dask scheduler at {address!r}: {error}. Start one: dask scheduler") from error
    with client:
        yield client


class _Delivery(distributed.WorkerPlugin):  # type: ignore[name-defined]
    """The scheduler hands this to every worker, those that join later included."""

    def __init__(self, token: str, packed: bytes) -> None:
        self.name, self._packed = f"anchormdp-{token}", packed
        self._token = token

    def setup(self, worker: Any) -> None:
        worker_cache.deliver(self._token, self._packed)

    def teardown(self, worker: Any) -> None:
        worker_cache.discard(self._token)


class Cluster(ExecutorWorkers):
    """Takes a Dask client, or what its `get_executor()` returns."""

    def __init__(self, simulator: SimulatedSystem, given: Any, slots: int | None) -> None:
        self._client = getattr(given, "_client", given)
        if not isinstance(self._client, distributed.Client):
            raise ModelError(f"executor is {given!r}. Pass a client of the cluster: cluster.get_client().")
        super().__init__(simulator, given.get_executor(pure=False) if given is self._client else given, slots or 0)
        self._delivery = _Delivery(self.token, self.packed)
        self._recount_at = float("inf") if slots else 0.0
        if not self._client.register_plugin(self._delivery):
            warnings.warn("The Dask cluster has no workers yet. The run waits for the first.", stacklevel=1)

    def slots(self) -> int:
        if self._client.status == "closed":  # its tasks would never be answered
            raise SimulatorError("The connection to the Dask scheduler is lost. Start it again, and resume.")
        if self._client.status == "running" and time.monotonic() >= self._recount_at:
            with suppress(Exception):  # if the scheduler has gone, the client will close
                self._slots = sum(self._client.nthreads().values())
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS
        return max(self._slots, 1)

    def close(self) -> None:
        super().close()
        with suppress(Exception):  # a cluster that has gone must not cost the result
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._delivery.name)
