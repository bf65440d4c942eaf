"""The check that no lower bound lies above its upper bound."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.learning.errors import BoundsCrossed


def check_not_crossed(delta: float, lower: ArrayLike, upper: ArrayLike) -> None:
    """Raise `BoundsCrossed` if any lower bound is above its upper bound. Both must allow for their own rounding."""
    excess = float(np.max(np.subtract(lower, upper)))
    if excess > 0:
        raise BoundsCrossed(
            f"The lower bound passed the upper bound by {excess:.3g}, so neither can be trusted. The likely causes: "
            "the samples of a batch share a random draw (pass size=n to every method of rng); the step depends on "
            "more than its state and action, such as a variable that it keeps between calls; or the simulator changed "
            f"during the run. A sound simulator does this with a chance below delta = {delta:g}. "
            "Run simulator.check(), mend the step, and start afresh."
        )
