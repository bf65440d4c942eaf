"""Whether a model is a mesh, and a numbering that shows it.

On a mesh, a state's successors have numbers near its own. Elimination by number then drops little, and every pass
reads memory in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels import locality
from anchormdp.kernels.rows import Rows, signed
from anchormdp.linalg.chain_solver import MOST_FILL
from anchormdp.model.structure import Components, sorted_states
from anchormdp.planning.bellman import Bellman

_LEAST_STATES = 1000
_MESH, _SCATTERED = 0.6, 0.3  # shares of moves that are near; by chance, 0.19 are
_CHEAP_COPY = 100  # nonzeros per state, up to which a renumbered copy costs less than it saves
_LINE = 16  # states abreast


def is_mesh(rows: Rows) -> bool:
    return locality.near_share(rows, None) > _MESH


class Shuffled(Exception):
    """A planner would rather go on from `vector` on a copy of the model, with the states numbered by `label`."""

    def __init__(self, label: Ints, vector: Floats) -> None:
        self.label, self.vector = label, vector


def breadth_first(rows: Rows) -> Ints:
    """The states, as a search meets them."""
    n = len(rows.state_ptr) - 1
    return _search(rows, n, n).order


def mesh_numbering(bellman: Bellman, *, lines: bool = True) -> Ints | None:
    """New numbers for a mesh whose states came in no order, where a copy can take its place. Otherwise None.

    `lines` are meshes of one dimension.
    """
    rows, n = bellman.rows, bellman.n_states
    replaceable = bellman.may_renumber and len(rows.data) <= min(_CHEAP_COPY * n, MOST_FILL)
    if n < _LEAST_STATES or not replaceable or locality.near_share(rows, None) > _SCATTERED:
        return None
    if not lines and _search(rows, _LINE**2, _LINE).widest <= _LINE:
        return None
    found = _search(rows, n, n // 8)
    return found.label if found.widest <= n // 8 and locality.near_share(rows, found.label) > _MESH else None


def along(order: Ints | None, components: Components) -> Components:
    """The same components, with the states of each as they come in `order`, or by number."""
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
