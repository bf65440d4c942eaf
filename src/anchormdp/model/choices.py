"""The states of a model in which no choice matters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.kernels.rows import signed

if TYPE_CHECKING:
    from anchormdp.model.mdp import MDP


def actions_alike(mdp: MDP, states: Ints) -> Flags:
    """Return, for each of these state numbers, whether all its actions have the same row, amounts and duration."""
    state_ptr, indptr = mdp.space.state_ptr, signed(mdp.rows.indptr)
    owner, offset = _ranges(state_ptr[states + 1] - state_ptr[states])
    first = state_ptr[states][owner]
    pair = first + offset
    length = indptr[pair + 1] - indptr[pair]
    differs = length != indptr[first + 1] - indptr[first]
    for amounts in (mdp.reward, mdp.duration, mdp.reward_rate):
        if amounts is not None:
            differs |= amounts[pair] != amounts[first]
    row, entry = _ranges(np.where(differs, 0, length))
    for by_entry in (mdp.rows.indices, mdp.rows.data):
        differs[row[by_entry[indptr[pair[row]] + entry] != by_entry[indptr[first[row]] + entry]]] = True
    return np.bincount(owner[differs], minlength=len(states)) == 0


def _ranges(lengths: Ints) -> tuple[Ints, Ints]:
    """Return, for ranges of these lengths laid end to end, each entry's range and its place in that range."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) - (np.cumsum(lengths) - lengths)[which]
