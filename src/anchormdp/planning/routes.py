"""Which certificate judges a problem, by its criterion and its structure."""

from __future__ import annotations

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.driver import Run, Steps, Stop
from anchormdp.core.errors import ModelError
from anchormdp.model.structure import EndComponents, end_components
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import on_device
from anchormdp.planning.iteration import iterate
from anchormdp.planning.methods import is_thorough
from anchormdp.planning.methods.policy_iteration import SeveralGains
from anchormdp.planning.multichain import multichain_steps
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import Problem
from anchormdp.planning.total import total_steps


def planning_steps(problem: Problem, planner: Planner, start: Floats, device: str, run: Run) -> Steps:
    accuracy = Accuracy(run.tol, problem.reward)

    def used(pairs: Ints) -> Floats:
        return problem.reward if run.evaluated else problem.reward[pairs]

    if run.criterion.kind != "total":
        steps = _average_or_discounted(problem, planner, start, device, run, accuracy)
        return accuracy.or_last_resort(steps, run, used)
    if not is_thorough(planner):
        raise ModelError(f"method={planner.name!r} cannot prove a total reward. Use 'auto' or 'policy-iteration'.")
    if device != "cpu":
        raise ModelError(f"device={device!r} is for the average and discounted criteria. Use device='cpu'.")
    run.method = f"{planner.name}: policy iteration, with free loops merged"
    return accuracy.or_last_resort(total_steps(problem, run, accuracy), run, used)


def _average_or_discounted(
    problem: Problem, planner: Planner, start: Floats, device: str, run: Run, accuracy: Accuracy
) -> Steps:
    bellman = on_device(problem, device)
    bellman.pulse = run.pulse
    try:
        yield from iterate(planner, bellman, bellman.operator.upload(start), run, accuracy)
        return
    except SeveralGains as found:
        ends = found.ends
    except Stop as stop:
        if problem.leak or stop.status not in ("stalled", "precision", "budget"):
            raise
        ends = end_components(problem.rows)
        if ends.size == 1 and (ends.of.min() == 0 or not is_thorough(planner)):
            raise
        if not is_thorough(planner):
            raise Stop(stop.status, _several_gains(planner, ends)) from None
    run.method = f"{planner.name}: policy iteration within end components ({ends.size:,}) and between them"
    yield from multichain_steps(problem, ends, run, accuracy)


def _several_gains(planner: Planner, ends: EndComponents) -> str:
    return (
        f"The model is multichain, with {ends.size:,} end components, and {planner.name!r} can prove only a gain that "
        "all states share. Use method='auto'."
    )
