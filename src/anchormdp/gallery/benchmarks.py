"""Standard test problems: the slippery grid, RiverSwim and forest management."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from anchormdp.core.arrays import index_type
from anchormdp.core.checks import check_choice, check_count
from anchormdp.core.labels import TupleLabels
from anchormdp.gallery.tabulation import branches, check_probability, column, ready_made, tabulate
from anchormdp.model.mdp import MDP

Goal = Literal["restart", "absorb", "uniform", "ordinary"]

_MOVES = ("down", "up", "right", "left")
_VEERS = [[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]]  # each move, then the two at right angles to it


def grid(size: int = 21, slip: float = 0.2, goal: Goal = "restart") -> MDP:
    """Return the slippery grid of Sapronov and Yudin.

    Heading for the goal from a cell beside it pays 1. A move into a wall stays put.

    Parameters
    ----------
    size
        The number of rows, and of columns.
    slip
        The probability that a move veers to each side.
    goal
        Whether the goal leads back to the start ("restart"), absorbs ("absorb"), leads to a uniformly drawn cell
        ("uniform") or is a cell like the others ("ordinary").

    Returns
    -------
    MDP
        States are (row, column), from (0, 0) to the goal in the far corner.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.gallery.grid(5).n_states
    25
    """
    size, slip = check_count("size", size, 2), check_probability("slip", slip, 0.5)
    check_choice("goal", goal, get_args(Goal))
    cells, last = column(size * size), size * size - 1
    row, place = np.divmod(cells, size)
    down, right = (row < size - 1) * np.int32(size), place < size - 1
    neighbours = np.hstack([cells + down, cells - (row > 0) * np.int32(size), cells + right, cells - (place > 0)])
    if goal in ("restart", "absorb"):
        neighbours[last] = 0 if goal == "restart" else last
    successors = neighbours.take(_VEERS, axis=1).reshape(-1)
    probabilities = np.tile([1 - 2 * slip, slip, slip], 4 * len(cells))
    indptr = np.arange(0, len(successors) + 1, 3, dtype=index_type(16 * len(cells)))
    if goal == "uniform":
        successors = np.concatenate([successors[:-12], np.tile(cells[:, 0], 4)])
        probabilities = np.concatenate([probabilities[:-12], np.full(4 * len(cells), 1 / len(cells))])
        indptr[-4:] = indptr[-5] + len(cells) * np.arange(1, 5)
    reward = np.zeros((len(cells), 4))
    reward[last - size, _MOVES.index("down")] = reward[last - 1, _MOVES.index("right")] = 1
    return ready_made(
        state=np.repeat(cells, 4),
        indptr=indptr,
        indices=successors,
        data=probabilities,
        reward=reward.reshape(-1),
        states=TupleLabels.product((size, size), ("row", "column")),
        actions=_MOVES,
    )


def river_swim(n: int = 6) -> MDP:
    """Return RiverSwim: drifting "left" pays 0.005 at the near bank, and swimming "right" 1 at the far one.

    Against the current the swimmer advances with probability 0.35 and slips back with 0.05; at the banks, with 0.6 and
    0.4.

    Parameters
    ----------
    n
        The number of states.

    Returns
    -------
    MDP
        States are places, from 0 at the near bank.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.river_swim()).action(0)
    'right'
    """
    n = check_count("n", n, 2)
    place = column(n)
    probabilities = np.tile([[1.0, 0.0, 0.0], [0.05, 0.6, 0.35]], (n, 1, 1))
    probabilities[0, 1], probabilities[-1, 1] = (0.0, 0.4, 0.6), (0.4, 0.6, 0.0)
    reward = np.zeros((n, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1.0
    successors = branches(np.maximum(place - 1, 0), place, np.minimum(place + 1, n - 1))
    return tabulate(range(n), ("left", "right"), successors, probabilities, reward=reward)


def forest(n: int = 3, fire: float = 0.1, *, wait_reward: float = 4.0, cut_reward: float = 2.0) -> MDP:
    """Return the management of a forest, which a fire or a cut sends back to age 0.

    Parameters
    ----------
    n
        The number of age classes.
    fire
        The probability of a fire in each period.
    wait_reward, cut_reward
        What waiting and cutting pay at the oldest age. Before that a cut pays 1, but nothing at age 0.

    Returns
    -------
    MDP
        States are ages, and the actions are "wait" and "cut".

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(fire=0.8)).action(1)
    'cut'
    """
    n, fire = check_count("n", n, 2), check_probability("fire", fire)
    reward = np.tile([0.0, 1.0], (n, 1))
    reward[0], reward[-1] = 0.0, (wait_reward, cut_reward)
    successors = branches(np.int32(0), np.minimum(column(n) + 1, n - 1))
    return tabulate(range(n), ("wait", "cut"), successors, [[fire, 1 - fire], [1.0, 0.0]], reward=reward)
