"""One step of policy iteration, made safe for every model.

A step solves `(ε + I − γP) x = residual` for the greedy policy, and adds x to the vector. With ε = 0 that is
Howard's step, which fails on a policy with several recurrent classes, or nearly so. Here ε keeps the vector from
growing more than a thousandfold, and vanishes with the residual. (This is λ-policy iteration, λ = 1/(1 + ε).)
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, read_only
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import signed
from anchormdp.kernels.sweeps import ordered_backup, shortcuts_for
from anchormdp.kernels.threads import Pulse
from anchormdp.linalg.chain_solver import ChainSolver, GainBlocks
from anchormdp.linalg.multigrid import Multigrid
from anchormdp.model.structure import closed_components, steer, strong_components
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.search import tuning
from anchormdp.planning.search.censored_improvement import CensoredImprovement
from anchormdp.planning.search.long_runs import made_to_end
from anchormdp.planning.search.ordering import along, breadth_first, is_mesh, mesh_length
from anchormdp.planning.search.step_rules import Forcing, TrapRule


class _Evaluation(NamedTuple):
    pairs: Ints  # the policy, repaired if it did not end
    change: Floats  # what takes the vector to that policy's values
    residual: Floats  # the policy's, after the change


def eliminates_exactly(bellman: Bellman, backup: Backup, pulse: Pulse) -> bool:
    """Return whether the greedy policy's chain has exact factors that are cheap."""
    chain = take_rows(bellman.rows, bellman.operator.download(backup.pairs))
    solver = ChainSolver(1.0, pulse=pulse)
    solver.factor(chain, strong_components(chain), 1e-3, "all or nothing")
    return solver.exact


