"""The search for runs that end: the bound is least where every residual is just below zero."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.learning.certificate.bellman import Backup
from anchormdp.learning.certificate.components import Components
from anchormdp.learning.certificate.stationary import discounted_bound, stopping_bound
from anchormdp.learning.methods.auto import tuning
from anchormdp.learning.methods.auto.search import Search, Setting, Usage
from anchormdp.linalg.chain import Chain, Edges


class Ending(Search):
    """Bounds a total, or a discounted value where some states' values are fixed.

    Without a discount, each of the `components` may stop for its entry of `staying`, and no state is worth more than
    `ceiling`.
    """

    def __init__(
        self, setting: Setting, vector: Floats, components: Components, staying: Floats, ceiling: float = np.inf
    ) -> None:
        super().__init__(setting)
        self._components, self._staying, self._ceiling = components, staying, ceiling
        self.backup = self._certify(vector)

    def improve(self, accuracy: float) -> None:
        backup, before, patience = self.backup, np.inf, 1.0
        for _ in range(2 * tuning.NEWTON_STEPS):
            self.pulse()
            held = (backup.vector == self._ceiling) & (backup.residual == 0)
            exits = np.where(held, len(held), self._exits(backup))
            chain, n = self._chain(backup, backup.policy, exits), len(exits)
            moving = ((exits == np.arange(n)) | (exits == n)) & ~self.bellman.declared.terminal & ~held
            steps, change = (chain.values(np.append(moving * right, 0)) for right in (1.0, backup.residual))
            steps, change, worst = steps[:-1] - steps[-1], change[:-1] - change[-1], backup.residual.max()
            # Each step aims below zero by a margin, which grows while the rows' bounds are too rough for it.
            longest = max(steps.max(), 1)
            margin = max(accuracy / 2 / longest, 1e-10 * (abs(backup.vector).max() + abs(worst)), 1e-300)
            patience *= 3 if worst > 0.8 * before and worst > 0 and change.max() < accuracy * patience else 1
            margin, before = margin * patience, worst
            if worst <= 0 and np.isfinite(backup.bound).all() and -change.min() <= 2 * margin * longest:
                return
            if not abs(change).max() + margin * longest < 1e12 * max(accuracy, margin):  # a loop seems to gain for ever
                return
            backup = self._certify(backup.vector + change + margin * steps)
            self.backup = min(backup, self.backup, key=lambda found: found.bound.sum())

    def usage(self, start: Floats, gap: float) -> Usage:
        return self.usage_and_stops(start, gap)[0]

    def usage_and_stops(self, start: Floats, gap: float) -> tuple[Usage, Floats]:
        """Return the usage, and by state the chance that the worst case stops there, to stay in its component."""
        backup, n, exits = self.backup, len(start), self._exits(self.backup)
        width = self.widths(backup)
        policy = self.softened(backup, width, ~self._components.inside)
        begin = np.flatnonzero(start)
        chain = self._chain(backup, policy, exits, Edges(np.full(len(begin), n), begin, start[begin]))
        shares = chain.occupancy(np.append(start, 0))
        visits = shares[:n] / (shares[n] * self.chain_discount + 1 - self.chain_discount)  # for each start
        usage = self.with_allowance((visits * (exits == np.arange(n)))[self.bellman.state] * policy, width, policy)
        return usage, visits * (exits == n) * (self._components.of >= 0)

    def unsettled(self) -> Flags:
        if self.bellman.discount < 1 or self.counts is None:
            return super().unsettled()
        return unpaid_loops(self).inside & ~self._components.inside

    def _certify(self, vector: Floats) -> Backup:
        if self.bellman.discount < 1:
            return discounted_bound(self.bellman, vector)
        return stopping_bound(self.bellman, vector, self._components, self._staying, self._ceiling)

    def _exits(self, backup: Backup) -> Ints:
        """Return the state whose row each state follows: its own, or its component's best; the end, if it stops."""
        components, n = self._components, len(backup.vector)
        exits = np.arange(n)
        if components.size:
            leaving = self.bellman.by_state(np.where(components.inside, -np.inf, backup.worst.bound))[0]
            best = np.flatnonzero((components.of >= 0) & (leaving == components.highest(leaving, self._staying)))
            chosen = np.full(components.size, n)
            chosen[components.of[best]] = best
            exits = np.where(components.of < 0, exits, chosen[components.of])
        return np.where(self.bellman.declared.terminal, n, exits)

    def _chain(self, backup: Backup, policy: Floats, exits: Ints, restart: Edges | None = None) -> Chain:
        """Return the worst case's chain, with one more state for the end, which stays unless it may `restart`."""
        n = len(exits)
        own = exits == np.arange(n)
        listed, escaped = self.moves(backup, policy * own[self.bellman.state])
        if backup.vector.max() == self._ceiling:  # escaping to the ceiling is as good as stopping there
            escaped = escaped._replace(target=np.full_like(escaped.target, n))
        others = np.flatnonzero(~own)
        end = restart or Edges(np.array([n]), np.array([n]), np.ones(1))
        edges = listed, escaped, Edges(others, exits[others], np.ones(len(others))), end
        return Chain(n + 1, self.chain_discount, *edges, pulse=self.pulse)


def unpaid_loops(search: Search) -> Components:
    """Return the end components, in the transitions seen or declared, that seem to cost the side nothing."""
    bellman = search.bellman
    assert search.counts is not None
    seems_free = bellman.sign * search.counts.reward.mean[bellman.pairs] >= 0
    return Components.among(bellman, seems_free & ~bellman.declared.terminal[bellman.state])
