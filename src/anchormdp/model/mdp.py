"""The model."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.core.space import Space
from anchormdp.kernels.rows import Rows, signed

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDP:
    """A finite Markov decision process: one sparse row per state-action pair. Make one with a `from_` builder.

    A pair pays `reward` when it is chosen. In a timed model it then lasts `duration` on average, and pays
    `reward_rate` per unit of that time. With `minimize`, all these amounts are costs.
    """

    space: Space
    rows: Rows
    reward: Floats
    minimize: bool = False
    duration: Floats | None = None
    reward_rate: Floats | None = None
    continuous: bool = False  # built from rates: durations are exponential
    initial: Ints | None = None  # the numbers of the start states, where known

    @property
    def states(self) -> Sequence[Hashable]:
        """The state labels, in array order."""
        return self.space.states

    @property
    def actions(self) -> Sequence[Hashable]:
        """The label of each action number."""
        return self.space.actions

    @property
    def n_states(self) -> int:
        return self.space.n_states

    @property
    def n_pairs(self) -> int:
        return self.space.n_pairs

    @property
    def n_transitions(self) -> int:
        return len(self.rows.data)

    @property
    def P(self) -> csr_array:
        """The transition probabilities, pairs by states: a read-only view."""
        from scipy.sparse import csr_array

        arrays = (self.rows.data, signed(self.rows.indices), signed(self.rows.indptr))
        return csr_array(tuple(map(read_only, arrays)), shape=(self.n_pairs, self.n_states))

    @classmethod
    def from_pairs(
        cls, state: ArrayLike, P: Any, reward: ArrayLike | None = None, *, cost: ArrayLike | None = None
    ) -> MDP:
        """Row i of `P` is an action of `state[i]`."""
        import numpy as np
        from scipy.sparse import csr_array

        from anchormdp.model.assemble import assemble

        matrix = csr_array(P)
        return assemble(
            state=np.asarray(state),
            indptr=matrix.indptr,
            indices=matrix.indices,
            data=matrix.data,
            reward=np.asarray(cost if reward is None else reward, float),
            states=range(matrix.shape[1]),
            minimize=reward is None,
        )
