"""The accuracy that `solve` aims at when no `tol` is given."""

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats

DIGITS = 1e-6  # of the answer's largest magnitude
FLOOR = 1e-9  # of the policy's typical reward, for answers near zero


def proven_size(lower: float, upper: float) -> float:
    """How large an answer certainly is, given its greatest lower bound and its least upper bound."""
    return max(lower, -upper, 0.0)


def default_tol(size: float, gap: float, policy_rewards: Callable[[], Floats]) -> float:
    """Six digits of `size`. Where the answer may be zero, a share of the policy's median nonzero reward."""
    if size > gap:
        return DIGITS * size
    rewards = abs(policy_rewards())
    rewards = rewards[rewards > 0]
    middle = (len(rewards) - 1) // 2
    return max(DIGITS * size, FLOOR * float(np.partition(rewards, middle)[middle]) if len(rewards) else 0.0)
