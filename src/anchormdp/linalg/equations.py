"""The left-hand side of a policy's equations."""

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.kernels import elimination, flows
from anchormdp.kernels.rows import Rows
from anchormdp.kernels.threads import parallel_map, split


def left_side(chain: Rows, discount: float, leak: float, vector: Floats, transposed: bool = False) -> Floats:
    """Return `leak * I + discount * (I - P)`, or its transpose, times `vector`."""
    out = np.empty_like(vector)
    if transposed:
        flows.apply_transposed(chain, discount, leak, vector, out)
    else:
        parallel_map(split(chain.indptr), elimination.apply, chain, discount, leak, vector, out)
    return out
