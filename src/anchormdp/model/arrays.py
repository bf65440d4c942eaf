"""Models from dense arrays and sparse matrices."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import number_actions
from anchormdp.model.arguments import Amounts, in_order, labels, numbers
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP
from anchormdp.model.transitions import RawRows


class Matrix(NamedTuple):
    """Compressed rows, in the user's own memory where possible. Without `indices` they are dense."""

    indptr: Ints
    indices: Ints | None
    data: Floats
    shape: tuple[int, ...]  # the last axis is the successor, and the others number the rows

    @classmethod
    def of(cls, name: str, given: Any) -> Matrix:
        """Read a dense array, a sparse one, or a sequence of sparse matrices."""
        if _is_stack(given):
            from scipy.sparse import csr_array, vstack

            blocks = [csr_array(block) for block in given]
            if len(shapes := {block.shape for block in blocks}) > 1:
                raise ModelError(f"The matrices in {name} have the shapes {sorted(shapes)}. They must all have one.")
            return cls.of(name, vstack(blocks, format="csr"))._replace(shape=(len(blocks), *blocks[0].shape))
        if _is_sparse(given):
            rows = (given if given.ndim == 2 else given.reshape(-1, given.shape[-1])).tocsr()
            return cls(rows.indptr, rows.indices, numbers(name, rows.data), given.shape)
        dense = numbers(name, given)
        if dense.ndim < 2 or dense.size == 0:
            raise ModelError(f"{name} has shape {dense.shape}. It needs a row for each state and action.")
        return cls(np.arange(0, dense.size + 1, dense.shape[-1]), None, dense.reshape(-1), dense.shape)

    def occupied(self) -> Flags:
        """Whether each row has an entry other than zero."""
        if self.indices is None:
            return np.asarray(self.data.reshape(-1, self.shape[-1]).any(axis=1))
        occupied = np.diff(self.indptr) > 0
        if not self.data.all():
            occupied[occupied] = np.logical_or.reduceat(self.data != 0, self.indptr[:-1][occupied])
        return occupied

    def expect(self, values: Matrix) -> Floats:
        """Each row's expectation of `values`, which has the same shape."""
        width = self.shape[-1]
        table: Any = values.data.reshape(-1, width) if values.indices is None else values._sparse()
        if self.indices is None:
            aligned = (table if values.indices is None else table.toarray()).reshape(-1)
        else:
            row = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))
            aligned = table[row, self.indices[: len(row)].clip(0, width - 1)]
        return RawRows.of(self.indptr, self.indices, self.data).means(aligned)

    def _sparse(self) -> Any:
        from scipy.sparse import csr_array

        rows: Any = (self.data, self.indices, self.indptr)
        return csr_array(rows, shape=(len(self.indptr) - 1, self.shape[-1]), copy=True)


def from_arrays(
    P: Any,
    amounts: Amounts,
    layout: str | None,
    available: Any,
    duration: Any,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
    normalize: bool,
) -> MDP:
    amounts.require()
    matrix = Matrix.of("P", P)
    by_action = _layout(matrix.shape, "ass" if layout is None and _is_stack(P) else layout) == "ass"
    S, A = matrix.shape[2], matrix.shape[0 if by_action else 1]

    def spread(table: np.ndarray) -> np.ndarray:
        table = np.broadcast_to(table, (S, A))
        return (table.T if by_action else table).reshape(-1)

    def per_row(name: str, given: Any, by_successor: bool = True) -> Any:
        if given is None:
            return None
        if _is_sparse(given) and given.ndim < 3:
            given = given.toarray()
        values = Matrix.of(name, given) if _is_stack(given) or _is_sparse(given) else numbers(name, given)
        if values.shape == matrix.shape and by_successor:
            return matrix.expect(values if isinstance(values, Matrix) else Matrix.of(name, values))
        if isinstance(values, Matrix) or values.shape not in ((), (S,), (S, 1), (S, A)):
            advice = " Pass its transpose." if values.shape == (A, S) else ""
            others = f", or {(S,)} by state" + (f", or {matrix.shape} like P" if by_successor else "")
            raise ModelError(
                f"{name} has shape {values.shape}. It must be {(S, A)} by state and action{others}.{advice}"
            )
        return spread(values[:, None] if values.ndim == 1 else values)

    offered = matrix.occupied()
    if available is not None:
        offered &= per_row("available", available, by_successor=False) != 0
    return assemble(
        state=spread(np.arange(S, dtype=index_type(S))[:, None]),
        action=spread(np.arange(A, dtype=np.int32)),
        indptr=matrix.indptr,
        indices=matrix.indices,
        data=matrix.data,
        reward=per_row(amounts.name, 0.0 if amounts.reward is None else amounts.reward),
        reward_rate=per_row(f"{amounts.name}_rate", amounts.reward_rate, by_successor=False),
        duration=per_row("duration", duration, by_successor=False),
        states=labels("states", states, S),
        actions=labels("actions", actions, A),
        minimize=amounts.minimize,
        available=offered,
        normalize=normalize,
    )


