"""From raw arrays to a validated model. Every builder and reader ends here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from scipy.sparse import csr_array

from anchormdp.core.arrays import Floats, Ints, index_type, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space
from anchormdp.kernels.rows import as_rows
from anchormdp.model.mdp import MDP


def assemble(
    *,
    state: Ints,
    indptr: Ints,
    indices: Ints,
    data: Floats,
    reward: Floats,
    states: Sequence[Hashable],
    action: Ints | None = None,
    actions: Sequence[Hashable] | None = None,
    minimize: bool = False,
    duration: Floats | None = None,
    reward_rate: Floats | None = None,
    rates: bool = False,
    initial: Ints | None = None,
    normalize: bool = False,
    locate: Callable[[int], str] | None = None,
) -> MDP:
    """Check and copy compressed sparse rows, given in any order, and with successors in any order or repeated.

    Row i belongs to state number `state[i]` and has action number `action[i]` (by default, its place among that
    state's rows). `reward`, `duration` and `reward_rate` have an entry per row. With `rates`, `data` holds rates,
    `reward_rate` includes the lump sums times their rates, and a row may be empty. `locate(i)` says where row i
    came from, such as "line 12", for messages.
    """
    order = np.argsort(state, kind="stable") if action is None else np.lexsort((action, state))
    matrix = csr_array((np.asarray(data, float), indices, indptr), shape=(len(state), len(states)))[order]
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    state_ptr = np.searchsorted(state[order], np.arange(len(states) + 1)).astype(index_type(len(state)))
    numbers = np.arange(len(state)) - state_ptr[state[order]] if action is None else action[order]
    space = Space(state_ptr, numbers, states, actions or range(numbers.max() + 1))
    totals = matrix.sum(axis=1)
    for pair in np.flatnonzero(~(totals > 0) if normalize or rates else ~(abs(totals - 1) <= 1e-9))[:1]:
        raise ModelError(f"The probabilities of {space.describe(pair)} sum to {totals[pair]}, not 1.")
    matrix.data /= np.repeat(totals, np.diff(matrix.indptr))
    return MDP(
        space=space,
        rows=as_rows(state_ptr, matrix.indptr, matrix.indices, matrix.data),
        reward=read_only(reward[order]),
        minimize=minimize,
        duration=1 / totals if rates else None if duration is None else duration[order],
        reward_rate=None if reward_rate is None else reward_rate[order],
        continuous=rates,
        initial=initial,
    )
