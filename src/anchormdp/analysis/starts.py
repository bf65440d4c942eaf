"""Where a run of the system begins."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled

Start = Hashable | Mapping[Any, float] | np.ndarray


def start_weights(system: Labelled, start: Start = None) -> Floats:
    """Return the probability of starting in each state of a model or a simulator.

    `start` is a label, a mapping from labels to weights, or an array of weights. By default the model's own start
    states are equally likely; where it has none, the run starts in the first state.
    """
    space = system.space
    weights = np.zeros(space.n_states)
    if start is None:
        initial = getattr(system, "initial", None)
        weights[initial if initial is not None and len(initial) else 0] = 1
    elif isinstance(start, Mapping):
        weights[[space.state_number(label) for label in start]] = list(start.values())
    elif isinstance(start, Hashable):
        weights[space.state_number(start)] = 1
    elif np.shape(start) == weights.shape and np.asarray(start).dtype.kind in "biuf":
        weights[:] = start
    else:
        raise ModelError(
            f"start has shape {np.shape(start)}. Give one state, a mapping from states to weights, "
            f"or an array of {space.n_states} weights."
        )
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ModelError(f"The weights of start run from {weights.min()} to {weights.max()}. Give probabilities.")
    return weights / weights.sum()
