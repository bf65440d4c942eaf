"""Per-state arrays laid out over the parts of tuple states."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import state_parts
from anchormdp.core.solution import Solution

_MOST_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class Grid:
    """A solution's arrays with an axis per part of the state.

    Attributes
    ----------
    axes : dict of str to list
        Each part's name and its values, in the order of its axis.
    state : ndarray of int
        Each cell's state number, or -1 where the cell is no state.
    solution : Solution
        The solution that is laid out.
    policy, value, lower, upper, bias : ndarray
        As in the solution. A cell that is no state holds NaN, or -1 in `policy`.
    """

    axes: dict[str, list[Hashable]]
    state: Ints
    solution: Solution

    @classmethod
    def of(cls, solution: Solution) -> Grid:
        if isinstance(solution.states, range) and solution.states.step > 0:
            return cls({"state": list(solution.states)}, np.arange(solution.n_states), solution)
        parts = state_parts(solution.states) or {"state": solution.states}
        axes = {name: _ordered(part) for name, part in parts.items()}
        shape = tuple(map(len, axes.values()))
        if math.prod(shape) > _MOST_CELLS:
            raise ModelError(f"A grid of shape {shape} has more than {_MOST_CELLS:,} cells. Use to_frame() instead.")
        state = np.full(shape, -1)
        state[tuple(_places(parts[name], axis) for name, axis in axes.items())] = np.arange(len(solution.states))
        return cls(axes, state, solution)

    def spread(self, by_state: ArrayLike) -> np.ndarray:
        """Return the grid of any array whose last axis runs over the states, such as an occupancy."""
        array = np.asarray(by_state)
        if array.shape[-1:] != (len(self.solution.states),):
            raise ModelError(f"The array has shape {array.shape}. Give an entry per state.")
        return np.where(self.state < 0, -1 if array.dtype.kind == "i" else np.nan, array[..., self.state])

    @property
    def policy(self) -> Ints:
        return self.spread(self.solution.to_policy().numbers.astype(np.int64, copy=False))

    @property
    def value(self) -> Floats:
        return self.spread(self.solution.value)

    @property
    def lower(self) -> Floats:
        return self.spread(self.solution.lower)

    @property
    def upper(self) -> Floats:
        return self.spread(self.solution.upper)

    @property
    def bias(self) -> Floats | None:
        return None if self.solution.bias is None else self.spread(self.solution.bias)

    def __repr__(self) -> str:
        axes = " x ".join(f"{name} ({len(values)})" for name, values in self.axes.items())
        return f"Grid over {axes}, with policy:\n{self.policy}"


def _ordered(part: Sequence[Any]) -> list[Hashable]:
    """Return the distinct values: sorted if they are numbers or numerals, and otherwise in order of appearance."""
    distinct = list(dict.fromkeys(part))
    if all(isinstance(x, int | Real) or (isinstance(x, str) and x.removeprefix("-").isdecimal()) for x in distinct):
        distinct.sort(key=float)
    return distinct


def _places(part: Sequence[Hashable], axis: list[Hashable]) -> Ints:
    place = {value: i for i, value in enumerate(axis)}
    return np.fromiter(map(place.__getitem__, part), np.intp, len(part))
