"""What a planning method is."""

from collections.abc import Iterator
from typing import Protocol

from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman


class Planner(Protocol):
    """A method proposes vectors. The run certifies each one, so a bad proposal costs only time.

    A planner may also have `details(bellman, backup) -> dict`, which fills `Solution.details` from the last backup.
    """

    @property
    def name(self) -> str: ...

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup | Vector]:
        """Yield vectors, or their backups if those were computed anyway. Returning ends the run."""
