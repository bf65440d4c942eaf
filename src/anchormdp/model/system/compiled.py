"""Running a function that Numba has compiled for one state over arrays of states."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numba
import numpy as np

from anchormdp.model.numbering import Batch, label_at


def is_compiled(function: object) -> bool:
    """Return whether Numba compiles this function."""
    return isinstance(function, numba.core.dispatcher.Dispatcher)


def on_arrays(function: Callable[..., Any], size: int) -> Callable[..., Any]:
    """Return the vectorised form of a compiled function, for batches of this size."""

    def vectorized(batch: Batch, *fixed: Any) -> Any:
        first = label_at(batch, 0)
        example = function(first, *fixed)
        leaves: list[Any] = []
        paths = _paths(example, "", leaves)
        columns = [np.empty(size, np.int64 if isinstance(leaf, int) else type(leaf)) for leaf in leaves]
        kind, parts = (type(first), tuple(batch)) if isinstance(batch, tuple) else (None, (batch,))
        _loop(function, kind, len(parts), len(fixed), paths)(size, *parts, *fixed, *columns)
        return _rebuilt(example, iter(columns))

    vectorized.__name__ = function.__name__
    return vectorized


def _paths(result: Any, path: str, leaves: list[Any]) -> tuple[str, ...]:
    """Return the subscripts, such as "[0][1]", of the numbers in nested tuples, and append those to `leaves`."""
    if isinstance(result, tuple):
        return tuple(found for k, part in enumerate(result) for found in _paths(part, f"{path}[{k}]", leaves))
    if not isinstance(result, int | float):
        raise TypeError(f"A compiled function must return numbers or tuples of them, not {result!r}.")
    leaves.append(result)
    return (path,)


def _rebuilt(example: Any, columns: Any) -> Any:
    if isinstance(example, tuple):
        return getattr(example, "_make", tuple)([_rebuilt(part, columns) for part in example])
    return next(columns)


@lru_cache(maxsize=32)
def _loop(
    function: Callable[..., Any], kind: type | None, width: int, n_fixed: int, paths: tuple[str, ...]
) -> Callable[..., None]:
    """Return a compiled loop over `function`. It is written as text, since Numba builds tuples only part by part."""
    parts, fixed = [f"part{k}" for k in range(width)], [f"fixed{k}" for k in range(n_fixed)]
    columns, entries = [f"column{k}" for k in range(len(paths))], "".join(f"{part}[i], " for part in parts)
    state = "part0[i]" if kind is None else f"({entries})" if kind is tuple else f"kind({entries})"
    lines = [
        f"def loop(size, {', '.join(parts + fixed + columns)}):",
        "    for i in range(size):",
        f"        result = function({', '.join([state, *fixed])})",
        *(f"        {column}[i] = result{path}" for column, path in zip(columns, paths, strict=True)),
    ]
    scope: dict[str, Any] = {"function": function, "kind": kind}
    exec("\n".join(lines), scope)
    return numba.njit(nogil=True)(scope["loop"])
