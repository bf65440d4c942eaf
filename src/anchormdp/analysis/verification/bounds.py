"""Choosing the proof for a claimed bound, and how far that bound may be out."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from anchormdp.analysis.verification import proofs
from anchormdp.analysis.verification.constraints import Constraints
from anchormdp.core.arrays import Floats, interval_widths
from anchormdp.core.criterion import Criterion
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP


class Claim(NamedTuple):
    """That `sign` times the value is at most `sign` times `bound`, plus the `allowance`."""

    sign: int
    bound: Floats
    bias: Floats | None
    allowance: Floats


def prove_side(mdp: MDP, solution: Solution, sign: int, policy: Policy | None, initial: Floats | None) -> None:
    """Prove the upper bound, or for `sign` -1 the lower, for `policy` or else for all policies.

    Under limits, `tol` speaks only of the states that `initial` starts in.
    """
    allowance = _allowance(solution, solution.tol if initial is None else np.where(initial > 0, solution.tol, np.inf))
    if solution.criterion.horizon is not None:
        proofs.prove_finite(mdp, solution, sign, policy, allowance)
        return
    claim = Claim(sign, solution.upper if sign > 0 else solution.lower, solution.bias, allowance)
    prove(mdp, solution.criterion, claim, None if policy is None else policy.pair_weights())


def prove(mdp: MDP, criterion: Criterion, claim: Claim, weights: Floats | None) -> None:
    """Prove a claim for the stationary policy with these `weights` by pair, or else for all policies."""
    with suppress(proofs.Unproved):  # doubles are several times quicker, and usually enough
        _prove_rows(mdp, criterion, claim, Constraints.of(mdp, criterion, claim.sign, weights, np.float64))
        return
    _prove_rows(mdp, criterion, claim, Constraints.of(mdp, criterion, claim.sign, weights, np.longdouble))


def _prove_rows(mdp: MDP, criterion: Criterion, claim: Claim, choices: Constraints) -> None:
    sign, bound, allowance = claim.sign, claim.sign * claim.bound, claim.allowance
    if criterion.kind == "discounted":
        proofs.prove_discounted(choices, bound, allowance)
    elif criterion.kind == "total":
        endless = criterion.minimize and mdp.must_end  # then a free loop is no end, and costs without limit
        proofs.prove_total(choices, bound, allowance, np.where(endless & ~mdp.space.terminal, sign * np.inf, 0.0))
    else:
        bias = np.zeros(mdp.n_states) if claim.bias is None else sign * claim.bias
        proofs.prove_average(choices, bound, allowance, bias)


def _allowance(solution: Solution, tol: Floats | float) -> Floats:
    """Return by how much each state's bounds may be out: half of `tol` at most.

    One huge value can make `tol` huge, so a state that claims more is held to its own width, or to six digits.
    """
    size = np.where(np.isfinite(solution.value), abs(solution.value), 0.0)
    own = np.maximum(interval_widths(solution.lower, solution.upper), 1e-6 * size)
    return np.minimum(tol / 2, own + 1e-13 * size.max() + 1e-9 * solution.tol)
