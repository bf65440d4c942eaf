"""The strong components of a model's graph, in the order that elimination needs."""

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.kernels import graphs
from anchormdp.kernels.rows import Rows, signed


class Components(NamedTuple):
    """Strong components, numbered so that every transition leads to the same or a lower number."""

    of: Ints  # each state's component
    order: Ints  # the states, component by component; within one, mostly successors first
    starts: Ints  # component c is order[starts[c]:starts[c + 1]]

    @property
    def size(self) -> int:
        return len(self.starts) - 1


def state_edges(rows: Rows) -> tuple[Ints, Ints]:
    """Return where each state's successors start, and the successors, under all of its pairs."""
    single = len(rows.state_ptr) == len(rows.indptr)
    return rows.indptr if single else rows.indptr.take(signed(rows.state_ptr)), rows.indices


def find_components(ptr: Ints, successors: Ints) -> Components:
    """Return the strong components of the graph in which state s leads to `successors[ptr[s]:ptr[s + 1]]`."""
    n, index = len(ptr) - 1, successors.dtype
    of, order, starts = np.zeros(n, index), np.empty(n, index), np.empty(n + 1, index)
    size = graphs.strong_components(ptr, successors, of, order, starts, np.empty(n, index), np.empty(n, ptr.dtype))
    return Components(of, order, starts[: size + 1])
