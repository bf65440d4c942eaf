"""A model with other numbers on the same states and actions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.kernels.assembly import STAY
from anchormdp.kernels.rows import signed
from anchormdp.model import plain, vectorized
from anchormdp.model.arguments import Amounts, numbers
from anchormdp.model.assemble import checked, time_ends, with_amounts
from anchormdp.model.data import ModelData
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.functions import pair_amounts, without_ends
from anchormdp.model.matrices import Matrix
from anchormdp.model.pairs import arrange_pairs, ended_pairs
from anchormdp.model.raw_rows import RawRows, pick
from anchormdp.model.row_sums import RESCALED
from anchormdp.model.rules import Rules
from anchormdp.model.terminal import Ends
from anchormdp.model.transitions import checked_probabilities, checked_rates


def replaced(
    mdp: ModelData, moves: dict[str, Any], amounts: Amounts, duration: Any, in_batches: bool, normalize: bool
) -> ModelData:
    """Return the model with new numbers. `moves` holds whichever of transitions, events, P and rates were given."""
    _check_choice(mdp, moves, amounts, duration)
    source = next(iter(moves.values()), None)

    def renewed(name: str, given: Any, old: Floats | None) -> Any:
        if given is not None:
            return _by_pair(name, given, mdp, in_batches)
        return old if old is None or name == "duration" or amounts.minimize == mdp.minimize else 0 - old

    steady, lumps = mdp.rate_parts or (mdp.reward_rate, None)
    reward = renewed(amounts.name, amounts.reward, mdp.reward)
    steady = renewed(f"{amounts.name}_rate", amounts.reward_rate, steady)
    time = renewed("duration", duration, mdp.duration)
    rows, lumps, notes = mdp.rows, renewed("lump sum", None, lumps), mdp.notes
    if source is not None:
        raw, payment = _from_function(mdp, source, in_batches) if callable(source) else _from_matrix(mdp, source)
        if mdp.continuous:
            rows, totals, time = checked_rates(raw, mdp.space, reward, mdp.space.describe)
            lumps = lumps if payment is None else payment * totals
        else:
            rows, rescaled = checked_probabilities(raw, mdp.space, normalize, mdp.space.describe)
            notes = (*(note for note in notes if not note.startswith(RESCALED)), *rescaled)
            reward = reward if payment is None else payment
    new = replace(mdp, dynamics=SparseDynamics(rows), reward=reward, reward_rate=steady, duration=time, notes=notes)
    new = replace(new, minimize=amounts.minimize, averaged=mdp.averaged and duration is None, terminal_value=None)
    return with_amounts(checked(new, lumps, mdp.space.describe), renewed("terminal amount", None, mdp.terminal_value))


def with_terminal(mdp: ModelData, ends: Ends | None) -> ModelData:
    """Return the model in which `ends` are terminal too: their one action stays and pays nothing."""
    if ends is None or not len(ends.states):
        return mdp
    old, barred = mdp.space, np.zeros(mdp.n_pairs, bool)
    space, order = arrange_pairs(old.state, old.action, old.states, old.actions, barred, ends.flags(mdp.n_states))
    assert order is not None
    raw = RawRows.of(signed(mdp.rows.indptr), signed(mdp.rows.indices), mdp.rows.data).take(order)
    by_pair = (*(mdp.rate_parts or (mdp.reward_rate, None)), mdp.duration)
    steady, lumps, duration = (None if values is None else pick(values, order, 0.0) for values in by_pair)
    if duration is not None:
        time_ends(duration, ended_pairs(space.action, space.actions))
    (rows, _), reward = checked_probabilities(raw, space, False, space.describe), pick(mdp.reward, order, 0.0)
    new = replace(mdp, space=space, dynamics=SparseDynamics(rows), reward=reward, reward_rate=steady, duration=duration)
    values = np.zeros(mdp.n_states) if mdp.terminal_value is None else mdp.terminal_value.copy()
    if ends.amounts is not None:
        values[ends.states] = ends.amounts
    return with_amounts(checked(replace(new, terminal_value=None), lumps, space.describe), values)


def _check_choice(mdp: ModelData, moves: dict[str, Any], amounts: Amounts, duration: Any) -> None:
    function, matrix = ("events", "rates") if mdp.continuous else ("transitions", "P")
    if len(moves) > 1 or any(name != (function if callable(given) else matrix) for name, given in moves.items()):
        raise ModelError(f"This model takes either a function as {function}= or a matrix as {matrix}=.")
    if "transitions" in moves and amounts.reward is not None:
        raise ModelError(f"transitions already gives each {amounts.name}. Leave out {amounts.name}=.")
    if moves and mdp.averaged and duration is None:
        raise ModelError("This model's mean durations depend on its probabilities. Give duration= too.")
    if not mdp.continuous:
        return
    if amounts.reward is not None or duration is not None:
        raise ModelError(f"This model is in continuous time. Replace its events, rates or {amounts.name}_rate.")
    if "rates" in moves and mdp.rate_parts is not None and mdp.rate_parts[1].any():
        raise ModelError("This model pays lump sums at its events. Replace them and their rates together, as events=.")
    if moves and mdp.rate_parts is None and mdp.reward_rate is not None and amounts.reward_rate is None:
        raise ModelError(f"This model's {amounts.name} rates may depend on its rates. Give {amounts.name}_rate= too.")


def _from_function(mdp: ModelData, function: Any, in_batches: bool) -> tuple[RawRows, Floats | None]:
    rules = Rules(outcomes=function, rates=mdp.continuous)
    found, row = (vectorized if in_batches else plain).revisit(rules, mdp.space)
    return RawRows.of(found.indptr, found.indices, found.data).take(row), found.payment[row]


def _from_matrix(mdp: ModelData, given: Any) -> tuple[RawRows, Floats | None]:
    name, wanted = "rates" if mdp.continuous else "P", (mdp.n_pairs, mdp.n_states)
    matrix = Matrix.of(name, given)
    if matrix.shape != wanted:
        raise ModelError(f"{name} has shape {matrix.shape}. It must be {wanted}, with its rows in the order of mdp.P.")
    raw, ended = RawRows.of(matrix.indptr, matrix.indices, matrix.data), ended_pairs(mdp.space.action, mdp.actions)
    if len(ended):
        rows = np.arange(mdp.n_pairs)
        rows[ended] = STAY
        raw = raw.take(rows)
    return raw, None


def _by_pair(name: str, given: Any, mdp: ModelData, in_batches: bool) -> Floats | None:
    space = mdp.space
    if callable(given) or np.isscalar(given):
        return pair_amounts(name, given, space, in_batches)
    values, table = numbers(name, given).astype(float), (space.n_states, len(space.actions))
    if values.shape in ((space.n_pairs,), (space.n_states,)):
        return without_ends(name, values if len(values) == space.n_pairs else values[space.state], space)
    if values.shape == table or (values.shape == (table[0], table[1] - 1) and space.actions[-1] == END):
        # The action of terminal states comes last, and needs no column.
        return without_ends(name, values[space.state, space.action.clip(max=values.shape[1] - 1)], space)
    raise ModelError(
        f"{name} has shape {values.shape}. It must be {(space.n_pairs,)} by pair, {(space.n_states,)} by state "
        f"or {table} by state and action."
    )
