"""A request to end, from a job scheduler or a closed terminal, is treated as Ctrl-C is."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_ECHO_SECONDS = 2.0  # `timeout` and some schedulers signal a process, and then its whole group


class Terminated(KeyboardInterrupt):
    """The process was asked to end, by the signal `number`."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM and SIGHUP, so that a run stops with its best answer."""
    last = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > _ECHO_SECONDS:
            last = time.monotonic()
            raise Terminated(number)

    with _handled(_TERMINATING, interrupt):
        yield


@contextmanager
def termination_deferred() -> Iterator[None]:
    """Hold back SIGTERM and SIGHUP until the block has finished, so that they cannot cost a result being written."""
    received: list[int] = []
    with _handled(_TERMINATING, lambda number, _: received.append(number)):
        yield
    for number in received[:1]:
        signal.raise_signal(number)


@contextmanager
def _handled(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    with ExitStack() as restore:
        for number in numbers:
            # Only the main thread may set a handler, and `nohup` must keep its effect.
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL)
        yield
