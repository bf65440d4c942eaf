"""From raw arrays to a validated model. Every builder and reader ends here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space
from anchormdp.kernels.assembly import STAY
from anchormdp.kernels.rows import Rows, signed
from anchormdp.model.arguments import StateSets
from anchormdp.model.mdp import MDP
from anchormdp.model.pairs import arrange_pairs, check_numbers, ended_pairs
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
        check_numbers("A terminal state", np.asarray(terminal.states), len(states))
    ended = None if terminal is None else terminal.flags(len(states))
    barred = reward == (np.inf if minimize else -np.inf)
    barred = barred if available is None else barred | ~available
    space, order = arrange_pairs(np.asarray(state), action, states, actions, barred, ended, locate)
    raw = RawRows.of(indptr, indices, data)
    raw = raw if order is None else raw.take(order)

    def describe(pair: int) -> str:
        row = pair if order is None else int(order[pair])
        return space.describe(pair) + (f" ({locate(row)})" if locate and row != STAY else "")

    def own(values: Floats) -> Floats:
        return np.array(values, float) if order is None else pick(np.asarray(values, float), order, 0.0)

    reward, lump_rate = own(reward), None
    duration, reward_rate = (None if values is None else own(values) for values in (duration, reward_rate))
    notes: tuple[str, ...] = ()
    if rates:
        rows, totals, duration = checked_rates(raw, space, reward, describe)
        lump_rate = None if lump_sum is None else own(lump_sum) * totals
    else:
        rows, notes = checked_probabilities(raw, space, normalize, describe)
    if duration is not None and terminal is not None:
        time_ends(duration, ended_pairs(space.action, space.actions))
    mdp = finish(space, rows, reward, minimize, duration, reward_rate, lump_rate, rates, initial, describe)
    return annotated(mdp, None if terminal is None else terminal.values(len(states)), labels, notes)


def reassemble(mdp: MDP, ends: Ends) -> MDP:
    """Return the model with `ends` as further terminal states, and all else as it was."""
    space, ended = mdp.space, ends.flags(mdp.n_states)
    space, order = arrange_pairs(
        space.state, space.action, space.states, space.actions, np.zeros(mdp.n_pairs, bool), ended
    )
    assert order is not None
    raw = RawRows.of(signed(mdp.rows.indptr), signed(mdp.rows.indices), mdp.rows.data).take(order)
    reward_rate, lump_rate, duration = (
        None if values is None else pick(values, order, 0.0)
        for values in (*(mdp.rate_parts or (mdp.reward_rate, None)), mdp.duration)
    )
    if duration is not None:
        time_ends(duration, ended_pairs(space.action, space.actions))
    (rows, _), reward = checked_probabilities(raw, space, False, space.describe), pick(mdp.reward, order, 0.0)
    new = finish(
        space, rows, reward, mdp.minimize, duration, reward_rate, lump_rate, mdp.continuous, mdp.initial, space.describe
    )
    values = np.zeros(mdp.n_states) if mdp.terminal_value is None else mdp.terminal_value.copy()
    if ends.amounts is not None:
        values[ends.states] = ends.amounts
    return annotated(replace(new, averaged=mdp.averaged, must_end=mdp.must_end), values, mdp.labels, mdp.notes)


def annotated(
    mdp: MDP, terminal_value: Floats | None, labels: Mapping[str, Ints] | None, notes: tuple[str, ...]
) -> MDP:
    """Return the model with these terminal amounts by state, labels and notes, once they are checked."""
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
            check_numbers(f"A state with the label {name!r}", states, mdp.n_states)
    return replace(mdp, notes=notes) if notes else mdp


def time_ends(duration: Floats, ended: Ints) -> None:
    """Let each terminal state's loop last as long as any other pair. Any time would do: the longest slows no method."""
    duration[ended] = 0.0
    duration[ended] = np.max(duration, where=np.isfinite(duration), initial=0) or 1.0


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
        check_numbers("A start state", initial, space.n_states)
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
