"""Ordinary models that are hard to solve, at random sizes: python benchmarks/fuzz.py [FAMILY ...] [--models N]

For each family it reports the share that `solve` gives up on, and the worst time for a model's size. That is counted
in passes, which are products P @ v on the same model, among the models that take more than a tenth of a second.
"""

import argparse
import time

import numpy as np
from measuring import best_time, report
from scipy.sparse import csr_array

import anchormdp as am


def build(rng, successors, chances, reward):
    """From successors and chances by state, action and outcome. One model in three has its states shuffled."""
    states, actions, outcomes = successors.shape
    label = rng.permutation(states) if rng.random() < 1 / 3 else np.arange(states)
    entries = np.broadcast_to(chances, successors.shape).ravel()
    places = np.repeat(np.arange(states * actions), outcomes), label[successors].ravel()
    P = csr_array((entries, places), (states * actions, states))
    return am.MDP.from_pairs(np.repeat(label, actions), P, np.broadcast_to(reward, (states, actions)).ravel())


def size(rng, least, most):
    return int(least * (most / least) ** rng.random())


def slippery_moves(width, height):
    """By cell and heading: the cells ahead, to the left and to the right."""
    x, y = np.divmod(np.arange(width * height), height)
    headings = (1, 0), (0, 1), (-1, 0), (0, -1)
    cells = np.stack([(x + u).clip(0, width - 1) * height + (y + v).clip(0, height - 1) for u, v in headings], 1)
    return np.stack([cells, np.roll(cells, 1, 1), np.roll(cells, -1, 1)], 2)


def some_discount(rng):
    return {"discount": rng.choice([None, None, 0.9999, 1 - 1e-7])}


def corridor(rng):
    """A line or a ring of cells with random rewards, along which a step may go the wrong way."""
    n, slip = size(rng, 300, 50_000), rng.uniform(0.02, 0.45)
    neighbours = np.arange(n)[:, None, None] + np.array([[-1, 1], [1, -1]])
    successors = neighbours % n if rng.random() < 0.3 else neighbours.clip(0, n - 1)
    return build(rng, successors, [1 - slip, slip], rng.random((n, 1))), some_discount(rng)


def field(rng):
    """A slippery strip or square with random rewards."""
    height, slip = size(rng, 2, 120), rng.uniform(0.05, 0.33)
    width = max(size(rng, 500, 20_000) // height, height)
    reward = rng.random((width * height, 1))
    return build(rng, slippery_moves(width, height), [1 - 2 * slip, slip, slip], reward), some_discount(rng)


def lake(rng):
    """The chance of crossing ice with holes in it."""
    n, slip = size(rng, 10, 120), rng.choice([1 / 3, 1 / 3, 0.1, 0.2])
    successors, chances = slippery_moves(n, n), np.array([1 - 2 * slip, slip, slip])
    ends = np.r_[rng.random(n * n - 3) < rng.uniform(0.02, 0.2), False, False, True]
    reward = (successors == n * n - 1) @ chances * ~ends[:, None]
    successors[ends] = np.flatnonzero(ends)[:, None, None]
    return build(rng, successors, chances, reward), {"discount": 1}


def pits(rng):
    """A slippery square in which some cells hold the walker, and pay for ever. The others may pay too."""
    n, slip = size(rng, 10, 120), rng.uniform(0.05, 0.33)
    successors, pit = slippery_moves(n, n), rng.random(n * n) < rng.uniform(0.02, 0.3)
    successors[pit] = np.flatnonzero(pit)[:, None, None]
    reward = rng.random(n * n) * (pit | (rng.random() < 0.3))
    return build(rng, successors, [1 - 2 * slip, slip, slip], reward[:, None]), {}


def stopping(rng):
    """When to stop a walk on a line, for a prize that has several peaks. The last state is the end."""
    n, up = size(rng, 300, 50_000), rng.choice([0.5, 0.5, 0.4999, 0.51])
    successors = np.full((n + 1, 2, 2), n)
    successors[:n, 0] = (np.arange(n)[:, None] + [1, -1]) % (n + 1)
    place = np.linspace(0, 1, n + 1)
    prize = (1 + place) * np.sin(rng.uniform(2, 20) * place) ** 2 * (place < 1)
    reward = np.c_[np.zeros(n + 1), prize]
    return build(rng, successors, [up, 1 - up], reward), {"discount": rng.choice([1, 1, 1 - 1e-8])}


def queue(rng):
    """A queue with a choice of service rates, in light or heavy traffic, with a cost for waiting and for speed."""
    n, arrival, rates = size(rng, 50, 50_000), rng.uniform(0.1, 0.5), np.sort(rng.uniform(0.1, 0.5, rng.integers(2, 6)))
    successors = np.repeat((np.arange(n)[:, None, None] + [1, -1, 0]).clip(0, n - 1), len(rates), 1)
    chances = np.c_[np.full_like(rates, arrival), rates, 1 - arrival - rates]
    cost = (np.arange(n)[:, None] / n) ** rng.choice([0.5, 1, 2]) + rng.uniform(0, 4) * rates**2
    return build(rng, successors, chances, -cost), some_discount(rng)


def rare(rng):
    """Faults that pile up rarely, under a choice of upkeep: the time until the last, or its share of time."""
    n, actions, ends = size(rng, 4, 60), rng.integers(1, 4), rng.random() < 0.5
    fault = 10 ** -rng.uniform(0.4, max(rng.uniform(8, 60) / n, 0.5), (n, actions))
    back = np.arange(n) - 1 if rng.random() < 0.5 else rng.integers(0, np.maximum(np.arange(n), 1))
    successors = np.repeat(np.c_[np.arange(1, n + 1), back].clip(0, n - 1)[:, None], actions, 1)
    last = (np.arange(n) == n - 1)[:, None]
    if ends:
        successors[-1] = n - 1
    reward = rng.choice([1, -1]) * rng.uniform(1, 2, (n, actions)) * (~last if ends else last)
    return build(rng, successors, np.stack([fault, 1 - fault], 2), reward), {"discount": 1 if ends else None}


FAMILIES = {family.__name__: family for family in (corridor, field, lake, pits, stopping, queue, rare)}


def trial(family, seed):
    """Return whether the model was solved, the seconds that it took, and the passes."""
    mdp, criterion = family(np.random.default_rng(seed))
    P, ones, began = mdp.P, np.ones(mdp.n_states), time.process_time()
    try:
        solved = am.solve(mdp, max_seconds=60, **criterion).converged
    except am.NotConverged:
        solved = False
    seconds = time.process_time() - began
    return solved, seconds, seconds / best_time(lambda: P @ ones)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--models", type=int, default=40)
    options = parser.parse_args()
    for name in options.families:
        trial(FAMILIES[name], 0)  # compiles most kernels
        solved, seconds, passes = np.transpose([trial(FAMILIES[name], seed) for seed in range(options.models)])
        report(f"{name}: share not solved", 1 - solved.mean(), most=0, detail=f"seeds {np.flatnonzero(solved == 0)}")
        worst = int(np.lexsort((passes, seconds > 0.1))[-1])
        detail = f"seed {worst}, {seconds[worst]:.2f} s; the slowest took {seconds.max():.2f} s"
        report(f"{name}: most passes", passes[worst], detail=detail)
