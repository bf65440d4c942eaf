"""What is known after a round, beside the evidence itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from anchormdp.core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class LearnerState:
    pairs: Ints  # the policy
    lower: Floats
    upper: Floats
    vectors: Floats  # the optimist's and the pessimist's, from which the next search starts
    blame: Floats  # each pair's part of the gap
    noise: float  # how much of the gap the widths of the pairs' bounds explain
    floor: float  # the least scale that the default tol is a share of
    shared: float  # the part of every value that the default tol leaves out
    stuck: float  # the samples drawn since the two sides were last seen to connect
    epoch_start: float  # the samples drawn when the references were last renewed

    @classmethod
    def of(cls, saved: Mapping[str, np.ndarray]) -> LearnerState | None:
        saved = {"shared": np.array(0.0), **saved}  # format 1 may lack it
        return cls(**{part.name: saved[part.name][()] for part in fields(cls)}) if "blame" in saved else None  # type: ignore[arg-type]

    def saved(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(part) for name, part in vars(self).items()}

    @property
    def gap(self) -> float:
        return float((self.upper - self.lower).max())
