"""Sets of states in which a run may stay for ever, each taken as one state (docs/guarantee.md, step 9)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.rows import as_rows
from anchormdp.learning.certificate.bellman import RobustBellman
from anchormdp.model.structure import end_components


@dataclass(frozen=True)
class Components:
    """Disjoint sets of states, and the rows that seem to keep to their own set."""

    of: Ints  # by state: its component, or -1
    inside: Flags  # by row
    size: int

    @classmethod
    def among(cls, bellman: RobustBellman, allowed: Flags | bool = True, edges: Flags | bool = True) -> Components:
        """Return the maximal end components of `allowed` rows, in the graph of the listed entries that are `edges`.

        A policy that is given cannot avoid any of its rows, so its components are its closed classes.
        """
        sets, state, n_rows = bellman.sets, bellman.state, len(bellman.pairs)
        allowed, edges = np.full(n_rows, allowed), np.full(len(sets.row), edges)
        ptr = np.concatenate([[0], np.cumsum(edges)])[sets.ptr]
        bare = np.flatnonzero(np.diff(ptr) == 0)  # a row with no edge may stay where it is
        successor = np.insert(sets.successor[edges], ptr[bare], state[bare])
        ptr, state_ptr = ptr + np.searchsorted(bare, np.arange(n_rows + 1)), np.append(bellman.first, n_rows)
        if bellman.policy is not None:
            ptr, state_ptr = ptr[state_ptr], np.arange(len(state_ptr))
            allowed = np.logical_and.reduceat(allowed, bellman.first)
        found = end_components(as_rows(state_ptr, ptr, successor, np.ones(len(successor))), allowed)
        return cls(found.of, found.inside if bellman.policy is None else found.inside[state], found.size)

    @classmethod
    def recurrent(cls, bellman: RobustBellman) -> Components:
        """Return the end components of the transitions that surely exist. Every true recurrent class meets one."""
        sets = bellman.sets
        return cls.among(bellman, edges=sets.centre > 0 if sets.floor is None else (sets.centre > 0) | (sets.floor > 0))

    @classmethod
    def free(cls, bellman: RobustBellman) -> Components:
        """Return the end components of the rows whose successors are all known, and that are known to pay nothing."""
        return cls.among(bellman, bellman.sets.complete & bellman.unpaid & ~bellman.declared.terminal[bellman.state])

    def leaky(self, bellman: RobustBellman) -> Flags:
        """Return, by row, whether it is inside a component but is not proved to keep to it."""
        sets = bellman.sets
        strays = self.of[sets.successor] != self.of[bellman.state][sets.row]
        return self.inside & (~sets.complete | (np.bincount(sets.row, strays, len(self.inside)) > 0))

    def staying(self, bellman: RobustBellman, gains: Floats, ceiling: float) -> Floats:
        """Return what each component may stop for: its entry of `gains` if no row can leak, and otherwise `ceiling`.

        `gains` bounds, by state, the gain of a run that keeps to its component, and `ceiling` that of every run.
        """
        leaks = np.logical_or.reduceat(self.leaky(bellman), bellman.first)
        return np.minimum(self.maxima(np.where(leaks, np.inf, gains)), ceiling)

    def maxima(self, by_state: Floats) -> Floats:
        """Return the largest entry of each component."""
        maxima = np.full(self.size + 1, -np.inf)
        np.maximum.at(maxima, self.of, by_state)
        return maxima[:-1]

    def highest(self, by_state: Floats, at_least: Floats | float = -np.inf) -> Floats:
        """Return `by_state`, with each component raised to its largest entry, or to its own entry of `at_least`."""
        if not self.size:
            return by_state
        return np.where(self.of < 0, by_state, np.maximum(self.maxima(by_state), at_least)[self.of])
