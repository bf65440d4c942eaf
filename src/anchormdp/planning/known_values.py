"""States whose value is known without solving: terminal states, and dead ends under the total."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import Flags, Floats
from anchormdp.core.steps import Answer, Steps


def with_known_values(steps: Steps, known: Flags, values: Floats) -> Steps:
    """Yield `steps`, with the value and both bounds of each `known` state set to its entry of `values`."""

    def exact(answer: Callable[[], Answer]) -> Answer:
        found = answer()
        return replace(
            found,
            lower=np.where(known, values, found.lower),
            upper=np.where(known, values, found.upper),
            value=None if found.value is None else np.where(known, values, found.value),
        )

    with closing(steps):
        for step in steps:
            yield step._replace(answer=partial(exact, step.answer))
