"""An upper bound on the Bellman operator, for any vector (docs/guarantee.md, step 5).

Lower bounds come from the same operator, applied to the negated rewards.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, UNDERFLOW, Flags, Floats, Ints
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSets, WorstCase
from anchormdp.learning.certificate.declarations import Declarations


class Backup(NamedTuple):
    """What a vector proves."""

    vector: Floats
    worst: WorstCase  # by row: at least `reward + discount * P vector`
    policy: Floats  # by row: the chance with which it is taken
    residual: Floats  # by state: at least the policy's backup less the vector
    bound: Floats  # by state: at least the policy's value
    gain: float = 0.0  # charged for each unit of time, where steps differ in length


@dataclass(frozen=True)
class ReferenceBound:
    """By row: `mean` is at least `share * (reward - gain * duration + P reference)`, for the row's own reference."""

    mean: Floats
    share: Floats | float
    references: Floats  # epochs by states, and a last column for the states not found yet
    gains: Floats  # by epoch
    mixture: Floats  # epochs by rows: the weights that make a row's own reference and gain
    sets: KLConfidenceSets

    def extend(self, ahead: Floats, gain: float, duration: tuple[Floats, Floats] | None) -> WorstCase:
        """Return the same bound for the vector `ahead` and for `gain`. The confidence sets bound the difference."""
        beyond = ahead - self.references
        values = ahead[self.sets.successor] - self._at_entries
        rest = self.sets.maximize(values, self._mixed(beyond.max(1)), beyond.argmax(1)[self._main_epoch])
        change = rest.bound + 2 * EPS * (len(beyond) + 8) * (abs(ahead).max() + self._size)
        if duration is not None:
            own = self._mixed(self.gains)
            change += (
                time_charge(own - gain, duration) + 4 * EPS * (len(beyond) + 4) * abs(self.gains).max() * duration[1]
            )
        return rest._replace(bound=self.mean + self.share * change)

    def _mixed(self, by_epoch: Floats) -> Floats:
        return np.einsum("e,ep->p", by_epoch, self.mixture)  # BLAS would give other digits on another number of threads

    @cached_property
    def _at_entries(self) -> Floats:
        row, successor = self.sets.row, self.sets.successor
        own = np.zeros(len(row))
        for mixture, reference in zip(self.mixture, self.references, strict=True):
            if mixture.any():
                own += mixture[row] * reference[successor]
        return own

    @cached_property
    def _size(self) -> Floats:
        return self._mixed(abs(self.references).max(1))

    @cached_property
    def _main_epoch(self) -> Ints:
        return self.mixture.argmax(0)


