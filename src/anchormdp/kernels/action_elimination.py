"""Which pairs a backup may skip."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any

from anchormdp.core.arrays import EPS
from anchormdp.kernels.rows import Rows

_LEAST_ROW_LENGTH = 6  # from here up, skipping a row saves more than keeping track of it costs
_LEAST_NONZEROS = 100_000


def worth_screening(rows: Rows) -> bool:
    """Return whether rows are long, and actions many, enough for skipping some to pay."""
    states, pairs = len(rows.state_ptr) - 1, len(rows.indptr) - 1
    return len(rows.data) >= max(_LEAST_ROW_LENGTH * pairs, _LEAST_NONZEROS) and pairs >= 3 * states


class ActionElimination:
    """A ceiling on each pair's value, so that a backup need not read pairs that cannot be best.

    From one vector to the next no value rises by more than `discount * max(new - old)`. `drift` adds up those
    rises, with the rounding of both backups, so a pair's value stays under `ceiling + drift`.
    """

    def __init__(self, xp: ModuleType, rows: Rows, reward: Any, discount: float, longest_row: int) -> None:
        self.favourites = rows.state_ptr[:-1]  # the last backup's choices, which set the bar for the next
        self._discount, self._precision = discount, EPS * (8 * longest_row + 64)
        self._ceiling = reward.copy()  # the values at the zero vector
        self._vector, self._size, self._drift = xp.zeros(len(self.favourites)), 0.0, 0.0

    def prefer(self, pairs: Any) -> None:
        self.favourites = pairs

    def move_to(self, vector: Any) -> tuple[Any, Any, float]:
        """Return the favourites, the ceilings and the drift for a backup of `vector`."""
        size = max(float(vector.max()), -float(vector.min()))
        rise = self._discount * float((vector - self._vector).max())
        slack = self._precision * (self._size + size + abs(self._drift))
        self._vector, self._size, self._drift = vector.copy(), size, self._drift + rise + slack
        if not math.isfinite(self._drift):
            self._ceiling.fill(math.inf)
            self._size, self._drift = math.inf, 0.0
        return self.favourites, self._ceiling, self._drift
