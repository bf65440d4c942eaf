"""Models made for experiments: random ones, and a family with a chosen bias span."""

from __future__ import annotations

import math

import numpy as np

from anchormdp.core.arrays import Ints, index_type
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.gallery.tabulation import column, tabulate
from anchormdp.model.mdp import MDP


def garnet(states: int = 100, actions: int = 5, successors: int = 5, seed: int = 0) -> MDP:
    """Return a random Garnet model, with probabilities uniform on the simplex and rewards uniform from 0 to 1.

    Parameters
    ----------
    states, actions
        How many there are.
    successors
        The number of distinct, uniformly drawn successors of each pair.
    seed
        The seed of the random numbers.

    Returns
    -------
    MDP
        States and actions are numbers.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.garnet(10, 2, 3).n_transitions
    60
    """
    states, actions = check_count("states", states), check_count("actions", actions)
    if (successors := check_count("successors", successors)) > states:
        raise ModelError(f"successors is {successors}. It cannot be more than the {states} states.")
    rng, shape = np.random.default_rng(check_count("seed", seed, 0)), (states, actions, successors)
    chosen = _subsets(rng, states * actions, states, successors).reshape(shape)
    weights, reward = rng.standard_exponential(shape), rng.random((states, actions))
    return tabulate(range(states), range(actions), chosen, weights, reward=reward, normalize=True)


def random_tabular(states: int = 20, actions: int = 4, seed: int = 0) -> MDP:
    """Return a dense random model: a Garnet model in which every state can follow every pair.

    Parameters
    ----------
    states, actions
        How many there are.
    seed
        The seed of the random numbers.

    Returns
    -------
    MDP
        States and actions are numbers.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.random_tabular(5, 2).n_transitions
    50
    """
    return garnet(states, actions, states, seed)


def span_family(span: float = 10.0, size: int = 4, actions: int = 2) -> MDP:
    """Return a model whose optimal gain is 1/2 and whose bias span is exactly `span`.

    There are two groups of states, one paying 0 and the other 1. The next state is uniform within a group. Each state's
    best action changes group with probability 1 / (2 span); the others are slower to leave the poor group and quicker
    to leave the rich one.

    Parameters
    ----------
    span
        The bias span, 1 or more.
    size
        The number of states in each group.
    actions
        The number of actions.

    Returns
    -------
    MDP
        States are (pays, place).

    Examples
    --------
    >>> import anchormdp as am
    >>> round(am.inspect(am.gallery.span_family(span=7)).bias_span, 3)
    7.0
    """
    span = check_number("span", span, "1 or more", lambda x: 1 <= x < math.inf)
    size, actions = check_count("size", size), check_count("actions", actions)
    state = column(2 * size)
    pays = state // size
    handicap = (np.arange(actions) - state - 1) % actions / actions
    change = ((1 + np.where(pays, handicap, -handicap)) / (2 * span))[..., None]
    probabilities = np.where(pays[..., None] == pays[:, 0], 1 - change, change) / size
    states = TupleLabels.product((2, size), ("pays", "place"))
    return tabulate(states, range(actions), state[:, 0], probabilities, reward=pays)


def _subsets(rng: np.random.Generator, count: int, total: int, size: int) -> Ints:
    """Return `count` uniformly drawn sets of `size` numbers below `total`, each in rising order."""
    number = index_type(total)
    if 4 * size > total:
        everything = np.tile(np.arange(total, dtype=number), (count, 1))
        return everything if size == total else np.sort(rng.permuted(everything, axis=1)[:, :size])
    chosen: Ints = rng.integers(total, size=(count, size), dtype=number)
    chosen.sort()
    clashing = np.flatnonzero((chosen[:, 1:] == chosen[:, :-1]).any(axis=1))
    while len(clashing):
        sets = chosen[clashing]
        repeats = sets[:, 1:] == sets[:, :-1]
        sets[:, 1:][repeats] = rng.integers(total, size=np.count_nonzero(repeats))
        chosen[clashing] = np.sort(sets)
        clashing = clashing[repeats.any(axis=1)]
    return chosen
