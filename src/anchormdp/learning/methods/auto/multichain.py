"""The search where gains may differ between states: bound each end component, and then the way to them."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.stationary import average_bound
from anchormdp.learning.methods.auto.ending import Ending
from anchormdp.learning.methods.auto.levelling import Levelling
from anchormdp.learning.methods.auto.search import Search, Setting, Usage


class Multichain(Search):
    """Bounds each state's own gain."""

    def __init__(self, setting: Setting, vector: Floats, gain: float) -> None:
        super().__init__(setting)
        self._components = Components.recurrent(self.bellman)
        self._within = Levelling(setting, vector, gain, self._components)
        self._unpaid = setting._replace(bellman=self.bellman.paying(np.zeros(len(self.bellman.pairs))), counts=None)
        self._ceiling = float(average_bound(self.bellman, np.zeros(len(vector))).bound[0])
        self._way: Ending | None = None
        self.backup = self._within.backup

    @property
    def bound(self) -> Floats:
        return np.full(len(self.backup.vector), self._ceiling) if self._way is None else self._way.bound

    def improve(self, accuracy: float) -> None:
        self._within.improve(accuracy / 2)
        self.backup = self._within.backup
        staying = self._components.staying(self.bellman, self.backup.bound, self._ceiling)
        if np.isfinite(staying).all():
            vector = np.full(len(self.backup.vector), staying.min())
            self._way = Ending(self._unpaid, vector, self._components, staying, ceiling=staying.max())
            self._way.improve(accuracy / 2)

    def usage(self, start: Floats, gap: float) -> Usage:
        if self._way is None:
            return self._within.usage(start, gap)
        way, stops = self._way.usage_and_stops(start, gap)
        if not stops.any():
            return way
        within = self._within.usage(stops / stops.sum(), gap)
        policy = np.where(self._components.of[self.bellman.state] >= 0, within.policy, way.policy)
        return Usage(way.visits + stops.sum() * within.visits, way.cost + stops.sum() * within.cost, policy)

    def unsettled(self) -> Flags:
        return self._components.leaky(self.bellman)

    def excess(self, estimate: Floats, value: Floats, closeness: float) -> Floats:
        excess: Floats | float = np.inf
        if self._way is not None:
            vector = value + closeness * (self._way.backup.vector - value)
            excess = self._way.bellman.row_bounds(vector).bound - vector[self.bellman.state]
        return np.where(self.bellman.sets.complete, 0.0, excess)

    def reference(self, estimate: Floats, closeness: float) -> Floats:
        return self.as_reference(self.backup.vector, None)
