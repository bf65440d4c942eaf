"""The chain that one side's counts make under a policy."""

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.learning.certificate.bellman import Side
from anchormdp.linalg.chain import Edges


def policy_edges(side: Side, policy: Floats, rows: Floats) -> Edges:
    """Return the moves under `policy`, where `rows` gives a chance to each entry of the tally."""
    tally = side.tally
    chance = policy[tally.pair] * rows
    used = np.flatnonzero(chance)
    return Edges(side.question.space.state[tally.pair[used]], tally.successor[used], chance[used])


def horizon_discount(side: Side) -> float:
    """Return the discount of the solves. For the average, its horizon is longer than any that the counts resolve."""
    return min(side.question.discount, 1 - 1 / min(10 * side.tally.sizes.max() + 100, 1e11))
