"""What dynamics that store no rows share: their operator, and the limit on building rows after all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import ClassVar

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.kernels import products
from anchormdp.kernels.operator import Operator, Pass, Sweeper
from anchormdp.kernels.rows import Rows
from anchormdp.kernels.threads import Piece, parallel_map

MOST_TRANSITIONS = 200_000_000  # in rows, at 12 bytes each

_PIECE = 1 << 19  # entries of a vector for one thread's turn


class Rowless(ABC):
    """Dynamics that work out expectations as they are needed. `part` gives those of a range of states."""

    stores_rows: ClassVar[bool] = False
    state_ptr: Ints
    first: int  # the number of its first state, which is 0 but in a part

    @property
    @abstractmethod
    def longest_row(self) -> int:
        """The most terms in one expectation."""

    @property
    @abstractmethod
    def n_transitions(self) -> int:
        """The number of nonzero probabilities that rows would hold."""

    @property
    @abstractmethod
    def work(self) -> int:
        """The multiplications in one backup."""

    @abstractmethod
    def expectations(self, vector: Floats) -> Floats:
        """Return each pair's expectation of `vector` at the next state."""

    @abstractmethod
    def improve(self, vector: Floats | None, operator: RowlessOperator, best: Floats, pairs: Ints) -> None:
        """Write each state's best value, and the first pair that attains it. `None` stands for the zero vector."""

    def workspace(self) -> Floats:
        """Return the array that `improve` may write in. An operator keeps it, since fresh memory is slow to touch."""
        return np.empty(0)

    @abstractmethod
    def chain(self, pairs: Ints) -> Rowless:
        """Return the Markov chain of the policy that takes these pairs, one for each state."""

    @abstractmethod
    def part(self, start: int, stop: int) -> Rowless:
        """Return the dynamics of a range of states. It counts pairs from 0, reads whole vectors, and writes its own."""

    @abstractmethod
    def build_rows(self) -> Rows:
        """Return the probabilities as sparse rows, however many they are."""

    def operator(self, reward: Floats, discount: float, device: str) -> Operator:
        if device != "cpu":
            raise ModelError(f"device={device!r} needs a model that stores rows, and this one does not. Use 'cpu'.")
        return RowlessOperator(self, read_only(reward), float(discount), self.workspace())

    def to_rows(self) -> Rows:
        if self.n_transitions > MOST_TRANSITIONS:
            raise ModelError(
                f"This needs the model's {self.n_transitions:,} transitions as rows, but at most "
                f"{MOST_TRANSITIONS:,} are built. Without rows, the default method solves for the average, a discount "
                "below 1 or a horizon, and evaluates a policy that is not random. For more, make the system smaller."
            )
        return self._rows

    @cached_property
    def _rows(self) -> Rows:
        return self.build_rows()


@dataclass(eq=False)
class RowlessOperator:
    """The `Operator` of dynamics that store no rows."""

    dynamics: Rowless
    reward: Floats
    discount: float
    workspace: Floats
    xp: ModuleType = np
    speedup: float = 1.0

    @property
    def longest_row(self) -> int:
        return self.dynamics.longest_row

    def upload(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def with_reward(self, reward: Floats) -> Operator:
        return replace(self, reward=read_only(reward))

    def backup(self, vector: Floats | None) -> Pass:
        return self.backup_into(vector, *self.results())

    def results(self) -> tuple[Floats, Ints]:
        """Return room for each state's value and pair."""
        state_ptr = self.dynamics.state_ptr
        return np.empty(len(state_ptr) - 1), np.empty(len(state_ptr) - 1, state_ptr.dtype)

    def improve(self, vector: Floats | None, best: Floats, pairs: Ints) -> None:
        self.dynamics.improve(vector, self, best, pairs)

    def backup_into(self, vector: Floats | None, improved: Floats, pairs: Ints) -> Pass:
        self.improve(None if vector is None else read_only(vector), improved, pairs)
        own = read_only(np.zeros(len(pairs))) if vector is None else self.own(vector)
        parts = np.array(parallel_map(even_pieces(len(own)), products.extremes, improved, own))
        return Pass(read_only(improved), read_only(pairs), float(parts[:, 0].min()), *parts[:, 1:].max(axis=0).tolist())

    def own(self, vector: Floats) -> Floats:
        """Return the entries of a whole vector that belong to its states."""
        return read_only(vector[self.dynamics.first :][: len(self.dynamics.state_ptr) - 1])

    def under(self, pairs: Ints) -> RowlessOperator:
        """Return the operator of the policy that takes these pairs."""
        return replace(self, dynamics=self.dynamics.chain(pairs), reward=read_only(self.reward[pairs]))

    def fix(self, pairs: Ints) -> Sweeper:
        chain = self.under(pairs)
        return _Sweeper(chain, chain.results())


@dataclass(frozen=True, eq=False)
class _Sweeper:
    chain: RowlessOperator
    results: tuple[Floats, Ints]

    def sweep(self, vector: Floats, gain: float, step: float, momentum: float, out: Floats) -> tuple[float, float]:
        found, terms = self.chain.backup_into(vector, *self.results), (float(gain), float(step), float(momentum))
        parallel_map(even_pieces(len(out)), products.relax, found.improved, self.chain.own(vector), *terms, out)
        return found.low, found.high


def even_pieces(size: int, step: int = _PIECE) -> list[Piece]:
    """Return ranges of `step` entries that cover so many."""
    return [(start, min(start + step, size)) for start in range(0, size, step)]
