"""One side of the interval: its backup, and the bound that any vector proves (docs/guarantee.md, steps 5 and 6).

Both sides compute upper bounds. The pessimist does so for the negated rewards.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.policies import chosen_pairs
from anchormdp.core.space import Space
from anchormdp.learning.certificate.betting import BettingSequence, reward_bound
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSet, Tilt
from anchormdp.learning.certificate.counts import Tally


@dataclass(frozen=True, kw_only=True)
class BoundSpec:
    """What a side bounds."""

    name: str
    sign: float  # of the rewards: 1 for the optimist and -1 for the pessimist
    space: Space
    discount: float  # 1 for the long-run average
    policy: Floats | None  # the chance of each pair; None where the side chooses
    best_reward: float | None  # the most that a random reward can be, in the side's sign
    risk: float  # the chance of failure that one pair's bets may take


class Backup(NamedTuple):
    """What a vector proves."""

    vector: Floats
    tilt: Tilt  # its bound is at least `reward + discount * P vector`, for each pair
    target: Ints  # by pair: the state that the escaped mass goes to
    policy: Floats  # the chance of each pair
    residual: Floats  # by state: at least the policy's backup less the vector
    bound: Floats  # by state: at least the policy's value


class Side:
    """The evidence on one side, at one moment."""

    def __init__(self, question: BoundSpec, tally: Tally, ball: KLConfidenceSet, ledger: BettingSequence) -> None:
        self.question, self.tally, self._ball, self._references = question, tally, ball, ledger.references
        self._reward = question.sign * tally.reward
        if question.best_reward is None:
            along, self._shares = ledger.bound(question.risk)
            self._along = along + self._reward
        else:
            self._along, self._shares = ledger.bound(question.risk * 3 / 4)
            best = question.best_reward
            self._reward = reward_bound(self._reward, tally.scatter, tally.sizes, best, question.risk / 4)
        self._reference = np.zeros(len(tally.keys))  # each pair's average of the references, at its entries
        for shares, reference in zip(self._shares, self._references, strict=True):
            self._reference += shares[tally.pair] * reference[tally.successor]
        self._reference_size = self._averaged(abs(self._references).max(1))
        self._main_epoch = self._shares.argmax(0)

    def backup(self, vector: Floats) -> Backup:
        question, space = self.question, self.question.space
        tilt, target = self.pair_bounds(vector)
        policy = question.policy
        if policy is None:  # the optimist takes the largest bound; the pessimist, whose sign is reversed, the least
            policy = one_hot(space, chosen_pairs(space, question.sign * tilt.bound))
        backed, size, terms = np.add.reduceat(
            [policy * tilt.bound, policy * abs(tilt.bound), policy > 0], space.state_ptr[:-1], axis=1
        )
        residual = backed - vector + EPS * (2 * terms + 4) * (size + abs(vector))
        bound = np.full(space.n_states, residual.max())
        if question.discount < 1:
            tail = bound * question.discount / (1 - question.discount)
            bound = vector + residual + tail + 4 * EPS * (abs(vector) + abs(residual) + abs(tail))
        return Backup(vector, tilt, target, policy, residual, bound)

    def pair_bounds(self, vector: Floats) -> tuple[Tilt, Ints]:
        """The lesser of two bounds: by the ball alone, and by the ledger with the ball on what is left over."""
        tally, ahead = self.tally, self.question.discount * vector
        values, beyond = ahead[tally.successor], ahead - self._references
        whole = self._ball.tilt(values, np.where(tally.declared, -np.inf, ahead.max()))
        rest = self._ball.tilt(
            values - self._reference, np.where(tally.declared, -np.inf, self._averaged(beyond.max(1)))
        )
        plain, along = self._reward + whole.bound, self._along + rest.bound
        better = along < plain
        rounding = 2 * EPS * (len(beyond) + 4) * (abs(ahead).max() + self._reference_size)
        tilt = Tilt(
            np.where(better, along, plain) + rounding,
            np.where(better[tally.pair], rest.rows, whole.rows),
            np.where(better, rest.escaped, whole.escaped),
        )
        return tilt, np.where(better, beyond.argmax(1)[self._main_epoch], ahead.argmax())

    def _averaged(self, by_epoch: Floats) -> Floats:
        """With each pair's own shares. BLAS would give other digits on another number of threads."""
        return np.einsum("e,ep->p", by_epoch, self._shares)

    def estimate(self, vector: Floats) -> Floats:
        """What `pair_bounds` would give if the counts were the model."""
        return self.question.sign * self.tally.reward + self.question.discount * self.tally.mean(vector)


def one_hot(space: Space, pairs: Ints) -> Floats:
    """The policy that takes `pairs`, as the chance of each pair."""
    policy = np.zeros(space.n_pairs)
    policy[pairs] = 1
    return policy
