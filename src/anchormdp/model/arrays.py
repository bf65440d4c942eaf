"""Models from dense arrays and sparse matrices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import TupleLabels
from anchormdp.core.space import number_actions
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
        table = values.data.reshape(-1, width) if values.indices is None else values._sparse()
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


class Amounts(NamedTuple):
    """What the pairs pay, under either of its names."""

    reward: Any
    reward_rate: Any
    minimize: bool

    @classmethod
    def of(cls, reward: Any, cost: Any, reward_rate: Any, cost_rate: Any, minimize: bool | None) -> Amounts:
        rewards, costs = reward is not None or reward_rate is not None, cost is not None or cost_rate is not None
        if rewards and costs:
            raise ModelError("Both rewards and costs are given. Give one kind: a cost is a negative reward.")
        if costs and minimize is False:
            raise ModelError("Costs are given with minimize=False. To maximise them, give them as rewards.")
        return cls(cost, cost_rate, True) if costs else cls(reward, reward_rate, bool(minimize))

    @property
    def name(self) -> str:
        return "cost" if self.minimize else "reward"

    def require(self) -> None:
        if self.reward is None and self.reward_rate is None:
            raise ModelError("The model pays nothing. Give reward= or cost=.")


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
        duration=per_row("duration", duration),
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
    if action is not None and action_labels is None and not _are_numbers(action := _column(action), 2**31):
        distinct = list(dict.fromkeys(action))
        action_labels = number_actions(label.item() if isinstance(label, np.generic) else label for label in distinct)[
            1
        ]
    return assemble(
        state=_numbered("state", state, state_labels, matrix.shape[0]),
        action=None if action is None else _numbered("action", action, action_labels, matrix.shape[0], actions is None),
        indptr=matrix.indptr,
        indices=matrix.indices,
        data=matrix.data,
        reward=per_pair(amounts.name, 0.0 if amounts.reward is None else amounts.reward, matrix),
        reward_rate=per_pair(f"{amounts.name}_rate", amounts.reward_rate, matrix, by_successor=False),
        duration=per_pair("duration", duration, matrix),
        states=state_labels,
        actions=action_labels,
        minimize=amounts.minimize,
        normalize=normalize,
        locate="row {}".format,
    )


def per_pair(name: str, given: Any, matrix: Matrix, by_successor: bool = True) -> Any:
    """One number for each row of `matrix`, from one in all, one per row, or one per row and successor."""
    if given is None:
        return None
    values, count = given if _is_sparse(given) else numbers(name, given), matrix.shape[0]
    if values.shape == matrix.shape and by_successor:
        return matrix.expect(Matrix.of(name, values))
    if _is_sparse(values) or values.shape not in ((), (count,), (count, 1)):
        raise ModelError(f"{name} has shape {values.shape}. It needs one number for each of the {count} pairs.")
    return np.broadcast_to(values.reshape(-1), count)


def numbers(name: str, given: Any) -> Floats:
    """An array of real numbers, which is `given` itself where that is one."""
    try:
        array = np.asarray(given)
        if array.dtype.kind == "O":
            array = np.array(array.tolist(), float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ModelError(f"{name} holds values of type {array.dtype}. It must hold real numbers.")
    return array


def labels(name: str, given: Iterable[Hashable] | None, count: int | None = None) -> Sequence[Hashable]:
    """The model's own copy of distinct labels, of which there must be `count`."""
    own: Sequence[Hashable]
    if given is None or isinstance(given, range | TupleLabels):
        own = range(count or 0) if given is None else given
    else:
        try:
            own = tuple(_plain(given))
            repeated = [] if len(set(own)) == len(own) else Counter(own).most_common(1)
        except TypeError as error:
            raise ModelError(f"{name} must list labels such as numbers, strings or tuples: {error}.") from None
        for label, times in repeated:
            raise ModelError(f"{name} lists {label!r} {times} times. Each label must be different.")
    if count is not None and len(own) != count:
        raise ModelError(f"{name} has {len(own)} labels, but P has {count} {name}. Give one label for each.")
    return own


def _plain(given: Any) -> Any:
    """An array's entries as Python's own numbers and strings, and its rows as tuples."""
    if not isinstance(given, np.ndarray):
        return given
    return list(map(tuple, given.tolist())) if given.ndim == 2 else given.tolist()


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


def _column(given: Any) -> Any:
    """An integer array where `given` holds whole numbers, and otherwise a list of its labels."""
    if not hasattr(given, "__array__"):
        given = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(entry, int | np.integer) for entry in given):
            return given
    array = np.atleast_1d(given)
    if array.ndim == 1 and array.dtype.kind in "iu":
        return array
    return _plain(array)


def _are_numbers(column: Any, count: int) -> bool:
    return isinstance(column, np.ndarray) and column.min(initial=0) >= 0 and int(column.max(initial=0)) < count


def _numbered(name: str, given: Any, known: Sequence[Hashable] | None, count: int, named: bool = False) -> Ints:
    """The number of each row's state or action. Whole numbers are taken as they are, unless they are `named`."""
    column = _column(given)
    if len(column) != count:
        raise ModelError(f"{name} has {len(column)} entries, but P has {count} rows. Give one for each row.")
    if known is None or (isinstance(column, np.ndarray) and not named):
        return column
    number = {label: k for k, label in enumerate(known)}
    try:
        return np.array([number[label] for label in _plain(column)], np.int64)
    except KeyError as error:
        label = error.args[0]
        advice = did_you_mean(label, known) or f" Give numbers, or list every label in {name}s=."
        raise ModelError(f"{name} holds {label!r}, which is not one of the {name}s.{advice}") from None


def _is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr")


def _is_stack(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    return listed and any(map(_is_sparse, given))
