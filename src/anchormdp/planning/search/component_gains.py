"""The best gain inside each end component, all of them at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.rows import signed
from anchormdp.linalg.chain_solver import Blocks
from anchormdp.model.structure import EndComponents, sorted_states
from anchormdp.planning.bellman import Bellman, residual_problem
from anchormdp.planning.certificates.multichain import gain_bounds
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup
from anchormdp.planning.search import tuning
from anchormdp.planning.search.damped_policy_iteration import DampedPolicyIteration


class Gains(NamedTuple):
    """Proven bounds on the best gain of each end component, with the bias and the policy that prove them."""

    lower: Floats  # by component: `pairs` earn at least this
    upper: Floats  # and no policy that stays earns more than this
    bias: Floats  # by state; zero outside the components, as is `pairs`
    pairs: Ints


def component_gains(
    problem: Problem, ends: EndComponents, tick: Callable[[], None], enough: Callable[[Floats, Floats], bool]
) -> Gains:
    """Return each component's gain, solved to the rounding of its bias, and further until `enough(lower, upper)`."""
    members = np.flatnonzero(ends.of >= 0)
    places, starts = sorted_states(ends.of[members].astype(problem.rows.indices.dtype), ends.size)
    members = members[places]
    label = np.zeros(problem.n_states, np.int64)
    label[members] = np.arange(len(members))
    inner = regroup(problem, label, ends.inside)
    blocks = Blocks(signed(starts))
    current, total = inner.problem, np.zeros(len(members))
    first_pairs = signed(current.rows.state_ptr)[blocks.first]
    pairs_in = np.diff(first_pairs, append=len(current.reward))
    upper = np.zeros(ends.size)
    for _ in range(tuning.COMPONENT_REBASES):
        # Less the gains found so far, one huge gain does not set the rounding for all the components.
        centred = replace(current, reward=current.reward - np.repeat(upper, pairs_in), uncertainty=None)
        vector, choice = _settle(centred, blocks, tick)
        current, total = residual_problem(current, vector, widest=0.0), total + vector
        lower, upper = gain_bounds(current, choice, blocks.first)
        if enough(lower, upper):
            break
    bias, pairs = np.zeros(problem.n_states), np.zeros(problem.n_states, np.int64)
    bias[members], pairs[members] = total, inner.source[choice]
    return Gains(lower, upper, bias, pairs)


def _settle(problem: Problem, blocks: Blocks, tick: Callable[[], None]) -> tuple[Floats, Ints]:
    bellman = Bellman(problem)
    search = DampedPolicyIteration(bellman, blocks, bellman.pulse)
    backup = bellman.backup(np.zeros(problem.n_states))
    for _ in range(tuning.COMPONENT_STEPS):
        if not search.span(backup) > backup.rounding:
            break
        backup = bellman.backup(search.step(backup, 0.0))
        tick()
    return backup.vector, backup.pairs
