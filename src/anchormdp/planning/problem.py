"""A model and a criterion, reduced to rewards to maximise in equal steps."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Flags, Floats, Ints
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.space import Space
from anchormdp.kernels.copying import longest_row
from anchormdp.kernels.operator import Operator
from anchormdp.kernels.row_transforms import leaving_mass, slow_down
from anchormdp.kernels.rows import Rows, as_rows, empty_rows, signed, to_csr, trimmed
from anchormdp.model.dynamics import Dynamics, SparseDynamics
from anchormdp.model.mdp import MDP

_TINY = 5e-324  # the least positive double: more than a product can lose by underflow
_HEADROOM = 2.0**1000  # a factor that keeps products of small probabilities from underflowing
_LONGEST_WAIT = 746  # past this, exp(-wait) is zero


@dataclass(frozen=True)
class Problem:
    """What every method solves. Its values are the user's, times the criterion's sign."""

    dynamics: Dynamics
    reward: Floats
    discount: float = 1.0
    leak: float = 0.0  # 1 - discount, kept apart because that subtraction can lose every digit
    uncertainty: Floats | None = None  # a pair's true reward may lie this far below `reward`
    steps_per_time: float = 1.0  # a timed model's bias is the problem's, divided by this
    sign: float = 1.0  # -1 where the user's numbers are costs
    extra_roundings: int = 0  # probabilities carry this many roundings beyond those that `Rows` allows
    paid_once: Ints | None = None  # under the total, the terminal states whose pair pays its amount and ends the run
    may_end: Flags | None = None  # under the total, by state: where a free loop counts as an end, if not everywhere

    @property
    def n_states(self) -> int:
        return len(self.dynamics.state_ptr) - 1

    @property
    def rows(self) -> Rows:
        """The dynamics as sparse rows, which graph analysis and elimination need."""
        return self.dynamics.to_rows()

    @property
    def terms(self) -> tuple[float, float, float]:
        """The discount, the leak and the extra roundings, as the kernels that enclose residuals take them."""
        return float(self.discount), float(self.leak), float(self.extra_roundings)

    def paying(self, reward: Floats, uncertainty: Floats | None = None) -> Problem:
        """Return the problem with other rewards. It is `replace`, at a fifth of the cost, which small models notice."""
        other = object.__new__(Problem)
        vars(other).update(vars(self), reward=reward, uncertainty=uncertainty)
        return other

    def operator(self, device: str) -> Operator:
        """Return the loops that back up this problem on `device`."""
        if device not in ("cpu", "cuda"):
            raise ModelError(f"device is {device!r}. It must be 'cpu' or 'cuda'.")
        return self.dynamics.operator(self.reward, self.discount, device)


def row_sum_roundings(rows: Rows) -> int:
    """Return the most by which a row's sum can miss 1, in units of `EPS`.

    A stored probability differs from the model's by that share, which dividing by the sum cancels. Once a row is
    mixed with others or given a further entry, nothing cancels it, and `extra_roundings` must count it.
    """
    return int(longest_row(rows.indptr)) + 2


def build_problem(mdp: MDP, criterion: Criterion, weights: Floats | None = None) -> Problem:
    """Return the problem with the model's own pairs or, given a policy's `weights`, with one pair per state.

    Its values include the terminal amounts. Over a horizon they do so if the last step's values include them.
    """
    _check_time(mdp, criterion)
    reward, error, moving, clock = one_decision(mdp, criterion)
    reward = -reward if criterion.minimize else reward
    discount = 1.0 if criterion.discount is None else criterion.discount
    problem = Problem(mdp.dynamics, reward, discount, 1 - discount, sign=criterion.sign)
    if error is not None:
        problem = replace(problem, reward=problem.reward + error, uncertainty=2 * error)
    if weights is not None:
        problem, moving, clock = _under_policy(problem, mdp.space, weights, moving, clock)
    if clock is not None:
        problem = _uniformized(problem, moving, clock, discounted=criterion.kind == "discounted")
        problem = replace(problem, extra_roundings=problem.extra_roundings + _wait_roundings(mdp, criterion))
    if criterion.kind == "total" and criterion.minimize and mdp.must_end:
        problem = replace(problem, may_end=mdp.space.terminal)
    return problem if mdp.terminal_value is None else _with_terminal(problem, criterion, mdp.terminal_value)


def _with_terminal(problem: Problem, criterion: Criterion, amounts: Floats) -> Problem:
    """Return the problem in which each terminal state is worth its amount.

    Under the total its pair pays that once. Otherwise it pays back, at each step, what discounting takes.
    """
    states, reward = np.flatnonzero(amounts), problem.reward.copy()
    pairs = signed(problem.dynamics.state_ptr)[states]
    if criterion.kind == "total":
        reward[pairs] = criterion.sign * amounts[states]
        return replace(problem, reward=reward, paid_once=states)
    if problem.leak == 0:
        return problem
    paid = criterion.sign * problem.leak * amounts[states]
    error = 4 * EPS * abs(paid) + _TINY
    uncertainty = np.zeros(len(reward)) if problem.uncertainty is None else problem.uncertainty.copy()
    reward[pairs], uncertainty[pairs] = paid + error, 2 * error
    return replace(problem, reward=reward, uncertainty=uncertainty)


def _wait_roundings(mdp: MDP, criterion: Criterion) -> int:
    """Return the roundings in exp(-wait), which magnifies the one in `wait` by `wait` itself."""
    if criterion.sojourn != "fixed" or criterion.discount_rate is None or mdp.duration is None:
        return 0
    return math.ceil(min(criterion.discount_rate * float(mdp.duration.max()), _LONGEST_WAIT))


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


def one_decision(mdp: MDP, criterion: Criterion) -> tuple[Floats, Floats | None, Floats | None, Floats | None]:
    """Return by pair: what one decision pays, the error in that, the discount over it, and its length on the clock.

    Under discounting that length is the share of value lost to the wait.
    """
    if mdp.duration is None:
        return mdp.reward, mdp.paid.reward_error, None, None
    moving, clock, paid_time = None, mdp.duration, mdp.duration
    if (rate := criterion.discount_rate) is not None:
        wait = rate * mdp.duration
        if not 1 / _HEADROOM < wait.min() <= wait.max() < _HEADROOM:
            raise ModelError(
                f"discount_rate={rate} times the durations runs from {wait.min():.3g} to {wait.max():.3g}, which "
                "floating point cannot discount by. Check that both are in the same unit of time."
            )
        moving, clock = (
            (np.exp(-wait), -np.expm1(-wait)) if criterion.sojourn == "fixed" else (1 / (1 + wait), wait / (1 + wait))
        )
        paid_time = clock / rate
    reward, error = mdp.reward, None
    if mdp.reward_rate is not None:
        accrued = mdp.reward_rate * paid_time
        reward, error = reward + accrued, 8 * EPS * abs(accrued) + EPS * abs(reward) * (accrued != 0)  # they may cancel
        error += _TINY * (mdp.reward_rate != 0)
    if mdp.paid.reward_error is not None or mdp.paid.rate_error is not None:  # an objective that weighs measures
        own, rate_error = (0.0 if part is None else part for part in (mdp.paid.reward_error, mdp.paid.rate_error))
        weighing = (own + rate_error * paid_time) * (1 + 16 * EPS) + _TINY * (rate_error != 0)
        error = weighing if error is None else error + weighing
    return reward, error, moving, None if criterion.kind == "total" else clock


def _under_policy(
    problem: Problem, space: Space, weights: Floats, moving: Floats | None, clock: Floats | None
) -> tuple[Problem, Floats | None, Floats | None]:
    """Return the problem with one pair per state, and `moving` and `clock` for it, under a policy's `weights`."""
    if np.count_nonzero(weights) == space.n_states:
        pairs = chosen_pairs(space, weights)

        def taken(values: Floats | None) -> Floats | None:
            return None if values is None else values[pairs]

        chain, reward = problem.dynamics.chain(pairs), problem.reward[pairs]
        problem = replace(problem, dynamics=chain, reward=reward, uncertainty=taken(problem.uncertainty))
        return problem, taken(moving), taken(clock)

    from scipy.sparse import csr_array

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(weights * values, space.state_ptr[:-1])

    share = np.maximum(_HEADROOM * weights * (1.0 if moving is None else moving), weights > 0)  # no move is lost
    choosing = csr_array((share, np.arange(space.n_pairs), space.state_ptr), shape=(space.n_states, space.n_pairs))
    mixed = choosing @ to_csr(problem.rows)
    mixed.eliminate_zeros()
    mixed.sort_indices()
    mixed.data = np.maximum(mixed.data / np.repeat(mixed.sum(axis=1), np.diff(mixed.indptr)), _TINY)
    summing = 2 * int(np.diff(space.state_ptr).max()) + 4
    roundings = summing + 2 * row_sum_roundings(problem.rows)  # once in an entry, and once in the sum that divides it
    paying = np.logical_or.reduceat((weights > 0) & (problem.reward != 0), space.state_ptr[:-1])
    error = summing * (EPS * mean(abs(problem.reward)) + _TINY * paying)
    uncertainty = 2 * error + (0 if problem.uncertainty is None else 2 * mean(problem.uncertainty))
    chain = SparseDynamics(as_rows(np.arange(space.n_states + 1), mixed.indptr, mixed.indices, mixed.data))
    reward = mean(problem.reward) + error
    problem = replace(problem, dynamics=chain, reward=reward, uncertainty=uncertainty, extra_roundings=roundings)
    return problem, None if moving is None else mean(moving), None if clock is None else mean(clock)


