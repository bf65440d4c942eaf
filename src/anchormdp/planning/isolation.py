"""Running a user's planner at a distance from the model and from the proof."""

from __future__ import annotations

from copy import deepcopy
from weakref import WeakKeyDictionary

import numpy as np

from anchormdp.core.steps import Stop
from anchormdp.kernels.operator import Vector
from anchormdp.model.structure import end_components, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.planner import Context, GuidedPlanner, LentBellman, Planner, Proposals, SeveralGains

_RESERVED = ("timed", "terminal", "pair_probabilities")  # these details say what was solved, and by which policy


class Isolated(GuidedPlanner):
    """A planner that works on its own copy of the problem, and of whose proposals only the vector is taken.

    Each vector is copied and backed up afresh, so nothing that the planner writes, keeps or forges enters a bound.
    """

    def __init__(self, planner: Planner) -> None:
        self.name, self._planner = str(planner.name), planner
        self._copies: WeakKeyDictionary[Bellman, Bellman] = WeakKeyDictionary()

    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        # It may not renumber: a planner that wraps one of ours takes the vectors that it sees for the model's own.
        lent = Context(context.pulse, context.seconds_left)
        lent.aim_at(context.goal)
        copy = self._copies[bellman] = LentBellman(_copy(bellman), lent)
        for proposal in self._planner.iterate(copy, start.copy()):
            vector = proposal.vector if isinstance(proposal, Backup) else proposal
            context.explain(str(lent.remark or context.remark))
            yield bellman.backup(bellman.xp.array(vector, float))
            lent.aim_at(context.goal)
        if isinstance(lent.outcome, SeveralGains):  # which was found in the copy's graph
            components = strong_components(bellman.rows)
            return SeveralGains(end_components(bellman.rows, None, components, context.pulse), components)
        return lent.outcome if isinstance(lent.outcome, Stop) else None

    def details(self, bellman: Bellman, backup: Backup) -> dict[str, object]:
        if not hasattr(self._planner, "details"):
            return {}
        found = self._planner.details(self._copies[bellman], deepcopy(backup))
        return {name: detail for name, detail in found.items() if name not in _RESERVED}


def _copy(bellman: Bellman) -> Bellman:
    """Return an equal operator that shares no array with this one."""
    problem, origin = deepcopy((bellman.problem, bellman.origin))
    return Bellman(problem, problem.operator("cpu" if bellman.xp is np else "cuda"), origin, 0.0, bellman.origin_size)
