"""Models from dense arrays and sparse matrices."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints, index_type
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import number_actions
from anchormdp.model.arguments import Amounts, in_order, labels, numbers
from anchormdp.model.assemble import assemble
from anchormdp.model.chains import chain_rates, check_orientation
from anchormdp.model.data import ModelData
from anchormdp.model.matrices import Matrix, find_layout, is_sparse, is_stack
from anchormdp.model.payments import by_name, read_each
from anchormdp.model.terminal import Ends, Terminal


class Arguments(NamedTuple):
    """The arguments that `MDP.from_arrays` and `MDP.from_pairs` share, besides `P`."""

    amounts: Amounts
    duration: Any
    states: Iterable[Hashable] | None
    actions: Iterable[Hashable] | None
    terminal: Terminal
    normalize: bool

    def check(self) -> None:
        """Refuse a model that pays nothing."""
        if self.amounts.reward is None and self.amounts.reward_rate is None and not any(self.terminal.amounts.values()):
            raise ModelError("The model pays nothing. Give reward= or cost=.")

    def assembled(self, matrix: Matrix, per_row: Callable[..., Any], **rows: Any) -> ModelData:
        """Return the model with the rows of `matrix`. `per_row` reads an argument as one number for each of them."""
        amounts, by_row = self.amounts, partial(per_row, by_successor=False)
        paid = read_each(amounts.name, 0.0 if amounts.reward is None else amounts.reward, per_row)
        return assemble(
            indptr=matrix.indptr,
            indices=matrix.indices,
            data=matrix.data,
            reward=np.zeros(matrix.shape[0]) if rows.get("rates") else paid,
            lump_sum=paid if rows.get("rates") else None,
            reward_rate=read_each(f"{amounts.name}_rate", amounts.reward_rate, by_row),
            duration=by_row("duration", self.duration),
            minimize=amounts.minimize,
            normalize=self.normalize,
            **rows,
        )


def from_arrays(P: Any, layout: str | None, available: Any, arguments: Arguments) -> ModelData:
    """Return the arrays of `MDP.from_arrays`."""
    arguments.check()
    P, layout = find_layout(P, layout)
    matrix = Matrix.of("P", P, layout)
    by_action, like_P = layout == "ass", P.shape if layout == "ssa" else matrix.shape
    S, A = matrix.shape[-1], 1 if layout == "ss" else matrix.shape[0 if by_action else 1]
    state_labels = labels("states", arguments.states, S)
    ends = _ends(arguments.terminal, state_labels)
    rates = chain_rates(P, ends.flags(S), state_labels) if layout == "ss" else None
    if rates is not None:
        matrix = rates
    elif layout == "ss":
        check_orientation(P, ends.flags(S))

    def spread(table: np.ndarray) -> np.ndarray:
        table = np.broadcast_to(table, (S, A))
        return (table.T if by_action else table).reshape(-1)

    def per_row(name: str, given: Any, by_successor: bool = True) -> Any:
        if given is None:
            return None
        if is_sparse(given) and given.ndim < 3 and not (given.shape == like_P and by_successor):
            given = given.toarray()
        stacked = is_stack(given)
        values = Matrix.of(name, given) if stacked else given if is_sparse(given) else numbers(name, given)
        if stacked and layout == "ssa":
            raise ModelError(f"{name} is a list of sparse matrices. With layout='ssa', give it as one array like P.")
        if values.shape == like_P and by_successor:
            return matrix.expect(values if isinstance(values, Matrix) else Matrix.of(name, values, layout))
        if not isinstance(values, np.ndarray) or values.shape not in ((), (S,), (S, 1), (S, A)):
            advice = " Pass its transpose." if values.shape == (A, S) else ""
            others = f", or {(S,)} by state" + (f", or {like_P} like P" if by_successor else "")
            raise ModelError(
                f"{name} has shape {values.shape}. It must be {(S, A)} by state and action{others}.{advice}"
            )
        return spread(values[:, None] if values.ndim == 1 else values)

    amounts = arguments.amounts
    by_jump = (np.shape(given) == like_P for given in by_name(amounts.reward).values())
    if rates is not None and (arguments.duration is not None or not all(by_jump)):
        raise ModelError(
            f"P is a generator, so time is continuous. Give {amounts.name}_rate= for what each state pays per unit of "
            f"time, and no duration=. A {amounts.name}= shaped like P is paid at each jump."
        )
    offered = matrix.occupied() if rates is None else np.ones(S, bool)
    if available is not None:
        offered &= per_row("available", available, by_successor=False) != 0
    return arguments.assembled(
        matrix,
        per_row,
        state=spread(np.arange(S, dtype=index_type(S))[:, None]),
        action=spread(np.arange(A, dtype=np.int32)),
        states=state_labels,
        actions=labels("actions", arguments.actions, A),
        rates=rates is not None,
        available=offered,
        terminal=ends,
    )


def from_pairs(state: Any, P: Any, action: Any, arguments: Arguments) -> ModelData:
    """Return the arrays of `MDP.from_pairs`."""
    arguments.check()
    matrix = Matrix.of("P", P)
    if len(matrix.shape) != 2:
        raise ModelError(f"P has shape {matrix.shape}. Give one row per pair, or use MDP.from_arrays.")
    state_labels = labels("states", arguments.states, matrix.shape[1])
    action_labels = None if arguments.actions is None else labels("actions", arguments.actions)
    if action is not None:
        action = _column("action", action, matrix.shape[0])
        if action_labels is None:
            action, action_labels = _own_numbers(action)
        else:
            action = _numbered("action", action, action_labels)
    return arguments.assembled(
        matrix,
        partial(_per_pair, matrix=matrix),
        state=_numbered("state", _column("state", state, matrix.shape[0]), state_labels),
        action=action,
        states=state_labels,
        actions=action_labels,
        terminal=_ends(arguments.terminal, state_labels),
        locate="row {}".format,
    )


def _ends(terminal: Terminal, states: Sequence[Hashable]) -> Ends:
    """Return the terminal states. Where no state's label is a number, whole numbers are positions."""
    positions = terminal.amounts and all(isinstance(label, Integral) for label in terminal.amounts)
    if positions and not any(isinstance(state, Real) for state in states):
        return terminal.among(range(len(states)))
    return terminal.among(states)


def _per_pair(name: str, given: Any, matrix: Matrix, by_successor: bool = True) -> Any:
    """Return one number for each row of `matrix`, from one in all, one per row, or one per row and successor."""
    if given is None:
        return None
    values, count = given if is_sparse(given) else numbers(name, given), matrix.shape[0]
    if values.shape == matrix.shape and by_successor:
        return matrix.expect(Matrix.of(name, values))
    if is_sparse(values) or values.shape not in ((), (count,), (count, 1)):
        raise ModelError(f"{name} has shape {values.shape}. It needs one number for each of the {count} pairs.")
    return np.broadcast_to(values.reshape(-1), count)


def _column(name: str, given: Any, count: int) -> Any:
    """Return an entry per row: an integer array where `given` holds integers, and otherwise a list of labels."""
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
    """Return the number of each row's action, and the labels, where none were listed."""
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
