"""`solve` with an executor or a checkpoint: what they can serve, and how they join a run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.files import PathLike
from anchormdp.core.monitor import Monitor
from anchormdp.learning.options import ExecutorLike
from anchormdp.long_solves.checkpoint import Checkpoint
from anchormdp.long_solves.spread import Spread
from anchormdp.model.system.rowless import Rowless
from anchormdp.planning.methods import LinearProgram, PolicyIteration, is_built_in
from anchormdp.planning.planner import Equip, Equipment, Planner
from anchormdp.planning.problem import Problem


@contextmanager
def equipped(
    criterion: Criterion, limited: bool, device: str, executor: ExecutorLike | None, checkpoint: PathLike | None
) -> Iterator[Equip]:
    """Yield what `plan` takes as `equip`. On leaving, the run is saved and the workers drop their shares."""
    if limited or criterion.kind not in ("average", "discounted"):
        keyword, asked = "checkpoint" if executor is None else "executor", "limits" if limited else f"the {criterion}"
        raise ModelError(f"{keyword}= is for the average or a discount below 1, and not for {asked}. Leave it out.")

    def equip(problem: Problem, planner: Planner, monitor: Monitor) -> Equipment:
        equipment = Equipment()
        if executor is not None:
            dynamics = _to_spread(problem, planner, device)
            spread = Spread(executor, dynamics, problem.reward, problem.discount, monitor.pulse)
            equipment = Equipment(operator=stack.enter_context(closing(spread)).operator())
        if checkpoint is not None:
            saved = stack.enter_context(closing(Checkpoint(checkpoint, problem, criterion, monitor)))
            equipment = replace(equipment, start=saved.start, memory=saved.memory, keep=saved.keep)
        return equipment

    with ExitStack() as stack:
        yield equip


def _to_spread(problem: Problem, planner: Planner, device: str) -> Rowless:
    """Return the problem's dynamics, or raise if workers cannot serve this run."""
    if not isinstance(problem.dynamics, Rowless):
        raise ModelError(
            "executor= spreads the model of a System that is too large to store rows. This model stores its rows, "
            "and is solved on this machine's cores. Leave out executor=."
        )
    if device != "cpu":
        raise ModelError(f"executor= uses the workers' CPUs, and not device={device!r}. Leave out device=.")
    if not is_built_in(planner) or isinstance(planner, PolicyIteration | LinearProgram):
        raise ModelError(f"executor= needs a built-in method that only sweeps, not {planner.name!r}. Use 'auto'.")
    return problem.dynamics