@dataclass(frozen=True, kw_only=True)
class RobustBellman:
    """The evidence on some pairs, which are its rows, for rewards of one sign. Every state has a row."""

    declared: Declarations
    sign: float
    discount: float  # 1 for the average and the total
    pairs: Ints  # rising
    policy: Floats | None  # by row: its chance; None where the best row is taken
    sets: KLConfidenceSets
    reward: Floats  # by row: at least the expected reward
    end_values: Floats  # by state: what ending there is worth
    unpaid: Flags | bool = False  # by row: whether it is known to pay nothing
    unseen_reward: float | None = None  # the most that a state not found yet pays; None if runs keep to those found
    duration: tuple[Floats, Floats] | None = None  # by row: bounds on the expected duration
    bets: ReferenceBound | None = None
    pooled: ReferenceBound | None = None
    bonus: Floats | None = None  # by row: a known amount that is paid beside the reward
    step_allowance: float = 0.0  # the rows' bounds hold on average over a run, with this added to each
    allowance: float = 0.0  # or in sum over a run, with this added once

    @cached_property
    def state(self) -> Ints:
        """Each row's state."""
        return self.declared.space.state[self.pairs]

    @cached_property
    def first(self) -> Ints:
        """Each state's first row."""
        return np.searchsorted(self.state, np.arange(self.declared.space.n_states))

    def paying(self, reward: Floats, unseen_reward: float | None = None) -> RobustBellman:
        """Return the operator for other, known rewards by row, in equal steps and with ends that are worth nothing."""
        same = {name: getattr(self, name) for name in ("declared", "sign", "discount", "pairs", "policy", "sets")}
        return RobustBellman(**same, reward=reward, end_values=0 * self.end_values, unseen_reward=unseen_reward)

    def following(self, policy: Floats) -> RobustBellman:
        """Return the operator that takes its rows with these chances, which are given by pair."""
        return replace(self, policy=policy[self.pairs])

    def row_bounds(self, vector: Floats, gain: float = 0.0, unseen: float | None = None) -> WorstCase:
        """Return, by row, at least `reward - gain * duration + discount * P vector`.

        `unseen` is at least the value of any state not found yet. Without it, runs keep to the states found.
        """
        ahead = self.discount * np.append(vector, vector.max() if unseen is None else unseen)
        worst = self.sets.maximize(ahead[self.sets.successor], ahead.max(), ahead.argmax())
        charge = 0.0 if self.duration is None else time_charge(-gain, self.duration)
        worst = worst._replace(bound=worst.bound + self.reward + charge + 8 * EPS * abs(ahead).max())
        if self.bets is not None:
            along = self.bets.extend(ahead, gain, self.duration)
            worst = worst.where(along.bound < worst.bound, along, self.sets.row)
        if self.pooled is not None:
            along, share = self.pooled.extend(ahead, gain, self.duration), np.asarray(self.pooled.share)
            rest = (1 - share) * worst.bound
            worst = WorstCase(
                along.bound + rest + 4 * EPS * (abs(along.bound) + abs(worst.bound)),
                worst.rows + share[self.sets.row] * (along.rows - worst.rows),
                worst.escaped + share * (along.escaped - worst.escaped),
                np.where(share > 0.5, along.target, worst.target),
            )
        if self.bonus is not None:
            worst = worst._replace(bound=_rounded_up(worst.bound + self.bonus, abs(worst.bound) + abs(self.bonus), 0))
        return worst._replace(bound=worst.bound + self.step_allowance)

    def by_state(self, by_row: Floats) -> tuple[Floats, Floats]:
        """Return at least the policy's mean of `by_row` in each state, or its maximum, and each row's chance."""
        if self.policy is None:
            best = np.maximum.reduceat(by_row, self.first)
            attaining = np.flatnonzero(by_row == best[self.state])
            policy = np.zeros(len(by_row))
            policy[attaining[np.searchsorted(attaining, self.first)]] = 1
            return _rounded_up(best, abs(best), 1), policy
        taken = np.multiply(self.policy, by_row, out=np.zeros(len(by_row)), where=self.policy > 0)
        mean, size, terms = np.add.reduceat([taken, abs(taken), self.policy > 0], self.first, axis=1)
        return _rounded_up(mean, size, terms), self.policy

    def residuals(self, vector: Floats, worst: WorstCase) -> tuple[Floats, Floats]:
        """Return at least each state's backup less `vector`, and each row's chance."""
        backed, policy = self.by_state(worst.bound)
        return _rounded_up(backed - vector, abs(backed) + abs(vector), 0), policy

    def undiscounted(self, bound: float) -> float:
        """Return at least `bound` without one step's discount, which a reset does not take."""
        return (bound + 4 * EPS * abs(bound)) / self.discount

    def with_ends(self, vector: Floats | float) -> Floats:
        """Return `vector` with the terminal states at their own values."""
        return np.where(self.declared.terminal, self.end_values, vector)


def time_charge(rate: Floats | float, duration: tuple[Floats, Floats]) -> Floats:
    """Return at least `rate` times each expected duration."""
    charge = np.maximum(rate * duration[0], rate * duration[1])
    return charge + 4 * EPS * abs(charge)


def _rounded_up(result: Floats, size: Floats, terms: Floats | int) -> Floats:
    """Return at least the exact result of a sum of so many terms, whose magnitudes add up to `size`."""
    return result + np.where(np.isfinite(size), EPS * (2 * terms + 4) * size + UNDERFLOW * (size > 0), 0)
