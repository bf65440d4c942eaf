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
from anchormdp.model.structure import Components, sorted_states
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.linear import MOST_FILL

_LEAST_STATES = 1000
_MESH, _SCATTERED = 0.6, 0.3  # shares of moves that are near; by chance, 0.19 are
_CHEAP_COPY = 100  # nonzeros per state, up to which a renumbered copy costs less than it saves
_THIN = 16  # states abreast


def is_mesh(rows: Rows) -> bool:
    return locality.near_share(rows, None) > _MESH


class Numbering(NamedTuple):
    order: Ints  # the states
    label: Ints  # each one's place among them
    widest: int  # the most states abreast

    @property
    def thin(self) -> bool:
        """A line rather than a sheet, which any order eliminates exactly."""
        return self.widest <= _THIN


class Shuffled(Exception):
    """A planner would rather go on from `vector` on a copy of the model, with the states numbered by `label`."""

    def __init__(self, label: Ints, vector: Floats) -> None:
        self.label, self.vector = label, vector


def breadth_first(rows: Rows, widest_allowed: int) -> Numbering:
    label = np.full(len(rows.state_ptr) - 1, -1, signed(rows.indices).dtype)
    order = np.empty_like(label)
    return Numbering(order, label, locality.breadth_first(rows, widest_allowed, order, label))


def mesh_numbering(bellman: Bellman) -> Numbering | None:
    """For a mesh whose states came in no order, where a copy can take its place. Otherwise None."""
    rows, n = bellman.rows, bellman.n_states
    replaceable = bellman.origin is None and bellman.xp is np and len(rows.data) <= min(_CHEAP_COPY * n, MOST_FILL)
    if n < _LEAST_STATES or not replaceable or locality.near_share(rows, None) > _SCATTERED:
        return None
    found = breadth_first(rows, n // 8)
    return found if found.widest <= n // 8 and locality.near_share(rows, found.label) > _MESH else None


def along(order: Ints | None, components: Components) -> Components:
    """The same components, with the states of each as they come in `order`, or by number."""
    places, _ = sorted_states(components.of if order is None else components.of.take(order), components.size)
    return components._replace(order=places if order is None else order.take(places).view(places.dtype))
