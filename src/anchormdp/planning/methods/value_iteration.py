"""Value iteration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from anchormdp.core.checks import check_number
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Backup, Bellman


@dataclass(frozen=True)
class ValueIteration:
    """Value iteration: v ← v + step · (Tv − v).

    Parameters
    ----------
    step : float, optional
        Above 0 and at most 1. The default is 1 under discounting. For the average it is 1/2, since full steps
        circle for ever on a periodic model.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), method=am.methods.ValueIteration(step=0.8)).converged
    True
    """

    step: float | None = None
    name: ClassVar[str] = "value-iteration"
    solves_finite_horizon: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.step is not None:
            check_number("step", self.step, "above 0 and at most 1", lambda x: 0 < x <= 1)

    def iterate(self, bellman: Bellman, start: Vector) -> Iterator[Backup]:
        """Yield a proposal for each iteration, as `Planner.iterate` does."""
        average = bellman.leak == 0
        step = self.step or (0.5 if average else 1.0)
        vector = start
        while True:
            backup = bellman.backup(vector)
            yield backup
            vector = backup.improved if step == 1 else vector + step * (backup.improved - vector)
            if average:
                vector = vector - vector[0]
