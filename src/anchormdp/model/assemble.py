"""From raw arrays to a validated model. Every builder and reader ends here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space
from anchormdp.kernels.assembly import STAY
from anchormdp.kernels.rows import Rows, signed
from anchormdp.model.arguments import StateSets
from anchormdp.model.mdp import MDP
from anchormdp.model.terminal import Ends
from anchormdp.model.transitions import RawRows, checked_probabilities, checked_rates, pick


def assemble(
    *,
    state: Ints,
    indptr: Ints,
    indices: Ints | None,
    data: Floats,
    reward: Floats,
    states: Sequence[Hashable],
    action: Ints | None = None,
    actions: Sequence[Hashable] | None = None,
    minimize: bool = False,
    duration: Floats | None = None,
    reward_rate: Floats | None = None,
    rates: bool = False,
    initial: Ints | None = None,
    normalize: bool = False,
    locate: Callable[[int], str] | None = None,
    available: Flags | None = None,
    lump_sum: Floats | None = None,
    terminal: Ends | None = None,
    labels: Mapping[str, Ints] | None = None,
) -> MDP:
    """Check and copy compressed sparse rows, given in any order, and with successors in any order or repeated.

    Row i belongs to state number `state[i]` and has action number `action[i]` (by default, its place among that
    state's rows). Without `indices` the rows are dense. `reward`, `duration` and `reward_rate` have an entry per
    row. A row is left out if it is not `available`, or if its reward is -inf (its cost, +inf). With `rates`, `data`
    holds rates and a row may be empty; the lump sums come either within `reward_rate`, times their rates, or as
    their mean per event in `lump_sum`. `locate(i)` says where row i came from, such as "line 12", for messages.

    The `terminal` states get the one action `END`. Their own rows are never read, and may be missing. `labels` gives
    the numbers of the states that bear each label.
    """
    terminal = terminal if terminal is not None and len(terminal.states) else None
    if terminal is not None:
        _check_range("A terminal state", np.asarray(terminal.states), len(states))
    ended = None if terminal is None else terminal.flags(len(states))
    barred = reward == (np.inf if minimize else -np.inf)
    barred = barred if available is None else barred | ~available
    space, order = _arrange(np.asarray(state), action, states, actions, barred, ended, locate)
    raw = RawRows.of(indptr, indices, data)
    raw = raw if order is None else raw.take(order)

    def describe(pair: int) -> str:
        row = pair if order is None else int(order[pair])
        return space.describe(pair) + (f" ({locate(row)})" if locate and row != STAY else "")

    def own(values: Floats) -> Floats:
        return np.array(values, float) if order is None else pick(np.asarray(values, float), order, 0.0)

    reward, lump_rate = own(reward), None
    duration, reward_rate = (None if values is None else own(values) for values in (duration, reward_rate))
    if rates:
        rows, totals, duration = checked_rates(raw, space, reward, describe)
        lump_rate = None if lump_sum is None else own(lump_sum) * totals
    else:
        rows = checked_probabilities(raw, space, normalize, describe)
    if duration is not None and order is not None and terminal is not None:
        _time_ends(duration, order == STAY)
    mdp = finish(space, rows, reward, minimize, duration, reward_rate, lump_rate, rates, initial, describe)
    return annotated(mdp, None if terminal is None else terminal.values(len(states)), labels)


def reassemble(mdp: MDP, ends: Ends) -> MDP:
    """Return the model with `ends` as further terminal states, and all else as it was."""
    space, ended = mdp.space, ends.flags(mdp.n_states)
    space, order = _arrange(space.state, space.action, space.states, space.actions, np.zeros(mdp.n_pairs, bool), ended)
    assert order is not None
    raw = RawRows.of(signed(mdp.rows.indptr), signed(mdp.rows.indices), mdp.rows.data).take(order)
    reward_rate, lump_rate, duration = (
        None if values is None else pick(values, order, 0.0)
        for values in (*(mdp.rate_parts or (mdp.reward_rate, None)), mdp.duration)
    )
    if duration is not None:
        _time_ends(duration, order == STAY)
    rows, reward = checked_probabilities(raw, space, False, space.describe), pick(mdp.reward, order, 0.0)
    new = finish(
        space, rows, reward, mdp.minimize, duration, reward_rate, lump_rate, mdp.continuous, mdp.initial, space.describe
    )
    values = np.zeros(mdp.n_states) if mdp.terminal_value is None else mdp.terminal_value.copy()
    if ends.amounts is not None:
        values[ends.states] = ends.amounts
    return annotated(replace(new, averaged=mdp.averaged, notes=mdp.notes), values, mdp.labels)


def annotated(mdp: MDP, terminal_value: Floats | None, labels: Mapping[str, Ints] | None) -> MDP:
    """Return the model with these terminal amounts, by state, and these labels, once they are checked."""
    if terminal_value is not None and terminal_value.any():
        for state in np.flatnonzero(~np.isfinite(terminal_value))[:1].tolist():
            raise ModelError(
                f"The terminal amount of state {mdp.states[state]!r} is {terminal_value[state]}. "
                "It must be a finite number."
            )
        mdp = replace(mdp, terminal_value=read_only(terminal_value))
    if labels:
        mdp = replace(mdp, labels=StateSets(labels))
        for name, states in mdp.labels.items():
            _check_range(f"A state with the label {name!r}", states, mdp.n_states)
    return mdp


def _time_ends(duration: Floats, ended: Flags) -> None:
    """Let each terminal state's loop last as long as any other pair. Any time would do: the longest slows no method."""
    duration[ended] = np.max(duration, where=~ended & np.isfinite(duration), initial=0) or 1.0


def finish(
    space: Space,
    rows: Rows,
    reward: Floats,
    minimize: bool,
    duration: Floats | None,
    reward_rate: Floats | None,
    lump_rate: Floats | None,
    continuous: bool,
    initial: Ints | None,
    describe: Callable[[int], str],
) -> MDP:
    """Check the amounts that go with checked rows, and keep them. `lump_rate` is added to `reward_rate`."""
    amount = "cost" if minimize else "reward"
    for name, values in ((amount, reward), (f"{amount} rate", reward_rate), ("lump sum", lump_rate)):
        if values is not None and not (finite := np.isfinite(values)).all():
            pair = int(finite.argmin())
            raise ModelError(f"The {name} of {describe(pair)} is {values[pair]}. It must be a finite number.")
    if duration is not None:
        for pair in np.flatnonzero(~(np.isfinite(duration) & (duration > 0)))[:1].tolist():
            raise ModelError(f"The duration of {describe(pair)} is {duration[pair]}. It must be a positive number.")
    elif reward_rate is not None:
        raise ModelError(f"A {amount} rate is paid per unit of time, but the actions take no time. Give a duration.")
    parts = None
    if lump_rate is not None:
        steady, none = np.broadcast_to(0.0, len(reward)) if reward_rate is None else reward_rate, not lump_rate.any()
        parts = read_only(steady), np.broadcast_to(0.0, len(reward)) if none else read_only(lump_rate)
        reward_rate = reward_rate if none and reward_rate is not None else steady + lump_rate
    if initial is not None:
        initial = read_only(np.array(initial, np.int64))
        _check_range("A start state", initial, space.n_states)
    return MDP(
        space=space,
        rows=rows,
        reward=read_only(reward),
        minimize=bool(minimize),
        duration=None if duration is None else read_only(duration),
        reward_rate=None if reward_rate is None else read_only(reward_rate),
        rate_parts=parts,
        continuous=continuous,
        initial=initial,
    )


def _arrange(
    state: Ints,
    action: Ints | None,
    states: Sequence[Hashable],
    actions: Sequence[Hashable] | None,
    barred: Flags,
    ended: Flags | None,
    locate: Callable[[int], str] | None = None,
) -> tuple[Space, Ints | None]:
    """The pairs in order of state and action, and the row of each unless that is the order they came in."""
    if (len(state) == 0 and ended is None) or len(states) == 0:
        raise ModelError("The model is empty. It needs at least one state with an action.")
    _check_range("A row's state", state, len(states))
    if action is not None:
        _check_range("A row's action", action, 2**31 if actions is None else len(actions))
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
    _check_range("A row's action", action, len(actions))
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
        raise ModelError(
            f"State {states[missing]!r} has no available action. If the process ends there, "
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
    """Where each run of equal states begins, and where the last one ends."""
    changes = np.ones(len(state) + 1, bool)
    np.not_equal(state[1:], state[:-1], out=changes[1:-1])
    return np.flatnonzero(changes).astype(index_type(len(state)))


def _check_range(what: str, numbers: Ints, count: int) -> None:
    for number in (numbers.min(initial=0), numbers.max(initial=0)):
        if not 0 <= int(number) < count:
            raise ModelError(f"{what} is number {number}. The numbers must run from 0 to {count - 1}.")
