"""Modified policy iteration: between full backups, cheap sweeps over the greedy policy's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from anchormdp.core.checks import check_count
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman
from anchormdp.planning.sweeping import Sweeping


@dataclass(frozen=True)
class ModifiedPolicyIteration:
    """At most `sweeps` sweeps for each backup; by default, more of them the less the policy changes."""

    sweeps: int | None = None
    name: ClassVar[str] = "modified-policy-iteration"

    def __post_init__(self) -> None:
        if self.sweeps is not None:
            object.__setattr__(self, "sweeps", check_count("sweeps", self.sweeps))

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        sweeping, vector = Sweeping(bellman), start
        while True:
            backup = bellman.backup(vector)
            yield backup
            vector = sweeping.advance(backup, self.sweeps)
