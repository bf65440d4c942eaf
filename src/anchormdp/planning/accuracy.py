"""The accuracy that each state is owed, and the steps that are judged by it. docs/bounds.md states the rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Floats, Ints, interval_widths
from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.planning.scales import UNLIMITED, Range, constant_free_scale, typical_size

DIGITS = 1e-6  # of a state's value
NEAR_ZERO = 1e-9  # of the smallest nonzero reward
FINEST = 64 * EPS  # of a state's value, however little of it the policy can affect
LAST_RESORT = 1e-12  # of the largest value or reward, once every proof has been tried
SMALLEST_SCALE = 1e-290  # of rewards whose values stand clear of the allowance for underflow
OVERFLOW = "The values pass the range of floating point. Scale the rewards down."


def proven_size(greatest_lower: float, least_upper: float) -> float:
    """Return a magnitude that some state's value certainly has."""
    return max(greatest_lower, -least_upper, 0.0)


def check_overflow(greatest_lower: float, least_upper: float) -> None:
    """End the run if some bound is no number, or has overflowed to the side on which it would be false."""
    if not (greatest_lower < math.inf and least_upper > -math.inf):
        raise Stop("diverged", OVERFLOW)


@dataclass(frozen=True)
class Accuracy:
    """The user's `tol`, or else six digits of each state's own value."""

    given: float | None
    reward: Floats
    weight: float = 0.0  # what 1 more in every reward adds to a value; 0 where that depends on the policy
    limits: Range = UNLIMITED  # no value lies outside them

    def tol(self, values: Floats) -> Floats:
        """Return the widest interval that will do for each state, given estimates of the values."""
        if self.given is not None:
            return np.full(values.shape, self.given, float)
        sizes = abs(values)
        return self._owed(sizes, self._floor(float(sizes.max())))

    def shared_tol(self, least: float, greatest: float, gap: float) -> float:
        """Return the `tol` for intervals of one width, given the least and the greatest proven size of a value."""
        if self.given is not None:
            return self.given
        floor = self._floor(greatest if greatest > gap else 0.0)
        return max(DIGITS * min(least, self._cap), FINEST * least, floor)

    def step(self, answer: Answer) -> Step:
        """Return the step for `answer`, cut to the limits. Its gap is within its `tol` if every state's is."""
        check_overflow(float(answer.lower.max()), float(answer.upper.min()))
        answer = replace(answer, lower=self.limits.cut(answer.lower), upper=self.limits.cut(answer.upper))
        if self.given is not None:
            return Step.of(answer, self.given)
        sizes, largest = _proven_sizes(answer)
        return _judged(answer, self._owed(sizes, self._floor(largest)))

    def narrowest(self, answers: Iterable[Answer]) -> Steps:
        """Yield a step for each of a few attempts. If the run goes on after the last, rounding has defeated them."""
        upper: Floats | None = None
        for answer in answers:
            if upper is not None:  # it bounds the optimum, so it outlives its policy
                answer = replace(answer, upper=np.minimum(upper, answer.upper))
            step, upper = self.step(answer), answer.upper
            yield step if step.gap <= step.tol else self.within_rounding(step) or step
        raise Stop("precision")

    def within_rounding(self, step: Step) -> Step | None:
        """Return `step` as converged if rounding has cost it only the last digits of values that are near zero."""
        if self.given is not None or not math.isfinite(step.gap):
            return None
        answer = step.answer()
        sizes, largest = _proven_sizes(answer)
        floor = max(DIGITS * self._smallest_reward, NEAR_ZERO * min(typical_size(self.reward), 1.0))
        floor = max(min(floor, DIGITS * largest), self._floor(largest))
        eased = _judged(answer, np.maximum(self._owed(sizes, floor), LAST_RESORT * sizes))
        return eased if eased.gap <= eased.tol else None

    def last_resort(self, step: Step, rewards_of: Callable[[Ints], Floats]) -> Step | None:
        """Return `step` as converged if it meets the loosest rule. `rewards_of` gives the rewards of a policy."""
        if self.given is not None or not math.isfinite(step.gap):
            return None
        answer = step.answer()
        eased = _judged(answer, _last_resort(answer, abs(rewards_of(answer.pairs))))
        return eased._replace(method=step.method) if eased.converged else None

    def _owed(self, sizes: Floats, floor: float) -> Floats:
        return np.maximum(np.maximum(DIGITS * np.minimum(sizes, self._cap), FINEST * sizes), floor)

    def _floor(self, largest: float) -> float:
        """Return what a value near zero is owed. `largest` is the greatest size of any value, or 0 if unknown."""
        return max(min(NEAR_ZERO * self._smallest_reward, DIGITS * largest or math.inf), 1000 * UNDERFLOW)

    @cached_property
    def _smallest_reward(self) -> float:
        smallest = float(abs(self.reward).min(where=self.reward != 0, initial=np.inf))
        if smallest < SMALLEST_SCALE and (largest := abs(self.reward).max()) < SMALLEST_SCALE:
            raise ModelError(
                f"The largest reward or cost is {largest:.3g}. Below {SMALLEST_SCALE:g}, floating point cannot prove "
                "six digits. Scale the rewards up."
            )
        return min(smallest, 1.0)  # it may be a penalty that nothing pays

    @cached_property
    def _cap(self) -> float:
        """The size of a value, less the constant that the rewards share."""
        return self.weight * constant_free_scale(self.reward) if self.weight else math.inf


def _proven_sizes(answer: Answer) -> tuple[Floats, float]:
    """Return a magnitude that each finite value certainly has, and the largest that is known to within half."""
    sizes = np.maximum(np.maximum(answer.lower, -answer.upper), 0.0)
    sizes[sizes == np.inf] = 0.0
    return sizes, float(sizes.max(where=sizes > interval_widths(answer.lower, answer.upper), initial=0.0))


def _judged(answer: Answer, owed: Floats) -> Step:
    """Return the step whose `tol` is the gap at which all intervals, shrunk alike, would be as narrow as `owed`."""
    step, widths = Step.of(answer, 0.0), interval_widths(answer.lower, answer.upper)
    if not 0 < step.gap < math.inf:
        return step._replace(tol=float(owed.min()))
    return step._replace(tol=step.gap / float((widths / owed).max()))


def _last_resort(answer: Answer, rewards: Floats) -> Floats:
    """Return the loosest intervals that count as converged. `rewards` are the sizes of those that the policy gets."""
    sizes, largest = _proven_sizes(answer)
    floor = DIGITS * float(rewards.min(where=rewards > 0, initial=rewards.max()))
    if largest:  # values cancel in some states
        floor = max(floor, min(LAST_RESORT * largest, typical_size(rewards) / 1000))
    else:  # every value may be zero
        floor = max(floor, LAST_RESORT * float(rewards.max()), UNDERFLOW**0.5 * (not rewards.any()))
    return np.maximum(DIGITS * sizes, max(floor, 1000 * UNDERFLOW))
