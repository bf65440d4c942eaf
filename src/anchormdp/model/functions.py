"""Models from Python functions, in discrete or continuous time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.checks import check_number
from anchormdp.core.space import Space
from anchormdp.model import plain, vectorized
from anchormdp.model.arguments import Amounts
from anchormdp.model.assemble import assemble, checked, time_ends
from anchormdp.model.data import ModelData
from anchormdp.model.domain import Domain, checked_actions, inverse, numbered_actions, rising
from anchormdp.model.merging import TERMS
from anchormdp.model.pairs import ended_pairs
from anchormdp.model.payments import Named, Payments, each, read_each, unnested
from anchormdp.model.rules import Found, Rules


def from_rules(
    rules: Rules, domain: Domain, amounts: Amounts, progress: bool | None = None, duration: Any = None
) -> ModelData:
    """Return the arrays of `MDP.from_function` or `MDP.from_rates`."""
    from anchormdp.presentation.progress import counter  # a layer above this one

    rules = replace(rules, actions=checked_actions(rules.actions, rules.vectorized), terminal=domain.terminal)
    caller = vectorized if rules.vectorized else plain
    with counter("Exploring", progress) as show:
        if domain.listed is None:
            found = _sorted(caller.explore(rules, domain.start, domain.limit, show), len(domain.start))
        else:
            found = caller.explore(rules, domain.listed, None, show)
            found = replace(found, initial=domain.starts(domain.listed))
    values = domain.terminal_values(found.states)
    (numbers, actions), (indptr, indices, data) = numbered_actions(found.actions), found.rows
    mdp = assemble(
        state=found.state,
        action=numbers[found.action],
        indptr=indptr,
        indices=indices,
        data=data,
        reward=np.zeros(len(found.state)) if rules.rates else found.payment,
        lump_sum=found.payment if rules.rates else None,
        reward_rate=pair_amounts(f"{amounts.name}_rate", amounts.reward_rate, found, rules.vectorized),
        duration=pair_amounts("duration", duration, found, rules.vectorized),
        states=found.states,
        actions=actions,
        minimize=amounts.minimize,
        rates=rules.rates,
        initial=found.initial,
        normalize=rules.normalize,
    )
    if values is None:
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


def _sorted(found: Found, starts: int) -> Found:
    """Put numbers and tuples in rising order, so that arrays read well and state 7 is entry 7."""
    order, states = rising(found.states)
    place, (_, indices, _) = inverse(order), found.rows
    for start in range(0, len(indices), TERMS):  # in place, as they are a third of the model
        indices[start : start + TERMS] = place[indices[start : start + TERMS]]
    return replace(found, states=states, state=place[found.state], initial=place[:starts])
