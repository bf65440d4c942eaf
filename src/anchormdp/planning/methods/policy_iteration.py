"""Policy iteration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from anchormdp.kernels.operator import Vector
from anchormdp.model.structure import EndComponents, end_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.linear import Blocks
from anchormdp.planning.policy_search import PolicySearch


class SeveralGains(Exception):
    """The model has several end components, so one number may not bound the gain of every state."""

    def __init__(self, ends: EndComponents) -> None:
        self.ends = ends


@dataclass(frozen=True)
class PolicyIteration:
    """Solve for the greedy policy's values, by state elimination, and repeat."""

    name: ClassVar[str] = "policy-iteration"

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        backup = bellman.backup(start)
        yield backup
        yield from improve_policies(bellman, backup)


def improve_policies(bellman: Bellman, backup: Backup) -> Iterator[Backup]:
    search = PolicySearch(bellman, Blocks(np.array([0, bellman.n_states])))
    unchecked = bellman.leak == 0
    while True:
        vector = search.step(backup, bellman.goal)
        backup = bellman.backup(vector)
        yield backup
        if unchecked and search.recurrent_classes() > 1:
            unchecked, ends = False, end_components(bellman.rows)
            if ends.size > 1:
                raise SeveralGains(ends)
