"""A model and a criterion, reduced to rewards to maximise in equal steps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.space import Space
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rewiring import leaving_mass, slow_down
from anchormdp.kernels.rows import Rows, as_rows, empty_rows, signed, trimmed
from anchormdp.model.mdp import MDP


@dataclass(frozen=True)
class Problem:
    """What every method solves. Its values are the user's, times the criterion's sign."""

    rows: Rows
    reward: Floats
    discount: float = 1.0
    leak: float = 0.0  # 1 - discount, kept apart because that subtraction can lose every digit
    uncertainty: Floats | None = None  # a pair's true reward may lie this far below `reward`
    steps_per_time: float = 1.0  # a timed model's bias is the problem's, divided by this
    sign: float = 1.0  # -1 where the user's numbers are costs
    blur: int = 0  # probabilities carry this many roundings beyond those that `Rows` allows

    @property
    def n_states(self) -> int:
        return len(self.rows.state_ptr) - 1


def pose(mdp: MDP, criterion: Criterion, weights: Floats | None = None) -> Problem:
    """The problem with the model's own pairs or, given a policy's `weights`, with one pair per state."""
    _check_time(mdp, criterion)
    reward, error, moving, clock = _one_decision(mdp, criterion)
    discount = 1.0 if criterion.discount is None else criterion.discount
    problem = Problem(mdp.rows, -reward if criterion.minimize else reward, discount, 1 - discount, sign=criterion.sign)
    if error is not None:
        problem = replace(problem, reward=problem.reward + error, uncertainty=2 * error)
    if weights is not None:
        problem, moving, clock = _under_policy(problem, mdp.space, weights, moving, clock)
    return problem if clock is None else _uniformized(problem, moving, clock, discounted=criterion.kind == "discounted")


def _check_time(mdp: MDP, criterion: Criterion) -> None:
    if mdp.duration is None:
        if criterion.discount_rate is not None:
            raise ModelError("discount_rate is for models with durations or rates. This one has steps: use discount=.")
    elif criterion.horizon is not None:
        raise ModelError("horizon counts steps, but this model runs in continuous time. Use discount_rate= instead.")
    elif criterion.discount not in (None, 1):
        raise ModelError(
            f"discount={criterion.discount} is per step, but this model's steps differ in length. Give discount_rate=, "
            "which is -ln(d) for a discount d per unit of time."
        )
    elif mdp.continuous and criterion.sojourn == "fixed":
        raise ModelError("sojourn is 'fixed', but a model built from rates has exponential durations. Leave it out.")
    elif criterion.discount_rate is not None and mdp.averaged:
        raise ModelError(
            "This model's durations differ by next state. Their means give the average and the total, but not a "
            "discounted value. For that, make each wait a state of its own."
        )
    elif criterion.discount_rate is not None and not mdp.continuous and criterion.sojourn is None:
        raise ModelError(
            "A discounted value depends on how durations are distributed, and the model gives only their means. "
            "Say which holds: sojourn='exponential' or sojourn='fixed'."
        )


def _one_decision(mdp: MDP, criterion: Criterion) -> tuple[Floats, Floats | None, Floats | None, Floats | None]:
    """Per pair: what one decision pays, the error in that, the discount over it, and its length on the clock.

    Under discounting that length is the share of value lost to the wait.
    """
    if mdp.duration is None:
        return mdp.reward, None, None, None
    moving, clock, paid_time = None, mdp.duration, mdp.duration
    if (rate := criterion.discount_rate) is not None:
        wait = rate * mdp.duration
        moving, clock = (
            (np.exp(-wait), -np.expm1(-wait)) if criterion.sojourn == "fixed" else (1 / (1 + wait), wait / (1 + wait))
        )
        paid_time = clock / rate
    reward, error = mdp.reward, None
    if mdp.reward_rate is not None:
        accrued = mdp.reward_rate * paid_time
        reward, error = reward + accrued, 8 * EPS * abs(accrued) + EPS * abs(reward) * (accrued != 0)  # they may cancel
    return reward, error, moving, None if criterion.kind == "total" else clock


def _under_policy(
    problem: Problem, space: Space, weights: Floats, moving: Floats | None, clock: Floats | None
) -> tuple[Problem, Floats | None, Floats | None]:
    if np.count_nonzero(weights) == space.n_states:
        pairs = chosen_pairs(space, weights)

        def taken(values: Floats | None) -> Floats | None:
            return None if values is None else values[pairs]

        problem = replace(
            problem,
            rows=take_rows(problem.rows, pairs),
            reward=problem.reward[pairs],
            uncertainty=taken(problem.uncertainty),
        )
        return problem, taken(moving), taken(clock)

    from scipy.sparse import csr_array

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(weights * values, space.state_ptr[:-1])

    _, indptr, indices, data = problem.rows
    share = weights if moving is None else weights * moving
    shape = space.n_states, space.n_pairs
    mixed = csr_array((share, np.arange(space.n_pairs), space.state_ptr), shape=shape) @ csr_array(
        (data, signed(indices), signed(indptr)), shape=shape[::-1]
    )
    mixed.eliminate_zeros()
    mixed.sort_indices()
    mixed.data /= np.repeat(mixed.sum(axis=1), np.diff(mixed.indptr))
    blur = 2 * int(np.diff(space.state_ptr).max()) + int(np.diff(indptr).max()) + 4
    error = blur * EPS * mean(abs(problem.reward))
    uncertainty = 2 * error + (0 if problem.uncertainty is None else 2 * mean(problem.uncertainty))
    rows = as_rows(np.arange(space.n_states + 1), mixed.indptr, mixed.indices, mixed.data)
    problem = replace(problem, rows=rows, reward=mean(problem.reward) + error, uncertainty=uncertainty, blur=blur)
    return problem, None if moving is None else mean(moving), None if clock is None else mean(clock)


def _uniformized(problem: Problem, moving: Floats | None, clock: Floats, *, discounted: bool) -> Problem:
    """Equal steps, short enough for the fastest pair; slower pairs mostly stay put. Values do not change."""
    rows, leaving = problem.rows, np.empty(len(clock))
    leaving_mass(rows, leaving)
    rate = 1 / clock if moving is None else moving / clock
    fastest = float((rate * leaving).max()) * (1 + 2.0**-10) or 1.0
    per_step = 1 / (clock * (fastest + 1)) if discounted else 1 / clock
    slowed = empty_rows(rows.state_ptr, len(rows.data) + len(clock))
    slow_down(rows, rate / fastest, slowed)
    return Problem(
        trimmed(slowed),
        problem.reward * per_step,
        fastest / (fastest + 1) if discounted else 1.0,
        1 / (fastest + 1) if discounted else 0.0,
        None if problem.uncertainty is None else problem.uncertainty * per_step,
        fastest,
        problem.sign,
        2 * problem.blur + 8,
    )
