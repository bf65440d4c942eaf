"""The empirical model with perturbed rewards, and any planner run on it for any number of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.errors import NotConverged
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.rows import as_rows
from anchormdp.learning.certificate.draws import Draws
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.planner import Planner
from anchormdp.planning.solve import solve


def empirical_model(space: Space, draws: Draws, reward: Floats) -> MDP:
    """The model whose probabilities are the frequencies in `draws`, which cover every pair."""
    totals = np.repeat(np.add.reduceat(draws.counts, draws.ptr[:-1]), np.diff(draws.ptr))
    rows = as_rows(space.state_ptr, draws.ptr, draws.successors, draws.counts / totals)
    return MDP(space=space, dynamics=SparseDynamics(rows), reward=read_only(reward))


def solve_as_far_as_possible(model: MDP, **settings: Any) -> Solution:
    """`solve`, for callers to whom a stall or a divergence is a result. Ctrl-C is passed on."""
    settings.setdefault("progress", False)
    try:
        solution = solve(model, **settings)
    except NotConverged as short:
        return short.solution
    if solution.status == "interrupted":
        raise KeyboardInterrupt
    return solution


@dataclass(frozen=True)
class Watched:
    """A planner that shows each of its iterates V_0, V_1, ... to `watch`, along with the backup of it."""

    planner: Planner
    watch: Callable[[Floats, Backup], object]

    @property
    def name(self) -> str:
        return self.planner.name

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        for proposal in self.planner.iterate(bellman, start):
            backup = proposal if isinstance(proposal, Backup) else bellman.backup(np.array(proposal, float))
            self.watch(backup.vector if bellman.origin is None else bellman.origin + backup.vector, backup)
            yield backup