class DampedPolicyIteration:
    """The steps of policy iteration on one problem: evaluate a policy, then improve it.

    `blocks` have a gain each. Without them the rewards are totals, and states are numbered successors first.
    """

    def __init__(self, bellman: Bellman, blocks: GainBlocks | None, pulse: Pulse, policy: Ints | None = None) -> None:
        self.bellman, self.blocks = bellman, blocks
        self._mesh = blocks is not None and is_mesh(bellman.rows)
        wide = self._mesh and bellman.n_states >= tuning.WIDE_MESH and mesh_length(bellman.rows) >= tuning.LONG_MESH
        self.solver = ChainSolver(bellman.discount, blocks, pulse, Multigrid(pulse) if wide else None)
        self._traps, self._forcing = TrapRule(len(bellman.rows.data)), Forcing()
        self._policy = policy  # to evaluate next, if not the greedy one, in which a tie could undo a change
        self._evaluated: Ints | None = None
        self._caution, self._fills_in = np.inf, False
        self._censored = CensoredImprovement(bellman, pulse)

    def step(self, backup: Backup, goal: float) -> Floats:
        """Return a better vector. `goal` is the span of residuals that would end the search."""
        goal, first, damping = max(goal, backup.rounding / 8), self._evaluated is None, self._damping(backup)
        download, span = self.bellman.operator.download, self.span(backup)
        vector, pairs = download(backup.vector), self._policy
        if pairs is None:
            pairs = self._first_policy(backup) if first else download(backup.pairs)
        changes = len(pairs) if self._evaluated is None else int(np.count_nonzero(pairs != self._evaluated))
        self._forcing.note(span, changes >= len(pairs) / 10)
        found = self._solve(pairs, changes, vector, damping, goal / 4)
        values = found.change + vector
        if first and self.solver.exact and not damping:  # often the only step, which a plain backup shows for less
            return values - values[0]
        self._censored.earn(self.solver.work)
        creeps, self._policy = self._traps.creeps(span, damping, 0 < changes < len(pairs) / 10), None
        goal = max(goal, 32 * EPS * abs(values).max())
        if creeps and span > 10 * goal:
            self._policy = self._censored.improve(values, found.pairs, self.bellman.leak + damping, goal / 8)
        if self._policy is None:
            if creeps and self._traps.is_due() and self.blocks and len(self.blocks.first) == 1:
                vector, found = self._leave_traps(vector, found, damping, goal / 4)
                values = found.change + vector
            self._policy = self._improve(values, found.pairs, found.residual, goal)
        return values - self.blocks.leading(values) if self.blocks else values

    def span(self, backup: Backup) -> float:
        """Return how far the residuals are from what the optimum would give, rounding aside."""
        if self.blocks is None:
            return max(backup.high, -backup.low) - backup.rounding
        if len(self.blocks.first) == 1:
            return backup.span - 2 * backup.rounding
        residual = backup.improved - backup.vector
        return float((self.blocks.greatest(residual) - self.blocks.least(residual)).max())

    @property
    def is_cautious(self) -> bool:
        """Whether the last step aimed below the policy's values."""
        return self._caution < np.inf and not self.solver.exact

    def last_values(self, backup: Backup) -> tuple[Floats, Ints]:
        """Return the values of the policy that would be evaluated next, without caution, and that policy."""
        pairs = self._evaluated if self._policy is None else self._policy
        assert pairs is not None
        found = self._solve(pairs, 0, backup.vector, self._damping(backup), backup.rounding / 32)
        return backup.vector + found.change, found.pairs

    def recurrent_classes(self) -> int:
        """Return the number of recurrent classes of the last policy that was evaluated."""
        return int(closed_components(self._chain, self._components).sum()) if self._components.size > 1 else 1

    def _first_policy(self, backup: Backup) -> Ints:
        """Return the greedy policy. If no reward has reached most states yet, they head for those that one has.

        Their actions tie, and a policy that breaks such ties blindly wanders for so long that its values tell little.
        """
        download, rows = self.bellman.operator.download, self.bellman.rows
        if self._mesh and len(self.bellman.reward) > self.bellman.n_states:
            reached = download(backup.improved - backup.vector) > backup.low + 4 * backup.rounding
            if 2 * np.count_nonzero(reached) < len(reached):
                return steer(rows, reached, np.ones(len(self.bellman.reward), bool), download(backup.pairs))
        return download(backup.pairs)

    def _damping(self, backup: Backup) -> float:
        """Return ε: enough to limit the vector's growth, or zero where the discount does that."""
        span = self.span(backup)
        reach = span if self.blocks else min(span, self._traps.least_span)  # a policy that does not end is repaired
        damping = max(
            reach / (tuning.GROWTH * (backup.size + self.bellman.origin_size + span) + 1e-300), tuning.LEAST_DAMPING
        )
        return 0.0 if damping < 100 * self.bellman.leak else damping

    def _leave_traps(
        self, vector: Floats, found: _Evaluation, damping: float, accuracy: float
    ) -> tuple[Floats, _Evaluation]:
        """Send states that linger where the policy earns less to where it earns more, and evaluate that policy.

        Greedy steps would do that too, but only a few states at a time: behind a barrier, the way out is too
        unlikely to show in the values. Returns the vector that the evaluation changes, and the evaluation.
        """
        bellman, traps = self.bellman, self._traps
        if damping > 100 * traps.least_damping:  # a trap has left a cliff in the vector, which steps only erode
            vector, damping = np.zeros_like(vector), max(traps.least_damping, 1e-9 * damping)
            traps.postpone()
            found = self._solve(found.pairs, len(vector), vector, damping, accuracy)
        local_gain = bellman.leak * (vector + found.change) + damping * found.change
        least, most = local_gain.min(), local_gain.max()
        if most - least < 0.05 * traps.least_span:
            return vector, found
        traps.postpone()
        pairs = steer(bellman.rows, local_gain >= (least + most) / 2, np.ones(len(bellman.reward), bool), found.pairs)
        return vector, self._solve(pairs, len(vector), vector, damping, accuracy)

    def _solve(self, pairs: Ints, changes: int, vector: Floats, damping: float, accuracy: float) -> _Evaluation:
        """Solve the policy's equations for a change to `vector`. `changes` counts the pairs new since the last call."""
        bellman, solver, leak = self.bellman, self.solver, self.bellman.leak + damping
        chain, solver.work = take_rows(bellman.rows, pairs), tuning.STATE_WORK * len(vector)
        if not (solver.reusable and changes <= tuning.FEW_CHANGES):
            self._chain, self._components = chain, strong_components(chain)
            if self.blocks is None and self.recurrent_classes() > 1:
                pairs = made_to_end(bellman.rows, pairs)
                chain = self._chain = take_rows(bellman.rows, pairs)
                self._components = strong_components(chain)
            self._factor(leak)
        right = bellman.reward.take(pairs)
        right -= solver.apply(chain, bellman.leak, vector)
        centre = self.blocks.leading(right) if self.blocks else np.zeros(1)
        right -= centre
        size, penalty = max(right.max(), -right.min()), np.zeros(len(right) if self.blocks is None else 0)
        if self.blocks is None and changes and not solver.exact:
            # Totals that err only downward cannot make a loop look better than it is, so policies stay short.
            penalty[1:] = self._caution = accuracy = min(self._caution, max(accuracy, tuning.CAUTION * size))
            right -= penalty
        elif not solver.exact:
            accuracy = max(accuracy, self._forcing.accuracy(right, size) if changes else tuning.FINEST_FORCING * size)
        change, gain = solver.solve(chain, leak, right, accuracy)
        self._evaluated = pairs
        self._traps.charge(solver.work)
        return _Evaluation(pairs, change, damping * change + (centre + gain) if self.blocks else penalty)

    def _factor(self, leak: float) -> None:
        """Factor the chain: successors first, which is exact on trees and rings, or else along a moving front."""
        if not (self._mesh and self._fills_in):  # on a mesh, it would again
            self.solver.factor(self._chain, self._components, leak, "all or nothing")
            self._fills_in = not self.solver.exact
        if self._fills_in:
            self.solver.factor(self._chain, along(self._front, self._components), leak, "large")

    @cached_property
    def _front(self) -> Ints | None:
        """The states in an order that crosses the model evenly; None where their numbers do."""
        return None if self._mesh else breadth_first(self.bellman.rows)[::-1]

    def _improve(self, vector: Floats, pairs: Ints, residual: Floats, goal: float) -> Ints | None:
        """Return the improved policy, or None to take the greedy one, after Gauss-Seidel backups of `vector`.

        They go across a mesh or along the policy's flow, so that one better action leads to the next.
        """
        bellman, rows = self.bellman, self.bellman.rows
        affordable = self.solver.work // (tuning.ORDERED_WORK * len(rows.data) + 4 * len(vector))
        if len(bellman.reward) == len(vector) or not affordable:
            return None
        order = rows.indices[:0] if self._mesh or not self.blocks else self._components.order  # empty means by number
        pairs, model = pairs.astype(rows.state_ptr.dtype), (rows, read_only(bellman.reward), bellman.discount)
        first, before, shortcuts = 0, np.inf, shortcuts_for(rows, bellman.operator.longest_row)
        for sweep in range(tuning.MOST_PASSES):
            backwards = self.blocks is not None and sweep % 2 == 1
            changes, largest = ordered_backup(order, backwards, *model, residual, goal / 8, vector, pairs, shortcuts)
            first = first or changes
            spreading = changes > first // 20 and sweep + 1 < affordable
            if largest <= goal / 2 or not (spreading or largest < tuning.FAST_RATE * before):
                break
            before = largest
        return signed(pairs) if first else None
