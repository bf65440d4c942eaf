"""Theorem 1, and the reduction of the average criterion to the discounted one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from anchormdp.core.arrays import EPS, Floats


def reward_unit(reward: Floats) -> float:
    """The theorem is about rewards in [0, 1]. Others are shifted, which changes nothing, and measured in this unit."""
    return 1.0 if reward.min() >= 0 and reward.max() <= 1 else float(np.ptp(reward)) or 1.0


def perturbation_level(leak: float, epsilon: float, eta: float) -> float:
    """ξ, given 1 − γ."""
    return leak * epsilon * eta / 4


@dataclass(frozen=True, kw_only=True)
class Theorem:
    """What Theorem 1 asks and promises. `span` and `tol` are in the user's units, and the rest in `unit`s."""

    n_states: int
    n_pairs: int
    unit: float
    span: float
    eta: float
    delta: float
    tol: float
    given_discount: float  # 1 for the average criterion
    one_gain: bool  # False where the best gain is known to differ between states

    @property
    def H(self) -> float:
        """The proof counts H steps, so it is at least 1."""
        return max(self.span / self.unit, 1.0)

    @property
    def _reduction_span(self) -> float:
        """H as the reduction takes it, in the user's units: any bound will do, and this one keeps γ positive."""
        return max(self.span, min(self.tol, self.unit))

    @property
    def leak(self) -> float:
        """1 − γ. The reduction loses (1 − γ)(2H + ε) of gain, and keeps ε below H."""
        if self.given_discount < 1:
            return 1 - self.given_discount
        return max(min(self.tol, self.unit) / (3 * self._reduction_span), EPS)

    @property
    def largest_epsilon(self) -> float:
        return (1 - self.eta) / (1 / 5 + (2 - self.eta) * math.sqrt(self.n_states / (500 * self.H)))

    @property
    def epsilon(self) -> float:
        """The accuracy asked of the discounted problem."""
        if self.given_discount < 1:
            return self.tol / self.unit
        return min(self._reduction_span / self.unit, self.largest_epsilon)

    @property
    def samples(self) -> float:
        """Of each pair."""
        beta = 2 * math.log(2 * self.n_pairs * (1 - math.log(self.leak)) / self.delta)
        root = 1 / self.leak / self.epsilon / self.eta**2
        return 500 * self.H * beta * root * root

    @property
    def perturbation(self) -> float:
        """ξ, in the user's units."""
        return self.unit * perturbation_level(self.leak, self.epsilon, self.eta)

    def accuracy(self, samples: int) -> float:
        """Return the least ε that the theorem gives for this many samples of each pair."""
        return self.epsilon * max(math.sqrt(self.samples / samples), 1.0)

    def bound(self, samples: int, solver_error: float) -> dict[str, Any]:
        """Return the most that the policy can lose, in the user's units, and its parts."""
        worth = self.leak if self.given_discount == 1 else 1.0
        parts = {
            "theorem_statistical": worth * self.unit * self.accuracy(samples),
            "theorem_solver": worth * 2 * solver_error / (self.leak * self.eta),
        }
        if self.given_discount == 1:
            parts["theorem_reduction"] = worth * 2 * self._reduction_span
        return {"theorem_bound": sum(parts.values()), **parts}

    def unmet(self, samples: int) -> list[str]:
        """Return the theorem's conditions that do not hold."""
        found = [] if self.one_gain else ["it needs a weakly communicating model, and here the gain differs by state"]
        if self.accuracy(samples) > self.largest_epsilon:
            found.append(
                f"it allows a discounted accuracy ε of at most {self.unit * self.largest_epsilon:.3g}, "
                f"and here ε is {self.unit * self.accuracy(samples):.3g}"
            )
        if self.H * self.leak > 1 + 1e-9:
            found.append(f"it needs a discount γ of at least 1 − 1/H = {1 - 1 / self.H:.6g}")
        return found
