"""Small models on a grid, every tree on them, and a policy's value by dense linear algebra."""

import itertools

import numpy as np

import anchormdp as am

CRITERIA = {
    "average": {},
    "discounted": {"discount": 0.9},
    "total": {"discount": 1},
    "finite": {"horizon": 6, "discount": 0.95},
}


def grid_model(seed, shape=(3, 3), *, ends=False, minimize=False, label=lambda i, j: (i, j), measures=None):
    """Three actions in each cell. Every pair may lead back to the first cell or, with `ends`, end the run."""
    rng, cells = np.random.default_rng(seed), [label(i, j) for i, j in np.ndindex(shape)]
    rows = {}
    for cell, action in itertools.product(cells, range(3)):
        targets = [cells[k] for k in rng.choice(len(cells), 2, replace=False)] + ["end" if ends else cells[0]]
        amount = {name: rng.random() for name in measures} if measures else rng.normal()
        chances = [*(0.9 * rng.dirichlet([1, 1])), 0.1]
        rows[cell, action] = [(p, target, amount) for p, target in zip(chances, targets, strict=True)]
    return am.MDP.from_function(
        lambda cell, action: rows[cell, action],
        actions=3,
        states=cells + ["end"] * ends,
        start=[cells[0]],
        terminal={"end": 2.0} if ends else None,
        minimize=minimize,
    )


def all_trees(mdp, depth):
    """The policy of every tree of thresholds on the two parts of the state."""
    parts = np.array([state if isinstance(state, tuple) else (0, 0) for state in mdp.states])
    tests = [column <= threshold for column in parts.T for threshold in np.unique(column)[:-1]]
    actions = [action for action in mdp.actions if isinstance(action, int)]
    policies = {(action,) * mdp.n_states for action in actions}
    for _ in range(depth):
        policies = {
            tuple(np.where(test, yes, no).tolist())
            for yes, no in itertools.product(list(map(np.array, policies)), repeat=2)
            for test in tests
        }
    return policies


def values(mdp, actions, discount=None, horizon=None, reward=None):
    """By state, the value of taking these actions, which are numbered from 0 in every state."""
    ended, n = mdp.space.terminal, mdp.n_states
    pairs = mdp.space.state_ptr[:-1] + [0 if end else action for action, end in zip(actions, ended, strict=True)]
    P, paid = mdp.P.toarray()[pairs], (mdp.reward if reward is None else reward)[pairs]
    if ended.any():
        P[ended], paid[ended] = 0, mdp.terminal_value[ended]
    if horizon is not None:
        return sum(np.linalg.matrix_power(discount * P, step) @ paid for step in range(horizon))
    if discount is not None:
        return np.linalg.solve(np.eye(n) - discount * P, paid)
    return np.full(n, np.linalg.solve((np.eye(n) - P + 1).T, np.ones(n)) @ paid)
