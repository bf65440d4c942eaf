"""Models from Python functions, in discrete or continuous time."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.core.space import END, Space, number_actions
from anchormdp.model import plain, vectorized
from anchormdp.model.arguments import Amounts, labels, state_list
from anchormdp.model.assemble import assemble, checked, time_ends
from anchormdp.model.data import ModelData
from anchormdp.model.pairs import ended_pairs
from anchormdp.model.payments import Named, Payments, each, read_each, unnested
from anchormdp.model.rules import Found, Rules, action_list
from anchormdp.model.terminal import Terminal


def from_rules(
    rules: Rules,
    amounts: Amounts,
    in_batches: bool = False,
    max_states: int | None = None,
    progress: bool | None = None,
    duration: Any = None,
    normalize: bool = False,
) -> ModelData:
    """Return the arrays of `MDP.from_function` or `MDP.from_rates`."""
    from anchormdp.presentation.progress import counter  # a layer above this one

    rules = _with_checked_actions(rules, in_batches)
    caller = vectorized if in_batches else plain
    limit = check_count("max_states", caller.MAX_STATES if max_states is None else max_states)
    listed = _listed(rules.states, rules.shape, limit)
    first = () if rules.start is None else labels("start", state_list(rules.start))
    if not (first if listed is None else listed):
        raise ModelError("There is no state to begin with. Give start=[...], or all the states in states= or shape=.")
    terminal, ends = Terminal.of(rules.terminal), None
    if terminal.amounts and listed is not None:  # checked before the work of exploring
        ends = terminal.among(listed)
        rules = replace(rules, terminal=Terminal(amounts={listed[number]: 0.0 for number in ends.states.tolist()}))
    with counter("Exploring", progress) as show:
        if listed is None:
            found = _sorted(caller.explore(rules, first, limit, show), len(first))
        else:
            found = replace(caller.explore(rules, listed, None, show), initial=_places(first, listed))
    if terminal.amounts and listed is None:
        ends = terminal.among(found.states, complete=False)
        if len(ends.states) == 0 and any(terminal.amounts.values()):
            raise ModelError(
                f"terminal gives amounts to states such as {next(iter(terminal.amounts))!r}, but none of them can be "
                "reached from start. Spell them as the function returns them, or leave terminal= out."
            )
    numbers, actions = _number_actions(found.actions)
    mdp = assemble(
        state=found.state,
        action=numbers[found.action],
        indptr=found.indptr,
        indices=found.indices,
        data=found.data,
        reward=np.zeros(len(found.state)) if rules.rates else found.payment,
        lump_sum=found.payment if rules.rates else None,
        reward_rate=pair_amounts(f"{amounts.name}_rate", amounts.reward_rate, found, in_batches),
        duration=pair_amounts("duration", duration, found, in_batches),
        states=found.states,
        actions=actions,
        minimize=amounts.minimize,
        rates=rules.rates,
        initial=found.initial,
        normalize=normalize,
    )
    if ends is None or (values := ends.values(mdp.n_states)) is None:
        return mdp
    payments = replace(Payments.of(mdp.all_amounts), terminal_value=values)
    return checked(replace(mdp, objective=None), payments, mdp.space.describe)


def pair_amounts(name: str, given: Any, pairs: Found | Space, in_batches: bool) -> Any:
    """Return the value at each pair of `given`, a number or a function. Names may stand outside it, or within."""

    def values(name: str, given: Any) -> Named:
        if callable(given):
            found = (vectorized if in_batches else plain).amounts(name, given, pairs)
        else:
            found = np.full(len(pairs.action), check_number(name, given, "a number or a function", lambda _: True))
        return each(lambda part: without_ends(name, part, pairs), found)

    return unnested(name, read_each(name, given, values))


def without_ends(name: str, values: Floats, pairs: Found | Space) -> Floats:
    """Return `values`, by pair, changed so that terminal states pay nothing and last as long as any other pair."""
    ended = ended_pairs(pairs.action, pairs.actions)
    values[ended] = 0.0
    if name == "duration" and len(ended):
        time_ends(values, ended)
    return values


def _with_checked_actions(rules: Rules, in_batches: bool) -> Rules:
    """Return the same rules, with the actions as a function or a checked list."""
    actions = rules.actions
    if not callable(rules.outcomes):
        kind = type(rules.outcomes).__name__
        raise ModelError(
            f"The first argument is a {kind}. Give a function of state and action, or use MDP.from_arrays."
        )
    if isinstance(actions, Mapping):
        raise ModelError("actions is a mapping. Pass its .get if it is by state, or a list of its keys if by action.")
    if isinstance(actions, Iterable) or not callable(actions):  # an Enum is both
        actions = labels("actions", action_list(actions))
    elif in_batches:
        raise ModelError("With vectorized=True, actions must be a list. Say where each is offered with available=.")
    return replace(rules, actions=actions)


def _listed(states: Any, shape: Any, limit: int) -> Sequence[Hashable] | None:
    """Return all the states, where the user names them."""
    if states is not None and shape is not None:
        raise ModelError("Both states= and shape= are given. Give one of them.")
    if shape is None or isinstance(shape, Real):
        given = states if shape is None else shape
        if given is None:
            return None
        listed = range(check_count("states", given)) if isinstance(given, Real) else labels("states", given)
        _check_size(len(listed), limit)
        return listed
    sides = [check_count("A side of shape", side) for side in (shape.values() if isinstance(shape, Mapping) else shape)]
    _check_size(math.prod(sides), limit)
    return TupleLabels.product(sides, tuple(shape) if isinstance(shape, Mapping) else ())


def _check_size(count: int, limit: int) -> None:
    if count > limit:
        raise ModelError(f"The model has {count:,} states, more than max_states={limit:,}. If so meant, raise it.")


def _places(first: Sequence[Hashable], listed: Sequence[Hashable]) -> Ints | None:
    for state in first:
        if state not in listed:
            raise ModelError(f"start holds {state!r}, which is not one of the model's states. Choose one of them.")
    return np.array([listed.index(state) for state in first]) if first else None


def _sorted(found: Found, starts: int) -> Found:
    """Put numbers and tuples in rising order, so that arrays read well and state 7 is entry 7."""
    states, order = found.states, np.arange(len(found.states))
    if isinstance(states, TupleLabels):
        order = np.lexsort(states.parts.T[::-1])
        states = TupleLabels.like(states[0], states.parts[order])
    else:
        if isinstance(states[0], Real | tuple):
            with suppress(TypeError):
                order = np.array(sorted(order.tolist(), key=states.__getitem__))  # type: ignore[arg-type]
        states = tuple(map(states.__getitem__, order.tolist()))
        if all(type(state) is int and state == number for number, state in enumerate(states)):
            states = range(len(states))
    place = np.empty(len(order), found.indices.dtype)
    place[order] = np.arange(len(order))
    return replace(found, states=states, state=place[found.state], indices=place[found.indices], initial=place[:starts])


def _number_actions(met: Sequence[Hashable]) -> tuple[Ints, Sequence[Hashable]]:
    """Return the user's own numbering, with the action of terminal states after it."""
    numbers, actions = number_actions(action for action in met if action != END)
    if END in met:
        numbers.insert(met.index(END), len(actions))
        actions = (*actions, END)
    return np.array(numbers, np.int32), actions
