"""The batched step function of a known model."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from anchormdp.learning.sampling.lookup import label_array
from anchormdp.model.mdp import MDP


class ModelStep:
    def __init__(self, mdp: MDP) -> None:
        self._space, self._rows, self._labels = mdp.space, mdp.rows, label_array(mdp.states)

    def __call__(self, state: Hashable, action: Hashable, rng: np.random.Generator, n: int) -> Any:
        space, rows = self._space, self._rows
        first, last = space.state_ptr[space.state_number(state) :][:2].tolist()
        pair = first + space.action[first:last].tolist().index(space.action_number(action))
        start, stop = rows.indptr[pair : pair + 2].tolist()
        cuts = rows.data[start : stop - 1].cumsum()
        drawn = rows.indices[start:stop].take(cuts.searchsorted(rng.random(n), side="right"))
        return [space.states[s] for s in drawn.tolist()] if self._labels is None else self._labels.take(drawn, axis=0)
