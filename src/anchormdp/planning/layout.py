"""Whether a model is a mesh, and a numbering that shows it.

On a mesh, a state's successors have numbers near its own. Elimination by number then drops little, and every pass
reads memory in turn.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.kernels import locality
from anchormdp.kernels.rows import Rows, signed
from anchormdp.model.structure import Components, sorted_states

_LEAST_STATES = 1000
_MESH, _SCATTERED = 0.6, 0.3  # shares of moves that are near; by chance, 0.19 are
_CHEAP_COPY = 100  # nonzeros per state, up to which a renumbered copy costs less than it saves
_THIN = 16  # states abreast


def is_mesh(rows: Rows) -> bool:
    return locality.near_share(rows, None) > _MESH


class Numbering(NamedTuple):
    order: Ints  # the states
    label: Ints  # each one's place among them
    thin: bool  # a line rather than a sheet, which any order eliminates exactly


def breadth_first(rows: Rows) -> Numbering:
    label = np.full(len(rows.state_ptr) - 1, -1, signed(rows.indices).dtype)
    order = np.empty_like(label)
    return Numbering(order, label, locality.breadth_first(rows, order, label) <= _THIN)


def mesh_numbering(rows: Rows) -> Numbering | None:
    """For a mesh whose states came in no order. None for any other model."""
    n = len(rows.state_ptr) - 1
    if n < _LEAST_STATES or len(rows.data) > _CHEAP_COPY * n or locality.near_share(rows, None) > _SCATTERED:
        return None
    numbering = breadth_first(rows)
    return numbering if locality.near_share(rows, numbering.label) > _MESH else None


def along(order: Ints | None, components: Components) -> Components:
    """The same components, with the states of each as they come in `order`, or by number."""
    places, _ = sorted_states(components.of if order is None else components.of.take(order), components.size)
    return components._replace(order=places if order is None else order.take(places).view(places.dtype))
