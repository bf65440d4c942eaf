"""Steering towards the pairs that the learner wants. It uses the past alone, so it cannot make a bound false."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.learning.sources.environment.walker import RESET_PAIR

_WANTED_OF_NEW = 4  # draws of a pair that is found on the way
_SWEEPS = 30  # of value iteration for each plan, which starts from the last


class Route:
    """Plans in the counted model, in which a pair pays by how far its draws fall short of its target.

    A bound's width falls with the root of the draws, so one more is worth about (target / draws) ** 1.5.
    """

    def __init__(self, sizes: Floats, wanted: Floats, walks: int) -> None:
        """So many `walks` share what is `wanted`, and each supposes that the others draw as it does."""
        self._walks = walks
        self._sizes: list[float] = (sizes + 1).tolist()  # one more than the draws, so that it can divide
        self._targets: list[float] = (sizes + 1 + wanted).tolist()
        self._ahead: list[float] = []  # by pair: the worth of where it leads
        self._values: Floats = np.zeros(0)

    def plan(self, state_ptr: list[int], pair: Ints, successor: Ints, times: Floats) -> None:
        """Value the states anew, from how many `times` each `pair` led to each `successor`."""
        from scipy.sparse import csr_array

        n_states, n_pairs, first = len(state_ptr) - 1, state_ptr[-1], np.array(state_ptr[:-1])
        self._grow(n_pairs)
        sizes, foresight = np.bincount(pair, times, n_pairs), min(max(2 * n_states, 30), 300)
        untried = np.flatnonzero(sizes == 0)  # these stay where they are, which is optimistic if they are wanted
        rows = np.append(pair, untried), np.append(successor, np.searchsorted(first, untried, "right") - 1)
        chances = np.append(times / sizes[pair], np.ones(len(untried))) * (1 - 1 / foresight)
        moves = csr_array((chances, rows), shape=(n_pairs, n_states))
        reward = (np.array(self._targets) / np.array(self._sizes)) ** 1.5 - 1
        values = np.pad(self._values, (0, n_states - len(self._values)))
        for _ in range(_SWEEPS if len(self._values) else foresight):
            values = np.maximum.reduceat(reward + moves @ values, first)
            values = np.maximum(values, values[0])  # a reset is always on offer
        self._values, self._ahead = values, np.asarray(moves @ values).tolist()

    def choose(self, first: int, last: int, *, may_reset: bool) -> int:
        """Return the best of a state's pairs, `first` to before `last`, or else the reset."""
        if last > len(self._ahead):
            self._grow(last)
        ahead, targets, sizes = self._ahead, self._targets, self._sizes
        best, most = first, -np.inf
        for pair in (*range(first, last), RESET_PAIR) if may_reset else range(first, last):
            worth = (targets[pair] / sizes[pair]) ** 1.5 + ahead[pair]
            if worth > most:
                best, most = pair, worth
        return best

    def count(self, pair: int) -> None:
        """Note a draw."""
        self._sizes[pair] += self._walks

    def _grow(self, n_pairs: int) -> None:
        """Make room for pairs that were just found. They look as good as any, until the next plan."""
        new = n_pairs - len(self._sizes)
        self._sizes += [1.0] * new
        self._targets += [1.0 + _WANTED_OF_NEW] * new
        self._ahead += [float(self._values.max(initial=0))] * (n_pairs - len(self._ahead))
