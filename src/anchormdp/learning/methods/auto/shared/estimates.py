"""What a system does if its laws are the estimated ones. No bound rests on it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.kernels.rows import as_rows
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.shared.evidence import SharedEvidence
from anchormdp.learning.methods.auto.empirical import occupancy, solve_empirical
from anchormdp.linalg.chain import Chain, Edges
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Measure

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAK = 1e-9  # stands in for no discount
_REFINEMENTS = 2  # each solve gains about three digits


def longest_run(evidence: SharedEvidence) -> float:
    """Return a number of steps that is longer than any that the outcomes resolve."""
    return min(100 * max(evidence.counts.sum(), evidence.declared.space.n_states), 1e11)


def solve_under(evidence: SharedEvidence, laws: Floats, policy: Policy | None, pulse: Pulse) -> Solution:
    """Return the values of `policy`, or else the best policy, if the outcomes have these laws."""
    declared, space = evidence.declared, evidence.declared.space
    chances = laws[declared.law]
    moves = _merged(np.arange(space.n_pairs), declared.successor, chances, (space.n_pairs, space.n_states))
    model = MDP(
        space=space,
        dynamics=SparseDynamics(as_rows(space.state_ptr, moves.indptr, moves.indices, moves.data)),
        amounts=Measure(read_only((chances * declared.amount).sum(axis=1)), terminal_value=declared.terminal_value),
    )
    return solve_empirical(model, policy, evidence.criterion, longest_run(evidence), pulse)


@dataclass(frozen=True)
class PolicyChain:
    """The Markov chain of a policy, given as the chance of each pair, if the outcomes have these laws."""

    evidence: SharedEvidence
    laws: Floats
    weights: Floats

    @cached_property
    def _pairs(self) -> Ints:
        return np.flatnonzero(self.weights)

    @cached_property
    def _chances(self) -> Floats:
        return self.weights[self._pairs, None] * self.laws[self.evidence.declared.law[self._pairs]]

    @cached_property
    def moves(self) -> csr_array:
        """The transition matrix."""
        declared, pairs, n = self.evidence.declared, self._pairs, self.evidence.declared.space.n_states
        return _merged(declared.space.state[pairs], declared.successor[pairs], self._chances, (n, n))

    @property
    def reward(self) -> Floats:
        """By state: the expected reward."""
        declared, pairs = self.evidence.declared, self._pairs
        first = np.searchsorted(pairs, declared.space.state_ptr[:-1])
        return np.add.reduceat((self._chances * declared.amount[pairs]).sum(axis=1), first)

    def occupancy(self) -> Floats:
        """Return the share of time in each state, from the starts."""
        evidence, moves = self.evidence, self.moves.tocoo()
        edges = Edges(moves.row, moves.col, moves.data)
        return occupancy(evidence.declared, evidence.criterion, edges, longest_run(evidence))

    def first_effects(self, vector: Floats) -> Floats:
        """Return, by state, how one backup of `vector` changes with the chance of each law's each outcome."""
        declared, pairs = self.evidence.declared, self._pairs
        state, law = declared.space.state[pairs], declared.law[pairs]
        worth = declared.amount[pairs] + self.evidence.discount * vector[declared.successor[pairs]]
        worth -= (self.laws[law] * worth).sum(axis=1, keepdims=True)  # the changes of a law sum to zero
        effects = np.zeros((len(vector), *self.laws.shape))
        np.add.at(effects, (state, law), (self.weights[pairs] * ~declared.terminal[state])[:, None] * worth)
        return effects.reshape(len(vector), -1)

    def solve(self, rewards: Floats, pulse: Pulse) -> tuple[Floats, Floats]:
        """Return the values for each column of `rewards`, or under the average its biases; and a row of gains."""
        evidence, moves, discount = self.evidence, self.moves.tocoo(), self.evidence.discount
        ends = evidence.declared.terminal & (evidence.criterion.kind != "average")
        end = ends.argmax()  # stands for all the terminal states
        edges = Edges(moves.row, np.where(ends[moves.col], end, moves.col), moves.data)
        chain = Chain(len(ends), min(discount, 1 - _LEAK), edges, pulse=pulse)
        values, missing = np.zeros_like(rewards), rewards
        for _ in range(_REFINEMENTS):
            for column in np.flatnonzero(np.ptp(missing, axis=0)):
                pulse()
                values[:, column] += chain.values(missing[:, column])
            values = (values - values[end]) * ~ends[:, None]  # the solves leave a constant open
            missing = rewards + discount * (self.moves @ values) - values
        gains = missing.mean(axis=0, keepdims=True) * (not ends.any())
        return (values + gains / (1 - discount), 0 * gains) if discount < 1 else (values, gains)


def _merged(row: Ints, successor: Ints, chances: Floats, shape: tuple[int, int]) -> csr_array:
    """Return the sparse matrix that adds up the chances, by outcome, that lead from a row to the same state."""
    from scipy.sparse import csr_array

    at, outcome = np.nonzero(chances)
    return csr_array((chances[at, outcome], (row[at], successor[at, outcome])), shape=shape)
