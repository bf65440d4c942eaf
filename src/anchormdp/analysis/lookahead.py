"""What each action is worth when it is taken once, and a solution's policy is followed from then on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.planning.problem import one_decision
from anchormdp.planning.vectors import with_amounts


class Lookahead(NamedTuple):
    """By pair, in the user's sign: one step of the optimality equation from a vector of values."""

    value: Floats  # Q; under the average, a relative value like the bias
    advantage: Floats  # Q less the vector's entry for the pair's state, unless that entry is infinite
    time: Floats  # what `advantage` accrues over: 1, or in a timed model the (discounted) length of the wait


def look_ahead(mdp: MDP, solution: Solution, step: int = 0) -> Lookahead:
    """Return each pair's worth at `step`. The solution must be numbered as the model is."""
    criterion = solution.criterion
    if not np.isfinite(solution.gap) or (criterion.kind == "average" and solution.bias is None):
        raise ModelError("The run ended before it had values to judge actions by. Let it run for longer.")
    if criterion.horizon is None:
        return _one_step(mdp, solution, solution.value if solution.bias is None else solution.bias)
    policy, values = solution.to_policy(), with_amounts(mdp, solution.details.get("terminal", np.zeros(mdp.n_states)))
    expectations, discount = mdp.dynamics.expectations, 1.0 if criterion.discount is None else criterion.discount
    for later in range(criterion.horizon - 1, step, -1):
        earlier = policy_mean(mdp, policy.pair_weights(later), mdp.reward + discount * expectations(values))
        values = with_amounts(mdp, earlier)
    return _one_step(mdp, solution, values)


def policy_mean(mdp: MDP, weights: Floats, by_pair: Floats) -> Floats:
    """Return each state's mean of `by_pair` under a policy. An infinite entry that is never taken does not count."""
    return np.add.reduceat(weights * np.where(weights > 0, by_pair, 0), mdp.space.state_ptr[:-1])


def expected_change(mdp: MDP, vector: Floats) -> Floats:
    """Return each pair's mean of `vector` over its successors, less its own state's entry where that is finite."""
    finite = np.isfinite(vector)
    centre = np.median(vector[finite]) if finite.any() else 0.0  # so that a large common part costs no digits
    return mdp.dynamics.expectations(vector - centre) - (np.where(finite, vector, 0) - centre)[mdp.space.state]


def _one_step(mdp: MDP, solution: Solution, values: Floats) -> Lookahead:
    criterion, state = solution.criterion, mdp.space.state
    reward, _, moving, clock = one_decision(mdp, criterion)
    here, change = np.where(np.isfinite(values), values, 0)[state], expected_change(mdp, values)
    time = np.ones(mdp.n_pairs) if clock is None else clock / (criterion.discount_rate or 1)
    if criterion.kind == "average":
        advantage = reward - solution.value[state] * time + change
    elif moving is not None and clock is not None:
        advantage = reward + moving * change - clock * here
    else:
        discount = 1.0 if criterion.discount is None else criterion.discount
        advantage = reward + discount * change - (1 - discount) * here
    if mdp.terminal_value is not None:  # a terminal state keeps its amount
        advantage[mdp.space.terminal[state]] = 0
    return Lookahead(here + advantage, advantage, time)
