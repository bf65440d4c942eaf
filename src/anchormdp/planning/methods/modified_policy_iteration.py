"""Modified policy iteration: between full backups, cheap sweeps over the greedy policy's rows."""

from dataclasses import dataclass
from typing import ClassVar

from anchormdp.core.checks import check_count
from anchormdp.kernels.operator import Vector
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.planner import Context, GuidedPlanner, Proposals
from anchormdp.planning.search.partial_evaluation import PartialEvaluation


@dataclass(frozen=True)
class ModifiedPolicyIteration(GuidedPlanner):
    """Modified policy iteration: after each backup, sweeps over the greedy policy's chain.

    Parameters
    ----------
    sweeps : int, optional
        The most sweeps for each backup. By default there are more of them, the less the policy changes.

    Examples
    --------
    >>> import anchormdp as am
    >>> am.solve(am.gallery.forest(), discount=0.9, method=am.methods.ModifiedPolicyIteration(sweeps=10)).converged
    True
    """

    sweeps: int | None = None
    name: ClassVar[str] = "modified-policy-iteration"

    def __post_init__(self) -> None:
        if self.sweeps is not None:
            object.__setattr__(self, "sweeps", check_count("sweeps", self.sweeps))

    def propose(self, bellman: Bellman, start: Vector, context: Context) -> Proposals:
        evaluation, vector = PartialEvaluation(bellman), start
        while True:
            yield (backup := bellman.backup(vector))
            vector = evaluation.advance(backup, context.goal, self.sweeps)
