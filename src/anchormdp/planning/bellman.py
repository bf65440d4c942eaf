"""The Bellman operator, with residuals that allow for rounding."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels import residuals
from anchormdp.kernels.operator import CpuOperator, Operator, Vector
from anchormdp.kernels.rows import Rows, signed
from anchormdp.kernels.threads import parallel_map, split
from anchormdp.planning.problem import Problem


class Backup(NamedTuple):
    """One application of the Bellman operator T. Only `Bellman.backup` makes one."""

    vector: Vector  # v
    improved: Vector  # Tv, to within `rounding`
    pairs: Vector  # the greedy policy π, as a pair number per state
    low: float  # at most min(T_π v - v), in exact arithmetic
    high: float  # at least max(Tv - v)
    rounding: float
    size: float  # max |v|

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


class Bellman:
    """What a planner is handed. Rewards are maximised, and `discount` is 1 for the average criterion."""

    def __init__(self, problem: Problem, operator: Operator | None = None) -> None:
        self.problem = problem
        self.operator = operator or CpuOperator(problem.rows, problem.reward, problem.discount)
        self.discount, self.leak, self.n_states = problem.discount, problem.leak, problem.n_states
        self.origin: Floats | None = None  # after `rebased`, vectors are corrections to this one
        self.origin_error: Floats | float = 0.0  # the most that rounding has moved each entry of `origin`
        self.origin_size = 0.0  # no entry of `origin` is larger
        self.goal = 0.0  # the span of residuals that would meet `tol`, once the run knows it
        self.remark = ""  # what the planner chose, and why
        self.may_renumber = False  # whether the planner may raise `Shuffled`, to go on with a copy of the model
        self.pulse: Callable[[], None] = lambda: None  # for a long iteration to call, so that limits are heard
        self.seconds_left: Callable[[], float] = lambda: np.inf  # for one that cannot
        self._fresh = True  # the first vector is usually zero, whose backup need not read the rows
        self._uncertainty = None if problem.uncertainty is None else self.operator.upload(problem.uncertainty)
        self._precision = EPS * (4 * (self.operator.longest_row + problem.blur) + 16)

    @property
    def rows(self) -> Rows:
        return self.problem.rows

    @property
    def reward(self) -> Floats:
        return self.problem.reward

    @property
    def xp(self) -> ModuleType:
        """NumPy, or CuPy when vectors live on a GPU."""
        return self.operator.xp

    def backup(self, vector: Vector) -> Backup:
        """Apply T to a vector with an entry per state."""
        vector = self.operator.upload(vector).astype(float, copy=False)
        if vector.shape != (self.n_states,):
            raise ValueError(f"A planner's vector must have shape ({self.n_states},), not {vector.shape}.")
        zero = self._fresh and not vector.any()
        self._fresh = False
        improved, pairs, low, high, size = self.operator.backup(None if zero else vector)
        # A pair's error is a multiple of |its value| + size. Value plus error rises with the value, so only the
        # best pair's error counts, and a huge penalty on an unused action does not enter.
        magnitude = size + max(abs(low), abs(high))
        rounding = self._precision * magnitude + (UNDERFLOW if magnitude else 0.0)
        if self._uncertainty is not None:
            rounding += float(self._uncertainty[pairs].max()) * (1 + 8 * EPS)
        return Backup(vector, improved, pairs, low - rounding, high + rounding, rounding, size)

    def pair_values(self, vector: Vector) -> Floats:
        """Q: each pair's reward plus the discounted expectation of `vector`, on the CPU."""
        from scipy.sparse import csr_array

        _, indptr, indices, data = self.rows
        matrix = csr_array((data, signed(indices), signed(indptr)), shape=(len(self.reward), self.n_states))
        return self.reward + self.discount * (matrix @ self.operator.download(vector))

    def rebased(self, vector: Vector) -> Bellman:
        """The operator for corrections to `vector`: its rewards are the residuals there.

        A vector too large for its last digits to show in a residual gets a second set of digits this way.
        """
        base = self.operator.download(vector)
        problem = residual_problem(self.problem, base, widest=self.goal / 16)
        other = Bellman(problem, self.operator.with_reward(problem.reward))
        other.origin = base if self.origin is None else self.origin + base
        other.origin_error = 0.0 if self.origin is None else self.origin_error + EPS * abs(other.origin)
        other.origin_size = self.origin_size + float(abs(base).max())
        return self._hand_over(other)

    def copy(self) -> Bellman:
        """Return an equal operator that shares no array with this one."""
        problem = deepcopy(self.problem)
        other = on_device(problem, "cpu" if isinstance(self.operator, CpuOperator) else "cuda")
        other.origin, other.origin_size = deepcopy(self.origin), self.origin_size
        return self._hand_over(other)

    def _hand_over(self, other: Bellman) -> Bellman:
        """Return `other`, with this one's ties to the run."""
        other.goal, other.remark = self.goal, self.remark
        other.pulse, other.seconds_left = self.pulse, self.seconds_left
        return other


def on_device(problem: Problem, device: str) -> Bellman:
    if device == "cuda":
        from anchormdp.kernels.cuda import CudaOperator

        return Bellman(problem, CudaOperator(problem.rows, problem.reward, problem.discount))
    if device != "cpu":
        raise ModelError(f"device is {device!r}. It must be 'cpu' or 'cuda'.")
    return Bellman(problem)


def residual_problem(problem: Problem, vector: Floats, *, widest: float | None = None) -> Problem:
    """The problem whose rewards are the residuals at `vector`, rounded up. Its values are less by `vector`.

    Twice the precision is spent on a residual that would otherwise be uncertain by `widest` or more.
    """
    rows, most, width = problem.rows, np.empty(len(problem.reward)), np.empty(len(problem.reward))
    terms = float(problem.discount), float(problem.leak), float(problem.blur)
    model = rows, read_only(problem.reward), terms
    parallel_map(split(rows.indptr, rows.state_ptr), residuals.enclose, *model, read_only(vector), widest, most, width)
    if problem.uncertainty is not None:
        width += problem.uncertainty * (1 + 8 * EPS)
    return replace(problem, reward=most, uncertainty=width)
