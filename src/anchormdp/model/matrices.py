"""Reading dense arrays and sparse matrices, in any layout of their axes, as compressed rows."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.model.arguments import numbers
from anchormdp.model.raw_rows import RawRows

_LAYOUTS = {
    "sas": "P[state, action, next state]",
    "ass": "P[action, state, next state]",
    "ssa": "P[state, next state, action]",
}


class Matrix(NamedTuple):
    """Compressed rows, in the user's own memory where possible. Without `indices` they are dense."""

    indptr: Ints
    indices: Ints | None
    data: Floats
    shape: tuple[int, ...]  # the last axis is the successor, and the others number the rows

    @classmethod
    def of(cls, name: str, given: Any, layout: str | None = None) -> Matrix:
        """Read a dense array, a sparse one, or a sequence of sparse matrices. The layout "ssa" becomes "sas"."""
        if layout == "ssa":
            return cls.of(name, given.transpose((0, 2, 1)))
        if is_stack(given):
            from scipy.sparse import csr_array, vstack

            blocks = [csr_array(block) for block in given]
            if len(shapes := {block.shape for block in blocks}) > 1:
                raise ModelError(f"The matrices in {name} have the shapes {sorted(shapes)}. They must all have one.")
            return cls.of(name, vstack(blocks, format="csr"))._replace(shape=(len(blocks), *blocks[0].shape))
        if is_sparse(given):
            rows = (given if given.ndim == 2 else given.reshape(-1, given.shape[-1])).tocsr()
            return cls(rows.indptr, rows.indices, numbers(name, rows.data), given.shape)
        dense = numbers(name, given)
        if dense.ndim < 2 or dense.size == 0:
            raise ModelError(f"{name} has shape {dense.shape}. It needs a row for each state and action.")
        return cls(np.arange(0, dense.size + 1, dense.shape[-1]), None, dense.reshape(-1), dense.shape)

    def occupied(self) -> Flags:
        """Return whether each row has an entry other than zero."""
        if self.indices is None:
            return np.asarray(self.data.reshape(-1, self.shape[-1]).any(axis=1))
        occupied = np.diff(self.indptr) > 0
        if not self.data.all():
            occupied[occupied] = np.logical_or.reduceat(self.data != 0, self.indptr[:-1][occupied])
        return occupied

    def expect(self, values: Matrix) -> Floats:
        """Return each row's expectation of `values`, which has the same shape."""
        width = self.shape[-1]
        table: Any = values.data.reshape(-1, width) if values.indices is None else values.to_sparse()
        if self.indices is None:
            aligned = (table if values.indices is None else table.toarray()).reshape(-1)
        else:
            row = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))
            aligned = table[row, self.indices[: len(row)].clip(0, width - 1)]
        return RawRows.of(self.indptr, self.indices, self.data).means(aligned)

    def to_sparse(self) -> Any:
        """Return a copy as one SciPy matrix, with a row for each pair."""
        from scipy.sparse import csr_array

        if self.indices is None:
            return csr_array(self.data.reshape(-1, self.shape[-1]).astype(float, copy=False))
        rows: Any = (self.data, self.indices, self.indptr)
        return csr_array(rows, shape=(len(self.indptr) - 1, self.shape[-1]), copy=True)


def find_layout(P: Any, layout: str | None) -> tuple[Any, str]:
    """Return `P` as an array, a sparse one or a list of them, and its layout: as given, or the only one that fits.

    The layout of one square matrix, a Markov chain, is "ss".
    """
    if layout is not None and layout not in _LAYOUTS:
        raise ModelError(f"layout is {layout!r}. Pass {_choices()}.")
    if is_stack(P):
        if layout == "ssa":
            raise ModelError("P is a list of sparse matrices, which is one for each action. Pass layout='ass'.")
        shape, layout = (len(P), *next(filter(is_sparse, P)).shape), layout or "ass"
    else:
        P = P if is_sparse(P) else numbers("P", P)
        shape = P.shape
    if len(shape) == 2 and shape[0] == shape[1]:
        return P, "ss"
    if len(shape) != 3:
        raise ModelError(
            f"P has shape {shape}. Give it three axes, or make it square for a Markov chain, "
            "or use MDP.from_pairs for one row per pair."
        )
    fitting = [name for name in _LAYOUTS if shape[name.index("s")] == shape[name.rindex("s")]]
    if layout in fitting or (layout is None and (len(fitting) == 1 or shape == (1, 1, 1))):
        return P, layout or fitting[0]
    if len(fitting) > 1:
        raise ModelError(
            f"P has shape {shape}, with as many actions as states, so its layout is unclear. Pass {_choices()}."
        )
    wanted = _LAYOUTS[layout] if layout else " or ".join(_LAYOUTS.values())
    advice = f"It does fit layout={fitting[0]!r}." if fitting else "Its two state axes must be equally long."
    raise ModelError(f"P has shape {shape}, which does not fit {wanted}. {advice}")


def _choices() -> str:
    return " or ".join(f"layout={name!r} for {meaning}" for name, meaning in _LAYOUTS.items())


def is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def is_stack(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return listed and any(map(is_sparse, given))
