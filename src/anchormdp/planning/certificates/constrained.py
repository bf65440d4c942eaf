"""Limits on measures: weak duality bounds the optimum, and evaluation shows that a policy keeps the limits.

For prices λ ≥ 0, no policy that keeps the limits c ≤ b earns more than max_π (r − λc) + λb. That maximum is an ordinary
optimum, and a policy's measures are ordinary evaluations, so the other certificates prove both. What is left is here.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Flags, Floats
from anchormdp.core.constraints import Limit
from anchormdp.core.criterion import Criterion
from anchormdp.core.solution import Solution
from anchormdp.model.mdp import MDP
from anchormdp.model.measures import weighted
from anchormdp.model.structure import closed_components, reachable, strong_components
from anchormdp.planning.problem import Problem, build_problem
from anchormdp.planning.scales import Range, reward_range, value_range


def lagrangian(mdp: MDP, criterion: Criterion, limits: Sequence[Limit], weights: Floats) -> MDP:
    """Return the model that pays `weights[0]` times the objective, less `weights[1:]` times the limited measures.

    The weights are not negative. The first is 1 or 0, so multiplying by it is exact; the sum carries its own rounding.
    """
    assert mdp.objective is not None and weights[0] in (0, 1) and weights.min() >= 0
    terms = [(name, weights[0] * weight) for name, weight in mdp.objective.items()]
    terms += [(limit.measure, -criterion.sign * limit.sign * w) for limit, w in zip(limits, weights[1:], strict=True)]
    measures = {str(k): mdp.measures[name] for k, (name, _) in enumerate(terms)}  # a name may come twice
    return mdp.paying(weighted(measures, {str(k): float(weight) for k, (_, weight) in enumerate(terms)}))


def dual_bound(relaxed: Solution, limits: Sequence[Limit], weights: Floats, initial: Floats) -> float:
    """Return the most that `weights[0]` times the objective can be under the limits, with costs negated.

    `relaxed` is a solution of the `lagrangian`. With no weight on the objective, a bound below zero proves that no
    policy keeps the limits.
    """
    lower, upper = from_start(initial, relaxed)
    allowed = [weight * limit.sign * limit.amount for limit, weight in zip(limits, weights[1:], strict=True)]
    most = -lower if relaxed.criterion.minimize else upper
    return _sum_above(np.array([most, *allowed])) if weights[1:].any() else most


def from_start(initial: Floats, solution: Solution) -> tuple[float, float]:
    """Return bounds on the mean of the solution's values over the start states, whose weights are `initial`."""
    starts = np.flatnonzero(initial)
    return 0 - _mean_above(initial[starts], -solution.lower[starts]), _mean_above(
        initial[starts], solution.upper[starts]
    )


def with_optimum(evaluated: Solution, bound: float, initial: Floats) -> Solution:
    """Return the solution, widened on its better side until its mean over the starts holds the `dual_bound` too.

    Every state is widened alike, but for those that have ended. So a gain that all states share has one interval.
    """
    sign, starts = evaluated.criterion.sign, np.flatnonzero(initial)
    best = -evaluated.lower if sign < 0 else evaluated.upper
    going = ~evaluated.space.terminal
    share = -_sum_above(-initial[going]) / _sum_above(initial[starts])
    lacking = _sum_above(np.array([bound, _mean_above(initial[starts], -best[starts])]))
    if share > 0 and lacking > 0:
        widened = np.nextafter(best + lacking / share * (1 + 4 * EPS), np.inf) if lacking < math.inf else math.inf
        best = np.where(going & (np.isfinite(best) | (initial > 0)), widened, best)
    return replace(evaluated, lower=0 - best) if sign < 0 else replace(evaluated, upper=best)


def within_reach(mdp: MDP, evaluated: Solution, policy: Floats, initial: Floats) -> Solution:
    """Return the evaluation of `policy`, with the states that it reaches cut to what the amounts it meets there allow.

    This proves a limit that is met exactly, such as a risk of 0, which no interval of some width can.
    """
    criterion = evaluated.criterion
    problem = build_problem(mdp, criterion, policy)
    components = strong_components(problem.rows)
    reached = reachable(problem.rows, initial > 0)
    recurrent = reached & closed_components(problem.rows, components)[components.of]
    if criterion.kind == "total":
        amounts = np.zeros(mdp.n_states) if mdp.terminal_value is None else criterion.sign * mdp.terminal_value
        running = reward_range(_only(problem, reached & (amounts == 0)))
        least = amounts[recurrent].min() if running.least >= 0 else -math.inf
        most = amounts[recurrent].max() if running.most <= 0 else math.inf
    else:
        least, most = value_range(_only(problem, reached if problem.leak else recurrent), total=False)
    allowed = Range(0 - most, 0 - least) if criterion.minimize else Range(least, most)
    known = reached & np.isfinite(evaluated.lower) & np.isfinite(evaluated.upper)
    lower, value, upper = (
        np.where(known, allowed.cut(a), a) for a in (evaluated.lower, evaluated.value, evaluated.upper)
    )
    return replace(evaluated, lower=lower, value=value, upper=upper)


def _only(problem: Problem, states: Flags) -> Problem:
    """Return a policy's problem with the rewards of these states alone, or with one of 0 if there are none."""
    if not states.any():
        return replace(problem, reward=np.zeros(1), uncertainty=None)
    uncertainty = None if problem.uncertainty is None else problem.uncertainty[states]
    return replace(problem, reward=problem.reward[states], uncertainty=uncertainty)


def _mean_above(weights: Floats, values: Floats) -> float:
    """Return a number that is not below the weighted mean. The weights are positive, and need not sum to exactly 1."""
    greatest = float(values.max())
    if len(values) == 1 or greatest == math.inf:
        return greatest
    mean = _sum_above(weights * values) / math.fsum(weights) + UNDERFLOW
    return min(mean + 4 * EPS * abs(mean), greatest) if math.isfinite(mean) else mean


def _sum_above(terms: Floats) -> float:
    """Return a number that is not below the sum of the terms, each of which may have been rounded once."""
    if not np.isfinite(terms).all():
        return math.inf if not terms.max() < math.inf else -math.inf
    return math.fsum(terms) + 3 * EPS * math.fsum(abs(terms)) + UNDERFLOW * bool(terms.any())
