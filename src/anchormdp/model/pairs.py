"""Putting rows in the order of their states and actions, with one loop in place of each terminal state's rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from anchormdp.core.arrays import Flags, Ints, index_type
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import END, Space
from anchormdp.kernels.assembly import STAY


def arrange_pairs(
    state: Ints,
    action: Ints | None,
    states: Sequence[Hashable],
    actions: Sequence[Hashable] | None,
    barred: Flags,
    ended: Flags | None,
    locate: Callable[[int], str] | None = None,
) -> tuple[Space, Ints | None]:
    """Return the pairs in order of state and action, and the row of each unless that is the order they came in.

    Rows that are `barred` are left out. So are those of `ended` states, which get one pair whose row is `STAY`.
    """
    if (len(state) == 0 and ended is None) or len(states) == 0:
        raise ModelError("The model is empty. It needs at least one state with an action.")
    check_numbers("A row's state", state, len(states))
    if action is not None:
        check_numbers("A row's action", action, 2**31 if actions is None else len(actions))
    if ended is not None:
        barred = barred | ended[state]
    order = _sorting(state, action)
    if order is not None:
        state, barred, action = state[order], barred[order], None if action is None else action[order]
    starts = _starts(state)
    if action is None:
        action = np.arange(len(state), dtype=starts.dtype)
        action -= np.repeat(starts[:-1], np.diff(starts))
    else:
        action = action.astype(np.int32)
    actions = range(int(action.max(initial=0)) + 1) if actions is None else actions
    check_numbers("A row's action", action, len(actions))
    if order is not None:
        twice = np.flatnonzero((state[1:] == state[:-1]) & (action[1:] == action[:-1]))
        for k in (twice if ended is None else twice[~ended[state[twice]]])[:1]:
            lines = " and ".join(locate(row) if locate else f"row {row}" for row in order[k : k + 2].tolist())
            pair = f"State {states[int(state[k])]!r}, action {actions[int(action[k])]!r}"
            raise ModelError(f"{pair} is given twice, in {lines}. Remove one, or give it another action.")
    if barred.any() or ended is not None:
        kept = np.flatnonzero(~barred)
        state, action, order = state[kept], action[kept], kept if order is None else order[kept]
        if ended is not None:
            actions = actions if not isinstance(actions, range) and END in actions else (*actions, END)
            places = np.searchsorted(state, ends := np.flatnonzero(ended))
            state = np.insert(state.astype(index_type(len(states))), places, ends)
            action, order = np.insert(action, places, actions.index(END)), np.insert(order, places, STAY)
        starts = _starts(state)
    if len(state) == 0 or len(starts) - 1 < len(states):
        present = state[starts[:-1]] if len(state) else state
        missing = int(np.count_nonzero(present == np.arange(len(present))))
        near = did_you_mean(states[missing], states) if isinstance(states[missing], str) else ""
        raise ModelError(
            f"State {states[missing]!r} has no available action.{near} If the process ends there, "
            "name it in terminal=, or give it an action that leads back to it and pays nothing."
        )
    return Space(starts, action, states, actions), order


def _sorting(state: Ints, action: Ints | None) -> Ints | None:
    rising = state[1:] >= state[:-1]
    if action is not None:
        rising &= (state[1:] > state[:-1]) | (action[1:] > action[:-1])
    if rising.all():
        return None
    key = state if action is None else state.astype(np.int64) * (int(action.max()) + 1) + action.astype(np.int64)
    return np.argsort(key, kind="stable")


def _starts(state: Ints) -> Ints:
    """Return where each run of equal states begins, and where the last one ends."""
    changes = np.ones(len(state) + 1, bool)
    np.not_equal(state[1:], state[:-1], out=changes[1:-1])
    return np.flatnonzero(changes).astype(index_type(len(state)))


def check_numbers(what: str, numbers: Ints, count: int) -> None:
    """Refuse numbers that are not from 0 up to `count`, exclusive."""
    for number in (numbers.min(initial=0), numbers.max(initial=0)):
        if not 0 <= int(number) < count:
            raise ModelError(f"{what} is number {number}. The numbers must run from 0 to {count - 1}.")


def ended_pairs(action: Ints, actions: Sequence[Hashable]) -> Ints:
    """Return the pairs whose action is `END`: one for each terminal state."""
    if isinstance(actions, range) or END not in actions:
        return np.empty(0, np.intp)
    return np.flatnonzero(action == actions.index(END))
