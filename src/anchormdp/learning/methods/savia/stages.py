"""Running stages of Algorithm 1 under the driver: bounds at every step, and what a resumed run needs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import EPS, Floats
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.learning.methods.crossing import check_not_crossed
from anchormdp.learning.methods.known_rewards import KnownRewardTask
from anchormdp.learning.methods.savia.forecast import Forecaster
from anchormdp.learning.methods.savia.recursion import RULE, Iterate, Recursion, Stage
from anchormdp.learning.methods.task import Task
from anchormdp.planning.methods.anchored import pair_table

EPSILONS_IN_TOL = RULE + 2  # the residual that the rule allows, and the sampling error on each side


class Stages:
    """With `doubling`, a stage may end the run only if it meets the rule of SAVIA+."""

    def __init__(self, task: Task, premises: KnownRewardTask, q0: ArrayLike, *, naive: bool, doubling: bool) -> None:
        self.task, self.premises, self._doubling = task, premises, doubling
        space = task.sampler.space
        self.recursion = Recursion(
            space=space,
            reward=self.premises.reward,
            discount=self.premises.discount,
            q0=task.criterion.sign * pair_table(q0, space.state_ptr, space.action),
            naive=naive,
            piecewise=task.sampler.costly,
        )
        if span := np.ptp(self.recursion.q0):  # a warm start, such as an earlier run's Q
            task.sampler.keep_apart_from(self.recursion.q0 / span + 0.0)
        self._forecaster = Forecaster(task, self.recursion, doubling=doubling) if task.sampler.costly else None
        self.stage: Stage | None = None
        self.last = self._best = self.recursion.origin()
        if "stage.n" in task.memory:
            self.stage = _recall(task.memory, "stage", Stage)
            self.last, self._best = _recall(task.memory, "last", Iterate), _recall(task.memory, "best", Iterate)

    def epsilon(self) -> float:
        """Return the epsilon at which a stage that meets the rule certifies `tol`."""
        return max(self.premises.expected_tol() / (EPSILONS_IN_TOL * self.premises.horizon), math.ulp(0.0))

    def restore(self) -> None:
        """Tell a resumed run where it stands."""
        if self.stage is not None:
            self.task.monitor.stand_on(self._step(self.stage))

    def run(self, stage: Stage) -> Steps:
        """Yield the steps of `stage` that have not been taken yet."""
        if stage != self.stage:
            self.stage, self.last = stage, self.recursion.origin()
        sample = partial(self._forecaster.sample, stage) if self._forecaster else self.task.sampler.mean
        while self.last.k < stage.n:
            self.last = self.recursion.advance(stage, self.last, sample)
            if self.task.sampler.costly:  # a model's draws cannot be at fault
                self._check_agreement()
            if self._ends_run(stage) or _width(self.last) <= _width(self._best):
                self._best = self.last
            for prefix, record in (("stage", stage), ("last", self.last), ("best", self._best)):
                self.task.memory.update({f"{prefix}.{name}": np.asarray(x) for name, x in record._asdict().items()})
            yield self._step(stage)
            if not self.last.error <= EPSILONS_IN_TOL / 2 * stage.epsilon:
                raise Stop("precision", 'Rounding has outgrown tol. Raise tol, or use method="auto".')

    def _check_agreement(self) -> None:
        """Raise unless the latest interval overlaps the narrowest one, since both hold the optimum."""
        if self._best.k >= 0:
            (lower, upper), (best_lower, best_upper) = self._interval(self.last), self._interval(self._best)
            check_not_crossed(self.task.delta, np.maximum(lower, best_lower), np.minimum(upper, best_upper))

    def _margins(self, iterate: Iterate) -> tuple[float, float]:
        """Return the bounds on the gain, or under a discount on the value less `iterate.h`."""
        horizon = self.premises.horizon
        return (iterate.low - iterate.error) * horizon, (iterate.high + iterate.error) * horizon

    def _interval(self, iterate: Iterate) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds by state."""
        centre = np.zeros_like(iterate.h) if self.recursion.discount == 1 else iterate.h
        below, above = self._margins(iterate)
        return centre + below, centre + above

    def _ends_run(self, stage: Stage) -> bool:
        return self.last.k == stage.n and (not self._doubling or self.last.residual <= RULE * stage.epsilon)

    def _step(self, stage: Stage) -> Step:
        """Return the narrowest bounds so far. All hold together, so choosing among them costs no confidence."""
        best = self._best
        below, above = self._margins(best)
        least, most = (0.0, 0.0) if self.recursion.discount == 1 else (float(best.h.min()), float(best.h.max()))
        lower, upper = least + below, most + above
        gap = above - below + 2 * EPS * max(upper, -lower)
        tol = self.premises.given_tol or self.premises.tol(*self._interval(best))
        return Step(lower, upper, gap, tol, partial(self._answer, stage, best), self._ends_run(stage))

    def _answer(self, stage: Stage, best: Iterate) -> Answer:
        average, sign = self.recursion.discount == 1, self.task.criterion.sign
        lower, upper = self._interval(best)
        return Answer(
            pairs=chosen_pairs(self.recursion.space, best.Q),
            lower=lower,
            upper=upper,
            bias=best.h - best.h[0] if average else None,
            details={
                "Q": sign * best.Q,
                "T": sign * best.T,
                "k": best.k,
                "residual": best.residual,
                "n": stage.n,
                "epsilon": stage.epsilon,
                "stages": stage.number + 1,
            },
        )


def _width(iterate: Iterate) -> float:
    return iterate.residual + 2 * iterate.error


def _recall(memory: Mapping[str, np.ndarray], prefix: str, record: Any) -> Any:
    stored = (memory[f"{prefix}.{name}"] for name in record._fields)
    return record(*(array if array.ndim else array.item() for array in stored))
