"""Smaller problems made from a larger one: some pairs kept, some states merged."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type, read_only
from anchormdp.kernels import row_transforms
from anchormdp.kernels.rows import empty_rows, trimmed
from anchormdp.kernels.threads import parallel_map, split
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.structure import Components, sorted_states
from anchormdp.planning.problem import Problem


@dataclass(frozen=True)
class Quotient:
    """A smaller problem, and where its states and pairs came from."""

    problem: Problem
    label: Ints  # each original state's new number
    source: Ints  # each new pair's original number; -1 for a pair that stops
    groups: Ints  # the new states that may stop

    @cached_property
    def stops(self) -> Ints:
        """The pair by which each of `groups` stops."""
        return self.problem.rows.state_ptr.take(self.groups).astype(np.int64)

    def carried(self, values: Floats) -> Floats:
        """Return values by original pair, in the new numbering. Pairs that stop get zero."""
        return _carried(values, self.source)


def merge_groups(problem: Problem, group: Ints, kept: Flags, components: Components) -> tuple[Quotient, Components]:
    """Make each group (numbered from 0; -1 for none) one state that may stop, by a step to a new state 0.

    Each group must lie within one of the problem's strong `components`. They are returned in the new numbering, and
    stay strong if only pairs within groups are dropped. Successors come first, so that passes in place converge
    sooner and read memory in turn.
    """
    index = components.order.dtype
    label, groups = np.empty(problem.n_states, np.int64), np.zeros(int(group.max()) + 1, np.int64)
    of, starts = np.zeros(problem.n_states + 1, index), np.zeros(components.size + 2, index)
    row_transforms.number_in_order(components.order, components.starts, group, label, groups, of, starts[1:])
    renumbered = Components(of[: starts[-1]], np.arange(starts[-1], dtype=index), starts)
    return regroup(problem, label, kept, np.concatenate(([0], groups))), renumbered


def regroup(problem: Problem, label: Ints, kept: Flags, stopping: Ints | None = None) -> Quotient:
    """Rename states by `label`, keeping some pairs. Each of `stopping`, 0 first, gains a pair that leads to 0."""
    stopping, old = np.empty(0, np.int64) if stopping is None else stopping, problem.rows
    size, label_index = int(label.max()) + 1, label.astype(old.indices.dtype)
    may_stop, source = np.zeros(size, bool), np.empty(np.count_nonzero(kept) + len(stopping), np.int64)
    may_stop[stopping] = True
    state_ptr = np.full(size + 1, len(source), index_type(len(old.data) + len(stopping)))
    rows = empty_rows(state_ptr, len(old.data) + len(stopping))
    row_transforms.list_pairs(old, *sorted_states(label_index, size), kept, may_stop, rows, source)
    merged = max(parallel_map(split(rows.indptr), row_transforms.relabel, old, source, label_index, rows))
    if merged:
        row_transforms.close_gaps(rows)
    smaller = replace(
        problem,
        dynamics=SparseDynamics(trimmed(rows)),
        reward=_carried(problem.reward, source),
        uncertainty=None if problem.uncertainty is None else _carried(problem.uncertainty, source),
        extra_roundings=problem.extra_roundings + merged,  # merged probabilities are rounded sums
    )
    return Quotient(smaller, label, source, stopping[1:])


def _carried(values: Floats, source: Ints) -> Floats:
    taken = np.empty(len(source))
    row_transforms.carry(read_only(values), source, taken)
    return taken
