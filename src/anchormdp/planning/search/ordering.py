"""Whether a model is a mesh, and a numbering that shows it.

On a mesh, a state's successors have numbers near its own. Elimination by number then drops little, and every pass
reads memory in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.kernels import locality
from anchormdp.kernels.components import state_edges
from anchormdp.kernels.rows import Rows, signed
from anchormdp.linalg.preconditioners import MOST_FILL
from anchormdp.model.structure import Components, sorted_states
from anchormdp.planning.search import tuning


def is_mesh(rows: Rows) -> bool:
    """Return whether most moves go to a state with a nearby number."""
    return locality.near_share(rows, None) > tuning.MESH


def mesh_length(rows: Rows) -> float:
    """Return about how many moves it takes to cross a mesh, from its first state to its last."""
    n, (bounds, successors) = len(rows.state_ptr) - 1, state_edges(rows)
    sample = np.random.default_rng(0).integers(n, size=25)
    strides = [abs(signed(successors[bounds[state] : bounds[state + 1]]) - state).max() for state in sample]
    return n / max(float(np.median(strides)), 1.0)


def is_scattered(rows: Rows) -> bool:
    """Return whether hardly more moves go to a nearby number than would by chance."""
    return locality.near_share(rows, None) <= tuning.SCATTERED


def breadth_first(rows: Rows) -> Ints:
    """Return the states in breadth-first order."""
    n = len(rows.state_ptr) - 1
    return _search(rows, n, n).order


def narrow_order(rows: Rows, *, backwards: bool = True) -> Ints:
    """Return the states in an order in which elimination fills in little: front by front, and then the hubs."""
    order = breadth_first(rows)[:: -1 if backwards else 1]
    degree = np.bincount(signed(rows.indices), minlength=len(order)) + np.diff(signed(state_edges(rows)[0]))
    hub = degree[order] > tuning.HUB * degree.mean()
    return np.r_[order[~hub], order[hub]]


def mesh_numbering(rows: Rows, *, lines: bool = True) -> Ints | None:
    """Return new numbers for a mesh whose states came in no order, if a copy would repay its cost. Otherwise None.

    `lines` says whether a mesh of one dimension counts.
    """
    n = len(rows.state_ptr) - 1
    replaceable = len(rows.data) <= min(tuning.CHEAP_COPY * n, MOST_FILL)
    if n < tuning.LEAST_MESH_STATES or not replaceable or not is_scattered(rows):
        return None
    if not lines and _search(rows, tuning.LINE_WIDTH**2, tuning.LINE_WIDTH).widest <= tuning.LINE_WIDTH:
        return None
    found = _search(rows, n, n // 8)
    return found.label if found.widest <= n // 8 and locality.near_share(rows, found.label) > tuning.MESH else None


def along(order: Ints | None, components: Components) -> Components:
    """Return the same components, with the states of each as they come in `order`, or by number."""
    places, _ = sorted_states(components.of if order is None else components.of.take(order), components.size)
    return components._replace(order=places if order is None else order.take(places).view(places.dtype))


class _Search(NamedTuple):
    order: Ints  # the states
    label: Ints  # each one's place among them
    widest: int  # the most states abreast


def _search(rows: Rows, states: int, widest_allowed: int) -> _Search:
    label = np.full(len(rows.state_ptr) - 1, -1, signed(rows.indices).dtype)
    order = np.empty_like(label)
    return _Search(order, label, locality.breadth_first(rows, states, widest_allowed, order, label))
