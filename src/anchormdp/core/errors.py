"""The errors that users catch."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anchormdp.core.solution import Solution


class ModelError(ValueError):
    """Bad input. The message names the place, the value found and the remedy."""


class NotConverged(RuntimeError):
    """The run ended short of `tol`, and not at a limit that the user set. `solution` has valid bounds."""

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.solution)


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """A sentence, with a leading space, that offers the nearest known name; empty if none is near."""
    names = {str(name).casefold(): name for name in islice(known, 50_000)}
    near = get_close_matches(str(word).casefold(), names, n=1)
    return f" Did you mean {names[near[0]]!r}?" if near else ""
