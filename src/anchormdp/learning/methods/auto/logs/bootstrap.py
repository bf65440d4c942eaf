"""An approximate interval for a policy's value, by a parametric bootstrap. No bound rests on it.

To first order, the error of the estimated value is the sum of the pairs' errors, each times its expected visits.
A replicate draws those errors anew. Where the policy was chosen on the same records, it also chooses the actions
anew, and so meets the lucky errors more often, as the real choice did. As in the bootstrap-t, that luck is counted
in standard errors, and carried over to the action that was really chosen.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.caution import charges, trusted_pairs
from anchormdp.learning.methods.auto.empirical import EmpiricalModel, Estimate

_REPLICATES, _MOST_DRAWS = 2000, 10**7  # large logs get fewer replicates, down to a tenth


class Replicates(NamedTuple):
    value: Floats  # by state: the estimate, less the luck that choosing the policy adds to it
    from_start: Floats  # by replicate: what the true value from the start may be


def bootstrap(estimate: Estimate, start: int, chosen: bool, seed: int) -> Replicates:
    """Return replicates of a policy's true value from `start`, where it was `chosen` on these records or given.

    With one `seed`, the replicates of several policies share the pairs' errors, so they can be subtracted.
    """
    evidence, rng = estimate.model.evidence, np.random.default_rng(seed)
    space, visits, errors = evidence.declared.space, _visits(estimate, start), estimate.errors
    first, freedom = space.state_ptr[:-1], np.maximum(evidence.counts.sizes - 1, 0) + tuning.PRIOR_DRAWS
    merit = np.where(trusted_pairs(evidence), estimate.action_values - charges(estimate), -np.inf)
    total = int(np.clip(_MOST_DRAWS // space.n_pairs, _REPLICATES // 10, _REPLICATES))
    replicates, luck = [], np.zeros(space.n_states)
    for rows in np.array_split(np.arange(total), min(1 + total * space.n_pairs // 10**6, total)):
        scores = rng.standard_t(freedom, (len(rows), space.n_pairs))  # the variances are estimates too
        if chosen:
            ranked = merit + errors * scores
            taken = ranked == np.maximum.reduceat(ranked, first, axis=1)[:, space.state]
            by_state = np.add.reduceat(scores * taken, first, axis=1) / np.add.reduceat(1 * taken, first, axis=1)
            by_state *= np.add.reduceat(errors * estimate.weights, first)
            luck += by_state.sum(0) / total
        else:
            by_state = np.add.reduceat(scores * errors * estimate.weights, first, axis=1)
        replicates.append(np.einsum("rs,s->r", by_state, visits))
    value = estimate.model.following(estimate.policy, luck[space.state]).value if chosen else estimate.value
    return Replicates(value, estimate.value[start] - np.concatenate(replicates))


def percentile_interval(replicates: Floats, delta: float) -> tuple[float, float]:
    """Return the range of all but the share `delta` of the replicates."""
    lower, upper = np.quantile(replicates, [delta / 2, 1 - delta / 2]).tolist()
    return lower, upper


def _visits(estimate: Estimate, start: int) -> Floats:
    """Return, by state, how much the value from `start` rises with a reward that is paid there."""
    model, evidence = estimate.model, estimate.model.evidence
    declared = replace(evidence.declared, starts=np.array([start]), terminal_value=None)
    from_start, going = EmpiricalModel(replace(evidence, declared=declared)), ~declared.terminal
    steps = from_start.following(estimate.policy, penalty=model.reward - going[declared.space.state]).value[start]
    shares = replace(estimate, model=from_start).occupancy() * going
    return shares * (steps / shares.sum() if shares.any() else 0.0)
