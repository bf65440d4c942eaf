"""Small, awkward models: multichain, periodic, full of ties, and badly scaled."""

from typing import NamedTuple

import numpy as np
from exact import ExactModel

import anchormdp as am


class Sample(NamedTuple):
    mdp: am.MDP
    exact: ExactModel
    best: object  # max for rewards, min for costs


def awkward_model(seed, *, timed=False, ending=False):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 6))
    rare, ties, cyclic, costs = rng.random(4) < (0.35, 0.5, 0.2, 0.3)
    scale = rng.choice([1, 1, 1e-9, 1e9])

    def row(state):
        successors = rng.choice(n, min(n, rng.choice([1, 1, 2, 2, 3])), replace=False)
        if cyclic and n > 1:
            successors = np.unique((state + 1 + 2 * successors) % (n - n % 2))
        weights = np.zeros(n)
        weights[successors] = 1 if ties else rng.random(len(successors)) + 0.01
        if rare and len(successors) > 1 and rng.random() < 0.5:
            weights[successors[0]] = 10.0 ** -rng.integers(3, 13)
        return weights / weights.sum()

    def amount():
        if ending:
            return float(rng.choice([0, 0, 0, -1, -2, -0.3, 1])) * scale
        return float(rng.integers(-1, 3) if ties else rng.normal()) * scale

    P = [[row(s) for _ in range(rng.integers(1, 4))] for s in range(n)]
    reward = [[amount() for _ in rows] for rows in P]
    for state in range(n):
        if rng.random() < 0.2 or (ending and state == 0):
            P[state], reward[state] = [np.eye(n)[state]], [0.0 if ending else amount()]
    if rng.random() < 0.25:
        state = int(rng.integers(n))
        P[state].append(P[state][0])
        reward[state].append(-1e12 * max(scale, 1))
    if costs:
        reward = [[-r for r in amounts] for amounts in reward]
    duration = [[float(10 ** rng.uniform(-2, 2)) for _ in rows] for rows in P] if timed else None
    mdp = am.MDP.from_pairs(
        [s for s in range(n) for _ in P[s]],
        np.concatenate(P),
        **{"cost" if costs else "reward": np.concatenate(reward)},
        duration=np.concatenate(duration) if timed else None,
    )
    return Sample(mdp, ExactModel(P, reward, duration), min if costs else max)


def assert_brackets(solution, *vectors):
    """Floats compare exactly with fractions."""
    for vector in vectors:
        for lower, truth, upper in zip(solution.lower.tolist(), vector, solution.upper.tolist(), strict=True):
            truth = float(truth) if isinstance(truth, str) else truth
            assert lower <= truth <= upper, f"{float(truth)!r} is outside [{lower!r}, {upper!r}]"
