"""The accuracy that a run aims at."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import UNDERFLOW, Floats, Ints
from anchormdp.core.driver import Answer, Run, Step, Steps, Stop

DIGITS = 1e-6  # of the answer's largest magnitude
NEAR_ZERO = 1e-9  # of the smallest nonzero reward, while the bounds allow an answer of zero
LAST_RESORT = 1e-12  # of the policy's largest reward, where rounding allows no better and the answer may be zero
OVERFLOW = "The values pass the range of floating point. Scale the rewards down."
_RAISE_TOL = "That is all that floating point can prove on this model. Raise tol."
_TOO_STIFF = (
    "That is all that floating point can prove on this model: its runs last 10^13 steps or more, or its "
    "rewards cancel. Raise tol, or merge states that rare events separate."
)


def proven_size(greatest_lower: float, least_upper: float) -> float:
    """A magnitude that some state's value certainly has."""
    return max(greatest_lower, -least_upper, 0.0)


@dataclass(frozen=True)
class Accuracy:
    """The user's `tol`, or else six digits of the answer. Large rewards that go unused loosen nothing."""

    given: float | None
    reward: Floats

    @cached_property
    def _smallest_reward(self) -> float:
        smallest = float(abs(self.reward).min(where=self.reward != 0, initial=np.inf))
        return min(smallest, 1.0)  # it may be a penalty that nothing pays

    def tol(self, size: float, gap: float = np.inf) -> float:
        if self.given is not None:
            return self.given
        return DIGITS * size if size > gap else max(DIGITS * size, NEAR_ZERO * self._smallest_reward)

    def narrowest(self, answers: Iterable[Answer]) -> Steps:
        """The best so far of a few attempts. If the run goes on after the last, rounding has defeated them all."""
        best, upper = None, np.full(1, np.inf)
        for answer in answers:
            upper = np.minimum(upper, answer.upper)  # it bounds the optimum, so it outlives its policy
            step = Step.of(replace(answer, upper=upper), 0.0)
            if best is None or step.gap <= best.gap:
                finite = np.isfinite(answer.lower) | np.isfinite(upper)
                size = proven_size(answer.lower.max(where=finite, initial=0), upper.min(where=finite, initial=0))
                best = step._replace(tol=self.tol(size, step.gap))
            yield best
        raise Stop("precision")

    def or_last_resort(self, steps: Steps, run: Run, used: Callable[[Ints], Floats]) -> Steps:
        """`steps`, with a floor for an answer too near zero for six digits. `used` gives a policy's rewards."""
        try:
            yield from steps
        except Stop as stop:
            if stop.status != "precision":
                raise
            best = run.best
            if self.given is None:
                rewards = abs(used(best.answer().pairs))
                floor = DIGITS * float(rewards.min(where=rewards > 0, initial=rewards.max()))
                if max(best.upper, -best.lower) <= 2 * best.gap:
                    floor = max(floor, LAST_RESORT * float(rewards.max()), UNDERFLOW**0.5)
                run.last = best._replace(tol=floor) if best.gap <= floor else best
            raise Stop(
                "precision", _RAISE_TOL if best.gap < max(best.upper, -best.lower) / 1000 else _TOO_STIFF
            ) from None
