"""One step of policy iteration, made safe for every model.

A step solves `(ε + I − γP) x = residual` for the greedy policy, and adds x to the vector. With ε = 0 that is
Howard's step, which fails on a policy with several recurrent classes, or nearly so. Here ε keeps the vector from
growing more than a thousandfold, and vanishes with the residual. (This is λ-policy iteration, λ = 1/(1 + ε).)
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, read_only
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import signed
from anchormdp.kernels.sweeps import ordered_backup, shortcuts_for
from anchormdp.linalg.chain_solver import Blocks, ChainSolver
from anchormdp.model.structure import closed_components, distances_to, steer, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.ordering import along, breadth_first, is_mesh

_FAST_RATE = 0.5  # passes that shrink their step by this much beat a solve
_MOST_PASSES = 60
_GROWTH = 1000.0
_LEAST_LEAK = 1e-24  # below this, rounding in the gain swamps the solution
_FORCING, _FINEST_FORCING = 0.01, 1e-8  # an iterative solve cuts the residual by this much
_FEW_CHANGES = 20  # each costs old factors about one more iteration
_STATE_WORK = 30  # of one step, per state, beside the solve itself; all work is in passes over one nonzero
_ORDERED_WORK = 2  # of a backup in place, per nonzero
_STEERING_WORK = 12  # per nonzero


class PolicySearch:
    """`blocks` have a gain each. Without them the rewards are totals, and states are numbered successors first."""

    def __init__(self, bellman: Bellman, blocks: Blocks | None) -> None:
        self.bellman, self.blocks = bellman, blocks
        self.solver = ChainSolver(bellman.discount, blocks, bellman.pulse)
        self.policy: Ints | None = None  # to evaluate next, if not the greedy one, in which a tie could undo a change
        self._evaluated: Ints | None = None
        self._forcing, self._fills_in = _FORCING, False
        self._mesh = blocks is not None and is_mesh(bellman.rows)
        self._work, self._least_span, self._least_damping, self._steps_stuck = 0, np.inf, np.inf, 0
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
        vector, span = download(backup.vector), self.span(backup)
        pairs = download(backup.pairs) if self.policy is None else self.policy
        goal = max(goal, backup.rounding / 8)
        reach = span if self.blocks else min(span, self._least_span)  # a policy that does not end is repaired instead
        damping = max(reach / (_GROWTH * (backup.size + self.bellman.origin_size + span) + 1e-300), _LEAST_LEAK)
        damping = 0.0 if damping < 100 * self.bellman.leak else damping
        first = self._evaluated is None
        changes = len(pairs) if first else int(np.count_nonzero(pairs != self._evaluated))
        pairs, change, residual = self._evaluate(pairs, changes, vector, damping, goal / 4)
        if self.blocks is None and changes < len(pairs) and -change.min() > change.max():
            self._forcing = _FINEST_FORCING  # exact steps only raise totals, so a rough solve had overshot
        creeping = span > self._least_span / 2 and 0 < changes < len(pairs) / 10
        self._steps_stuck, self._least_span = (self._steps_stuck + 1) * creeping, min(self._least_span, span)
        self._least_damping = min(self._least_damping, damping)
        if self._steps_stuck >= 3 and self._work > self._steer_after and self.blocks and len(self.blocks.first) == 1:
            if damping > 100 * self._least_damping:  # a trap has left a cliff in the vector, which steps only erode
                vector, damping = np.zeros_like(vector), max(self._least_damping, 1e-9 * damping)
                self._steer_after = 3 * self._work
                pairs, change, residual = self._evaluate(pairs, len(pairs), vector, damping, goal / 4)
            steered = self._out_of_traps(pairs, self.bellman.leak * (vector + change) + damping * change)
            if steered is not None:
                pairs, change, residual = self._evaluate(steered, len(pairs), vector, damping, goal / 4)
        change += vector
        if first and self.solver.exact and not damping:  # often the only step, which a plain backup shows for less
            return change - change[0]
        self.policy = self._spread_improvements(change, pairs, residual, max(goal, 32 * EPS * abs(change).max()))
        return change - self.blocks.leading(change) if self.blocks else change

    def _evaluate(
        self, pairs: Ints, changes: int, vector: Floats, damping: float, accuracy: float
    ) -> tuple[Ints, Floats, Floats]:
        """The policy, repaired if it did not end; the change to `vector`; and the policy's residual after it.

        `changes` counts the pairs that are new since the last call.
        """
        bellman, solver, leak = self.bellman, self.solver, self.bellman.leak + damping
        chain, solver.work = take_rows(bellman.rows, pairs), _STATE_WORK * len(vector)
        if not (solver.reusable and changes <= _FEW_CHANGES):
            self._chain, self._components = chain, strong_components(chain)
            if self.blocks is None and self.recurrent_classes() > 1:
                pairs = self._made_to_end(pairs)
                chain = self._chain = take_rows(bellman.rows, pairs)
                self._components = strong_components(chain)
            self._factor(leak)
        right = bellman.reward.take(pairs)
        right -= solver.apply(chain, bellman.leak, vector)
        centre = self.blocks.leading(right) if self.blocks else np.zeros(1)
        right -= centre
        accuracy = max(accuracy, (self._forcing if changes else _FINEST_FORCING) * max(right.max(), -right.min()))
        change, gain = solver.solve(chain, leak, right, accuracy)
        self._evaluated, self._work = pairs, self._work + solver.work
        if self.blocks is None:
            return pairs, change, np.zeros(len(change))
        return pairs, change, damping * change + (centre + gain)

    def _factor(self, leak: float) -> None:
        """Successors first is exact on chains, trees and rings. Where it fills in, a moving front drops less."""
        if not (self._mesh and self._fills_in):  # on a mesh, it would again
            self.solver.factor(self._chain, self._components, leak, "all or nothing")
            self._fills_in = not self.solver.exact
        if self._fills_in:
            self.solver.factor(self._chain, along(self._front, self._components), leak, "large")

    @cached_property
    def _front(self) -> Ints | None:
        """The states in an order that crosses the model evenly; None where their numbers do."""
        return None if self._mesh else breadth_first(self.bellman.rows)[::-1]

    def _made_to_end(self, pairs: Ints) -> Ints:
        """Send the states that never reach state 0 toward those that do."""
        ending = distances_to(self._chain, np.arange(len(pairs)) == 0) >= 0
        return steer(self.bellman.rows, ending, np.ones(len(self.bellman.reward), bool), pairs)

    def _out_of_traps(self, pairs: Ints, local_gain: Floats) -> Ints | None:
        """Send states that linger where the policy earns less to where it earns more.

        Greedy steps would do that too, but only a few states at a time: behind a barrier, the way out is too
        unlikely to show in the values.
        """
        least, most = local_gain.min(), local_gain.max()
        if most - least < 0.05 * self._least_span:
            return None
        self._steer_after = 3 * self._work  # a bad guess is repeated ever more rarely
        return steer(
            self.bellman.rows, local_gain >= (least + most) / 2, np.ones(len(self.bellman.reward), bool), pairs
        )

    def _spread_improvements(self, vector: Floats, pairs: Ints, residual: Floats, goal: float) -> Ints | None:
        """Back up in place, across a mesh or along the policy's flow, so that one better action leads to the next."""
        bellman, rows = self.bellman, self.bellman.rows
        affordable = self.solver.work // (_ORDERED_WORK * len(rows.data) + 4 * len(vector))
        if len(bellman.reward) == len(vector) or not affordable:
            return None
        order = rows.indices[:0] if self._mesh or not self.blocks else self._components.order  # empty means by number
        pairs, model = pairs.astype(rows.state_ptr.dtype), (rows, read_only(bellman.reward), bellman.discount)
        first, before, shortcuts = 0, np.inf, shortcuts_for(rows, bellman.operator.longest_row)
        for sweep in range(_MOST_PASSES):
            backwards = self.blocks is not None and sweep % 2 == 1
            changes, largest = ordered_backup(order, backwards, *model, residual, goal / 8, vector, pairs, shortcuts)
            first = first or changes
            spreading = changes > first // 20 and sweep + 1 < affordable
            if largest <= goal / 2 or not (spreading or largest < _FAST_RATE * before):
                break
            before = largest
        return signed(pairs) if first else None
