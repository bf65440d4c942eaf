"""How a model moves: the interface that planning asks of it, and sparse rows as one kind."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.rows import Rows, to_csr

if TYPE_CHECKING:
    from anchormdp.kernels.operator import Operator


class Dynamics(Protocol):
    """The law of the next state, for each state-action pair.

    Sweeps, and the average and discounted certificates, need no rows. Graph analysis and elimination call `to_rows`.
    """

    stores_rows: ClassVar[bool]  # whether `to_rows` is free; if not, the default method does without rows

    @property
    def state_ptr(self) -> Ints:
        """The number of each state's first pair, and then the number of pairs."""

    @property
    def work(self) -> int:
        """The multiplications in one backup."""

    @property
    def n_transitions(self) -> int:
        """The number of nonzero probabilities, whether or not they are stored."""

    def expectations(self, vector: Floats) -> Floats:
        """Return each pair's expectation of `vector` at the next state."""

    def operator(self, reward: Floats, discount: float, device: str) -> Operator:
        """Return the backup for these rewards. Its `longest_row` states its rounding bound."""

    def chain(self, pairs: Ints) -> Dynamics:
        """Return the Markov chain of the policy that takes these pairs, one for each state."""

    def to_rows(self) -> Rows:
        """Return the probabilities as sparse rows, or raise `ModelError` if they are too many."""


@dataclass(frozen=True, eq=False)
class SparseDynamics:
    """Dynamics stored as one sparse row for each pair."""

    rows: Rows
    stores_rows: ClassVar[bool] = True

    @property
    def state_ptr(self) -> Ints:
        return self.rows.state_ptr

    @property
    def work(self) -> int:
        return len(self.rows.data)

    @property
    def n_transitions(self) -> int:
        return len(self.rows.data)

    def expectations(self, vector: Floats) -> Floats:
        return to_csr(self.rows) @ vector

    def operator(self, reward: Floats, discount: float, device: str) -> Operator:
        if device == "cuda":
            from anchormdp.kernels.cuda import CudaOperator

            return CudaOperator(self.rows, reward, discount)
        from anchormdp.kernels.operator import CpuOperator

        return CpuOperator(self.rows, reward, discount)

    def chain(self, pairs: Ints) -> SparseDynamics:
        from anchormdp.kernels.operator import take_rows

        return SparseDynamics(take_rows(self.rows, pairs))

    def to_rows(self) -> Rows:
        return self.rows
