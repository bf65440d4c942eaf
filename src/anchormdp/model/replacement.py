"""A model with other numbers on the same states and actions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.core.wording import listed
from anchormdp.kernels.assembly import STAY
from anchormdp.kernels.rows import signed
from anchormdp.model import plain, vectorized
from anchormdp.model.arguments import Amounts, numbers
from anchormdp.model.assemble import checked, time_ends
from anchormdp.model.data import ModelData
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.functions import pair_amounts, without_ends
from anchormdp.model.matrices import Matrix
from anchormdp.model.measures import sole_measure
from anchormdp.model.pairs import arrange_pairs, ended_pairs
from anchormdp.model.payments import Named, Payments, by_name, each, read_each, unnested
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
    source, space = next(iter(moves.values()), None), mdp.space

    def read(name: str, given: Any) -> Any:
        return unnested(name, read_each(name, given, lambda name, part: _by_pair(name, part, mdp, in_batches)))

    reward, rate = read(amounts.name, amounts.reward), read(f"{amounts.name}_rate", amounts.reward_rate)
    time = mdp.duration if duration is None else read("duration", duration)
    rows, notes, payment = mdp.dynamics, mdp.notes, None
    if source is not None:
        raw, payment = _from_function(mdp, source, in_batches) if callable(source) else _from_matrix(mdp, source)
    pays = mdp.amounts is not None or any(name or paid.any() for name, paid in by_name(payment).items())
    mdp = _with_names_to_keep(mdp, reward, rate, payment if pays else None)
    old = Payments.of(mdp.all_amounts)
    if mdp.costs is not None and (given := {*by_name(reward), *by_name(rate)}):  # each keeps its own direction
        mdp = replace(mdp, costs=mdp.costs | given if amounts.minimize else mdp.costs - given)
    elif amounts.minimize != mdp.minimize:
        old = Payments(*(each(lambda values: 0 - values, part) for part in vars(old).values()))
        mdp = mdp if mdp.costs is None else replace(mdp, costs=frozenset(mdp.measures) - mdp.costs)
    new = replace(old, reward=_updated(old.reward, reward), reward_rate=_updated(old.reward_rate, rate))
    if source is not None and mdp.continuous:
        moved, totals, time = checked_rates(raw, space, by_name(new.reward), space.describe)
        rows = SparseDynamics(moved)
        new = new if payment is None else replace(new, lump_rate=each(lambda paid: paid * totals, payment))
    elif source is not None:
        moved, rescaled = checked_probabilities(raw, space, normalize, space.describe)
        rows, notes = SparseDynamics(moved), (*(note for note in notes if not note.startswith(RESCALED)), *rescaled)
        new = new if payment is None else replace(new, reward=payment)
    mdp = replace(mdp, dynamics=rows, duration=time, notes=notes, averaged=mdp.averaged and duration is None)
    mdp = checked(replace(mdp, minimize=amounts.minimize), new, space.describe)
    return mdp if mdp.costs is None else mdp.directed(mdp.costs)


def _with_names_to_keep(mdp: ModelData, *given: Named | None) -> ModelData:
    """Return the model whose amounts the `given` ones update. Amounts without a name leave only the objective's."""
    names = [name for amounts in given for name in by_name(amounts)]
    if any(name is not None for name in names):
        return mdp if len(mdp.measures) > 1 else replace(mdp, objective=None)  # which nobody chose
    if not names:
        return mdp
    if mdp.amounts is None:
        raise ModelError(
            f"The new amounts have no name, but this model has the measures {listed(mdp.measures)}. "
            "Give a mapping from names to amounts, or choose among them first, with with_objective()."
        )
    return mdp.paying(mdp.amounts)


def _updated(old: Named | None, new: Named | None) -> Named | None:
    """Return amounts of one kind, in which those of each `new` name take the place of the old."""
    if not isinstance(new, Mapping):
        return old if new is None else new
    return {name: values for name, values in by_name(old).items() if name is not None} | dict(new)


def with_terminal(mdp: ModelData, ends: Ends | None) -> ModelData:
    """Return the model in which `ends` are terminal too: their one action stays and pays nothing.

    An amount without a name counts for the objective, where that is one measure.
    """
    if ends is None or not len(ends.states):
        return mdp
    old, barred = mdp.space, np.zeros(mdp.n_pairs, bool)
    space, order = arrange_pairs(old.state, old.action, old.states, old.actions, barred, ends.flags(mdp.n_states))
    assert order is not None
    raw = RawRows.of(signed(mdp.rows.indptr), signed(mdp.rows.indices), mdp.rows.data).take(order)
    paid = Payments.of(mdp.all_amounts)
    by_pair = (paid.reward, paid.reward_rate, paid.lump_rate, mdp.duration)
    reward, steady, lumps, duration = (each(lambda values: pick(values, order, 0.0), part) for part in by_pair)
    if duration is not None:
        time_ends(duration, ended_pairs(space.action, space.actions))
    rows, _ = checked_probabilities(raw, space, False, space.describe)
    values, given = each(np.copy, by_name(paid.terminal_value)), by_name(ends.amounts)
    if list(given) == [None]:
        given = {sole_measure(mdp.objective): given[None]}
    for name in {**values, **given} if given else ():
        values.setdefault(name, np.zeros(mdp.n_states))[ends.states] = given.get(name, 0.0)
    new = replace(mdp, space=space, dynamics=SparseDynamics(rows), duration=duration)
    return checked(new, Payments(reward, steady, lumps, values), space.describe)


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
    paid = mdp.all_amounts.values()
    if "rates" in moves and any(part.rate_parts is not None and part.rate_parts[1].any() for part in paid):
        raise ModelError("This model pays lump sums at its events. Replace them and their rates together, as events=.")
    merged = any(part.rate_parts is None and part.reward_rate is not None for part in paid)
    if moves and merged and amounts.reward_rate is None:
        raise ModelError(f"This model's {amounts.name} rates may depend on its rates. Give {amounts.name}_rate= too.")


def _from_function(mdp: ModelData, function: Any, in_batches: bool) -> tuple[RawRows, Named | None]:
    rules = Rules(function, mdp.continuous)
    found, row = (vectorized if in_batches else plain).revisit(rules, mdp.space)
    return RawRows.of(*found.rows).take(row), each(lambda paid: paid[row], found.payment)


def _from_matrix(mdp: ModelData, given: Any) -> tuple[RawRows, Named | None]:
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


def _by_pair(name: str, given: Any, mdp: ModelData, in_batches: bool) -> Named:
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
