"""The further claims of a solution under limits: its policy keeps them, and no policy that does is much better."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anchormdp.analysis.verification.bounds import Claim, prove, prove_side
from anchormdp.analysis.verification.proofs import Unproved
from anchormdp.core.arrays import Floats
from anchormdp.core.constraints import PricedLimit
from anchormdp.core.policies import Policy
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import weighted

_MEAN_ERROR = 1e-12  # of a mean over the starts, beside the size of its terms


def limit_failures(mdp: MDP, solution: Solution) -> Iterator[tuple[str, bool]]:
    """Yield a sentence for each claim that is not confirmed, and whether rounding alone may be the reason."""
    initial, interval = solution.initial, solution.from_start
    assert initial is not None and interval is not None
    names = {limit.measure for limit in solution.limits}
    if mdp.objective is None or not names <= mdp.measures.keys() & solution.measures.keys():
        yield "The model or the solution lacks a measure that is limited.", False
        return
    if not (initial.min() >= 0 and abs(initial.sum() - 1) < 1e-9):
        yield "The start is not a distribution over the states.", False
        return
    if not _holds_mean(initial, solution, *interval):
        yield "The interval from the start does not follow from those of the start states.", False
    if solution.converged and not solution.gap <= solution.tol:
        yield "The interval from the start is wider than tol.", False
    for limit in solution.limits:
        yield from _measure_failures(mdp, solution, limit, initial)
    sign = int(solution.criterion.sign)
    if sign * (best := interval[sign > 0]) < np.inf:
        yield from _optimum_failures(mdp, solution, sign, best, initial)


def _measure_failures(mdp: MDP, solution: Solution, limit: PricedLimit, initial: Floats) -> Iterator[tuple[str, bool]]:
    measure = replace(solution.measures[limit.measure], criterion=solution.criterion)
    if not (_holds_mean(initial, measure, limit.lower, limit.upper) and limit.kept_by(limit.lower, limit.upper)):
        yield f"The bounds on the measure do not show that the policy keeps {limit}.", False
    try:
        for sign in (1, -1):
            prove_side(mdp.with_objective(limit.measure), measure, sign, Policy.of(mdp, solution), initial)
    except Unproved as failed:
        where = f"In state {mdp.states[failed.state]!r}"
        yield f"{where}, the bounds on {limit.measure!r} do not follow for this policy.", failed.undecided


def _optimum_failures(
    mdp: MDP, solution: Solution, sign: int, best: float, initial: Floats
) -> Iterator[tuple[str, bool]]:
    """Check weak duality: a policy that keeps the limits gains nothing by paying the prices for what it uses."""
    assert mdp.objective is not None
    bound, prices = solution.details.get("lagrangian"), [limit.price for limit in solution.limits]
    if bound is None or bound.shape != initial.shape or not all(0 <= price < np.inf for price in prices):
        yield "The solution lacks the prices and values that bound the optimum.", False
        return
    weights, allowed = dict(mdp.objective), 0.0
    for limit in solution.limits:
        weights[limit.measure] = weights.get(limit.measure, 0.0) - sign * limit.sign * limit.price
        allowed += limit.price * limit.sign * limit.amount
    slack = solution.tol / 4
    if not _mean(initial, sign * bound) + allowed <= sign * best + slack:
        yield "The interval from the start does not reach the bound that the prices give.", False
    # Away from the start a large value may be out by six digits. What that adds at the start is still counted there.
    allowance = np.where((initial > 0) | np.isinf(bound), slack, np.maximum(slack, 1e-6 * abs(bound)))
    claim = Claim(sign, bound, solution.details.get("lagrangian_bias"), allowance)
    try:
        prove(mdp.paying(weighted(mdp.measures, weights)), solution.criterion, claim, None)
    except Unproved as failed:
        where = f"In state {mdp.states[failed.state]!r}"
        yield f"{where}, the bound on the best policy under the limits does not follow.", failed.undecided


def _holds_mean(initial: Floats, solution: Solution, lower: float, upper: float) -> bool:
    """Return whether an interval holds the mean of the solution's intervals over the starts."""
    sizes = [_mean(initial, abs(end)) for end in (solution.lower, solution.upper)]
    least, most = _MEAN_ERROR * np.nan_to_num(sizes, posinf=0)
    return bool(lower <= _mean(initial, solution.lower) + least and _mean(initial, solution.upper) - most <= upper)


def _mean(initial: Floats, values: Floats) -> float:
    return float(initial[initial > 0] @ values[initial > 0])
