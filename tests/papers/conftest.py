import numpy as np
import pytest

import anchormdp as am


@pytest.fixture
def dense():
    """Makes a random model of 4 states and 3 actions, as (model, P[s, a, s'], R[s, a])."""

    def make(seed=0):
        rng = np.random.default_rng(seed)
        P, R = rng.dirichlet(np.full(4, 0.5), (4, 3)), rng.random((4, 3))
        return am.MDP.from_arrays(P, R, layout="sas"), P, R

    return make


@pytest.fixture
def cycle():
    """Four states in a ring, of which the first pays 1."""
    return am.MDP.from_pairs(range(4), np.roll(np.eye(4), 1, axis=1), [1, 0, 0, 0])


@pytest.fixture
def multichain():
    """State 0 chooses between a state that pays 1 for ever and one that pays 2."""
    return am.MDP.from_pairs([0, 0, 1, 2], np.eye(3)[[1, 2, 1, 2]], [20, 0, 1, 2])
