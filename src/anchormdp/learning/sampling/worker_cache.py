"""Getting a simulator to each worker once. Tasks then name it by a token."""

from __future__ import annotations

import os
import pickle
import signal
import threading
import time

from anchormdp.learning.errors import SimulatorError
from anchormdp.learning.sampling.stepper import Outcome, Stepper
from anchormdp.learning.sampling.streams import Blocks
from anchormdp.learning.sampling.system import SimulatedSystem

_MOST_UNCLAIMED = 8  # simulators kept by a worker that is never told when a run ends


class _CachedStepper:
    def __init__(self, content: SimulatedSystem | bytes) -> None:
        self._content = content
        self._stepper: Stepper | None = None
        self._lock = threading.Lock()

    def open(self) -> Stepper:
        with self._lock:
            if self._stepper is None:
                self._stepper = Stepper(_unpack(self._content) if isinstance(self._content, bytes) else self._content)
            return self._stepper


_cache: dict[str, _CachedStepper] = {}
_unclaimed: list[str] = []


def pack(simulator: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(simulator)
    except Exception as error:
        raise SimulatorError(
            f"The simulator cannot be sent to another process: {error}. Let the step open files, locks and "
            "connections itself, or pass executor=ThreadPoolExecutor(...)."
        ) from error


def _unpack(packed: bytes) -> SimulatedSystem:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise SimulatorError(
            f"A worker cannot load the simulator: {error}. Install the same modules and versions on every worker."
        ) from error


def deliver(token: str, content: SimulatedSystem | bytes) -> None:
    _cache.setdefault(token, _CachedStepper(content))


def discard(token: str) -> None:
    _cache.pop(token, None)


def work(token: str, blocks: Blocks, seconds: float, packed: bytes | None) -> Outcome | None:
    """Draw blocks on a worker, or return None to ask for the simulator to be sent along."""
    if packed is not None and token not in _cache:
        deliver(token, packed)
        _unclaimed.append(token)
        if len(_unclaimed) > _MOST_UNCLAIMED:
            discard(_unclaimed.pop(0))
    cached = _cache.get(token)
    return None if cached is None else cached.open().draw(blocks, seconds)


def start_local_worker(token: str, packed: bytes, parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    deliver(token, packed)
