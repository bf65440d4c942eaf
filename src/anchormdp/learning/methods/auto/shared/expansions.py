"""Finding how a policy's values move with the laws. Any slopes give valid bounds, so this can only cost sharpness."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.policies import Policy
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.shared.evidence import SharedEvidence
from anchormdp.learning.certificate.shared.expansion import Affine, Expansion, one_step_earlier, residual_operator
from anchormdp.learning.methods.auto.empirical import vector_of
from anchormdp.learning.methods.auto.shared.estimates import PolicyChain, solve_under
from anchormdp.learning.methods.auto.shared.searching import bound_residuals

_MOST_WORK = 1e10  # pairs times outcomes times slopes, over all the steps of a horizon
_MOST_SLOPES = 2e7  # states times slopes


def can_expand(evidence: SharedEvidence) -> bool:
    """Return whether the system is small enough for a slope by state, law and outcome."""
    declared, slopes = evidence.declared, evidence.counts.size
    work = declared.successor.size * slopes * (evidence.criterion.horizon or 1)
    return work <= _MOST_WORK and declared.space.n_states * slopes <= _MOST_SLOPES


def expand(evidence: SharedEvidence, policy: Policy, pulse: Pulse, *, rivals: bool) -> Expansion:
    """Return the expansion of the policy's value. With `rivals`, its upper end holds for every policy."""
    if evidence.criterion.horizon is not None:
        return _expand_by_step(evidence, policy, evidence.criterion.horizon, pulse, rivals)
    weights = policy.pair_weights()
    values, gain = _stationary_slopes(evidence, policy, pulse)
    upper, lower = (
        residual_operator(evidence, bellman, values, values, gain, pulse)
        for bellman in (evidence.bellman(1.0, None if rivals else weights), evidence.bellman(-1.0, weights))
    )
    return Expansion(gain or values, *bound_residuals(evidence, upper, lower, pulse))


def _stationary_slopes(evidence: SharedEvidence, policy: Policy, pulse: Pulse) -> tuple[Affine, Affine | None]:
    """Return the policy's values, or else its bias and gain, to first order around the centre."""
    declared, average = evidence.declared, evidence.criterion.kind == "average"
    estimate = solve_under(evidence, evidence.laws.centre, policy, pulse)
    chain = PolicyChain(evidence, evidence.laws.centre, policy.pair_weights())
    level = np.where(declared.terminal & (not average), declared.end_values(1.0), vector_of(estimate))
    slope, gain_slope = chain.solve(chain.first_effects(level), pulse)
    if average:
        return Affine(level, slope), Affine(estimate.value.max(keepdims=True), gain_slope)
    return Affine(level, slope), None


def _expand_by_step(evidence: SharedEvidence, plan: Policy, horizon: int, pulse: Pulse, rivals: bool) -> Expansion:
    declared, discount = evidence.declared, evidence.discount
    values = Affine(declared.end_values(1.0), np.zeros((plan.n_states, evidence.counts.size)))
    above = below = np.zeros(plan.n_states)
    every_pair = evidence.bellman(1.0) if rivals else None
    for step in reversed(range(horizon)):
        weights: Floats = plan.pair_weights(step)
        chain, then = PolicyChain(evidence, evidence.laws.centre, weights), values
        level = np.where(declared.terminal, then.level, chain.reward + discount * (chain.moves @ then.level))
        values = Affine(level, chain.first_effects(then.level) + discount * (chain.moves @ then.slope))
        operators = every_pair or evidence.bellman(1.0, weights), evidence.bellman(-1.0, weights)
        above, below = (
            one_step_earlier(residual_operator(evidence, bellman, values, then, None, pulse), rest)
            for bellman, rest in zip(operators, (above, below), strict=True)
        )
    return Expansion(values, above, below)
