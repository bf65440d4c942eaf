"""Smaller problems made from a larger one: some pairs kept, some states merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels import rewiring
from anchormdp.kernels.rows import empty_rows, trimmed
from anchormdp.planning.problem import Problem


@dataclass(frozen=True)
class Quotient:
    problem: Problem
    label: Ints  # each original state's new number
    source: Ints  # each new pair's original number; -1 for a pair that stops
    groups: Ints  # the new states that may stop

    @property
    def stops(self) -> Ints:
        """The pair by which each of `groups` stops."""
        return self.problem.rows.state_ptr[self.groups]

    def paying(self, on_stopping: Floats) -> Problem:
        """The problem in which stopping pays these amounts, and nothing else pays."""
        reward = np.zeros(len(self.source))
        reward[self.stops] = on_stopping
        return replace(self.problem, reward=reward, uncertainty=None)

    def carried(self, values: Floats) -> Floats:
        """Values by original pair, in the new numbering. Pairs that stop get zero."""
        taken = values.take(self.source)
        taken[self.stops] = taken[0] = 0.0
        return taken


def merge_groups(problem: Problem, group: Ints, kept: Flags, order: Ints) -> Quotient:
    """Make each group (numbered from 0; -1 for none) one state that may stop, by a step to a new state 0.

    States are renumbered in `order`. With successors first, passes in place converge sooner and read memory in turn.
    """
    label, groups = np.empty(problem.n_states, np.int64), np.zeros(int(group.max()) + 1, np.int64)
    rewiring.number_in_order(order, group, label, groups)
    return regroup(problem, label, kept, np.r_[0, groups])


def regroup(problem: Problem, label: Ints, kept: Flags, stopping: Ints | None = None) -> Quotient:
    """Rename states by `label`, keeping some pairs. Each of `stopping`, 0 first, gains a pair that leads to 0."""
    stopping = np.empty(0, np.int64) if stopping is None else stopping
    starts, source = (
        np.zeros(int(label.max()) + 3, np.int64),
        np.empty(np.count_nonzero(kept) + len(stopping), np.int64),
    )
    rewiring.sort_pairs(problem.rows.state_ptr, label, kept, stopping, starts, source)
    rows = empty_rows(starts[:-1], len(problem.rows.data) + len(stopping))
    merged = rewiring.relabel(problem.rows, source, label.astype(problem.rows.indices.dtype), rows)

    def carried(values: Floats) -> Floats:
        taken = values.take(source)
        taken[starts[stopping]] = 0.0
        return taken

    smaller = replace(
        problem,
        rows=trimmed(rows),
        reward=carried(problem.reward),
        uncertainty=None if problem.uncertainty is None else carried(problem.uncertainty),
        blur=problem.blur + merged,  # merged probabilities are rounded sums
    )
    return Quotient(smaller, label, source, stopping[1:])
