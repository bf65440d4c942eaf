"""From raw arrays to a validated model. Every builder and reader ends here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels.assembly import STAY
from anchormdp.model.data import ByName, ModelData
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.pairs import arrange_pairs, check_numbers, ended_pairs
from anchormdp.model.payments import Named, Payments, by_name, each
from anchormdp.model.raw_rows import RawRows, pick
from anchormdp.model.terminal import Ends
from anchormdp.model.transitions import checked_probabilities, checked_rates


def assemble(
    *,
    state: Ints,
    indptr: Ints,
    indices: Ints | None,
    data: Floats,
    reward: Named,
    states: Sequence[Hashable],
    action: Ints | None = None,
    actions: Sequence[Hashable] | None = None,
    minimize: bool = False,
    duration: Floats | None = None,
    reward_rate: Named | None = None,
    rates: bool = False,
    initial: Ints | None = None,
    normalize: bool = False,
    locate: Callable[[int], str] | None = None,
    available: Flags | None = None,
    lump_sum: Named | None = None,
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
    the numbers of the states that bear each label. Any amount may be a mapping, with an array for each measure.
    """
    terminal = terminal if terminal is not None and len(terminal.states) else None
    if terminal is not None:
        check_numbers("A terminal state", np.asarray(terminal.states), len(states))
    ended = None if terminal is None else terminal.flags(len(states))
    barred = np.zeros(len(state), bool) if available is None else ~available
    for values in by_name(reward).values():
        barred |= values == (np.inf if minimize else -np.inf)
    space, order = arrange_pairs(np.asarray(state), action, states, actions, barred, ended, locate)
    raw = RawRows.of(indptr, indices, data)
    raw = raw if order is None else raw.take(order)

    def describe(pair: int) -> str:
        row = pair if order is None else int(order[pair])
        return space.describe(pair) + (f" ({locate(row)})" if locate and row != STAY else "")

    def own(values: Floats) -> Floats:
        return np.array(values, float) if order is None else pick(np.asarray(values, float), order, 0.0)

    reward, duration, reward_rate, lump_rate = each(own, reward), each(own, duration), each(own, reward_rate), None
    notes: tuple[str, ...] = ()
    if rates:
        rows, totals, duration = checked_rates(raw, space, reward, describe)
        lump_rate = each(lambda values: own(values) * totals, lump_sum)
    else:
        rows, notes = checked_probabilities(raw, space, normalize, describe)
    if duration is not None and terminal is not None:
        time_ends(duration, ended_pairs(space.action, space.actions))
    mdp = ModelData(
        space=space,
        dynamics=SparseDynamics(rows),
        minimize=minimize,
        duration=duration,
        continuous=rates,
        initial=initial,
        labels=labels or {},
        notes=notes,
    )
    terminal_value = None if terminal is None else terminal.values(len(states))
    return checked(mdp, Payments(reward, reward_rate, lump_rate, terminal_value), describe)


def time_ends(duration: Floats, ended: Ints) -> None:
    """Let each terminal state's loop last as long as any other pair. Any time would do: the longest slows no method."""
    duration[ended] = 0.0
    duration[ended] = np.max(duration, where=np.isfinite(duration), initial=0) or 1.0


def checked(data: ModelData, payments: Payments, describe: Callable[[int], str]) -> ModelData:
    """Return the model that makes these payments, with its durations, start states and labels checked and read-only.

    Its rows are checked already. It keeps its objective, if it has one and still has the measures in it.
    """
    word, duration, initial = "cost" if data.minimize else "reward", data.duration, data.initial
    measures = payments.measures(data.n_pairs, word, describe, lambda state: f"state {data.states[state]!r}")
    if duration is not None:
        for pair in np.flatnonzero(~(np.isfinite(duration) & (duration > 0)))[:1].tolist():
            raise ModelError(f"The duration of {describe(pair)} is {duration[pair]}. It must be a positive number.")
    elif payments.reward_rate is not None:
        raise ModelError(f"A {word} rate is paid per unit of time, but the actions take no time. Give a duration.")
    if initial is not None:
        check_numbers("A start state", initial := np.array(initial, np.int64), data.n_states)
    labels = {name: read_only(np.unique(np.asarray(states, np.int64))) for name, states in data.labels.items()}
    for name, states in labels.items():
        check_numbers(f"A state with the label {name!r}", states, data.n_states)
    unnamed = measures.pop(None, None)
    mdp = replace(
        data,
        measures=ByName(measures),
        labels=ByName(labels),
        objective=None,
        amounts=unnamed,
        minimize=bool(data.minimize),
        duration=each(read_only, duration),
        initial=each(read_only, initial),
    )
    if data.objective and all(name in measures for name in data.objective):
        return mdp.with_objective(data.objective)
    return mdp.with_objective(None) if len(measures) == 1 else mdp
