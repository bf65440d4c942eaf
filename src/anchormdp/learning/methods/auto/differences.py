"""A policy's loss, or another's lead over it, from bounds on the advantages. Small models only."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.advantages import Advantages, advantage_bounds, centre_rows, lead_operator
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.empirical import Estimate
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.search import Search, near_top
from anchormdp.learning.methods.auto.sides import bound_value
from anchormdp.learning.methods.auto.state import LearnerState

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


@dataclass(frozen=True)
class Baseline:
    """The policy of one interval, with bounds on every needed pair's advantage over it."""

    evidence: Evidence
    policy: Floats
    above: RobustBellman
    advantages: Advantages
    estimate: Floats  # by row: the advantage that the counts give

    @classmethod
    def of(cls, evidence: Evidence, interval: int, policy: Floats) -> Baseline | None:
        """Return the baseline; None where the model is too large, or the evidence too thin, to bound the advantages."""
        declared, counts, kind = evidence.declared, evidence.counts, evidence.criterion.kind
        n_states, terminal = declared.space.n_states, declared.terminal
        small = n_states <= tuning.DENSE_STATES and n_states * len(counts.keys) <= tuning.DENSE_WORK
        if not small or kind == "finite" or (kind != "discounted" and terminal.any() != (kind == "total")):
            return None
        above, below = evidence.bellman(2 * interval), evidence.bellman(2 * interval + 1, policy)
        rows = policy[below.pairs, None] * centre_rows(below).toarray()
        chain = np.add.reduceat(rows, below.first) * ~terminal[:, None]
        paid = np.add.reduceat(policy * counts.reward.mean, declared.space.state_ptr[:-1])
        anchor = np.full(n_states, (kind == "average") / n_states)
        try:
            with _thread_pools().limit(limits=1, user_api="blas"):  # more threads would give other digits
                inverse = np.linalg.inv(np.eye(n_states) - evidence.discount * chain + anchor)
                vector, gain_row = inverse @ above.with_ends(paid), anchor @ inverse
        except np.linalg.LinAlgError:
            return None
        if not abs(inverse).max() < 1e9:
            return None
        gain = float((anchor * vector).sum())
        found = advantage_bounds(above, below, vector, gain, inverse, gain_row)
        estimate = (counts.reward.mean + evidence.discount * counts.mean(vector))[above.pairs] - vector[above.state]
        return None if found is None else cls(evidence, policy, above, found, estimate - gain)

    def lead(self, rival: Floats | None, accuracy: float, pulse: Pulse) -> Search:
        """Return the finished search for a bound on what `rival`, or else the best policy, earns above this one."""
        return bound_value(
            self.evidence, lead_operator(self.above, self.advantages, self.policy, rival), accuracy, pulse
        )

    def cost(self, search: Search, start: Floats, loss: float) -> Floats:
        """Return each pair's part of the loss that `search` bounds."""
        above, advantages = self.above, self.advantages
        width = np.maximum(advantages.bound - self.estimate, 0) * (self.policy[above.pairs] < 1)
        visits = np.add.reduceat(search.usage(start, loss).visits, above.first)[above.state]
        # A rival counts by how far it may still lead, and a little when it is only just ruled out.
        lead = np.maximum(advantages.bound + 0.3 * width, 0) * (width > 0)
        best = np.maximum.reduceat(lead, above.first)[above.state]
        weight = visits * np.divide(lead, best, out=np.zeros(len(lead)), where=best > 0) ** 2
        cost = np.zeros(len(self.policy))
        cost[above.pairs] = weight * np.maximum(width - advantages.shared, 0)
        by_state = np.einsum("i,ij->j", weight, advantages.influence) * advantages.box
        return cost + self.policy * by_state[self.evidence.declared.space.state]

    def growth_needed(self, visits: Floats, loss: float) -> float:
        """Return about the factor by which the samples must grow for the advantages to prove `loss`.

        `visits` gives each state's occupancy. The rivals' own errors are taken to shrink to half of the policy's.
        """
        rival, growth = self.policy[self.above.pairs] < 1, 1.0
        while growth < 1e9:
            lead = rival * np.maximum(self.estimate + 1.5 * self.advantages.shared / growth**0.6, 0)
            if (visits * np.maximum.reduceat(lead, self.above.first)).sum() <= loss:
                break
            growth *= 2
        return growth


def proved_loss(evidence: Evidence, policy: Floats, accuracy: float) -> float:
    """Return at least what the policy loses from the states that accuracy is owed from; infinity if that is unknown."""
    assert evidence.needed.all()
    baseline = Baseline.of(evidence, 0, policy)
    bound = np.inf if baseline is None else baseline.lead(None, accuracy, lambda: None).bound[evidence.declared.owed]
    return max(float(np.max(bound)), 0.0)


def proved_leads(
    evidence: Evidence, policies: Sequence[Policy], ordered: Sequence[tuple[int, int]], gap: float
) -> dict[tuple[int, int], Floats]:
    """Return, for those (j, k) in `ordered` where it can be proved, at least what policy j earns above policy k."""
    leads = {}
    for k in {k for _, k in ordered} if np.isfinite(gap) and not evidence.criterion.horizon else ():
        if baseline := Baseline.of(evidence, k, policies[k].pair_weights()):
            for j in (j for j, other in ordered if other == k):
                leads[j, k] = baseline.lead(policies[j].pair_weights(), 1e-4 * gap, lambda: None).bound
    return leads


def with_loss(evidence: Evidence, state: LearnerState, goal: Goal, own: Estimate, pulse: Pulse) -> LearnerState:
    """Return the state with the loss that the advantages prove and its causes, if that is the cheaper proof."""
    declared, target = evidence.declared, goal.max_loss
    samples = float(evidence.counts.sizes.sum())
    if target is None or samples < (state.advantages_at or 0):
        return state
    baseline = Baseline.of(evidence, 0, own.weights)
    if baseline is None:  # the larger the model, the more a try costs, and the further off the bound still is
        return replace(state, advantages_at=samples * min(1 + declared.space.n_states / tuning.RETRY_STATES, 2))
    search = baseline.lead(None, tuning.TIGHT * target, pulse)
    loss = max(float(search.bound[declared.owed].max()), 0.0)
    state = replace(state, loss=min(state.loss, loss))
    if not target < loss < np.inf or (goal.tol and state.gap / goal.tol > loss / target):
        return state
    visits = np.add.reduceat(state.sides[0].visits, declared.space.state_ptr[:-1])
    by_gap = (state.gap / target) ** 2 / (1 if evidence.sides[1].pool else 2)  # pooling is yet to halve it
    if loss > state.gap and baseline.growth_needed(visits, target) > by_gap:
        return state
    start = near_top(np.where(declared.owed, search.bound, -np.inf), loss / 20)
    cost, of_gap = baseline.cost(search, start, loss) * declared.uncertain, state.needs.cost
    if not (cost.any() and of_gap.any()):
        return state
    return replace(state, forecast=0.0, needs=replace(state.needs, cost=9 * cost / cost.sum() + of_gap / of_gap.sum()))


@cache
def _thread_pools() -> ThreadpoolController:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
