"""From what a round found to the answer that the user gets, with the estimates and columns that go with the bounds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.policies import Policy, chosen_pairs
from anchormdp.core.steps import Answer, Step
from anchormdp.learning.certificate.declarations import Declarations
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.comparison import pooled_leads
from anchormdp.learning.methods.auto.differences import proved_leads, proved_loss
from anchormdp.learning.methods.auto.empirical import EmpiricalModel, Estimate
from anchormdp.learning.methods.auto.goal import Goal
from anchormdp.learning.methods.auto.rounds import review
from anchormdp.learning.methods.auto.sides import bound_value, pairs_taken
from anchormdp.learning.methods.auto.state import LearnerState
from anchormdp.learning.methods.auto.stopping import growth_warning
from anchormdp.planning.solve import RUNS_END

_DOUBT = 3  # times the target. Where a state is visited often, sampling leaves near ties in doubt by about that much
_REPLICAS = 32  # of the action values' noise, for the winner's curse


@dataclass(frozen=True)
class Findings:
    """All that is known after a round."""

    evidence: Evidence
    state: LearnerState
    goal: Goal

    def step(self) -> Step:
        """Return the step for the driver. Its answer is of the first policy."""
        (lower, upper), state, goal = self.state.interval(), self.state, self.goal
        tol = state.tol if goal.by_default else goal.tol or np.inf
        step = Step(float(lower.min()), float(upper.max()), state.gap, tol, self.answer)
        return step._replace(loss=state.loss, max_loss=goal.max_loss or np.inf, latest=True)

    def answer(self, number: int = 0, *, with_measures: bool = True) -> Answer:
        """Return one policy with its bounds. The guarantee does not cover `value`, `bias` and the columns."""
        evidence, goal, declared = self.evidence, self.goal, self.evidence.declared
        space, policy, (lower, upper) = declared.space, self.policy(number), self.state.interval(number)
        measures = LazyMeasures(declared.measures if with_measures else (), partial(self._measure, policy))
        answer = replace(bare_answer(declared, evidence.criterion, policy, lower, upper), measures=measures)
        if not evidence.counts.sizes.any() and np.isinf(self.state.gap):
            return answer
        estimate = EmpiricalModel(evidence).following(policy)
        columns: dict[str, np.ndarray] = {
            "samples": np.add.reduceat(evidence.counts.sizes, space.state_ptr[:-1]).astype(np.int64),
            "occupancy": estimate.occupancy(),
        }
        if not (goal.evaluated or evidence.criterion.horizon):
            columns["supported"] = self._supported(estimate)
        loss = self.state.loss
        if not goal.evaluated and (goal.max_loss or 0) < loss < np.inf:
            loss = min(loss, proved_loss(evidence, estimate.weights, tuning.TIGHT * loss))
        return replace(
            answer,
            loss=loss,
            value=estimate.value if goal.policies else unflattered(estimate).value,
            bias=estimate.solution.bias,
            columns=columns,
            notes=(*(RUNS_END,) * (RUNS_END in estimate.solution.notes), *self._confinement(number, estimate)),
        )

    def samples(self, number: int) -> int:
        """Return the samples of the pairs that a policy takes."""
        return int(self.evidence.counts.sizes[pairs_taken(self.policy(number)) > 0].sum())

    def leads(self, ordered: Sequence[tuple[int, int]]) -> dict[tuple[int, int], Floats]:
        """Return, for those (j, k) in `ordered` where it can be proved, at least what policy j earns above policy k."""
        leads = proved_leads(self.evidence, self.goal.policies, ordered, self.state.gap)
        for two, lead in pooled_leads(self.evidence, self.state).items():
            leads[two] = np.minimum(lead, leads.get(two, np.inf))
        return leads

    def policy(self, number: int = 0) -> Policy:
        if self.goal.policies:
            return self.goal.policies[number]
        space, actions = self.evidence.declared.space, self.state.actions
        return Policy(space, space.action[space.state_ptr[:-1]] if actions is None else actions)

    def _measure(self, policy: Policy, name: str) -> Answer:
        """Return bounds on one measure under a policy, from the samples that the objective asked for."""
        evidence, goal = self.evidence.of_measure(name), Goal(policies=(policy,), evaluated=True)
        state = LearnerState.empty(evidence.declared.space, 1)
        if evidence.counts.sizes.any() or np.isfinite(self.state.gap):
            state = review(evidence, state, goal, lambda: None, final=True)[1]
        return Findings(evidence, state, goal).answer(with_measures=False)

    def _supported(self, estimate: Estimate) -> Flags:
        """Return whether no other action, at its upper bound, beats the chosen one at its lower bound by much."""
        evidence, vector, gain = self.evidence, estimate.vector, float(estimate.value.max())
        above, below = evidence.bellman(0), evidence.bellman(1, estimate.weights)
        rivals = np.where(estimate.weights > 0, -np.inf, above.row_bounds(vector, gain).bound)
        least = -below.by_state(below.row_bounds(-vector, -gain).bound)[0]
        return least + _DOUBT * self.goal.width(self.state) >= np.maximum.reduceat(rivals, above.first)

    def _confinement(self, number: int, estimate: Estimate) -> tuple[str, ...]:
        """Return the note that the bounds are for the states found, with a bound on the chance of leaving them."""
        evidence, declared = self.evidence, self.evidence.declared
        if not evidence.confined or evidence.sets.complete[evidence.needed].all():
            return ()
        bellman = evidence.bellman(2 * number + 1, estimate.weights)
        leaving = bellman.paying(bellman.sets.unlisted_mass)
        chance, span = float(leaving.reward.max()), "a step"
        if not evidence.criterion.horizon:
            typical = float((estimate.occupancy()[bellman.state] * leaving.reward).sum())
            chance = float(bound_value(evidence, leaving, typical / 20, lambda: None).bound[declared.owed].max())
            span = "a step" if evidence.criterion.kind == "average" else "a run"
        note = (
            f"The bounds are for the system confined to the {declared.space.n_states:,} states that were found. Under "
            f"this policy, the chance of moving to another is at most {min(chance * 1.06, 1):.2g} {span}."
        )
        warning = growth_warning(evidence, self.state)
        return (note, warning) if warning and self.goal.distance(self.state) > 1 else (note,)


def bare_answer(declared: Declarations, criterion: Criterion, policy: Policy, lower: Floats, upper: Floats) -> Answer:
    """Return a policy with its bounds, and no estimates."""
    space = declared.space
    pairs = [chosen_pairs(space, policy.pair_weights(step)) for step in range(policy.steps or 1)]
    shape = (criterion.horizon, space.n_states) if criterion.horizon else (space.n_states,)
    return Answer(
        space=space,
        starts=declared.starts,
        pairs=np.broadcast_to(np.squeeze(pairs, 0) if policy.steps is None else pairs, shape),
        pair_probabilities=policy.weights,
        lower=lower,
        upper=upper,
    )


def unflattered(estimate: Estimate) -> Estimate:
    """Return the estimates for a policy that was chosen on the same counts, less the winner's curse.

    Noise of the size that the action values have raises a state's best one by some amount. The chosen action's estimate
    is too high by about twice that, as the noise has both lifted it and hidden better actions.
    """
    space, noise = estimate.policy.space, np.random.default_rng(0)
    first, tried = space.state_ptr[:-1], (estimate.model.evidence.counts.sizes > 0) | (estimate.weights > 0)
    worth, errors = np.where(tried, estimate.action_values, -np.inf), estimate.errors
    lift: Floats = np.zeros(space.n_states)
    for _ in range(_REPLICAS // 2):
        shift = errors * noise.standard_normal(space.n_pairs)
        lift += np.maximum.reduceat(worth + shift, first) + np.maximum.reduceat(worth - shift, first)
    lift = np.maximum(lift / _REPLICAS - np.maximum.reduceat(worth, first), 0) * ~space.terminal
    return estimate.model.following(estimate.policy, penalty=2 * lift[space.state])
