"""The empirical model with perturbed rewards, and any planner run on it for any number of steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.space import Space
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.rows import as_rows
from anchormdp.learning.certificate.draws import Draws
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Measure
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.planner import Planner


def empirical_model(space: Space, draws: Draws, reward: Floats) -> MDP:
    """Return the model whose probabilities are the frequencies in `draws`, which cover every pair."""
    totals = np.repeat(np.add.reduceat(draws.counts, draws.ptr[:-1]), np.diff(draws.ptr))
    rows = as_rows(space.state_ptr, draws.ptr, draws.successors, draws.counts / totals)
    return MDP(space=space, dynamics=SparseDynamics(rows), amounts=Measure(read_only(reward)))


@dataclass(frozen=True)
class Watched:
    """A planner that shows each of its iterates V_0, V_1, ... to `watch`, along with the backup of it."""

    planner: Planner
    watch: Callable[[Floats, Backup], object]

    @property
    def name(self) -> str:
        return self.planner.name

    @property
    def solves_any_model(self) -> bool:
        return getattr(self.planner, "solves_any_model", False)

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        for proposal in self.planner.iterate(bellman, start):
            backup = proposal if isinstance(proposal, Backup) else bellman.backup(np.array(proposal, float))
            self.watch(backup.vector if bellman.origin is None else bellman.origin + backup.vector, backup)
            yield backup
