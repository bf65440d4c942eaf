"""What the gallery's models share: every pair has the same number of branches."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Ints, index_type
from anchormdp.core.checks import check_number
from anchormdp.model.assemble import assemble
from anchormdp.model.mdp import MDP, as_mdp


def tabulate(
    states: Sequence[Hashable], actions: Sequence[Hashable], successors: ArrayLike, weights: ArrayLike, **others: Any
) -> MDP:
    """Return a model from arrays that broadcast to (state, action, branch).

    The `others` are as for `assemble`, and the arrays among them broadcast to (state, action).
    """
    pairs = (len(states), len(actions))
    shape = np.broadcast_shapes((*pairs, 1), np.shape(successors), np.shape(weights))
    size, number = math.prod(shape), index_type(len(states))

    def flat(array: ArrayLike, full: tuple[int, ...] = pairs, dtype: type | None = None) -> Any:
        return np.broadcast_to(np.asarray(array, dtype), full).reshape(-1)

    return ready_made(
        state=flat(np.arange(len(states), dtype=number)[:, None]),
        indptr=np.arange(0, size + 1, shape[2], dtype=index_type(size + shape[2])),
        indices=flat(successors, shape, number),
        data=flat(weights, shape, float),
        states=states,
        actions=actions,
        **{name: flat(given) if isinstance(given, np.ndarray) else given for name, given in others.items()},
    )


def ready_made(**rows: Any) -> MDP:
    """Return the model that `assemble` makes of these arguments, starting in its first state."""
    mdp = assemble(initial=np.array([0]), **rows)
    return as_mdp(replace(mdp, notes=()))  # weights that are normalised on purpose are nothing to remark on


def branches(*arrays: ArrayLike) -> np.ndarray:
    """Return arrays by state and action, side by side along a last axis."""
    return np.stack(np.broadcast_arrays(*map(np.atleast_2d, arrays)), axis=-1)


def column(count: int) -> np.ndarray:
    """Return the state numbers, down the first axis."""
    return np.arange(count, dtype=index_type(count + 1))[:, None]


def check_probability(name: str, value: object, most: float = 1.0) -> float:
    return check_number(name, value, f"between 0 and {most:g}", lambda x: 0 <= x <= most)


def after_sales(stock: Sequence[Ints], wanted: Ints | int) -> list[Ints]:
    """Return what is left of each batch, when they are sold in this order."""
    left = []
    for batch in stock:
        sold = np.minimum(batch, wanted)
        left.append(batch - sold)
        wanted = wanted - sold
    return left
