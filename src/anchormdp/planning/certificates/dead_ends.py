"""Dead ends: the states of a problem that ends from which no policy is sure to reach the end, which is state 0."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.kernels.dead_ends import drop_risky
from anchormdp.kernels.rows import Rows, per_pair, signed
from anchormdp.model.structure import EndComponents
from anchormdp.planning.quotient import Quotient, regroup


def dead_states(rows: Rows, loops: EndComponents) -> Flags:
    """Return the states from which every policy may fail to reach state 0. `loops` are the end components of `rows`.

    With each end component taken as one node, every run comes to a node that has no way out. So a node is dead if
    all its ways out can lead to dead nodes, and one backward search finds them all.
    """
    from scipy.sparse import csr_array

    alone = loops.of < 0
    node = np.where(alone, loops.size + np.cumsum(alone) - 1, loops.of)
    owner, safe, nodes = per_pair(rows, node), ~loops.inside, int(node.max()) + 1
    exits = np.bincount(owner[safe], minlength=nodes)
    exits[node[0]] = 1  # the end needs no way out
    if not exits.all():
        edges = np.ones(len(rows.data), bool), node[signed(rows.indices)], signed(rows.indptr)
        entering = csr_array(edges, shape=(len(owner), nodes)).tocsc()
        ptr, pairs = entering.indptr.astype(np.int64), entering.indices.astype(np.int64)
        drop_risky(owner, ptr, pairs, safe, exits, np.empty_like(exits))
    return exits[node] == 0


def without_states(quotient: Quotient, dead: Flags, barred: Ints) -> Quotient:
    """Return `quotient` without `barred` pairs, `dead` states and the pairs that risk them. Dead states get label 0."""
    rows = quotient.problem.rows
    risky = np.logical_or.reduceat(dead[signed(rows.indices)], signed(rows.indptr)[:-1])
    risky[barred] = True
    label = np.where(dead, 0, np.cumsum(~dead) - 1)
    rest = regroup(quotient.problem, label, ~risky & ~per_pair(rows, dead))
    return Quotient(rest.problem, label[quotient.label], quotient.source[rest.source], label[quotient.groups])
