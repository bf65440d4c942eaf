"""Upper bounds on single means, which do not pay for the number of successors (docs/guarantee.md, steps 3 and 4)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.space import Space
from anchormdp.learning.certificate.counts import Tally, moments
from anchormdp.learning.certificate.draws import Draws

_RANKS = np.arange(26)
_STAKES = 1 / (1 + 2.2**_RANKS / 12)  # from 0.92 down to 3e-8
_PENALTIES = -np.log1p(-_STAKES) - _STAKES + 2 * EPS * _STAKES
_SHARES = np.where(_RANKS < 12, 0.075, 0.007)  # of the risk; they sum to 0.998. Tiny stakes suit vast runs only
_MARGIN = 1 + 1e-9  # covers the rounding of sums and products of positive terms
_UNDERFLOW = 2.0**-1022  # for each draw: more than the squares of tiny outcomes can lose


@dataclass(frozen=True)
class BettingSequence:
    """Running sums for a bound on each pair's mean of `random reward + reference(next state)`.

    A batch is scored along the newest reference, which was fixed before the batch was drawn. So the bound is along
    a weighted average of the references, with weights of the pair's own.
    """

    references: Floats  # epochs by states
    weights: Floats  # epochs by pairs: the sum of 1 / reach over the draws
    total: Floats  # the sum of outcome / reach
    squares: Floats  # the sum of ((outcome - guess) / reach)^2
    rounding: Floats  # at least the rounding error of `total`

    @classmethod
    def of(cls, space: Space, saved: Mapping[str, np.ndarray], name: str) -> BettingSequence:
        """The ledger saved under `name`, or an empty one."""
        if f"{name}_total" in saved:
            return cls(*(saved[f"{name}_{part.name}"] for part in fields(cls)))
        return cls(np.zeros((1, space.n_states)), np.zeros((1, space.n_pairs)), *np.zeros((3, space.n_pairs)))

    def saved(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_{part}": array for part, array in vars(self).items()}

    def along(self, reference: Floats) -> BettingSequence:
        """Start an epoch."""
        references, weights = np.vstack([self.references, reference]), np.pad(self.weights, ((0, 1), (0, 0)))
        return replace(self, references=references, weights=weights)

    def add(self, before: Tally, pairs: Ints, draws: Draws, sign: float, best_reward: float | None) -> BettingSequence:
        """Score a batch. Its guess and reach come from `before`, which does not hold it."""
        reference = self.references[-1]
        guess, outcome = before.mean(reference)[pairs], reference[draws.successors]
        top = before.top(reference)[pairs]
        least_reach = (top + before.top(-reference)[pairs]) / 8  # so that no batch outweighs the others
        if best_reward is not None and draws.reward_mean is not None:
            guess, top = guess + sign * before.reward[pairs], top + best_reward
            outcome = outcome + sign * draws.reward_mean
        magnitude = abs(reference).max() + abs(guess)
        reach = np.maximum(top - guess, least_reach) + 4 * EPS * (magnitude + abs(top))
        scored = (before.sizes[pairs] > 0) & (reach > 1e-12 * magnitude)
        rate = np.divide(1, reach, out=np.zeros_like(reach), where=scored)

        size, mean, scatter = moments(draws, outcome)
        squares = scatter + size * ((mean - guess) ** 2 + _UNDERFLOW)
        relative = 8 * EPS * (np.diff(draws.ptr) + len(self.references) + 8 + (0 if best_reward is None else size))
        ledger = BettingSequence(
            self.references, *(a.copy() for a in (self.weights, self.total, self.squares, self.rounding))
        )
        ledger.weights[-1, pairs] += size * rate
        ledger.total[pairs] += size * rate * mean
        ledger.squares[pairs] += squares * rate * rate * (1 + relative)
        ledger.rounding[pairs] += relative * size * rate * (magnitude + np.sqrt(squares / size))
        ledger.rounding[pairs] += EPS * (abs(ledger.total[pairs]) + ledger.weights[-1, pairs] * magnitude)
        return ledger

    def bound(self, risk: float) -> tuple[Floats, Floats]:
        """Each pair's bound, which ever fails with chance `risk` at most, and its shares of the references."""
        weight = self.weights.sum(0)
        excess = ((_PENALTIES * self.squares[:, None] - np.log(risk * _SHARES)) / _STAKES).min(1)
        with np.errstate(divide="ignore"):
            bound = (self.total + self.rounding + excess * _MARGIN) / weight
        return bound, self.weights / np.where(weight > 0, weight, 1)


def reward_bound(mean: Floats, scatter: Floats, sizes: Floats, best: float, risk: float) -> Floats:
    """An upper bound on each pair's expected reward, given that no reward exceeds `best`."""
    scatter = scatter + sizes * _UNDERFLOW
    rounding = 4 * EPS * (sizes + 8) * (abs(mean) + np.sqrt(scatter / np.maximum(sizes, 1)))
    reach, n = (best - mean)[:, None], sizes[:, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # With u = (bound - mean) / (best - bound), a stake refutes the bound where a u^2 - b u + c <= 0.
        spread = _PENALTIES * (scatter * (1 + 4 * EPS * (sizes + 8)))[:, None] / reach**2
        a, b, c = spread + _PENALTIES * n, _STAKES * n - 2 * spread, spread - np.log(risk * _SHARES)
        u = 2 * c * _MARGIN / (b + np.sqrt(b * b - 4 * a * c * _MARGIN))
        u = np.where(u > 0, u, np.inf).min(1)
        return np.minimum(mean + rounding + (best - mean) / (1 + 1 / u), best)
