"""What the code that calls a step function knows of a simulator."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled
from anchormdp.learning.sampling.lookup import Lookup


class SimulatedSystem(Labelled):
    """A step function with its declarations, in the user's sign. `Simulator` fills them in."""

    step: Callable[..., Any]
    batched: bool
    compiled: bool
    block_size: int
    minimize: bool
    clip: bool
    reward: Floats | None  # by pair; costs if `minimize`, as is `reward_range`
    reward_range: tuple[float, float] | None
    support: tuple[Ints, Ints] | None

    @property
    def amount(self) -> str:
        """What messages call the amounts."""
        return "cost" if self.minimize else "reward"

    def sample(self, pair: int, rng: np.random.Generator) -> tuple[int, float]:
        """Return the number of one next state of a pair, and the amount paid, which is 0 where amounts are known."""
        place = f"In {self.space.describe(pair)}, the simulator"
        try:
            result = self.step(*self.space.labels(pair), rng, *[1] * self.batched)
            labels, amount = (result, 0.0) if self.reward_range is None else result
            (number,) = self._lookup.numbers(labels if self.batched else [labels])
            amount = np.asarray(amount, float).item()
        except Exception as error:
            raise ModelError(f"{place} failed: {error!r}. Try its check().") from error
        if not 0 <= number < self.n_states:
            raise ModelError(f"{place} returned {brief(labels[0] if self.batched else labels)}: no such state.")
        return int(number), float(np.clip(amount, *self.reward_range)) if self.clip and self.reward_range else amount

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.states)
