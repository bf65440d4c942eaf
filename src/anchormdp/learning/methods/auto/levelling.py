"""The search for runs that never end: the bound is least where the residual is the same in every state."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.learning.certificate.bellman import Backup
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.stationary import average_bound, component_bound, discounted_bound
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.search import Search, Setting, Usage, near_top
from anchormdp.linalg.chain import Chain, Edges


class Levelling(Search):
    """Bounds the average, or a discounted value. Given `components`, it bounds the gain of each by itself."""

    def __init__(self, setting: Setting, vector: Floats, gain: float, components: Components | None = None) -> None:
        super().__init__(setting)
        self._components, self._timed = components, self.bellman.duration is not None
        self._counted: Flags | bool = True if components is None else components.inside
        self.backup = self._certify(vector, gain)

    def improve(self, accuracy: float) -> None:
        accuracy *= (1 - self.bellman.discount) or self._step_length()
        backup, length = self.backup, 1.0
        for step in range(tuning.NEWTON_STEPS):
            if self._error(self.backup) <= accuracy:
                return
            self.pulse()
            change, gain = self._newton(backup, accuracy)
            if not (np.isfinite(change).all() and np.isfinite(gain)):
                break
            previous, backup = backup, self._certify(backup.vector + length * change, gain)
            if step >= 3 and self._error(backup) > 0.9 * self._error(previous):  # the lesser of two bounds may flip
                length = max(length / 2, 0.25)
            self.backup = min(backup, self.backup, key=self._error)
        for _ in range(tuning.SWEEPS * (not self._timed)):  # damped value iteration is slow, but never loses ground
            if self._error(self.backup) <= accuracy:
                return
            self.pulse()
            self.backup = self._certify(self.backup.vector + 0.7 * self.backup.residual, self.backup.gain)

    def usage(self, start: Floats, gap: float) -> Usage:
        bellman, backup, n = self.bellman, self.backup, len(start)
        leak, step_gap = (1 - bellman.discount) or 1.0, gap * ((1 - bellman.discount) or self._step_length())
        if bellman.discount == 1 and self._components is None:
            start = near_top(backup.residual, step_gap / 20)  # where the bound is set
        width = self.widths(backup)
        policy = self.softened(backup, width, self._counted)
        # Escaped mass passes through one more state, to all that are within about the gap of the best.
        landing, (listed, escaped) = near_top(backup.vector, step_gap), self.moves(backup, policy * self._counted)
        near = np.flatnonzero(landing)
        edges = (
            escaped._replace(target=np.full_like(escaped.target, n)),
            Edges(np.full(len(near), n), near, landing[near]),
        )
        shares = Chain(n + 1, self.chain_discount, listed, *edges, pulse=self.pulse).occupancy(np.append(start, 0))[:n]
        usage = self.with_allowance((shares / (shares.sum() or 1))[bellman.state] * policy / leak, width, policy)
        return usage._replace(cost=usage.cost / self._step_length(usage.visits))

    def _certify(self, vector: Floats, gain: float) -> Backup:
        if self._components is not None:
            return component_bound(self.bellman, self._components, vector - self._components.highest(vector), gain)
        if self.bellman.discount < 1:
            return discounted_bound(self.bellman, vector - vector.max())
        return average_bound(self.bellman, vector - vector.max(), gain)

    def _error(self, backup: Backup) -> float:
        """Return how far the residuals are from level. With durations they should all be just below zero."""
        if self._components is not None:
            rates = backup.residual / self._durations(backup)
            return float((self._components.highest(rates) - rates).max()) * self._step_length()
        if not self._timed:
            return float(np.ptp(backup.residual))
        return float(abs(backup.residual).max()) if np.isfinite(backup.bound[0]) else np.inf

    def _newton(self, backup: Backup, accuracy: float) -> tuple[Floats, float]:
        """Return the change of the vector, and the new gain."""
        n, residual = len(backup.vector), backup.residual
        chain = Chain(n, self.chain_discount, *self.moves(backup, backup.policy * self._counted), pulse=self.pulse)
        if not self._timed and self._components is None:
            return chain.values(residual), 0.0
        label = np.zeros(n, int) if self._components is None else self._components.of + 1
        shares, time = chain.occupancy(np.full(n, 1 / n)), self._durations(backup)
        residual = residual + self._timed * accuracy / 2
        rates = np.bincount(label, shares * residual) / np.maximum(np.bincount(label, shares * time), 1e-300)
        change = chain.values(residual - rates[label] * time)
        return change, backup.gain + (float(rates[0]) if self._components is None else 0.0)

    def _durations(self, backup: Backup) -> Floats:
        """Return, by state, about how fast the residual falls as the gain rises."""
        if self.bellman.duration is None or self.counts is None:
            return np.ones(len(backup.vector))
        shortest, longest = self.bellman.duration
        guess = np.clip(self.counts.duration.mean[self.bellman.pairs], shortest, longest)
        slope = (guess + (longest if backup.gain < 0 else shortest)) / 2
        return np.add.reduceat(backup.policy * np.maximum(slope, 1e-3 * longest), self.bellman.first)

    def _step_length(self, visits: Floats | None = None) -> float:
        """Return the time that a typical step takes."""
        if not self._timed or self.counts is None:
            return 1.0
        weights = self.counts.sizes[self.bellman.pairs] if visits is None else visits
        return float((weights * self.counts.duration.mean[self.bellman.pairs]).sum() / (weights.sum() or 1)) or 1.0
