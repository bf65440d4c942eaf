"""What a table of records holds, as arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.model.terminal import Terminal


@dataclass(frozen=True, kw_only=True)
class Transitions:
    """The steps that were recorded, each unit's together. The arrays have an entry for each."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    terminal: Terminal
    may_end: bool  # whether a run can end outside the terminal states, which is the successor `len(states)`
    state: Ints
    action: Ints
    successor: Ints
    amount_name: str | None  # "reward" or "cost", if the table has such a column
    numbers: Mapping[str, Floats]  # by role, of those that the table has: the amount or each measure, then the duration
    count: Floats | None  # how often each row happened
    moment: Floats | None  # rises with time; None if the order of time is not known
    context: Mapping[str, Ints]  # by name: what should not predict the next state; -1 where it is not known
    locate: Callable[[int], str]  # where a transition came from, such as "line 12"
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def fault(self, number: int, complaint: str) -> ModelError:
        """Return the error for a complaint about one transition."""
        return ModelError(f"On {self.locate(int(number))}, {complaint}")
