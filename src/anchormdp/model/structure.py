"""The graph of a model: strong components, end components and reachability. Probabilities play no part."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.kernels import graphs, row_transforms
from anchormdp.kernels.components import Components, find_components, state_edges
from anchormdp.kernels.rows import Rows, per_pair, signed


class EndComponents(NamedTuple):
    """The maximal sets of states in which some policy can stay for ever and visit every state."""

    of: Ints  # each state's end component; -1 where it is transient under every policy
    inside: Flags  # the pairs that keep to their end component
    size: int


def owners(rows: Rows) -> Ints:
    """Return each pair's state."""
    return per_pair(rows, np.arange(len(rows.state_ptr) - 1, dtype=signed(rows.indices).dtype))


def strong_components(rows: Rows, allowed: Flags | None = None) -> Components:
    """Return the strong components of the graph in which a state leads wherever its `allowed` pairs can."""
    if allowed is not None:
        return _search_among(rows, _all(len(rows.state_ptr) - 1), allowed)
    return find_components(*state_edges(rows))


def closed_components(rows: Rows, components: Components) -> Flags:
    """Return the components that no pair leaves: under one policy, the recurrent classes."""
    is_open = np.zeros(components.size, bool)
    graphs.mark_open(*state_edges(rows), components.of, is_open)
    return ~is_open


def has_several_closed(rows: Rows, components: Components) -> bool:
    """Return whether more than one of the strong components is closed."""
    return components.size > 1 and graphs.has_second_closed(rows, *components)


def end_components(
    rows: Rows,
    allowed: Flags | None = None,
    components: Components | None = None,
    pulse: Callable[[], None] = lambda: None,
) -> EndComponents:
    """Return the maximal end components of the `allowed` pairs. Pass `strong_components(rows)` if it is at hand."""
    n = len(rows.state_ptr) - 1
    inside = _all(len(rows.indptr) - 1) if allowed is None else allowed.copy()
    active = _all(n)  # active states lie in a component that may still split
    components = components or strong_components(rows, allowed)
    label, members, backwards = np.empty_like(components.of), np.zeros(n, bool), None
    for rounds in count():
        lost = np.zeros(n, bool)
        graphs.drop_leaving(rows, components.of, active, inside, lost, members)
        graphs.retire_whole(components.order, components.starts, lost, active, label)
        if not active.any():
            break
        pulse()
        if rounds:  # a second search often settles the rest, for less than this costs
            backwards = backwards or _Backwards.of(rows, inside)
            graphs.drop_entering(rows, *backwards, inside, lost & active, np.zeros((5, n + 1), backwards.owner.dtype))
        components = _search_among(rows, active, inside)
    of = np.empty(n, np.int64)
    return EndComponents(of, inside, graphs.number_by_label(label, members, of))


def sorted_states(label: Ints, labels: int) -> tuple[Ints, Ints]:
    """Return the states by label and then by number, and where each label starts among them."""
    order, starts = np.empty_like(label), np.zeros(labels + 2, label.dtype)
    row_transforms.sort_states(label, starts, order)
    return order, starts[:-1]


def reachable(rows: Rows, sources: Flags) -> Flags:
    """Return whether some policy can reach each state from a source."""
    distance, successors = np.where(sources, 0, -1), rows.indices
    themselves = np.arange(len(sources), dtype=signed(successors).dtype)
    graphs.distances(themselves, rows.indptr[rows.state_ptr], successors, distance, np.empty_like(distance))
    return distance >= 0


def distances_to(rows: Rows, targets: Flags, allowed: Flags | None = None) -> Ints:
    """Return the fewest steps in which each state can reach a target; -1 where it cannot."""
    distance = np.where(targets, 0, -1)
    backwards = _Backwards.of(rows, _all(len(rows.indptr) - 1) if allowed is None else allowed)
    graphs.distances(*backwards, distance, np.empty_like(distance))
    return distance


def steer(rows: Rows, targets: Flags, allowed: Flags, pairs: Ints) -> Ints:
    """Return the policy `pairs`, changed so that each state that can reach a target by `allowed` pairs does."""
    steered = pairs.astype(np.int64)
    graphs.approach(rows, allowed, distances_to(rows, targets, allowed), steered)
    return steered


class _Backwards(NamedTuple):
    owner: Ints
    ptr: Ints
    pairs: Ints  # those that can lead to state s are pairs[ptr[s]:ptr[s + 1]]

    @classmethod
    def of(cls, rows: Rows, enabled: Flags) -> _Backwards:
        ptr, pairs = np.zeros(len(rows.state_ptr) + 1, rows.indptr.dtype), np.empty(len(rows.data), rows.indptr.dtype)
        graphs.transpose(rows, enabled, ptr, pairs)
        return cls(owners(rows), ptr, pairs)


def _all(size: int) -> Flags:
    return np.ones(size, bool)


def _search_among(rows: Rows, active: Flags, enabled: Flags) -> Components:
    ptr, successors = np.empty_like(rows.state_ptr), np.empty_like(rows.indices)
    graphs.enabled_edges(rows, active, enabled, ptr, successors)
    return find_components(ptr, successors)
