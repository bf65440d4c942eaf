"""What a simulator, an environment or a log declares of its amounts and durations."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from reprlib import repr as brief

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.space import Labelled
from anchormdp.learning.sampling.named_amounts import Range


class DeclaredAmounts(Labelled):
    """Known amounts or the ranges of random ones, in the user's sign."""

    minimize: bool
    clip: bool
    reward: Floats | None = None  # by pair; costs if `minimize`, as is `reward_range`
    reward_range: Range | None = None
    duration_range: Range | None = None
    terminal_value: Floats | None = None  # by state, if ending anywhere is worth something
    measures: tuple[str, ...] = ()  # the names of the amounts, if they have any
    objective: Mapping[str, float] | None = None  # the weights that make `reward` or `reward_range` of them
    measure_ranges: Mapping[str, Range] = {}  # of each, where they are random
    reward_error: Floats | float = 0.0  # what weighing them can have lost to rounding, in a step
    terminal_error = 0.0  # and in a terminal amount

    @property
    def amount(self) -> str:
        """What messages call the amounts."""
        return "cost" if self.minimize else "reward"

    @property
    def weights(self) -> Mapping[str, float]:
        """The objective or, until there is one, the first measure: checking the samples needs no more."""
        return self.objective or dict.fromkeys(self.measures[:1], 1.0)

    @property
    def ranges(self) -> dict[str, Range]:
        """The name and range of the objective's amount and of the duration, where those are random."""
        named = {self.amount: self.reward_range, "duration": self.duration_range}
        return {name: ends for name, ends in named.items() if ends is not None}

    @property
    def drawn_ranges(self) -> dict[str, Range]:
        """The name and range of each number in a sample: as `ranges`, with each measure for the objective."""
        own = {f"{self.amount} {name!r}": ends for name, ends in self.measure_ranges.items()}
        return own | dict(list(self.ranges.items())[bool(own) :])


def wrong_number(name: str, ends: Range, number: object) -> str:
    """Return the end of a message on a step whose amount or duration is no number, or is outside its range."""
    number = number.tolist() if isinstance(number, np.generic | np.ndarray) else number
    if not isinstance(number, Real) or number != number:
        return f"returned the {name} {brief(number)}. It must be a number."
    return (
        f"returned the {name} {number!r}, outside {name.split()[0]}_range={ends}. "
        f"Declare a range that holds every {name}, however generous, and start afresh; or resume with clip=True."
    )
