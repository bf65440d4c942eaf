"""Small models with several measures, and their optimum under limits from a linear program in exact fractions."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

import anchormdp as am

KINDS = ("average", "discounted", "total", "timed average", "timed discounted")


class Case(NamedTuple):
    mdp: am.MDP
    state: list  # by pair, as are the next three
    P: list
    amounts: dict
    duration: list
    initial: list
    keywords: dict  # for the criterion
    sign: int  # -1 for costs


def random_case(seed, kind):
    """Return a model that may be multichain, periodic and full of ties. Its numbers are exact in binary."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n, ties, costs, sparse = int(rng.integers(2, 7)), *(rng.random(3) < 0.5)
    state = [s for s in range(n) for _ in range(1 if kind == "total" and s == n - 1 else rng.integers(1, 4))]
    P = np.array([rng.multinomial(rng.choice([1, 1, 2] if sparse else [2, 8]), np.ones(n) / n) for _ in state], float)
    if kind == "total":
        P[:, -1] += P.sum(1) * (rng.random(len(state)) < (0.6 if sparse else 1))
        P[-1] = np.eye(n)[-1]
    P /= P.sum(1, keepdims=True)
    draws = rng.integers(0, 3, (3, len(state))) if ties else rng.integers(-8, 64, (3, len(state))) / 16
    draws = draws * rng.choice([1, 1, 1, 2.0**-20, 2.0**20], (3, 1))
    if kind == "total":
        draws[:, -1] = 0
    amounts, duration = dict(zip("abc", draws, strict=True)), 2.0 ** rng.integers(-2, 3, len(state))
    timed = kind.startswith("timed")
    mdp = am.MDP.from_pairs(state, P, **{"cost" if costs else "reward": amounts}, duration=duration if timed else None)
    initial = np.eye(n)[0] if rng.random() < 0.7 else rng.multinomial(4, np.ones(n) / n) / 4
    keywords = {
        "discounted": {"discount": 0.875},
        "total": {"discount": 1},
        "timed discounted": {"discount_rate": 0.125, "sojourn": "exponential"},
    }.get(kind, {})
    exact = np.vectorize(Fraction, [object])
    amounts = {name: exact(row.astype(float)) for name, row in amounts.items()}
    return Case(
        mdp,
        state,
        exact(P),
        amounts,
        exact(duration if timed else duration**0),
        exact(initial),
        keywords,
        -1 if costs else 1,
    )


def program(case, policy=None):
    """Return A and b of the flow equations A z = b, whose first variables are those that the amounts weigh.

    With a `policy`, by pair, there are further equations that make each state's flow follow it.
    """
    n, pairs = len(case.initial), len(case.state)
    leaves = np.array([[Fraction(s == own) for own in case.state] for s in range(n)])
    if "discount_rate" in case.keywords:
        kept = 1 / (1 + Fraction(case.keywords["discount_rate"]) * case.duration)
    else:
        kept = Fraction(case.keywords.get("discount", 1))
    net = leaves - case.P.T * kept
    if not case.keywords:  # the long-run flow, and the flow on the way there
        A, b = np.block([[net, 0 * net], [leaves * case.duration, net]]), np.r_[0 * case.initial, case.initial]
    elif case.keywords.get("discount") == 1:  # the run must come to the last state
        A, b = net[:-1], case.initial[:-1]
    else:
        A, b = net, case.initial
    reached, taken = case.initial > 0, np.ones(pairs, bool) if policy is None else np.array(policy) > 0
    for _ in range(n):  # a flow could circle among states that no run comes to
        reached = reached | (case.P[reached[case.state] & taken] > 0).any(0)
    A, b = np.vstack([A, np.tile(~reached[case.state], A.shape[1] // pairs) * Fraction(1)]), np.r_[b, Fraction(0)]
    if policy is not None:
        shares = np.array([Fraction(p) for p in policy])
        follows = np.eye(pairs, dtype=int) - (shares / (leaves @ shares)[case.state])[:, None] * leaves[case.state]
        follows = np.kron(np.eye(A.shape[1] // pairs, dtype=int), follows)
        A, b = np.vstack([A, follows]), np.r_[b, [Fraction(0)] * len(follows)]
    return A, b


def exact_best(case, measure, sign, limits=(), policy=None):
    """Return the best value of sign × measure, times sign, of any policy that keeps the limits, or None."""
    A, b = program(case, policy)

    def row(name):
        return np.r_[case.amounts[name], [Fraction(0)] * (A.shape[1] - len(case.state))]

    if limits:
        bounded = np.array([int(limit.sign) * row(limit.measure) for limit in limits])
        A = np.block([[A, np.zeros((len(A), len(limits)), int)], [bounded, np.eye(len(limits), dtype=int)]])
        b = np.r_[b, [Fraction(limit.sign * limit.amount) for limit in limits]]
    best = maximum(sign * row(measure), A, b)
    return None if best is None else sign * best


def maximum(gains, A, b):
    """Return the maximum of gains · z over A z = b and z ≥ 0, by the simplex method with Bland's rule."""
    rows, size = A.shape
    table = [[Fraction(x) * (1 if rhs >= 0 else -1) for x in (*line, rhs)] for line, rhs in zip(A, b, strict=True)]
    table += [[*map(Fraction, gains), Fraction(0)], [sum(column) for column in zip(*table, strict=True)]]
    basis = [size + i for i in range(rows)]

    def pivot(i, j):
        table[i], basis[i] = [x / table[i][j] for x in table[i]], j
        for k, line in enumerate(table):
            if k != i and line[j]:
                table[k] = [x - line[j] * y if y else x for x, y in zip(line, table[i], strict=True)]

    def climb(goal):
        while (j := next((j for j in range(size) if table[goal][j] > 0), None)) is not None:
            blocking = [(table[i][-1] / table[i][j], basis[i], i) for i in range(rows) if table[i][j] > 0]
            if not blocking:
                return float("inf")
            pivot(min(blocking)[2], j)
        return -table[goal][-1]

    if climb(rows + 1) < 0:
        return None
    for i in range(rows):
        if basis[i] >= size and (j := next((j for j in range(size) if table[i][j]), None)) is not None:
            pivot(i, j)
    return climb(rows)
