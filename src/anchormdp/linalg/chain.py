"""Linear solves on the Markov chains that planning meets. They guide the search: no bound rests on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.rows import Rows, as_rows
from anchormdp.learning.certificate.bellman import Side
from anchormdp.linalg.chain_solver import ChainSolver
from anchormdp.linalg.krylov import bicgstab
from anchormdp.model.structure import Components, strong_components

_Operator = Callable[[Floats], Floats]

_DENSE_STATES = 99  # past this, BLAS takes threads, and the digits would depend on their number
_DROPS = (1e-2, 1e-3, 1e-4)


class Edges(NamedTuple):
    """Entries of a transition matrix. Those in the same place add up."""

    source: Ints
    target: Ints
    chance: Floats

    @classmethod
    def of(cls, side: Side, policy: Floats, rows: Floats) -> Edges:
        """The moves under `policy`, where `rows` gives a chance to each entry of the tally."""
        tally = side.tally
        chance = policy[tally.pair] * rows
        used = np.flatnonzero(chance)
        return cls(side.question.space.state[tally.pair[used]], tally.successor[used], chance[used])


class Chain:
    """Solves with `I - discount * P`, for a discount below 1. A long solve calls `pulse` as it goes."""

    def __init__(self, n: int, discount: float, *parts: Edges, pulse: Callable[[], None] = lambda: None) -> None:
        self._n, self._discount, self._pulse = n, discount, pulse
        loops = Edges(np.arange(n), np.arange(n), np.zeros(n))  # so that no row is empty
        self._edges = Edges(*map(np.concatenate, zip(loops, *parts, strict=True)))

    def values(self, reward: Floats) -> Floats:
        """The discounted values, less a constant."""
        return self._solve(reward - reward.mean(), 1e-3, transposed=False)

    def occupancy(self, start: Floats) -> Floats:
        """The discounted share of the time spent in each state."""
        leak = 1 - self._discount
        shares = np.maximum(self._solve(leak * start, min(max(leak, 1e-10), 1e-4), transposed=True), 0)
        return shares / shares.sum() if shares.sum() > 0 else start

    @cached_property
    def _moves(self) -> Any:
        n, (source, target, chance) = self._n, self._edges
        if n <= _DENSE_STATES:
            return np.bincount(source * n + target, chance, n * n).reshape(n, n)
        from scipy.sparse import csr_array

        return csr_array((chance, (source, target)), shape=(n, n))

    def _solve(self, right: Floats, accuracy: float, *, transposed: bool) -> Floats:
        """Plain Krylov steps suit a chain that mixes fast. For the others, ever fuller factors precondition them."""
        moves = self._moves.T if transposed else self._moves
        if self._n <= _DENSE_STATES:
            return np.linalg.solve(np.eye(self._n) - self._discount * moves, right)

        def multiply(vector: Floats) -> Floats:
            self._pulse()
            return vector - self._discount * (moves @ vector)

        # Adding the mean removes the eigenvalue near zero. Values move by a constant, and shares sum to 1.
        solution, solved = _krylov(
            lambda x: multiply(x) + x.mean(), lambda x: x, right + transposed / self._n, accuracy
        )
        for drop in _DROPS:
            if solved:
                break
            rows = as_rows(np.arange(self._n + 1), self._moves.indptr, self._moves.indices, self._moves.data)
            factors = ChainSolver(self._discount, pulse=self._pulse)
            factors.drop = drop
            factors.factor(rows, _hub_last(rows), 1 - self._discount)
            inverse = factors.substitute_transposed if transposed else factors.substitute
            solution, solved = (inverse(right), True) if factors.exact else _krylov(multiply, inverse, right, 1e-3)
        return solution


def _hub_last(rows: Rows) -> Components:
    """The longest row goes to the end of its component. Eliminated early, it would fill each row that leads to it."""
    components, hub = strong_components(rows), np.diff(rows.indptr).argmax()
    order, end = components.order.copy(), int(components.starts[components.of[hub] + 1])
    place = int(np.argmax(order == hub))
    order[place:end] = np.roll(order[place:end], -1)
    return components._replace(order=order)


def _krylov(multiply: _Operator, precondition: _Operator, right: Floats, accuracy: float) -> tuple[Floats, bool]:
    """Restart for as long as that gains two digits. Also returns whether the relative `accuracy` was reached."""
    solution, missing, before, enough = np.zeros_like(right), right, np.inf, accuracy * abs(right).max()
    while enough < (size := abs(missing).max()) < before / 100:
        solution += size * bicgstab(multiply, precondition, missing / size, enough / size)[0]
        missing, before = right - multiply(solution), size
    return solution, size <= enough


def horizon_discount(side: Side) -> float:
    """The discount of the solves. For the average, one whose horizon is longer than any that the counts resolve."""
    return min(side.question.discount, 1 - 1 / min(10 * side.tally.sizes.max() + 100, 1e11))
