"""Policy improvement by elimination, for the models along which greedy steps only creep."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.kernels import censoring
from anchormdp.kernels.threads import Pulse
from anchormdp.model.structure import Components, strong_components
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.search import tuning
from anchormdp.planning.search.ordering import along, narrow_order


class CensoredImprovement:
    """Passes of `kernels.censoring`, forth and back. Their cost grows with the square of the model's width.

    So a pass may cost what the steps before it have: a narrow model soon gets one, and a wide one loses little.
    """

    def __init__(self, bellman: Bellman, pulse: Pulse) -> None:
        self._bellman, self._pulse = bellman, pulse
        self._credit, self._price = 0.0, tuning.CENSORING_WORK * len(bellman.rows.data)
        self._orders: dict[bool, Components] = {}

    def earn(self, work: float) -> None:
        """Take note of the work of an ordinary step."""
        self._credit = min(self._credit + work, tuning.MOST_CENSORING)

    def improve(self, vector: Floats, pairs: Ints, leak: float, margin: float) -> Ints | None:
        """Return a better policy than `pairs`, and raise its values `vector` in place. Return None if that is dear."""
        if self._credit <= self._price:
            return None
        bellman, n, room = self._bellman, len(vector), min(int(self._credit), tuning.MOST_CENSORED) + len(vector)
        position, ahead, columns = np.empty(n, np.int64), np.empty(n + 1, np.int64), np.empty(room, np.int64)
        ptr, (rise, escape, row) = np.zeros(n + 1, np.int64), np.zeros((3, n))
        done = censoring.Censored(position, ptr, columns, np.empty(room), rise, escape, row, ahead)
        model, best = (bellman.rows, read_only(bellman.reward), float(bellman.discount), leak, margin), None
        for turn in range(tuning.CENSORED_PASSES):
            self._pulse()
            (_, order, starts), pairs = self._order(turn % 2 == 0), pairs.astype(np.int64)
            position[order] = np.arange(n)
            changes, self._price = censoring.improve(order, starts, *model, 2 * self._credit, vector, pairs, done)
            if changes < 0:
                break
            best = pairs
            if turn and not changes:
                break
        self._credit -= 0 if best is None else min(self._price, self._credit)
        return best

    def _order(self, backwards: bool) -> Components:
        if backwards not in self._orders:
            rows = self._bellman.rows
            components = self._orders.get(not backwards) or strong_components(rows)
            self._orders[backwards] = along(narrow_order(rows, backwards=backwards), components)
        return self._orders[backwards]
