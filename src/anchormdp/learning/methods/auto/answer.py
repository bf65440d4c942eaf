"""The estimates and per-state columns that go with the bounds. The guarantee does not cover them."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.steps import Answer
from anchormdp.learning.certificate.bellman import Side, one_hot
from anchormdp.learning.certificate.evidence import Evidence
from anchormdp.learning.methods.auto.moves import horizon_discount, policy_edges
from anchormdp.linalg.chain import Chain

_DOUBT = 3  # times tol. Where a state is visited often, sampling leaves near ties in doubt by about one tol


def answer(evidence: Evidence, pairs: Ints, lower: Floats, upper: Floats, tol: float) -> Answer:
    """The policy's value, bias and occupancy in the model that the counts make."""
    (optimist, pessimist), question = evidence.sides(), evidence.questions[1]
    space, discount, first = question.space, question.discount, question.space.state_ptr[:-1]
    policy = one_hot(space, pairs) if question.policy is None else question.policy
    chain = Chain(space.n_states, horizon_discount(optimist), policy_edges(optimist, policy, evidence.tally.frequency))
    vector, residual = np.zeros(space.n_states), np.add.reduceat(policy * evidence.tally.reward, first)
    for _ in range(2):  # the second solve refines the first
        vector = vector + chain.values(residual)
        vector -= vector[0]
        residual = np.add.reduceat(policy * optimist.estimate(vector), first) - vector
    occupancy = chain.occupancy(np.full(space.n_states, 1 / space.n_states))
    gain = (occupancy * residual).sum()
    columns: dict[str, np.ndarray] = {
        "samples": np.add.reduceat(evidence.tally.sizes, first).astype(np.int64),
        "occupancy": occupancy,
    }
    if evidence.questions[0].policy is None:
        columns["supported"] = _supported(optimist, pessimist, pairs, vector, tol)
    return Answer(
        pairs=pairs,
        lower=lower,
        upper=upper,
        value=np.full(space.n_states, gain) if discount == 1 else vector + residual + gain * discount / (1 - discount),
        bias=vector if discount == 1 else None,
        columns=columns,
        details={} if np.count_nonzero(policy) == len(pairs) else {"pair_probabilities": policy},
    )


def _supported(optimist: Side, pessimist: Side, pairs: Ints, vector: Floats, tol: float) -> Flags:
    """Whether no other action, at its upper bound, beats the chosen one at its lower bound by much."""
    rivals = optimist.pair_bounds(vector)[0].bound
    rivals[pairs] = -np.inf
    least = -pessimist.pair_bounds(-vector)[0].bound[pairs]
    return least + _DOUBT * tol >= np.maximum.reduceat(rivals, optimist.question.space.state_ptr[:-1])
