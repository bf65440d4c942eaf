"""Accelerated and momentum value iteration, with and without a safeguard (Goyal and Grand-Clément, 2023)."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from anchormdp.core.checks import check_number
from anchormdp.core.errors import ModelError
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman


@dataclass(frozen=True)
class _TwoStep(ABC):
    """A method that makes each vector from the last two. `alpha` and `beta` default to the paper's constants."""

    alpha: float | None = None
    beta: float | None = None
    name: ClassVar[str]
    safe: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.alpha is not None:
            check_number("alpha", self.alpha)
        if self.beta is not None:
            check_number("beta", self.beta, "0 or more", lambda x: 0 <= x < math.inf)

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        """Yield a proposal for each iteration, as `Planner.iterate` does."""
        if bellman.leak == 0:
            raise ModelError(
                f"The method {self.name!r} is for discounted problems. Give a discount below 1, "
                'or use method="auto" or "anchored".'
            )
        alpha, beta = self._constants(bellman.discount, math.sqrt(bellman.leak * (1 + bellman.discount)))
        alpha, beta = self.alpha or alpha, beta if self.beta is None else self.beta
        rate = (1 + bellman.discount) / 2
        before = bellman.backup(start)
        yield before
        now, allowed = bellman.backup(before.improved), rate * _residual(before)
        while True:
            yield now
            proposal = bellman.backup(self._propose(bellman, now, beta * (now.vector - before.vector), alpha))
            allowed *= rate
            rejected = self.safe and not _residual(proposal) <= allowed
            before, now = now, bellman.backup(now.improved) if rejected else proposal

    @abstractmethod
    def _constants(self, discount: float, s: float) -> tuple[float, float]:
        """Return α and β, given s = √(1 − γ²)."""

    @abstractmethod
    def _propose(self, bellman: Bellman, now: Backup, push: Vector, alpha: float) -> Vector:
        """Return the next vector, given push = β(v_t − v_{t−1})."""


@dataclass(frozen=True)
class Accelerated(_TwoStep):
    """Accelerated value iteration, under a discount: h = v + β(v − v_before); v ← h − α(h − Th).

    It can diverge on a chain that is not reversible.

    Parameters
    ----------
    alpha : float, optional
        The step α. The default is 1/(1 + γ).
    beta : float, optional
        The momentum β. The default is (1 − s)/γ, where s = √(1 − γ²).

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.5, method=am.methods.Accelerated()).converged
    True
    """

    name: ClassVar[str] = "accelerated"

    def _constants(self, discount: float, s: float) -> tuple[float, float]:
        return 1 / (1 + discount), discount / (1 + s)  # which is (1 − s)/γ, also at γ = 0

    def _propose(self, bellman: Bellman, now: Backup, push: Vector, alpha: float) -> Vector:
        ahead = now.vector + push
        return ahead - alpha * (ahead - bellman.backup(ahead).improved)


@dataclass(frozen=True)
class Momentum(_TwoStep):
    """Value iteration with momentum, under a discount: v ← v − α(v − Tv) + β(v − v_before).

    It can diverge on a chain that is not reversible.

    Parameters
    ----------
    alpha : float, optional
        The step α. The default is 2/(1 + s).
    beta : float, optional
        The momentum β. The default is (1 − s)/(1 + s), where s = √(1 − γ²).

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.5, method=am.methods.Momentum()).converged
    True
    """

    name: ClassVar[str] = "momentum"

    def _constants(self, discount: float, s: float) -> tuple[float, float]:
        return 2 / (1 + s), (1 - s) / (1 + s)

    def _propose(self, bellman: Bellman, now: Backup, push: Vector, alpha: float) -> Vector:
        return now.vector - alpha * (now.vector - now.improved) + push


@dataclass(frozen=True)
class SafeAccelerated(Accelerated):
    """`Accelerated`, but a plain backup replaces any step whose residual falls behind ((1 + γ)/2)^t.

    Parameters
    ----------
    alpha : float, optional
        The step α. The default is 1/(1 + γ).
    beta : float, optional
        The momentum β. The default is (1 − s)/γ, where s = √(1 − γ²).

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.99, method=am.methods.SafeAccelerated()).converged
    True
    """

    name: ClassVar[str] = "safe-accelerated"
    safe: ClassVar[bool] = True


@dataclass(frozen=True)
class SafeMomentum(Momentum):
    """`Momentum`, but a plain backup replaces any step whose residual falls behind ((1 + γ)/2)^t.

    Parameters
    ----------
    alpha : float, optional
        The step α. The default is 2/(1 + s).
    beta : float, optional
        The momentum β. The default is (1 − s)/(1 + s), where s = √(1 − γ²).

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.99, method=am.methods.SafeMomentum()).converged
    True
    """

    name: ClassVar[str] = "safe-momentum"
    safe: ClassVar[bool] = True


def _residual(backup: Backup) -> float:
    return float(abs(backup.improved - backup.vector).max())
