"""What the papers' learners assume of a task, and the accuracy that they aim at."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Stop
from anchormdp.learning.methods.task import Task
from anchormdp.learning.methods.tolerance import ValueScale


class KnownRewardTask:
    """A task whose rewards are known. `discount` is 1 for the average criterion, as is `horizon`."""

    def __init__(self, task: Task, method: str, step_tol: float | None = None) -> None:
        """`step_tol`, times the horizon, stands in for the user's `tol` if they gave none."""
        _check_covered(task, method)
        reward = task.sampler.declared.reward
        if reward is None:
            raise ModelError(
                f"The method {method!r} needs known rewards, and this simulator's are random. "
                'Give the simulator reward= or cost=, or use method="auto".'
            )
        self._monitor, self.reward, self.delta = task.monitor, reward, task.delta
        self.discount = 1.0 if task.criterion.discount is None else task.criterion.discount
        self.horizon = 1 / (1 - self.discount or 1)
        self.given_tol = task.limits.tol or (step_tol and step_tol * self.horizon)
        best = np.maximum.reduceat(reward, task.sampler.space.state_ptr[:-1])
        self._range = self.horizon * float(best.min()), self.horizon * float(best.max())  # of the optimal values
        paid = abs(reward[reward != 0])
        scale = ValueScale.of(best, 0 * best, np.ones(len(best)), self.horizon, paid.min() if len(paid) else 1.0)
        self._scale = scale._replace(floor=scale.floor / 10) if self.discount == 1 else scale  # occupancy is unknown

    def tol(self, lower: ArrayLike, upper: ArrayLike) -> float:
        """Return the user's `tol`, or else the default for states with these bounds."""
        return self.given_tol or self._scale.tol(*np.atleast_1d(lower, upper))

    def expected_tol(self) -> float:
        """Return what `tol` will come to, for a method that must size its samples first."""
        least, most = self._range
        if math.isfinite((last := self._monitor.last).gap):
            least, most = np.clip([last.lower + last.gap / 2, last.upper - last.gap / 2], least, most).tolist()
            return self.tol(least, most)
        return self.tol(most, least)


def _check_covered(task: Task, method: str) -> None:
    """Refuse all but the average and the discounted reward, over listed states and steps of equal length."""
    declared, kind = task.sampler.declared, task.criterion.kind
    for present, what in (
        (kind == "total", "a total reward (discount=1)"),
        (kind == "finite", "a horizon"),
        (declared.duration_range is not None, "steps with durations"),
        (declared.terminal_value is not None, "amounts on terminal states"),
        (not declared.listed, "states that are not listed"),
    ):
        if present:
            raise ModelError(f'The method {method!r} cannot learn with {what}. Use method="auto".')


def exact_size(size: float, largest: int) -> int:
    """Return a sample size per pair, rounded up, unless it is past the `largest` whose counts are exact."""
    if not size <= largest:
        raise Stop(
            "precision",
            f"The method asks for {size:.3g} samples of each pair at once, more than can be counted exactly. "
            'Raise tol, or use method="auto".',
        )
    return max(math.ceil(size), 1)
