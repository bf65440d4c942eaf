"""The Bellman operator, with residuals that allow for rounding."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, read_only
from anchormdp.kernels import residuals
from anchormdp.kernels.operator import Operator, Vector
from anchormdp.kernels.rows import Rows
from anchormdp.kernels.threads import parallel_map, split
from anchormdp.planning.problem import Problem

_Result = TypeVar("_Result")
_Size = TypeVar("_Size", float, Floats)


class Backup(NamedTuple):
    """One application of the Bellman operator T, as `Bellman.backup` returns it.

    Attributes
    ----------
    vector : array
        The vector v.
    improved : array
        Tv, to within `rounding`.
    pairs : array of int
        The greedy policy π, as a pair number for each state.
    low, high : float
        At most min(T_π v − v), and at least max(Tv − v), in exact arithmetic.
    rounding : float
        The most by which an entry of `improved` can be wrong.
    size : float
        The largest magnitude in v.

    Examples
    --------
    >>> import anchormdp as am
    >>> class Peek:
    ...     name = "peek"
    ...     def iterate(self, bellman, start):
    ...         yield (backup := bellman.backup(start))
    ...         print(backup.improved, backup.pairs, round(backup.span, 9))
    >>> swap = am.MDP.from_pairs([0, 1], [[0, 1], [1, 0]], [1, 3])
    >>> _ = am.solve(swap, discount=0.5, method=Peek())
    [1. 3.] [0 1] 2.0
    """

    vector: Vector
    improved: Vector
    pairs: Vector
    low: float
    high: float
    rounding: float
    size: float

    @property
    def span(self) -> float:
        """The distance from `low` to `high`."""
        return self.high - self.low

    @property
    def middle(self) -> float:
        """The midpoint of `low` and `high`."""
        return (self.low + self.high) / 2


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Bellman:
    """The Bellman operator T of a problem, which `solve` hands to a planner. It is immutable.

    Rewards are maximised: costs arrive negated, and a timed model as an equivalent one with equal steps.

    Parameters
    ----------
    problem : Problem
        The dynamics, the rewards and the discount.
    operator : Operator, optional
        The device's loops for that problem. By default they run on the CPU.
    origin : ndarray, optional
        The vector that was folded into the rewards. The operator's vectors are corrections to it.
    origin_error : ndarray or float
        The most that rounding has moved each entry of `origin`.
    origin_size : float
        A bound on the magnitudes in `origin`.

    Attributes
    ----------
    discount : float
        The discount γ, which is 1 for the average criterion.
    leak : float
        1 − γ, without the rounding of that subtraction.
    n_states : int
        The length of a vector.

    Examples
    --------
    >>> import anchormdp as am
    >>> class Peek:
    ...     name = "peek"
    ...     def iterate(self, bellman, start):
    ...         print(bellman.discount, bellman.pair_values(start + 4))
    ...         yield start
    >>> swap = am.MDP.from_pairs([0, 1], [[0, 1], [1, 0]], [1, 3])
    >>> _ = am.solve(swap, discount=0.5, method=Peek())
    0.5 [3. 5.]
    """

    problem: Problem
    operator: Operator
    origin: Floats | None
    origin_error: Floats | float
    origin_size: float
    discount: float
    leak: float
    n_states: int
    _uncertainty: Vector | None  # the problem's, on the device

    def __init__(
        self,
        problem: Problem,
        operator: Operator | None = None,
        origin: Floats | None = None,
        origin_error: Floats | float = 0.0,
        origin_size: float = 0.0,
    ) -> None:
        operator = operator or problem.operator("cpu")
        uncertainty = None if problem.uncertainty is None else operator.upload(problem.uncertainty)
        vars(self).update(problem=problem, operator=operator, _uncertainty=uncertainty)
        vars(self).update(origin=origin, origin_error=origin_error, origin_size=origin_size)
        vars(self).update(discount=problem.discount, leak=problem.leak, n_states=problem.n_states)

    @property
    def rows(self) -> Rows:
        """The probabilities, as compressed sparse rows grouped by state."""
        return self.problem.rows

    @property
    def reward(self) -> Floats:
        """The reward of each state-action pair."""
        return self.problem.reward

    @property
    def xp(self) -> ModuleType:
        """NumPy, or CuPy when vectors live on a GPU."""
        return self.operator.xp

    def backup(self, vector: Vector) -> Backup:
        """Apply T to a vector.

        Parameters
        ----------
        vector : array
            An entry for each state.

        Returns
        -------
        Backup
            Tv, the greedy policy, and bounds on Tv − v.
        """
        vector = self.operator.upload(vector).astype(float, copy=False)
        if vector.shape != (self.n_states,):
            raise ValueError(f"A planner's vector must have shape ({self.n_states},), not {vector.shape}.")
        zero = not (vector[-1] or vector.any())  # the usual start, whose backup need not read the dynamics
        improved, pairs, low, high, size = self.operator.backup(None if zero else vector)
        # A pair's error is a multiple of |its value| + size. Value plus error rises with the value, so only the
        # best pair's error counts, and a huge penalty on an unused action does not enter.
        rounding = backup_rounding(self, size + max(abs(low), abs(high)))
        if self._uncertainty is not None:
            rounding += float(self._uncertainty[pairs].max()) * (1 + 8 * EPS)
        return Backup(vector, improved, pairs, low - rounding, high + rounding, rounding, size)

    def pair_values(self, vector: Vector) -> Floats:
        """Return Q: each pair's reward plus the discounted expectation of a vector.

        Parameters
        ----------
        vector : array
            An entry for each state.

        Returns
        -------
        ndarray
            An entry for each pair, on the CPU.
        """
        return self.reward + self.discount * self.problem.dynamics.expectations(self.operator.download(vector))

    def pulse(self) -> None:
        """Let the run that lent this operator report progress and hear `max_seconds`. Call it in a long iteration."""


def backup_rounding(bellman: Bellman, magnitude: _Size) -> _Size:
    """Return the most that rounding moves a backup, given the largest |entry| of its vector plus that of Tv − v."""
    precision = EPS * (4 * (bellman.operator.longest_row + bellman.problem.extra_roundings) + 16)
    return precision * magnitude + UNDERFLOW * (magnitude != 0)


def rebased(bellman: Bellman, vector: Vector, widest: float) -> Bellman:
    """Return the operator for corrections to `vector`, whose rewards are the residuals there, enclosed to `widest`.

    A vector too large for its last digits to show in a residual gets a second set of digits this way.
    """
    base = bellman.operator.download(vector)
    problem = residual_problem(bellman.problem, base, widest=widest)
    origin = base if bellman.origin is None else bellman.origin + base
    error = 0.0 if bellman.origin is None else bellman.origin_error + EPS * abs(origin)
    size = bellman.origin_size + float(abs(base).max())
    return Bellman(problem, bellman.operator.with_reward(problem.reward), origin, error, size)


def residual_problem(problem: Problem, vector: Floats, *, widest: float | None = None) -> Problem:
    """Return the problem whose rewards are the residuals at `vector`, rounded up. Its values are less by `vector`.

    Twice the precision is spent on a residual that would otherwise be uncertain by `widest` or more.
    """
    most, width = np.empty(len(problem.reward)), np.empty(len(problem.reward))
    over_residuals(residuals.enclose, problem, vector, widest, most, width)
    if problem.uncertainty is not None:
        width += problem.uncertainty * (1 + 8 * EPS)
    return problem.paying(most, width)


def over_residuals(kernel: Callable[..., _Result], problem: Problem, vector: Floats, *rest: object) -> list[_Result]:
    """Return what a kernel of `kernels/residuals.py` makes of each piece of the problem, at `vector`."""
    rows = problem.rows
    model = rows, read_only(problem.reward), problem.terms
    return parallel_map(split(rows.indptr, rows.state_ptr), kernel, *model, read_only(vector), *rest)
