"""The model that the counts make, and what it says of policies. No bound rests on it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.limits import Limits
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.core.space import Space
from anchormdp.kernels.rows import as_rows
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.confidence_sets import entries_of
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.sides import longest_run, pairs_taken
from anchormdp.learning.methods.planning import solve_as_far_as_possible
from anchormdp.linalg.chain import Chain, Edges
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import Measure
from anchormdp.model.structure import strong_components

_MOST_ITERATIONS = 300


@dataclass(frozen=True)
class EmpiricalModel:
    """Frequencies and mean amounts. A pair with no draws leads back to where its state was reached from."""

    evidence: Evidence
    pulse: Pulse = field(default=lambda: None)  # called as a long solve goes

    @cached_property
    def rows(self) -> tuple[Ints, Ints, Floats]:
        """The pointers, successors and probabilities of every pair."""
        counts, space = self.evidence.counts, self.evidence.declared.space
        used = counts.frequency > 0
        ptr = np.concatenate([[0], np.cumsum(used)])[counts.ptr]
        bare = np.flatnonzero(np.diff(ptr) == 0)
        origin = np.full(space.n_states, space.state[counts.sizes.argmax()])
        if len(bare):
            order = np.argsort(counts.counts, kind="stable")
            origin[counts.successor[order]] = space.state[counts.pair[order]]
        successors = np.insert(counts.successor[used], ptr[bare], origin[space.state[bare]])
        chances = np.insert(counts.frequency[used], ptr[bare], 1.0)
        return ptr + np.searchsorted(bare, np.arange(len(ptr))), successors, chances

    @cached_property
    def reward(self) -> Floats:
        """By pair. One with no draws and no known reward gets the mean of the others."""
        counts, declared = self.evidence.counts, self.evidence.declared
        if declared.reward is not None:
            return declared.reward
        typical = (counts.sizes * counts.reward.mean).sum() / max(counts.sizes.sum(), 1)
        return np.where((counts.sizes == 0) & declared.uncertain, typical, counts.reward.mean)

    @cached_property
    def duration(self) -> Floats | None:
        counts, ends = self.evidence.counts, self.evidence.declared.duration_range
        if ends is None or self.evidence.criterion.kind != "average":
            return None
        typical = (counts.sizes * counts.duration.mean).sum() / max(counts.sizes.sum(), 1) or ends[1]
        return np.where(counts.sizes > 0, np.maximum(counts.duration.mean, 1e-6 * typical), typical)

    @cached_property
    def leaving(self) -> Floats:
        """By pair: the chance of a move from which no way leads back."""
        space, (ptr, successors, chances) = self.evidence.declared.space, self.rows
        component = strong_components(as_rows(space.state_ptr, ptr, successors, chances)).of
        leaves = component[successors] != np.repeat(component[space.state], np.diff(ptr))
        return np.add.reduceat(chances * leaves, ptr[:-1])

    def mean(self, vector: Floats) -> Floats:
        """Return each pair's mean of `vector` over its successors."""
        ptr, successors, chances = self.rows
        return np.add.reduceat(chances * vector[successors], ptr[:-1])

    def best(self, penalty: Floats | float = 0.0, among: Flags | None = None) -> Estimate:
        """Return the best policy `among` some pairs, by default those drawn, where each pays `penalty` less."""
        space, counts = self.evidence.declared.space, self.evidence.counts
        tried = (counts.sizes > 0) | ~self.evidence.declared.uncertain if among is None else among
        offered = np.flatnonzero(tried | ~np.logical_or.reduceat(tried, space.state_ptr[:-1])[space.state])
        found = self._solve(self._model(self.reward - penalty, offered), None)
        return Estimate(self, Policy(space, found.policy), found)

    def following(self, policy: Policy, penalty: Floats | float = 0.0) -> Estimate:
        """Return the estimates for a policy, where each pair pays `penalty` less."""
        model = self._model(self.reward - penalty, np.arange(policy.n_pairs))
        return Estimate(self, policy, self._solve(model, policy))

    def _model(self, reward: Floats, pairs: Ints) -> MDP:
        declared, (ptr, successors, chances) = self.evidence.declared, self.rows
        space = declared.space
        if len(pairs) < space.n_pairs:
            state_ptr = np.searchsorted(pairs, space.state_ptr).astype(space.state_ptr.dtype)
            space, (ptr, entries) = (
                Space(state_ptr, space.action[pairs], space.states, space.actions),
                entries_of(ptr, pairs),
            )
            successors, chances = successors[entries], chances[entries]
        return MDP(
            space=space,
            dynamics=SparseDynamics(as_rows(space.state_ptr, ptr, successors, chances)),
            amounts=Measure(read_only(reward[pairs]), terminal_value=declared.terminal_value),
            duration=None if self.duration is None else read_only(self.duration[pairs]),
        )

    def _solve(self, model: MDP, policy: Policy | None) -> Solution:
        return solve_empirical(model, policy, self.evidence.criterion, longest_run(self.evidence), self.pulse)


