"""The average reward where gains differ: bound each end component's gain, and let a run stop there for it.

What is left is a problem that ends, whose bounds are bounds on each state's gain.
"""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints, read_only
from anchormdp.kernels.graphs import best_rewards_inside
from anchormdp.model.structure import EndComponents
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient


def gain_bounds(residuals: Problem, choice: Ints, first_states: Ints) -> tuple[Floats, Floats]:
    """Return by component min(T_π h − h), which π earns, and max(Th − h), which no policy that stays can pass.

    `residuals` is the residual problem at h of closed components, which begin at `first_states`. π is `choice`.
    """
    assert residuals.uncertainty is not None
    lower = np.minimum.reduceat(residuals.reward[choice] - residuals.uncertainty[choice], first_states)
    return lower, best_gains(residuals, first_states)


def best_gains(residuals: Problem, first_states: Ints) -> Floats:
    """Return by component max(Th − h). For a negated policy, that is minus a lower bound on its gain."""
    return np.maximum.reduceat(residuals.reward, residuals.rows.state_ptr[first_states].astype(np.int64))


def level_gains(problem: Problem, ends: EndComponents) -> tuple[Floats, Floats, Ints] | None:
    """Return the bounds of `gain_bounds` at h = 0, and the pairs π by state, if they meet. Otherwise return None.

    They do where all states of each end component have the same best reward, as in absorbing states.
    """
    gains, pairs = np.full(ends.size, np.nan), np.zeros(problem.n_states, np.int64)
    model = problem.dynamics.state_ptr, read_only(problem.reward)
    if problem.uncertainty is not None or not best_rewards_inside(*model, ends.of, ends.inside, gains, pairs):
        return None
    error = EPS * (2 * problem.extra_roundings + 10) * abs(gains) + UNDERFLOW * (gains != 0)
    return gains - error, gains + error, pairs


def stopping_problem(quotient: Quotient, gains: Floats) -> Problem:
    """Return the problem in which stopping in a merged component pays its gain, and nothing else pays."""
    reward = np.zeros(len(quotient.source))
    reward[quotient.stops] = gains
    return quotient.problem.paying(reward)


def staying_policy(quotient: Quotient, proposed: Ints, inner: Ints) -> tuple[Ints, Ints]:
    """Return the policy that stays in each merged component that it reaches: in the quotient, and in the model.

    It follows `proposed` until then, and after that `inner`, the pairs that earn the components' lower bounds.
    """
    choice = proposed.copy()
    choice[quotient.groups] = quotient.stops
    pairs = quotient.source.take(choice).take(quotient.label)
    np.copyto(pairs, inner, where=pairs < 0)
    return choice, pairs
