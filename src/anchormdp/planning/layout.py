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

_LEAST_STATES = 1000
_MESH, _SCATTERED = 0.6, 0.3  # shares of moves that are near; by chance, 0.19 are
_CHEAP_COPY = 100  # nonzeros per state, up to which a renumbered copy costs less than it saves
_THIN = 16  # states abreast


def is_mesh(rows: Rows) -> bool:
    return len(rows.state_ptr) > _LEAST_STATES and locality.near_share(rows, None) > _MESH


class Numbering(NamedTuple):
    label: Ints  # each state's new number
    thin: bool  # a line rather than a sheet, which any order eliminates exactly


def mesh_numbering(rows: Rows) -> Numbering | None:
    """For a mesh whose states came in no order. None for any other model."""
    n = len(rows.state_ptr) - 1
    if n < _LEAST_STATES or len(rows.data) > _CHEAP_COPY * n or locality.near_share(rows, None) > _SCATTERED:
        return None
    label = np.full(n, -1, signed(rows.indices).dtype)
    widest = locality.breadth_first(rows, np.empty_like(label), label)
    return Numbering(label.astype(np.int64), widest <= _THIN) if locality.near_share(rows, label) > _MESH else None