@dataclass(frozen=True)
class Estimate:
    """A policy in the empirical model."""

    model: EmpiricalModel
    policy: Policy
    solution: Solution

    @cached_property
    def value(self) -> Floats:
        value = self.solution.value
        if self.model.evidence.declared.instant_start:  # worth what it leads to
            return np.append(self.model.mean(value)[0], value[1:])
        return value

    @cached_property
    def vector(self) -> Floats:
        """The bias under the average, and otherwise the values."""
        return vector_of(self.solution)

    @cached_property
    def weights(self) -> Floats:
        """The chance of each pair."""
        return pairs_taken(self.policy)

    @cached_property
    def action_values(self) -> Floats:
        """By pair: the value of taking it once, and then following the policy."""
        model, evidence = self.model, self.model.evidence
        paid = model.reward
        if model.duration is not None:
            paid = paid - self.value[evidence.declared.space.state] * model.duration
        return paid + evidence.discount * model.mean(self.vector)

    @cached_property
    def variance(self) -> Floats:
        """By pair: of one draw's reward and next value, leaning on the other pairs' where draws are few."""
        model, counts, declared = self.model, self.model.evidence.counts, self.model.evidence.declared
        ptr, successors, chances = model.rows
        spread = model.evidence.discount * (self.vector[successors] - np.repeat(model.mean(self.vector), np.diff(ptr)))
        scatter = counts.sizes * np.add.reduceat(chances * spread**2, ptr[:-1]) + counts.reward.scatter
        if model.duration is not None:
            scatter = scatter + self.value[declared.space.state] ** 2 * counts.duration.scatter
        freedom = np.maximum(counts.sizes - 1, 0)
        typical = (scatter / np.maximum(freedom, 1))[freedom > 0].mean() if freedom.any() else 0.0
        typical = typical or float(np.var(self.action_values))
        return declared.uncertain * (scatter + tuning.PRIOR_DRAWS * typical) / (freedom + tuning.PRIOR_DRAWS)

    @cached_property
    def errors(self) -> Floats:
        """By pair: the standard error of its action value, were the next states' values right."""
        return np.sqrt(self.variance / np.maximum(self.model.evidence.counts.sizes, 1))

    def occupancy(self, weights: Floats | None = None) -> Floats:
        """Return the share of time in each state from the starts, under the policy or under `weights` by pair."""
        evidence, (ptr, successors, chances) = self.model.evidence, self.model.rows
        pair = np.repeat(np.arange(self.policy.n_pairs), np.diff(ptr))
        taken = (self.weights if weights is None else weights)[pair]
        moves = Edges(evidence.declared.space.state[pair], successors, taken * chances)
        return occupancy(evidence.declared, evidence.criterion, moves, longest_run(evidence), self.model.pulse)


def solve_empirical(
    model: MDP, policy: Policy | None, criterion: Criterion, longest_run: float, pulse: Pulse
) -> Solution:
    """Return the values of `policy`, or else the best one. Where a total is infinite, a discount near 1 stands in."""
    criterion = replace(criterion, minimize=False)
    limits = Limits(max_iterations=None if criterion.horizon else _MOST_ITERATIONS)

    def solve(criterion: Criterion) -> Solution:
        found = solve_as_far_as_possible(model, criterion, limits, progress=lambda _: pulse(), policy=policy)
        pulse()  # a time limit that cut the solve short ends the learner's round too
        return found

    try:
        found = solve(criterion)
        if criterion.kind != "total" or np.isfinite([found.lower, found.upper]).all():
            return found
    except ModelError:
        if criterion.kind != "total":
            raise
    return solve(replace(criterion, discount=1 - 1 / min(longest_run, 1e6)))


def vector_of(found: Solution) -> Floats:
    """Return the bias under the average, and otherwise the values."""
    if found.criterion.kind != "average":
        return np.nan_to_num(found.value, posinf=0, neginf=0)
    return np.zeros(found.n_states) if found.bias is None else found.bias


def occupancy(
    declared: Declarations, criterion: Criterion, moves: Edges, longest_run: float, pulse: Pulse = lambda: None
) -> Floats:
    """Return the share of time in each state from the starts, in the chain that has these moves."""
    n, start = declared.space.n_states, declared.owed / np.count_nonzero(declared.owed)
    restarts = declared.terminal & (criterion.kind != "average")  # an end then leads to a new start
    used = np.flatnonzero(moves.chance * ~restarts[moves.source])
    ends, begin = np.flatnonzero(restarts), np.flatnonzero(start)
    edges = (
        Edges(*(part[used] for part in moves)),
        Edges(ends, np.full(len(ends), n), np.ones(len(ends))),
        Edges(np.full(len(begin), n), begin, start[begin]),
    )
    discount = min(
        1.0 if criterion.discount is None else criterion.discount, 1 - 1 / (criterion.horizon or longest_run)
    )
    shares = Chain(n + 1, discount, *edges, pulse=pulse).occupancy(np.append(start, 0))[:n]
    return shares / shares.sum()
