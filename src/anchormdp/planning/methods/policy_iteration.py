"""Policy iteration."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.kernels.graphs import absorbing_rewards
from anchormdp.kernels.operator import Vector, take_rows
from anchormdp.kernels.rows import per_pair
from anchormdp.kernels.shortest_path import estimate
from anchormdp.linalg.chain_solver import Blocks, ChainSolver
from anchormdp.model.structure import Components, EndComponents, closed_components, end_components, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.gains import component_gains
from anchormdp.planning.ordering import Shuffled, mesh_numbering
from anchormdp.planning.policy_search import PolicySearch

_CHEAP_GRAPH = 40  # nonzeros per state, up to which a search of the whole graph costs less than a step
_PATIENCE = 8  # steps, before several recurrent classes are put down to the model rather than to a poor policy


class SeveralGains(Exception):
    """The model has several end components, so one number may not bound the gain of every state."""

    def __init__(self, ends: EndComponents, components: Components) -> None:
        self.ends, self.components = ends, components


@dataclass(frozen=True)
class PolicyIteration:
    """Solve for the greedy policy's values, by state elimination, and repeat."""

    name: ClassVar[str] = "policy-iteration"

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        backup = bellman.backup(start)
        yield backup
        yield from improve_policies(bellman, backup)


def rests_differ(bellman: Bellman) -> bool:
    """A quick sign that gains differ between states: two absorbing states that pay differently."""
    if bellman.leak or len(bellman.rows.data) > _CHEAP_GRAPH * bellman.n_states:
        return False
    least, most = absorbing_rewards(bellman.rows, read_only(bellman.reward))
    return most - least > bellman.goal


def eliminates_exactly(bellman: Bellman, backup: Backup) -> bool:
    """Whether the greedy policy's chain has exact factors that are cheap."""
    chain = take_rows(bellman.rows, bellman.operator.download(backup.pairs))
    solver = ChainSolver(1.0, pulse=bellman.pulse)
    solver.factor(chain, strong_components(chain), 1e-3, "all or nothing")
    return solver.exact


def improve_policies(bellman: Bellman, backup: Backup) -> Iterator[Backup]:
    rows, n = bellman.rows, bellman.n_states
    in_doubt, components = bellman.leak == 0, None
    if in_doubt and len(rows.data) <= _CHEAP_GRAPH * n:
        components = strong_components(rows)
        if components.size > 1 and closed_components(rows, components).sum() > 1:
            raise SeveralGains(end_components(rows, None, components, bellman.pulse), components)
        in_doubt = components.size > 1
        if n > 1000 and components.starts[1] < n / 4:
            backup = bellman.backup(_from_the_core(bellman, components))
            yield backup
    search = PolicySearch(bellman, Blocks(np.array([0, n])))
    for steps in count(1):
        # One step often solves a line, in any order, and costs less than a copy.
        if steps <= 2 and (label := mesh_numbering(bellman, lines=steps == 2)) is not None:
            raise Shuffled(label, backup.vector)
        backup = bellman.backup(search.step(backup, bellman.goal))
        yield backup
        if in_doubt and steps >= _PATIENCE and search.recurrent_classes() > 1:
            in_doubt, components = False, components or strong_components(rows)
            if (ends := end_components(rows, None, components, bellman.pulse)).size > 1:
                raise SeveralGains(ends, components)


def _from_the_core(bellman: Bellman, components: Components) -> Floats:
    """Solve the one closed component alone, and carry its values back to the states that lead there."""
    core = components.of == 0
    ends = EndComponents(core - 1, per_pair(bellman.rows, core), 1)
    gains = component_gains(bellman.problem, ends, bellman.pulse, lambda *_: True)
    excess = read_only(bellman.reward - (gains.lower[0] + gains.upper[0]) / 2)
    estimate(bellman.rows, excess, components.order, components.starts, bellman.goal / 4, gains.bias)
    return gains.bias
