"""Policy iteration."""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.ordered_passes import estimate
from anchormdp.kernels.rows import per_pair
from anchormdp.linalg.chain_solver import GainBlocks
from anchormdp.model.structure import Components, EndComponents, end_components, has_several_closed, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.planner import Context, GuidedPlanner, Planner, Proposals, Renumber, SeveralGains
from anchormdp.planning.search import tuning
from anchormdp.planning.search.component_gains import component_gains
from anchormdp.planning.search.damped_policy_iteration import DampedPolicyIteration
from anchormdp.planning.search.ordering import mesh_numbering


@dataclass(frozen=True)
class PolicyIteration(GuidedPlanner):
    """Policy iteration: solve for the greedy policy's values by state elimination, improve the policy, and repeat.

    It has no settings, and serves the average, the discounted and the total criterion on every model.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), method=am.methods.PolicyIteration()).converged
    True
    """

    name: ClassVar[str] = "policy-iteration"
    solves_any_model: ClassVar[bool] = True

    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        yield (backup := bellman.backup(start))
        return (yield from improve_policies(bellman, backup, context, self))


def renumbering(bellman: Bellman, context: Context, *, lines: bool = True) -> Ints | None:
    """Return better numbers for the states, if there are any and the run could go on with a copy."""
    return mesh_numbering(bellman.rows, lines=lines) if context.may_renumber and bellman.origin is None else None


def improve_policies(bellman: Bellman, backup: Backup, context: Context, resume: Planner | None) -> Proposals:
    """Yield the backup after each step of policy iteration, until the model proves to have several end components.

    Given a planner that can `resume` on a renumbered copy, it may ask for one instead.
    """
    rows, n = bellman.rows, bellman.n_states
    may_be_multichain, components = bellman.leak == 0, None
    if may_be_multichain and len(rows.data) <= tuning.CHEAP_GRAPH * n:
        components = strong_components(rows)
        if has_several_closed(rows, components):
            return SeveralGains(end_components(rows, None, components, context.pulse), components)
        may_be_multichain = components.size > 1
        if n > 1000 and components.starts[1] < n / 4:
            yield (backup := bellman.backup(_from_the_closed_component(bellman, components, context)))
    search = DampedPolicyIteration(bellman, GainBlocks(np.array([0, n])), context.pulse)
    for steps in count(1):
        # One step often solves a line, in any order, and costs less than a copy.
        if resume and steps <= 2 and (label := renumbering(bellman, context, lines=steps == 2)) is not None:
            return Renumber(label, backup.vector, resume)
        yield (backup := bellman.backup(search.step(backup, context.goal)))
        if may_be_multichain and steps >= tuning.MULTICHAIN_PATIENCE and search.recurrent_classes() > 1:
            may_be_multichain, components = False, components or strong_components(rows)
            if (ends := end_components(rows, None, components, context.pulse)).size > 1:
                return SeveralGains(ends, components)
    return None


def _from_the_closed_component(bellman: Bellman, components: Components, context: Context) -> Floats:
    """Return a bias found by solving the one closed component alone, and carrying its values back to the others."""
    closed = components.of == 0
    ends = EndComponents(closed - 1, per_pair(bellman.rows, closed), 1)
    gains = component_gains(bellman.problem, ends, context.pulse, context.pulse, lambda *_: True)
    excess = bellman.reward - (gains.lower[0] + gains.upper[0]) / 2
    estimate(bellman.rows, excess, components, context.goal / 4, gains.bias)
    return gains.bias
