"""One step of policy iteration, made safe for every model.

A step solves `(ε + I − γP) x = residual` for the greedy policy, and adds x to the vector. With ε = 0 that is
Howard's step, which fails on a policy with several recurrent classes, or nearly so. Here ε keeps the vector from
growing more than a thousandfold, and vanishes with the residual. (This is λ-policy iteration, λ = 1/(1 + ε).)
"""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.sweeps import ordered_backup
from anchormdp.model.structure import Components, closed_components, steer, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.linear import Blocks, ChainSolver

_GROWTH = 1000.0
_LEAST_LEAK = 1e-24  # below this, rounding in the gain swamps the solution
_FORCING = 0.02  # an iterative solve cuts the residual by this much
_STATE_WORK = 30  # of one step, per state, beside the solve itself; all work is in passes over one nonzero
_ORDERED_WORK = 3  # of a backup in place, per nonzero
_STEERING_WORK = 12  # per nonzero


class PolicySearch:
    """`blocks` have a gain each. Without them the rewards are totals, and state 0 is the end."""

    def __init__(self, bellman: Bellman, blocks: Blocks | None) -> None:
        self.bellman, self.blocks = bellman, blocks
        self.solver = ChainSolver(bellman.discount, blocks, bellman.pulse)
        self.work = 0
        self._least_span = np.inf
        self._steer_after = _STEERING_WORK * len(bellman.rows.data)

    def span(self, backup: Backup) -> float:
        """How far the residuals are from what the optimum would give, rounding aside."""
        if self.blocks is None:
            return max(backup.high, -backup.low) - backup.rounding
        if len(self.blocks.first) == 1:
            return backup.span - 2 * backup.rounding
        residual = backup.improved - backup.vector
        return float((self.blocks.greatest(residual) - self.blocks.least(residual)).max())

    def recurrent_classes(self) -> int:
        """Of the last policy that was evaluated."""
        return int(closed_components(self._chain, self._components).sum()) if self._components.size > 1 else 1

    def step(self, backup: Backup, goal: float) -> Floats:
        """A better vector. `goal` is the span of residuals that would end the search."""
        download = self.bellman.operator.download
        vector, pairs, span = download(backup.vector), download(backup.pairs), self.span(backup)
        accuracy = max(goal, backup.rounding / 8) / 4
        damping = max(span / (_GROWTH * (backup.size + self.bellman.origin_size + span) + 1e-300), _LEAST_LEAK)
        damping = 0.0 if damping < 1000 * self.bellman.leak else damping
        change, residual = self._evaluate(pairs, vector, damping, accuracy)
        if span >= self._least_span and self.work > self._steer_after and self.blocks and len(self.blocks.first) == 1:
            steered = self._out_of_traps(pairs, change * (damping + self.bellman.leak))
            if steered is not None:
                pairs = steered
                change, residual = self._evaluate(pairs, vector, damping, accuracy)
        self._least_span = min(self._least_span, span)
        change += vector
        self._spread_improvements(change, pairs, residual, goal)
        return change

    def _evaluate(self, pairs: Ints, vector: Floats, damping: float, accuracy: float) -> tuple[Floats, Floats]:
        """The change to `vector`, and the policy's residual after it."""
        bellman, solver = self.bellman, self.solver
        chain = self._chain = take_rows(bellman.rows, pairs)
        components = self._components = strong_components(chain)
        right = bellman.reward.take(pairs) - solver.apply(chain, bellman.leak, vector)
        centre = self.blocks.leading(right) if self.blocks else np.zeros(1)
        right -= centre
        accuracy = max(accuracy, _FORCING * max(right.max(), -right.min()))
        change, gain = solver.solve(chain, components, bellman.leak + damping, right, accuracy)
        self.work += solver.work + _STATE_WORK * len(vector)
        return change, (damping if self.blocks else 0.0) * change + (centre + gain)

    def _out_of_traps(self, pairs: Ints, local_gain: Floats) -> Ints | None:
        """Send states that linger where the policy earns less to where it earns more.

        Greedy steps would do that too, but only a few states at a time: behind a barrier, the way out is too
        unlikely to show in the values.
        """
        least, most = local_gain.min(), local_gain.max()
        if most - least < 0.05 * self._least_span:
            return None
        self._steer_after = 2 * self.work  # a bad guess is repeated ever more rarely
        return steer(
            self.bellman.rows, local_gain >= (least + most) / 2, np.ones(len(self.bellman.reward), bool), pairs
        )

    def _spread_improvements(self, vector: Floats, pairs: Ints, residual: Floats, goal: float) -> None:
        """Back up in place along the policy's flow, so that one better action can lead to the next at once."""
        bellman, rows = self.bellman, self.bellman.rows
        if len(bellman.reward) == len(vector):
            return
        affordable = (self.solver.work + _STATE_WORK * len(vector)) // (
            _ORDERED_WORK * len(rows.data) + 4 * len(vector)
        )
        pairs, first = pairs.astype(rows.state_ptr.dtype), 0
        for sweep in range(min(affordable, 16)):
            changes, largest = back_up_in_order(bellman, self._components, sweep % 2 == 1, residual, vector, pairs)
            first = first or changes
            if largest <= goal or changes <= first // 20:
                break


def back_up_in_order(
    bellman: Bellman, components: Components, backwards: bool, gain: Floats, vector: Floats, pairs: Ints
) -> tuple[int, float]:
    """One Gauss–Seidel pass. Returns how many of `pairs` changed, and the largest change of `vector`."""
    return ordered_backup(
        components.order, backwards, bellman.rows, read_only(bellman.reward), bellman.discount, gain, vector, pairs
    )
