"""Gains with as many digits as they need: that of a rare event, or of a chain that takes 10^15 steps to mix.

A run is cut into cycles at its likeliest state, and the gain is a cycle's reward over its length. The bias is then a
total until that state, which `long_runs` refines.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import Rows, per_pair, to_csr
from anchormdp.kernels.threads import Pulse
from anchormdp.linalg.chain_solver import GainBlocks
from anchormdp.linalg.exact import ExactSolver
from anchormdp.linalg.stationary import absorbing
from anchormdp.model.structure import closed_components, strong_components
from anchormdp.planning.bellman import Bellman, residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.long_runs import made_to_end, without_noise
from anchormdp.planning.search.ordering import along, narrow_order

_CLOSE = 1e-11  # of the mean size of the rewards that a policy collects: how nearly its residuals are made equal


class RefinedBias(NamedTuple):
    residuals: Problem  # at the bias, to all its digits
    bias: Floats
    pairs: Ints


def refine_gains(problem: Problem, blocks: GainBlocks, pairs: Ints, pulse: Pulse) -> RefinedBias | None:
    """Return the best policy in each of the closed `blocks`, starting from `pairs`, or None if that costs too much."""
    rows, solver, order = problem.rows, ExactSolver(tuning.REFINING_WORK, pulse), narrow_order(problem.rows)
    block = np.repeat(np.arange(len(blocks.sizes)), blocks.sizes)
    current, bias, before = problem, np.zeros(problem.n_states), np.zeros(len(blocks.sizes))

    def factor(chain: Rows) -> bool:
        return solver.factor(chain, along(order, strong_components(chain)))

    for _ in range(tuning.REFINED_POLICIES):
        if not factor(chain := take_rows(rows, pairs)):
            return None
        hubs = _best_hubs(chain, solver, problem.reward[pairs], block)
        pairs = made_to_end(rows, pairs, hubs)
        if not factor(absorbing(chain := take_rows(rows, pairs), hubs)):
            return None
        cycles = _Cycles(chain, hubs, solver)
        gain, close = cycles.mean(problem.reward[pairs]), _CLOSE * cycles.mean(abs(problem.reward[pairs])) + 1e-290
        change = cycles.until_hub(current.reward[pairs], -gain[block])
        if (abs(gain - before) > 1e6 * close).any() or abs(change).max() > 1e-6 * abs(bias).max():
            current, bias = problem, np.zeros_like(bias)  # shed the rounding of a poor policy
        for _ in range(tuning.REFINEMENTS):
            pulse()
            level = cycles.mean(left := current.reward[pairs])[block]
            if (abs(left - level) <= close[block])[~hubs].all():
                break
            change = without_noise(cycles.until_hub(left, -level))
            current, bias = residual_problem(current, change), bias + change
        else:
            return None
        advantages = replace(current, reward=current.reward - per_pair(rows, current.reward[pairs]), uncertainty=None)
        best, before = Bellman(advantages).backup(np.zeros_like(bias)), gain
        if not (better := best.improved > 4 * close[block]).any():
            return RefinedBias(current, bias, pairs)
        pairs = np.where(better, best.pairs, pairs)
    return None


class _Cycles:
    """The runs of a chain from each block's hub back to it. The `solver` holds the chain in which the hubs absorb."""

    def __init__(self, chain: Rows, hubs: Flags, solver: ExactSolver) -> None:
        self._hubs, self._solver, self._first_step = hubs, solver, to_csr(chain)[np.flatnonzero(hubs)]
        self._length = self._total(np.ones(len(hubs)))

    def until_hub(self, reward: Floats, offset: Floats | float = 0.0) -> Floats:
        return self._solver.solve(reward * ~self._hubs, np.where(self._hubs, 0.0, offset))

    def mean(self, reward: Floats) -> Floats:
        """Return each block's long-run average of `reward`."""
        return self._total(reward) / self._length

    def _total(self, reward: Floats) -> Floats:
        return reward[self._hubs] + self._first_step @ self.until_hub(reward)


def _best_hubs(chain: Rows, solver: ExactSolver, reward: Floats, block: Ints) -> Flags:
    """Return, in each block, the likeliest state of the recurrent class that earns most. `solver` holds the chain."""
    classes = strong_components(chain)
    recurrent = closed_components(chain, classes)[classes.of]
    share = solver.visits(recurrent.astype(float))
    share /= np.bincount(classes.of, share)[classes.of] + ~recurrent
    gain = np.where(recurrent, np.bincount(classes.of, share * reward)[classes.of], -np.inf)
    ranked, hubs = np.lexsort((share, gain, block)), np.zeros(len(block), bool)
    hubs[ranked[np.diff(block, append=-1) != 0]] = True
    return hubs
