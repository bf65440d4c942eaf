"""Looking for the vector that proves the most. Any vector gives a valid bound, so this can only cost samples.

Newton's method on a robust Bellman operator is policy iteration for the agent and for nature at once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.kernels.threads import Pulse
from anchormdp.learning.certificate.bellman import Backup, RobustBellman
from anchormdp.learning.certificate.counts import TransitionCounts
from anchormdp.learning.certificate.stationary import unseen_value
from anchormdp.learning.methods.auto import tuning
from anchormdp.linalg.chain import Edges


class Setting(NamedTuple):
    """What a search works on."""

    bellman: RobustBellman
    counts: TransitionCounts | None  # for estimates; None where the operator's rewards are not the system's
    longest_run: float  # chains are followed for about so many steps at most
    pulse: Pulse


class Usage(NamedTuple):
    """By row: how much a side's bound rests on it."""

    visits: Floats  # expected in the worst case; a share of the steps for the average
    cost: Floats  # the part of the bound that is owed to its uncertainty, to first order
    policy: Floats  # the side's policy, softened to take in near rivals


class Search(ABC):
    """One end of an interval, and the work on it."""

    backup: Backup

    def __init__(self, setting: Setting) -> None:
        self.bellman, self.counts, longest_run, self.pulse = setting
        self.chain_discount = self.bellman.discount if self.bellman.discount < 1 else 1 - 1 / longest_run

    @property
    def bound(self) -> Floats:
        """By state: at least the value."""
        return self.backup.bound

    @abstractmethod
    def improve(self, accuracy: float) -> None:
        """Look for a vector whose bound is within `accuracy` of the least."""

    @abstractmethod
    def usage(self, start: Floats, gap: float) -> Usage:
        """Return what the bound from the distribution `start` rests on. Amounts under about `gap` count as ties."""

    def unsettled(self) -> Flags:
        """Return the rows whose successors must all be known before the bound can close."""
        return np.zeros(len(self.bellman.pairs), bool)

    def excess(self, estimate: Floats, value: Floats, closeness: float) -> Floats:
        """Return by how much each row would spoil the bound at the forecast vector, if the worst case took it.

        `estimate` and `value` are the counts' own vector and values, in the side's sign.
        """
        bellman, gain, vector = self.bellman, self.backup.gain, self.forecast(estimate, closeness)
        residual = bellman.row_bounds(vector, gain, unseen_value(bellman)).bound - vector[bellman.state]
        level = bellman.by_state(self.estimate(estimate, gain))[0] - estimate
        if np.isfinite(self.bound).all():
            level += closeness * (self.backup.residual - level)
        return residual - level[bellman.state]

    def forecast(self, estimate: Floats, closeness: float) -> Floats:
        """Return the vector to expect once the gap has shrunk by the factor `closeness`, given the counts' own."""
        return estimate + closeness * (self.backup.vector - estimate) if np.isfinite(self.bound).all() else estimate

    def reference(self, estimate: Floats, closeness: float) -> Floats:
        """Return the reference to score the next batches along: the forecast, smoothed by backups on the counts."""
        vector = self.forecast(estimate, closeness)
        for _ in range(3):
            vector = self.bellman.by_state(self.estimate(vector, self.backup.gain))[0]
            vector = self.bellman.with_ends(vector) if self.bellman.end_values.any() else vector
        return self.as_reference(vector, unseen_value(self.bellman))

    def as_reference(self, vector: Floats, unseen: float | None) -> Floats:
        """Return `vector` discounted, with a last entry for the states not found yet, and shifted to a top of zero."""
        ahead = self.bellman.discount * np.append(vector, vector.max(initial=-np.inf if unseen is None else unseen))
        return ahead - ahead[-1]

    def estimate(self, vector: Floats, gain: float = 0.0) -> Floats:
        """Return what the rows' bounds would be if the counts were the model."""
        bellman, counts, sets = self.bellman, self.counts, self.bellman.sets
        if counts is None:
            ahead = np.bincount(sets.row, sets.centre * vector[sets.successor], len(sets.radius))
            return bellman.reward + bellman.discount * ahead
        ahead = np.where(np.diff(counts.ptr) > 0, counts.mean(vector), vector[bellman.declared.space.state])
        paid = bellman.sign * counts.reward.mean - gain * counts.duration.mean
        return (paid + bellman.discount * ahead)[bellman.pairs]

    def widths(self, backup: Backup) -> Floats:
        """Return by how much each row's own bound passes its estimate."""
        own = backup.worst.bound - self.bellman.step_allowance
        return np.maximum(own - self.estimate(backup.vector, backup.gain), 0)

    def softened(self, backup: Backup, width: Floats, allowed: Flags | bool = True) -> Floats:
        """Return the policy of `backup`, with the actions that would lead once the leader's width has shrunk."""
        bellman = self.bellman
        if bellman.policy is not None:
            return backup.policy
        best = np.maximum.reduceat(np.where(allowed, backup.worst.bound, -np.inf), bellman.first)
        lag, scale = best[bellman.state] - backup.worst.bound, tuning.RIVALRY * width
        near = (lag < 4 * scale) & allowed
        weights = np.maximum(near * np.exp(-np.divide(lag, scale, out=np.zeros(len(lag)), where=near)), backup.policy)
        return weights / np.add.reduceat(weights, bellman.first)[bellman.state]

    def moves(self, backup: Backup, policy: Floats) -> tuple[Edges, Edges]:
        """Return the worst case's moves under `policy`: to listed successors, and to the others."""
        sets, state, worst = self.bellman.sets, self.bellman.state, backup.worst
        chance, escaped = policy[sets.row] * worst.rows, policy * worst.escaped
        used, leaving = np.flatnonzero(chance), np.flatnonzero(escaped)
        target = worst.target[leaving]
        if self.bellman.unseen_reward is None:  # runs keep to the states found
            target = np.where(target == len(backup.vector), backup.vector.argmax(), target)
        listed = Edges(state[sets.row[used]], sets.successor[used], chance[used])
        return listed, Edges(state[leaving], target, escaped[leaving])

    def with_allowance(self, visits: Floats, width: Floats, policy: Floats) -> Usage:
        """Return the usage in which the rows share the operator's allowance, in proportion to their own costs."""
        cost = visits * width
        allowance = self.bellman.allowance + self.bellman.step_allowance * visits.sum()
        return Usage(visits, cost + allowance * (cost / cost.sum()) if cost.any() else cost, policy)


def near_top(values: Floats, scale: float) -> Floats:
    """Return a distribution over the entries that are within a few times `scale` of the largest."""
    scale, top = min(max(scale, 1e-280), 1e280), values.max()
    behind = np.subtract(top, values, out=np.zeros(len(values)), where=values != top)
    weights = np.exp(-np.minimum(behind, 10 * scale) / scale) * (behind < 10 * scale)
    return weights / weights.sum()
