"""Plateaus: sets of states of almost one value, among which a run can wander for free.

A run may be able to stay on one for 10^20 steps, over which the least rounding in a bound adds up to more than the
value. A bound that is exactly level there has no rounding, so the search for one takes each plateau as one state.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, read_only
from anchormdp.kernels.components import find_components
from anchormdp.kernels.rows import as_rows, per_pair, signed
from anchormdp.kernels.shortest_path import level_edges
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.structure import end_components, owners
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import regroup
from anchormdp.planning.search import tuning


def find_plateaus(problem: Problem, value: Floats, among: Flags) -> Ints | None:
    """Return, for each state, the first state of its plateau `among` these states. Return None if there are none."""
    rows, n = problem.rows, problem.n_states
    ptr, successors = np.empty_like(rows.state_ptr), np.empty_like(rows.indices)
    level_edges(rows, read_only(problem.reward), read_only(value), among, tuning.LEVEL, ptr, successors)
    level = find_components(ptr, successors)
    if level.size == n:
        return None
    # A state that is sure to lead back to a plateau would close a free loop with it, and so belongs to it.
    label = signed(level.of)
    merged = regroup(problem, label, per_pair(rows, among) & (problem.reward == 0), np.arange(level.size)).problem
    moves = np.ones(len(merged.reward), bool)
    moves[merged.rows.state_ptr[:-1]] = False
    loops = end_components(merged.rows, moves).of
    group = np.where(loops < 0, np.arange(level.size), level.size + loops)[label]
    _, first, number = np.unique(group, return_index=True, return_inverse=True)
    return first[number]


def levelled(value: Floats, plateau: Ints) -> Floats:
    """Return `value`, raised on each plateau to its greatest there."""
    top = value.copy()
    np.maximum.at(top, plateau, value)
    return top[plateau]


def merge_plateaus(problem: Problem, plateau: Ints) -> tuple[Problem, Ints]:
    """Return the problem with one state for each plateau, and each state's number in it.

    A pair that can leave its plateau is repeated until it does, and one that cannot is dropped.
    """
    label = (np.cumsum(plateau == np.arange(len(plateau))) - 1)[plateau]
    merged = regroup(problem, label, np.ones(len(problem.reward), bool)).problem
    state_ptr, indptr, indices = map(signed, merged.rows[:3])
    lengths = np.diff(indptr)
    leaves = indices != np.repeat(owners(merged.rows), lengths)
    leaves[0] = True  # the end keeps its loop
    exits, mass = np.add.reduceat(leaves, indptr[:-1]), np.add.reduceat(merged.rows.data * leaves, indptr[:-1])
    kept = exits > 0
    rows = as_rows(
        np.r_[0, np.cumsum(kept)][state_ptr],
        np.r_[0, np.cumsum(exits[kept])],
        indices[leaves],
        merged.rows.data[leaves] / np.repeat(mass, exits),
    )
    return replace(merged, dynamics=SparseDynamics(rows), reward=merged.reward[kept] / mass[kept]), label
