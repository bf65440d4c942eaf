"""Choosing the one or two parts of the state that a chart runs over."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.grid import Grid


@dataclass(frozen=True)
class View:
    """A slice of the grid of states, along one or two of its axes."""

    solution: Solution
    grid: Grid
    axes: tuple[str, ...]
    fixed: dict[str, int]  # the position of each other part on its axis

    @classmethod
    def of(
        cls,
        solution: Solution,
        shares: Floats | None = None,
        axes: Sequence[str] | None = None,
        at: Mapping[str, Hashable] | None = None,
    ) -> View:
        """Return the view asked for: by default over the two longest parts, through the most visited state."""
        grid, at = solution.to_grid(), at or {}
        axes = [axes] if isinstance(axes, str) else axes
        for name in (*(axes or ()), *at):
            if name not in grid.axes:
                raise ModelError(f"The states have no part {name!r}. Their parts are {', '.join(grid.axes)}.")
        if axes is None:
            free = [name for name in grid.axes if name not in at]
            longest = sorted(free, key=lambda name: -len(grid.axes[name]))[:2]
            axes = [name for name in free if name in longest and len(grid.axes[name]) > 1] or free[:1]
        if not 1 <= len(set(axes) - set(at)) == len(axes) <= 2:
            raise ModelError(f"axes is {list(axes)}. Name one or two parts of the state that are not fixed by at.")
        through = np.argwhere(grid.state == (0 if shares is None else shares.argmax()))[0].tolist()
        fixed = {name: place for name, place in zip(grid.axes, through, strict=True) if name not in axes}
        for name, value in at.items():
            if value not in grid.axes[name]:
                raise ModelError(f"No state has {name} = {value!r}. Its values begin {grid.axes[name][:5]}.")
            fixed[name] = grid.axes[name].index(value)
        return cls(solution, grid, tuple(axes), fixed)

    def cut(self, by_state: np.ndarray) -> Floats:
        """Return the entries on this slice, with NaN where there is no state. Leading axes stay."""
        state = self._arranged(self.grid.state[tuple(self.fixed.get(name, slice(None)) for name in self.grid.axes)])
        return np.where(state < 0, np.nan, by_state[..., state])

    def total(self, by_state: Floats) -> Floats:
        """Return the entries summed over the other parts."""
        others = tuple(i for i, name in enumerate(self.grid.axes) if name in self.fixed)
        sums = np.nansum(self.grid.spread(by_state), axis=others)
        return self._arranged(np.where((self.grid.state >= 0).any(axis=others), sums, np.nan))

    def titled(self, title: str) -> str:
        """Return the title, with the values of the parts that are held fixed."""
        axes = self.grid.axes
        held = [f"{name} = {axes[name][place]}" for name, place in self.fixed.items() if len(axes[name]) > 1]
        return printable(f"{title}, where {', '.join(held)}", 90) if held else title

    def _arranged(self, array: np.ndarray) -> np.ndarray:
        in_grid_order = tuple(name for name in self.grid.axes if name in self.axes)
        return array if in_grid_order == self.axes else array.T
