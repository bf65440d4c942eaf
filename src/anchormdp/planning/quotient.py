"""Smaller problems made from a larger one: some pairs kept, some states merged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.rewiring import relabel
from anchormdp.kernels.rows import empty_rows, trimmed
from anchormdp.kernels.sweeps import longest_row
from anchormdp.model.structure import owners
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
        """The problem with these rewards for the pairs that stop."""
        reward = self.problem.reward.copy()
        reward[self.stops] = on_stopping
        return replace(self.problem, reward=reward)


def merge_groups(problem: Problem, group: Ints, kept: Flags) -> Quotient:
    """Make each group (numbered from 0; -1 for none) one state that may stop, by a step to a new state 0."""
    n, members = problem.n_states, np.flatnonzero(group >= 0)
    leader = np.empty(int(group.max()) + 1, np.int64)
    leader[group[members[::-1]]] = members[::-1]
    counts = group < 0
    counts[leader] = True
    label = np.cumsum(counts) if len(members) else np.arange(1, n + 1)
    label[members] = label[leader][group[members]]
    return regroup(problem, label, kept, np.r_[0, label[leader]])


def regroup(problem: Problem, label: Ints, kept: Flags, stopping: Ints | None = None) -> Quotient:
    """Rename states by `label`, keeping some pairs. Each of `stopping`, 0 first, gains a pair that leads to 0."""
    stopping = np.empty(0, np.int64) if stopping is None else stopping
    pairs = np.flatnonzero(kept)
    state = np.concatenate([stopping, label.take(owners(problem.rows).take(pairs))])
    order = np.argsort(state, kind="stable")
    source = np.concatenate([np.full(len(stopping), -1), pairs]).take(order)
    state_ptr = np.r_[0, np.cumsum(np.bincount(state))]
    rows = empty_rows(state_ptr, len(problem.rows.data) + len(stopping))
    relabel(problem.rows, source, label, np.full(len(state_ptr), -1), rows)

    def carried(values: Floats) -> Floats:
        taken = values.take(source)
        taken[state_ptr[stopping]] = 0.0
        return taken

    smaller = replace(
        problem,
        rows=trimmed(rows),
        reward=carried(problem.reward),
        uncertainty=None if problem.uncertainty is None else carried(problem.uncertainty),
        blur=problem.blur + longest_row(problem.rows.indptr),  # merged probabilities are rounded sums
    )
    return Quotient(smaller, label, source, stopping[1:])