def from_pairs(
    state: Any,
    P: Any,
    amounts: Amounts,
    action: Any,
    duration: Any,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
    normalize: bool,
) -> MDP:
    amounts.require()
    matrix = Matrix.of("P", P)
    if len(matrix.shape) != 2:
        raise ModelError(f"P has shape {matrix.shape}. Give one row per pair, or use MDP.from_arrays.")
    state_labels = labels("states", states, matrix.shape[1])
    action_labels = None if actions is None else labels("actions", actions)
    if action is not None:
        action = _column("action", action, matrix.shape[0])
        if action_labels is None:
            action, action_labels = _own_numbers(action)
        else:
            action = _numbered("action", action, action_labels)
    return assemble(
        state=_numbered("state", _column("state", state, matrix.shape[0]), state_labels),
        action=action,
        indptr=matrix.indptr,
        indices=matrix.indices,
        data=matrix.data,
        reward=_per_pair(amounts.name, 0.0 if amounts.reward is None else amounts.reward, matrix),
        reward_rate=_per_pair(f"{amounts.name}_rate", amounts.reward_rate, matrix, by_successor=False),
        duration=_per_pair("duration", duration, matrix, by_successor=False),
        states=state_labels,
        actions=action_labels,
        minimize=amounts.minimize,
        normalize=normalize,
        locate="row {}".format,
    )


def _per_pair(name: str, given: Any, matrix: Matrix, by_successor: bool = True) -> Any:
    """One number for each row of `matrix`, from one in all, one per row, or one per row and successor."""
    if given is None:
        return None
    values, count = given if _is_sparse(given) else numbers(name, given), matrix.shape[0]
    if values.shape == matrix.shape and by_successor:
        return matrix.expect(Matrix.of(name, values))
    if _is_sparse(values) or values.shape not in ((), (count,), (count, 1)):
        raise ModelError(f"{name} has shape {values.shape}. It needs one number for each of the {count} pairs.")
    return np.broadcast_to(values.reshape(-1), count)


def _layout(shape: tuple[int, ...], layout: str | None) -> str:
    meanings = {"sas": "P[state, action, next state]", "ass": "P[action, state, next state]"}
    choices = " or ".join(f"layout={name!r} for {meaning}" for name, meaning in meanings.items())
    if layout is not None and layout not in meanings:
        raise ModelError(f"layout is {layout!r}. Pass {choices}.")
    if len(shape) != 3:
        raise ModelError(f"P has shape {shape}. Give it three axes, or use MDP.from_pairs for one row per pair.")
    fitting = [name for name in meanings if shape[name.index("s")] == shape[2]]
    if layout in fitting or (layout is None and (len(fitting) == 1 or shape == (1, 1, 1))):
        return layout or fitting[0]
    if len(fitting) == 2:
        raise ModelError(
            f"P has shape {shape}, with as many actions as states, so its layout is unclear. Pass {choices}."
        )
    wanted = meanings[layout] if layout else " or ".join(meanings.values())
    advice = f"It does fit layout={fitting[0]!r}." if fitting else "Its two state axes must be equally long."
    raise ModelError(f"P has shape {shape}, which does not fit {wanted}. {advice}")


def _column(name: str, given: Any, count: int) -> Any:
    """An entry per row: an integer array where `given` holds integers, and otherwise a list of labels."""
    if hasattr(given, "__array__"):
        column: Any = np.atleast_1d(given)
        column = column if column.ndim == 1 and column.dtype.kind in "iu" else in_order(column)
    else:
        column = list(given) if isinstance(given, Iterable) else [given]
        column = np.array(column, int) if all(isinstance(entry, int | np.integer) for entry in column) else column
    if len(column) != count:
        raise ModelError(f"{name} has {len(column)} entries, but P has {count} rows. Give one for each row.")
    return column


def _own_numbers(column: Any) -> tuple[Ints, Sequence[Hashable] | None]:
    """The number of each row's action, and the labels, where none were listed."""
    if isinstance(column, np.ndarray) and column.min(initial=0) >= 0 and column.max(initial=0) < 2**31:
        return column, None
    column = in_order(column)
    distinct = list(dict.fromkeys(column))
    whole = all(isinstance(label, float) and label.is_integer() for label in distinct)
    own, actions = number_actions(map(int, distinct) if whole else distinct)
    number = dict(zip(distinct, own, strict=True))
    return np.array([number[label] for label in column]), actions


def _numbered(name: str, column: Any, known: Sequence[Hashable]) -> Ints:
    if isinstance(column, np.ndarray):
        return column
    number = {label: k for k, label in enumerate(known)}
    for label in column:
        if not isinstance(label, Hashable) or label not in number:
            advice = did_you_mean(label, known) or f" Give numbers, or list every label in {name}s=."
            raise ModelError(f"{name} holds {label!r}, which is not one of the {name}s.{advice}")
    return np.array([number[label] for label in column], np.int64)


def _is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def _is_stack(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return listed and any(map(_is_sparse, given))