def _uniformized(problem: Problem, moving: Floats | None, clock: Floats, *, discounted: bool) -> Problem:
    """Return the uniformized problem: equal steps, short enough for the fastest pair. Values do not change."""
    rows, leaving = problem.rows, np.empty(len(clock))
    leaving_mass(rows, leaving)
    rate = 1 / clock if moving is None else moving / clock
    fastest = float((rate * leaving).max()) * (1 + 2.0**-10) or 1.0
    per_step = 1 / (clock * (fastest + 1)) if discounted else 1 / clock
    slowed = empty_rows(rows.state_ptr, len(rows.data) + len(clock))
    slow_down(rows, rate / fastest, slowed)
    reward = problem.reward * per_step
    uncertainty = None if problem.uncertainty is None else problem.uncertainty * per_step
    paid = problem.reward != 0 if problem.uncertainty is None else (problem.reward != 0) | (problem.uncertainty != 0)
    if (lost := _TINY * (paid & (abs(reward) < UNDERFLOW))).any():  # these products may have underflowed
        reward, uncertainty = reward + lost, 3 * lost + (0.0 if uncertainty is None else uncertainty)
    return Problem(
        SparseDynamics(trimmed(slowed)),
        reward,
        fastest / (fastest + 1) if discounted else 1.0,
        1 / (fastest + 1) if discounted else 0.0,
        uncertainty,
        fastest,
        problem.sign,
        2 * problem.extra_roundings + 2 * row_sum_roundings(rows) + 8,  # the sum of the old row, and that of the new
    )
