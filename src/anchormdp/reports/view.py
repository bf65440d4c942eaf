"""Choosing the one or two parts of the state that a chart runs over."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.grid import Grid

_LEFT_OUT = 0.0025  # the share of time that may be cut off at each end of an axis
_SHORTEST_CUT = 6  # values on an axis
_MOST_PANELS = 12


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

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.grid.axes[name]) for name in self.axes)

    def cropped(self, shares: Floats) -> View:
        """Return the view with each axis cut to where nearly all of the time is spent, or itself if none is cut."""
        spread, windows = np.nan_to_num(self.grid.spread(shares)), []
        for place, (name, values) in enumerate(self.grid.axes.items()):
            window = slice(0, len(values))
            if name in self.axes and len(values) > _SHORTEST_CUT:
                below = np.moveaxis(spread, place, 0).reshape(len(values), -1).sum(axis=1).cumsum()
                first, last = np.searchsorted(below, [_LEFT_OUT * below[-1], (1 - _LEFT_OUT) * below[-1]]).tolist()
                size = max(last + 1 - first, _SHORTEST_CUT)
                first = min(max(first - (size - (last + 1 - first)) // 2, 0), len(values) - size)
                window = slice(first, first + size)
            windows.append(window)
        axes = {name: values[window] for (name, values), window in zip(self.grid.axes.items(), windows, strict=True)}
        cut = replace(self, grid=Grid(axes, self.grid.state[tuple(windows)], self.solution))
        return self if cut.shape == self.shape or np.isnan(cut.cut(shares)).all() else cut

    def panels(self) -> tuple[str | None, dict[Hashable, View]]:
        """Return a short part that is held fixed, and the view at each of its values. None if there is no such part."""
        sizes = {name: len(self.grid.axes[name]) for name in self.fixed}
        short = [name for name, size in sizes.items() if 1 < size <= _MOST_PANELS]
        if len(self.axes) < 2 or not short:
            return None, {}
        part = max(short, key=sizes.__getitem__)
        views = {value: replace(self, fixed=self.fixed | {part: k}) for k, value in enumerate(self.grid.axes[part])}
        everywhere = np.ones(self.solution.n_states)
        return part, {value: view for value, view in views.items() if np.nansum(view.cut(everywhere)) > 0}

    def cut(self, by_state: np.ndarray) -> Floats:
        """Return the entries on this slice, with NaN where there is no state. Leading axes stay."""
        state = self._arranged(self.grid.state[tuple(self.fixed.get(name, slice(None)) for name in self.grid.axes)])
        return np.where(state < 0, np.nan, by_state[..., state])

    def total(self, by_state: Floats) -> Floats:
        """Return the entries summed over the other parts."""
        others = tuple(i for i, name in enumerate(self.grid.axes) if name in self.fixed)
        sums = np.nansum(self.grid.spread(by_state), axis=others)
        return self._arranged(np.where((self.grid.state >= 0).any(axis=others), sums, np.nan))

    def titled(self, title: str, but: str | None = None) -> str:
        """Return the title, with the values of the parts that are held fixed, `but` one."""
        axes = self.grid.axes
        held = [
            f"{name} = {axes[name][place]}" for name, place in self.fixed.items() if len(axes[name]) > 1 and name != but
        ]
        return printable(f"{title}, where {', '.join(held)}", 90) if held else title

    def _arranged(self, array: np.ndarray) -> np.ndarray:
        in_grid_order = tuple(name for name in self.grid.axes if name in self.axes)
        return array if in_grid_order == self.axes else array.T
