"""Running a user's planner at a distance from the model and from the proof."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import Any
from weakref import WeakKeyDictionary

from anchormdp.kernels.operator import Vector
from anchormdp.model.structure import end_components, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.methods.policy_iteration import SeveralGains
from anchormdp.planning.planner import Planner

_RESERVED = ("timed", "terminal", "pair_probabilities")  # these details say what was solved, and by which policy


class Isolated:
    """A planner that works on its own copy of the problem, and of whose proposals only the vector is taken.

    Each vector is copied and backed up afresh, so nothing that the planner writes, keeps or forges enters a bound.
    """

    def __init__(self, planner: Planner) -> None:
        self.name, self._planner = str(planner.name), planner
        self._copies: WeakKeyDictionary[Bellman, Bellman] = WeakKeyDictionary()

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        copy = self._copies[bellman] = bellman.copy()
        try:
            for proposal in self._planner.iterate(copy, start.copy()):
                vector = proposal.vector if isinstance(proposal, Backup) else proposal
                bellman.remark = str(copy.remark)
                yield bellman.backup(bellman.xp.array(vector, float))
                copy.goal = bellman.goal
        except SeveralGains:  # from a built-in planner inside it, which saw only the copy's graph
            components = strong_components(bellman.rows)
            raise SeveralGains(end_components(bellman.rows, None, components, bellman.pulse), components) from None

    def details(self, bellman: Bellman, backup: Backup) -> dict[str, Any]:
        if not hasattr(self._planner, "details"):
            return {}
        found = self._planner.details(self._copies[bellman], deepcopy(backup))
        return {name: detail for name, detail in found.items() if name not in _RESERVED}
