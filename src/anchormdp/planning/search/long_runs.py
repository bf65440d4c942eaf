"""Policy iteration with as many digits as a problem needs, for runs of 10^15 steps and far more.

Over so long a run, one step's reward is less than the last digit of a value. Elimination without subtraction still
solves a policy's equations to nearly all digits. So each solution is folded into the rewards, and what is left is
solved for again: iterative refinement, which gains about 13 digits a round.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import Rows
from anchormdp.kernels.threads import Pulse
from anchormdp.linalg.exact import ExactSolver
from anchormdp.model.structure import Components, closed_components, distances_to, steer, strong_components
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.certificates.shortest_path import Candidate, candidate
from anchormdp.planning.problem import Problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.ordering import along, narrow_order

_KEPT_BITS = 44  # of a solution's 53


def refine(
    problem: Problem, components: Components, pairs: Ints, slack_at: Callable[[Floats], Floats], pulse: Pulse
) -> tuple[Candidate, Ints] | None:
    """Return a candidate that holds, and a policy that nearly attains it. Return None where that costs too much.

    The search starts from the policy `pairs`. Every step earns a bonus, which leaves room for rounding in TU ≤ U and
    adds up to a small share of the slack.
    """
    rows, nothing = problem.rows, np.zeros(problem.n_states)
    current = fresh = candidate(problem, components, nothing + np.inf, nothing == 0, nothing)
    if not fresh.ends:
        return None
    order, pairs, bonus = narrow_order(rows), made_to_end(rows, pairs), np.inf
    solver = ExactSolver(tuning.REFINING_WORK, pulse)
    for _ in range(tuning.REFINED_POLICIES):
        chain = take_rows(rows, pairs)
        parts = strong_components(chain)
        if closed_components(chain, parts)[1:].any():  # the bonus outweighed what a loop loses
            pairs, bonus = made_to_end(rows, pairs), bonus / 1e6
            continue
        if not solver.factor(chain, along(order, parts)):
            return None
        value, steps = solver.solve(problem.reward[pairs]), solver.solve(np.r_[0.0, np.ones(len(pairs) - 1)])
        bonus = min(bonus, tuning.REFINED_SHARE * float((slack_at(value)[1:] / steps[1:]).min()))
        if abs(value - current.correction).max() > 1e-6 * abs(value).max():  # shed the rounding of a poor policy
            current = fresh
        if (evaluated := _evaluated(current, pairs, solver, bonus, pulse)) is None:
            return None
        current, best = evaluated, Bellman(evaluated.residuals).backup(nothing)
        if current.holds():
            return current, pairs
        pairs = np.where(best.improved > -bonus / 2, best.pairs, pairs)
    return None


def made_to_end(rows: Rows, pairs: Ints, ends: Flags | None = None) -> Ints:
    """Return the policy `pairs`, with the states that never reach `ends`, or state 0, sent toward those that do."""
    ending = distances_to(take_rows(rows, pairs), np.arange(len(pairs)) == 0 if ends is None else ends) >= 0
    return steer(rows, ending, np.ones(len(rows.indptr) - 1, bool), pairs)


def without_noise(solution: Floats) -> Floats:
    """Return `solution` without its last bits. Where runs linger it is then exactly level, and adds no rounding."""
    fraction, exponent = np.frexp(solution)
    return np.ldexp(np.rint(np.ldexp(fraction, _KEPT_BITS)), exponent - _KEPT_BITS)


def _evaluated(current: Candidate, pairs: Ints, solver: ExactSolver, bonus: float, pulse: Pulse) -> Candidate | None:
    """Return the candidate whose residuals under the policy are all near `-bonus`, or None if the digits run out."""
    bonuses = np.r_[0.0, np.full(len(pairs) - 1, bonus)]
    for _ in range(tuning.REFINEMENTS):
        pulse()
        left = current.residuals.reward[pairs]
        if abs(left + bonuses).max() <= bonus / 4:
            return current
        current = current.moved(without_noise(solver.solve(left, bonuses)))
    return None
