"""One line of progress on standard error, for work that turns out to be slow."""

from __future__ import annotations

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Progress, ProgressCallback
from anchormdp.core.wording import count, printable, time_span
from anchormdp.presentation.formatting import at_most, interval

_DELAY = 0.5  # seconds of silence at first, so that quick runs show nothing
_REDRAW = 0.1
_LOG_EVERY = 5.0  # where the line cannot be redrawn
_BAR = 10


@contextmanager
def reporter(progress: bool | ProgressCallback | None) -> Iterator[ProgressCallback | None]:
    """Yield the callback for `progress=`: the user's own, or a display. None shows one in a terminal or notebook."""
    if callable(progress):
        yield progress
    elif progress not in (None, True, False):
        raise ModelError(f"progress is {progress!r}. It must be True, False, None or a function.")
    elif progress or (progress is None and _interactive()):
        with closing(_Line()) as line:
            yield _Display(line)
    else:
        yield None


@contextmanager
def counter(title: str, progress: bool | None = None) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows `title: text`, under the same rules as `reporter`."""
    wanted = _interactive() if progress is None else progress
    with closing(_Line()) as line:

        def show(text: str) -> None:
            if wanted and line.due():
                line.write(f"{title}: {text}")

        yield show


def _interactive() -> bool:
    stream = sys.stderr
    return stream is not None and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))


def _show(text: str) -> None:
    with suppress(OSError):  # a full log or a closed terminal must not end the run
        print(text, end="", file=sys.stderr, flush=True)


class _Line:
    """A line that is redrawn in place and wiped at the end."""

    def __init__(self) -> None:
        self._next = time.monotonic() + _DELAY
        self._drawn = 0

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def write(self, text: str) -> None:
        if _interactive():
            self._redraw(printable(text, shutil.get_terminal_size((160, 0)).columns - 1))
        else:
            _show(printable(text) + "\n")
        self._next = time.monotonic() + (_REDRAW if _interactive() else _LOG_EVERY)

    def close(self) -> None:
        if self._drawn:
            self._redraw("")

    def _redraw(self, text: str) -> None:
        _show("\r" + text.ljust(self._drawn) + ("" if text else "\r"))
        self._drawn = len(text)


class _Display:
    """The interval as it closes, with a bar that counts the orders of magnitude gained."""

    def __init__(self, line: _Line) -> None:
        self._line = line
        self._first_gap = math.inf

    def __call__(self, progress: Progress) -> None:
        if self._first_gap == math.inf:
            self._first_gap = progress.record.gap
        if self._line.due():
            self._line.write("  ".join(self._parts(progress)))

    def _parts(self, progress: Progress) -> Iterator[str]:
        record, left = progress.record, progress.seconds_left
        goal = progress.tol if progress.tol < math.inf else progress.max_loss
        yield ("#" * self._filled(record.gap, goal)).ljust(_BAR, ".")
        if math.isfinite(record.gap):
            # Where values differ by state, the range of all the bounds does not close. The gap does.
            closes = record.upper - record.lower <= 2 * record.gap
            yield interval(record.lower, record.upper) if closes else f"gap {at_most(record.gap)}"
        else:
            yield "no bounds yet"
        yield count(record.samples, "sample") if record.samples else count(record.iteration, "iteration")
        yield time_span(progress.seconds) if left is None else f"about {time_span(left)} left"
        if progress.message:
            yield progress.message

    def _filled(self, gap: float, tol: float) -> int:
        if gap <= tol:
            return _BAR
        if not (tol > 0 and gap < self._first_gap):
            return 0
        return int(_BAR * math.log(self._first_gap / gap) / math.log(self._first_gap / tol))
