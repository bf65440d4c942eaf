"""What a command prints, and where: its result alone on standard output, and a failure as one message."""

import functools
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple, TextIO

import typer

import anchormdp as am
from anchormdp.cli.memory import prepare_for_limit, shortage
from anchormdp.cli.options import in_flags
from anchormdp.cli.scripts import place_in_script
from anchormdp.cli.signals import Terminated, termination_as_interrupt
from anchormdp.core.errors import MissingExtra, ModelError
from anchormdp.core.wording import printable

SHORT, BAD_INPUT, OWN_FAULT = 1, 2, 3


class Outcome(NamedTuple):
    """What a command has to say."""

    text: str
    succeeded: bool = True


def reported(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Print the command's outcome or its failure, and exit with the status that goes with it."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            with termination_as_interrupt(), _stray_output_diverted(), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
                prepare_for_limit()
                outcome = command(**options)
            _print_result(outcome.text)
        except am.NotConverged as error:
            tell(f"Not converged: {in_flags(str(error))}")
            raise typer.Exit(SHORT) from error
        except BrokenPipeError:  # Typer ends quietly when the reader, such as `head`, has gone
            raise
        except KeyboardInterrupt as error:  # outside a run, which would have stopped with its best answer
            tell("Interrupted.")
            raise typer.Exit(128 + (error.number if isinstance(error, Terminated) else signal.SIGINT)) from error
        except BaseException as error:  # a panic in Polars is no Exception
            if (message := explained(error)) is None:
                traceback.print_exception(error)
                raise typer.Exit(OWN_FAULT) from error
            tell(f"Error: {message}")
            raise typer.Exit(BAD_INPUT) from error
        raise typer.Exit(0 if outcome.succeeded else SHORT)

    return run


def tell(message: str) -> None:
    """Print to standard error. If that is a full disk or a closed terminal, the results must still be written."""
    wipe = "\r\x1b[K" if sys.stderr.isatty() else ""  # a line of progress may be showing
    try:
        print(wipe + "\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _print_result(text: str) -> None:
    encoding = sys.stdout.encoding
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        _discard(sys.stdout)
        raise OSError(error.errno, error.strerror, "Standard output") from error


def _discard(stream: TextIO) -> None:
    """Point a stream at nothing. Otherwise Python would flush it again at exit, complain, and change the status."""
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())


def explained(error: BaseException) -> str | None:
    """Return the message for a failure that the user can mend, and None for a fault of our own."""
    if message := shortage(error):  # first, since even reading the traceback takes memory
        return message
    try:
        place = place_in_script(error)
    except MemoryError as exhausted:
        return shortage(exhausted)
    if isinstance(error, ModelError | MissingExtra):
        message = str(error) if place else in_flags(str(error))
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif place or isinstance(error, SyntaxError):
        message = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
    else:
        return None
    return "\n".join([f"{place}: {message}" if place else message, *getattr(error, "__notes__", ())])


@contextmanager
def _stray_output_diverted() -> Iterator[None]:
    """Send to standard error whatever the user's code prints, also from compiled code and worker processes."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)
