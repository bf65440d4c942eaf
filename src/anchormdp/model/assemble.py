"""From raw arrays to a validated model. Every builder and reader ends here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels.assembly import STAY
from anchormdp.model.arguments import StateSets
from anchormdp.model.data import ModelData
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.pairs import arrange_pairs, check_numbers, ended_pairs
from anchormdp.model.raw_rows import RawRows, pick
from anchormdp.model.terminal import Ends
from anchormdp.model.transitions import checked_probabilities, checked_rates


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
) -> ModelData:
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
    mdp = ModelData(
        space=space,
        dynamics=SparseDynamics(rows),
        reward=reward,
        minimize=minimize,
        duration=duration,
        reward_rate=reward_rate,
        continuous=rates,
        initial=initial,
        labels=StateSets(labels),
        notes=notes,
    )
    return with_amounts(checked(mdp, lump_rate, describe), None if terminal is None else terminal.values(len(states)))


def with_amounts(data: ModelData, terminal_value: Floats | None) -> ModelData:
    """Return the model with these terminal amounts by state, which must be finite. None leaves it as it is."""
    if terminal_value is None or not terminal_value.any():
        return data
    for state in np.flatnonzero(~np.isfinite(terminal_value))[:1].tolist():
        found = f"The terminal amount of state {data.states[state]!r} is {terminal_value[state]}"
        raise ModelError(f"{found}. It must be a finite number.")
    return replace(data, terminal_value=read_only(terminal_value))


def time_ends(duration: Floats, ended: Ints) -> None:
    """Let each terminal state's loop last as long as any other pair. Any time would do: the longest slows no method."""
    duration[ended] = 0.0
    duration[ended] = np.max(duration, where=np.isfinite(duration), initial=0) or 1.0


def checked(data: ModelData, lump_rate: Floats | None, describe: Callable[[int], str]) -> ModelData:
    """Return the model with its amounts, start states and labels checked and read-only. Its rows are checked already.

    `lump_rate`, the lump sums times their rates, is added to `reward_rate`.
    """
    amount, reward_rate, duration = "cost" if data.minimize else "reward", data.reward_rate, data.duration
    for name, values in ((amount, data.reward), (f"{amount} rate", reward_rate), ("lump sum", lump_rate)):
        if values is not None and not (finite := np.isfinite(values)).all():
            pair = int(finite.argmin())
            raise ModelError(f"The {name} of {describe(pair)} is {values[pair]}. It must be a finite number.")
    if duration is not None:
        for pair in np.flatnonzero(~(np.isfinite(duration) & (duration > 0)))[:1].tolist():
            raise ModelError(f"The duration of {describe(pair)} is {duration[pair]}. It must be a positive number.")
    elif reward_rate is not None:
        raise ModelError(f"A {amount} rate is paid per unit of time, but the actions take no time. Give a duration.")
    parts, initial = None, data.initial
    if lump_rate is not None:
        zeros, has_lumps = np.broadcast_to(0.0, data.n_pairs), lump_rate.any()
        steady = zeros if reward_rate is None else reward_rate
        parts = read_only(steady), read_only(lump_rate) if has_lumps else zeros
        reward_rate = steady + lump_rate if has_lumps or reward_rate is None else reward_rate
    if initial is not None:
        check_numbers("A start state", initial := np.array(initial, np.int64), data.n_states)
    for name, states in data.labels.items():
        check_numbers(f"A state with the label {name!r}", states, data.n_states)
    arrays = {"reward": data.reward, "duration": duration, "reward_rate": reward_rate, "initial": initial}
    changes: dict[str, Any] = {name: read_only(array) for name, array in arrays.items() if array is not None}
    changes.update(minimize=bool(data.minimize), rate_parts=parts)
    return ModelData(**vars(data) | changes)
