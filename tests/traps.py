"""Models that tempt a learner into a false interval, and a count of how often one does."""

import numpy as np
from exact import ExactModel

import anchormdp as am

# By name: P[s][a], reward[s][a], tol.
TRAPS = {
    "rare fall into a costly region": (
        [[[0.9995, 0.0005], [1, 0]], [[0.002, 0.998]]],
        [[1, 0.9], [0]],
        0.1,
    ),
    "rare way into a rich region": (
        [[[1, 0], [0.999, 0.001]], [[0.001, 0.999]]],
        [[0.2, 0.1], [1]],
        0.1,
    ),
    "near ties": (
        [[[0.5 + k / 1000, 0.5 - k / 1000] for k in range(8)]] * 2,
        [[1] * 8, [0] * 8],
        0.05,
    ),
    "deterministic rows": (
        [[[0, 1, 0], [1, 0, 0]], [[0, 0, 1], [1, 0, 0]], [[1, 0, 0]]],
        [[0, 0.3], [0, 0.5], [1]],
        0.02,
    ),
    "periodic": (
        [[[0, 0.3, 0.7], [0, 0.6, 0.4]], [[1, 0, 0]], [[1, 0, 0]]],
        [[0.2, 0], [1], [0.1]],
        0.03,
    ),
    "transient states": (
        [[[0.9, 0.1, 0, 0], [0, 0, 1, 0]], [[0, 0.5, 0, 0.5]], [[0, 0, 0.7, 0.3]], [[0, 0, 0.4, 0.6], [0, 0, 1, 0]]],
        [[1, 0], [0], [0.2], [0.6, 0.7]],
        0.05,
    ),
}


def model_of(P, reward):
    state = [s for s, rows in enumerate(P) for _ in rows]
    return am.MDP.from_pairs(state, np.concatenate(P, dtype=float), np.concatenate(reward, dtype=float))


def with_skewed_rewards(P, reward):
    """The same expected rewards, made of a common amount and a rare jackpot."""

    def step(state, action, rng, n):
        jackpot = 10.0 * (rng.random(n) < 0.01) - 0.1
        return rng.choice(len(P), n, p=P[state][action]), reward[state][action] + jackpot

    return am.Simulator(step, states=len(P), actions=lambda s: len(P[s]), reward_range=(-1, 12), batched=True)


def failures(name, seeds, *, delta, discount=None, noisy=False):
    """The runs in which any interval, at any iteration, missed the optimum, or the last one missed the policy."""
    P, reward, tol = TRAPS[name]
    exact, source = ExactModel(P, reward), (with_skewed_rewards if noisy else model_of)(P, reward)
    best, failed = np.array(exact.optimum(discount=discount), float), 0
    for seed in seeds:
        found = am.learn(source, tol=tol / (1 - (discount or 0)), delta=delta, discount=discount, seed=seed)
        earned = np.array(exact.value(found.policy.tolist(), discount), float)
        always = all(record.lower <= best.min() and best.max() <= record.upper for record in found.history)
        failed += not (always and (found.lower <= earned).all() and (best <= found.upper).all())
    return failed
