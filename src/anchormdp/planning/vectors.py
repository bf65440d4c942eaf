"""Values by state, as users give them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.model.mdp import MDP
from anchormdp.planning.problem import Problem

StateValues = Mapping[Any, float] | Callable[[Any], float] | ArrayLike


def state_vector(space: Space, given: StateValues, name: str) -> Floats:
    """Return a value for each state, from a number, an array, a function of the label, or values by label.

    Values by label are a mapping or a pandas Series, and states that it leaves out are worth zero.
    """
    if hasattr(given, "items"):
        numbered = {space.state_number(state): value for state, value in given.items()}
        given = [numbered.get(state, 0.0) for state in range(space.n_states)]
    elif callable(given):
        given = [given(state) for state in space.states]
    try:
        vector = np.array(np.broadcast_to(np.asarray(given, float), space.n_states))
    except (TypeError, ValueError):
        raise ModelError(f"{name} must give one number for each of the {space.n_states:,} states.") from None
    for state in np.flatnonzero(~np.isfinite(vector))[:1]:
        raise ModelError(f"{name} is {vector[state]} for state {space.states[state]!r}. It must be finite.")
    return vector


def start_vector(
    mdp: MDP, start: Solution | StateValues | None, criterion: Criterion, problem: Problem
) -> Floats | None:
    """Return where a method begins, in the problem's sign and steps. None stands for zero."""
    if start is None and mdp.terminal_value is None:
        return None
    if isinstance(start, Solution):
        values = start.value if start.bias is None else start.bias
        start = _matched(mdp.space, start.space, np.where(np.isinf(values), 0.0, values))  # a dead end is no guide
    vector = with_amounts(mdp, state_vector(mdp.space, 0.0 if start is None else start, "start"))
    return vector * (criterion.sign * (problem.steps_per_time if problem.leak == 0 else 1))


def with_amounts(mdp: MDP, vector: Floats) -> Floats:
    """Return `vector` with each terminal state at its amount, if the model gives amounts."""
    return vector if mdp.terminal_value is None else np.where(mdp.space.terminal, mdp.terminal_value, vector)


def _matched(space: Space, earlier: Space, values: Floats) -> Floats:
    """Return `values` on the states of `space`. A new state takes that of the last known state before it."""
    if earlier is space or earlier.states == space.states:
        return values
    found = np.array([-1 if (number := earlier.find_state(state)) is None else number for state in space.states])
    if found.max() < 0:
        raise ModelError("start is a solution of a model that shares no state label with this one.")
    known = np.flatnonzero(found >= 0)
    return values[found[known[np.maximum(np.searchsorted(known, np.arange(len(found)), side="right") - 1, 0)]]]
