"""What the code that calls a step function knows of a simulator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.space import Labelled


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
