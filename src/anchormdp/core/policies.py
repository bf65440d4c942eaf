"""Reading a policy in any of the forms that users write one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.solution import Solution
from anchormdp.core.space import END, Space

Policy = Solution | Mapping[Any, Any] | Callable[[Any], Any] | ArrayLike


def pair_weights(space: Space, policy: Policy) -> Floats:
    """The probability with which `policy` takes each pair in its state.

    A mapping or function gives, by label, an action or a mapping from actions to probabilities. An array gives
    an action number per state or, with two axes, a probability per state and action number.
    """
    if isinstance(policy, Solution):
        if policy.policy.ndim != 1:
            raise ModelError("This solution has a policy per step. Pass one step of it, such as solution.policy[0].")
        same = policy.space.states == space.states and policy.space.actions == space.actions
        if same and len(weights := policy.details.get("pair_probabilities", ())) == space.n_pairs:
            return _normalized(space, weights)
        policy = policy.policy if same else policy.action
    if isinstance(policy, Mapping):
        return _from_labels(space, _lookup(space, policy))
    if callable(policy):
        return _from_labels(space, policy)
    array = np.asarray(policy)
    if array.dtype.kind not in "biuf":
        raise ModelError("A policy array holds action numbers. To give labels, pass a mapping or a function.")
    if array.shape == (space.n_states,):
        return _from_numbers(space, array)
    if array.ndim == 2 and len(array) == space.n_states and array.shape[1] > space.action.max():
        weights = array[space.state, space.action].astype(float)
        offered = np.add.reduceat((weights != 0).astype(int), space.state_ptr[:-1])
        for state in np.flatnonzero(offered != np.count_nonzero(array, axis=1))[:1]:
            raise _unavailable(space, state, "an action that it does not have")
        return _normalized(space, weights)
    raise ModelError(
        f"The policy has shape {array.shape}. Give an action number for each of the {space.n_states} states, "
        f"or probabilities of shape ({space.n_states}, {len(space.actions)})."
    )


def chosen_pairs(space: Space, weights: Floats) -> Ints:
    """Each state's likeliest pair; the first, where several tie."""
    likeliest = np.flatnonzero(weights == np.maximum.reduceat(weights, space.state_ptr[:-1])[space.state])
    return likeliest[np.searchsorted(likeliest, space.state_ptr[:-1])]


def _lookup(space: Space, policy: Mapping[Any, Any]) -> Callable[[Hashable], Any]:
    def choose(state: Hashable) -> Any:
        try:
            return policy[state]
        except KeyError:
            offered = space.actions_of(space.state_number(state))
            if len(offered) == 1:
                return offered[0]
            raise ModelError(f"The policy has no action for state {state!r}.{did_you_mean(state, policy)}") from None

    return choose


def _from_numbers(space: Space, numbers: Ints) -> Floats:
    taken = space.action == numbers[space.state]
    for state in np.flatnonzero(~np.logical_or.reduceat(taken, space.state_ptr[:-1]))[:1]:
        raise _unavailable(space, state, f"action number {numbers[state]}")
    return taken.astype(float)


def _from_labels(space: Space, choose: Callable[[Hashable], Any]) -> Floats:
    weights = np.zeros(space.n_pairs)
    starts, numbers = space.state_ptr.tolist(), space.action.tolist()
    for state, label in enumerate(space.states):
        if starts[state + 1] - starts[state] == 1 and space.actions[numbers[starts[state]]] == END:
            weights[starts[state]] = 1.0
            continue
        choice = choose(label)
        for action, probability in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            if probability != 0:
                try:
                    pair = numbers.index(space.action_number(action), starts[state], starts[state + 1])
                except ValueError:
                    raise _unavailable(space, state, f"action {action!r}") from None
                weights[pair] = probability
    return _normalized(space, weights)


def _normalized(space: Space, weights: Floats) -> Floats:
    for pair in np.flatnonzero(~(weights >= 0))[:1]:
        raise ModelError(f"The policy gives {space.describe(pair)} the probability {weights[pair]}.")
    totals = np.add.reduceat(weights, space.state_ptr[:-1])
    for state in np.flatnonzero(abs(totals - 1) > 1e-6)[:1]:
        raise ModelError(f"The policy's probabilities in state {space.states[state]!r} sum to {totals[state]}, not 1.")
    return weights / totals[space.state]


def _unavailable(space: Space, state: int, what: str) -> ModelError:
    offered = space.actions_of(state)
    shown = ", ".join(map(repr, offered[:10])) + (", ..." if len(offered) > 10 else "")
    return ModelError(f"In state {space.states[state]!r} the policy takes {what}. The actions there are {shown}.")
