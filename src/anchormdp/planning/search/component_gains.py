"""The best gain inside each end component, all of them at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.rows import per_pair, signed
from anchormdp.kernels.threads import Pulse
from anchormdp.linalg.chain_solver import GainBlocks
from anchormdp.model.structure import EndComponents, end_components, sorted_states
from anchormdp.planning.bellman import Bellman, residual_problem
from anchormdp.planning.certificates.multichain import best_gains, gain_bounds, level_gains
from anchormdp.planning.certificates.shortest_path import negated_policy
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup
from anchormdp.planning.scales import Range
from anchormdp.planning.search import tuning
from anchormdp.planning.search.damped_policy_iteration import DampedPolicyIteration
from anchormdp.planning.search.patience import Patience
from anchormdp.planning.search.refined_gains import refine_gains


class Gains(NamedTuple):
    """Proven bounds on the best gain of each end component, with the bias and the policy that prove them."""

    lower: Floats  # by component: `pairs` earn at least this
    upper: Floats  # and no policy that stays earns more than this
    bias: Floats  # by state; zero outside the components, as is `pairs`
    pairs: Ints


def component_gains(
    problem: Problem, ends: EndComponents, tick: Pulse, pulse: Pulse, enough: Callable[[Floats, Floats], bool]
) -> Gains:
    """Return each component's gain, solved to the rounding of its bias, and further until `enough(lower, upper)`."""
    if level := level_gains(problem, ends):
        lower, upper, pairs = level
        return Gains(lower, upper, np.zeros(problem.n_states), pairs)
    members = np.flatnonzero(ends.of >= 0)
    places, starts = sorted_states(ends.of[members].astype(problem.rows.indices.dtype), ends.size)
    members = members[places]
    label = np.zeros(problem.n_states, np.int64)
    label[members] = np.arange(len(members))
    inner = regroup(problem, label, ends.inside)
    blocks = GainBlocks(signed(starts))
    current, total = inner.problem, np.zeros(len(members))
    centred = current.reward
    for _ in range(tuning.COMPONENT_REBASES):
        vector, choice = _settle(current.paying(centred), blocks, tick)
        current, total = residual_problem(current, vector, widest=0.0), total + vector
        lower, upper = gain_bounds(current, choice, blocks.first)
        if enough(lower, upper):
            break
        # Less the gains found so far, one huge gain does not set the rounding for all the components.
        centred = current.reward - per_pair(current.rows, np.repeat(upper, blocks.sizes))
    else:
        if refined := _refined(inner.problem, blocks, choice, pulse):
            lower, total, choice = refined.lower, refined.bias, refined.pairs
            upper = np.minimum(upper, refined.upper)
    bias, pairs = np.zeros(problem.n_states), np.zeros(problem.n_states, np.int64)
    bias[members], pairs[members] = total, inner.source[choice]
    return Gains(lower, upper, bias, pairs)


def may_be_tiny(problem: Problem, ends: EndComponents, limits: Range, pulse: Pulse) -> Flags:
    """Return the components whose gain is not zero, since the rewards have one sign and some must or can be paid."""
    owner, paid = per_pair(problem.rows, ends.of), np.zeros(ends.size, bool)
    if limits.least == 0:
        paid[owner[ends.inside & (problem.reward > 0)]] = True
    elif limits.most == 0:
        free = end_components(problem.rows, ends.inside & (problem.reward == 0), pulse=pulse)
        paid[owner[free.inside]] = True
        return ~paid
    return paid


def _refined(problem: Problem, blocks: GainBlocks, pairs: Ints, pulse: Pulse) -> Gains | None:
    """Return the gains of closed `blocks` by refinement, or None if that costs too much.

    Each side has a bias of its own, so a pair's rounding is charged only as often as the pair is used.
    """
    if (above := refine_gains(problem, blocks, pairs, pulse)) is None:
        return None
    states = np.arange(len(pairs))
    if (below := refine_gains(negated_policy(problem, above.pairs), blocks, states, pulse)) is None:
        return None
    lower, upper = 0 - best_gains(below.residuals, blocks.first), best_gains(above.residuals, blocks.first)
    return Gains(lower, upper, above.bias, above.pairs)


def _settle(problem: Problem, blocks: GainBlocks, tick: Pulse) -> tuple[Floats, Ints]:
    bellman = Bellman(problem)
    search = DampedPolicyIteration(bellman, blocks, bellman.pulse)
    backup = bellman.backup(np.zeros(problem.n_states))
    patience = Patience(tuning.COMPONENT_PATIENCE, 0.9)
    while (span := search.span(backup)) > backup.rounding and not patience.has_stalled(bellman, backup, span):
        backup = bellman.backup(search.step(backup, 0.0))
        tick()
    return backup.vector, backup.pairs
