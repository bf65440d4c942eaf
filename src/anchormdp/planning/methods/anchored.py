"""Anchored value iteration on Q (Lee and Ryu, 2023; Lee, Bravo and Cominetti, 2025)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.rows import signed
from anchormdp.planning.bellman import Bellman


@dataclass(frozen=True)
class Anchored:
    """Anchored (Halpern) value iteration: Q ← w · Q0 + (1 − w) · TQ.

    At step k, w is 2/(k + 2) for the average and 1/Σ γ^(−2i) under discounting.

    Parameters
    ----------
    q0 : array_like, optional
        The anchor: a number, a value per pair, or a table of states by actions. By default each pair has its state's
        value in `start`.
    restart : int or None
        The average's residual falls only as 1/k, so after this many steps the iterate becomes the anchor, and again
        after twice as many, and so on. None never moves it.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.9, method=am.methods.Anchored(q0=0)).converged
    True
    """

    q0: ArrayLike | None = field(default=None, hash=False)
    restart: int | None = 10_000
    name: ClassVar[str] = "anchored"

    def __post_init__(self) -> None:
        if self.restart is not None:
            object.__setattr__(self, "restart", check_count("restart", self.restart))

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Floats]:
        """Yield a proposal for each iteration, as `Planner.iterate` does."""
        state_ptr = signed(bellman.problem.dynamics.state_ptr)
        if self.q0 is None or bellman.origin is not None:
            anchor = np.repeat(bellman.operator.download(start), np.diff(state_ptr))
        else:
            anchor = bellman.problem.sign * pair_table(self.q0, state_ptr)
        length = self.restart if bellman.leak == 0 else None
        while True:
            for Q, values in islice(anchored_iterates(bellman, anchor), length):
                anchor = Q
                yield values
            length = length and 2 * length


def anchored_iterates(bellman: Bellman, anchor: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield Q^k and its maximum in each state, for k = 0, 1, ... For the average they are exact up to a constant."""
    starts, average = signed(bellman.problem.dynamics.state_ptr)[:-1], bellman.leak == 0
    Q, weight, square = anchor, 1.0, bellman.discount**2
    for k in count(1):
        values = np.maximum.reduceat(Q, starts)
        yield Q, values
        weight = 2 / (k + 2) if average else square * weight / (1 + square * weight)
        Q = weight * anchor + (1 - weight) * bellman.pair_values(values - values[0] if average else values)


def pair_table(q0: ArrayLike, state_ptr: Ints, action: Ints | None = None) -> Floats:
    """Return `q0` with an entry per pair. A table needs each pair's `action`, unless all states have all actions."""
    n_states, n_pairs = len(state_ptr) - 1, int(state_ptr[-1])
    try:
        table = np.array(q0, float)
    except (TypeError, ValueError):
        raise ModelError(f"q0 is {q0!r}. It must be a number or an array of numbers.") from None
    if table.ndim == 2 and len(table) == n_states:
        widths = np.diff(state_ptr)
        if action is not None and table.shape[1] > action.max():
            table = table[np.repeat(np.arange(n_states), widths), action]
        elif (widths == table.shape[1]).all():
            table = table.ravel()
    if table.shape not in ((), (n_pairs,)):
        raise ModelError(
            f"q0 has shape {table.shape}. Give one number, a value for each of the {n_pairs} state-action pairs, "
            f"or a table with a row for each of the {n_states} states and a column for each action."
        )
    if not np.isfinite(table).all():
        raise ModelError(f"q0 holds {table[~np.isfinite(table)][0]}. Its values must be finite.")
    return np.full(n_pairs, table)
