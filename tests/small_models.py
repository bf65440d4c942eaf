"""Small random models with their dense arrays, sparse enough to be multichain and periodic often."""

import numpy as np

import anchormdp as am


def random_model(rng, *, ending=False, **options):
    """Returns the model, P[s, a, s'] and R[s, a]. With `ending`, the total reward is finite."""
    states, actions = rng.integers(2, 7), rng.integers(1, 4)
    P = np.zeros((states, actions, states))
    for row in P.reshape(-1, states):
        successors = rng.choice(states, rng.integers(1, 3), replace=False)
        row[successors] = rng.dirichlet(np.ones(len(successors)))
    R = rng.integers(-3, 4, (states, actions)).astype(float)
    if ending:
        R = -abs(R) * (rng.random(R.shape) < 0.6)
        P[:, 0], R[:, 0] = np.eye(states)[0], rng.integers(-3, 4, states)
        P[0], R[0] = np.eye(states)[0], 0
    if options.pop("timed", False):
        options |= {"duration": rng.uniform(0.2, 3, R.shape), "reward_rate": rng.integers(-1, 2, R.shape)}
    return am.MDP.from_arrays(P, R, layout="sas", **options), P, R
