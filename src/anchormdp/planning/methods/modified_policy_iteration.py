"""Modified policy iteration: between full backups, cheap sweeps over the greedy policy's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from anchormdp.core.checks import check_count
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman


@dataclass(frozen=True)
class ModifiedPolicyIteration:
    """At most `sweeps` sweeps for each backup; by default, as many as cost about two backups."""

    sweeps: int | None = None
    name: ClassVar[str] = "modified-policy-iteration"

    def __post_init__(self) -> None:
        if self.sweeps is not None:
            object.__setattr__(self, "sweeps", check_count("sweeps", self.sweeps))

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        vector, damped = start, False
        while True:
            backup = bellman.backup(vector)
            yield backup
            vector, _, rate = sweep_policy(bellman, backup, self.sweeps or 2 * sweeps_per_backup(bellman), damped)
            damped = damped or rate > SLOW_RATE


SLOW_RATE = 0.85


class Swept(NamedTuple):
    vector: Vector
    sweeps: int
    rate: float  # by which each of the last sweeps shrank the span of the residuals


def sweeps_per_backup(bellman: Bellman) -> int:
    """What a backup and the copy of its policy's rows cost, in sweeps."""
    return min(len(bellman.reward) // bellman.n_states, 100) + 5


def sweep_policy(bellman: Bellman, backup: Backup, most: int, damped: bool, cut: float = 1e-3) -> Swept:
    """Sweep until the policy's residuals meet the goal or have shrunk by `cut`.

    Once `damped`, every other sweep is a half step, which stops the swings of a periodic chain.
    """
    sweeper = bellman.operator.fix(backup.pairs)
    vector = backup.improved - backup.improved[0]  # a constant changes no bound, and would cost digits
    spare, gain, spans = bellman.xp.empty_like(vector), 0.0, [backup.span]
    enough = max(bellman.goal / 2, cut * backup.span, backup.rounding / 4)
    while True:
        low, high = sweeper.sweep(vector, gain, 0.5 if damped and len(spans) % 2 else 1.0, spare)
        vector, spare, gain = spare, vector, (low + high) / 2
        spans.append(high - low)
        if not spans[-1] > enough or len(spans) > most:
            back = min(4, len(spans) - 1)
            return Swept(
                vector, len(spans) - 1, (spans[-1] / spans[-1 - back]) ** (1 / back) if spans[-1 - back] else 0.0
            )
