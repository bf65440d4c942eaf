"""Which certificate judges a problem, by its criterion and its structure."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.driver import Run
from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Answer, Steps, Stop
from anchormdp.model.structure import Components, EndComponents, end_components, strong_components
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import Bellman, on_device
from anchormdp.planning.iteration import iterate
from anchormdp.planning.methods import is_thorough
from anchormdp.planning.methods.auto import Auto
from anchormdp.planning.methods.policy_iteration import PolicyIteration, SeveralGains
from anchormdp.planning.multichain import multichain_steps
from anchormdp.planning.ordering import Shuffled
from anchormdp.planning.planner import Planner
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, regroup
from anchormdp.planning.scales import value_range
from anchormdp.planning.total import discounted_as_total, total_steps


def planning_steps(problem: Problem, planner: Planner, start: Floats | None, device: str, run: Run) -> Steps:
    total = run.criterion.kind == "total"
    weight = 0.0 if total else 1 / (problem.leak or 1)
    accuracy = Accuracy(run.tol, problem.reward, weight, value_range(problem, total=total))

    def used(pairs: Ints) -> Floats:
        return problem.reward if run.evaluated else problem.reward[pairs]

    if not total:
        steps = _in_any_numbering(problem, planner, start, device, run, accuracy)
        return accuracy.or_last_resort(steps, run, used)
    if not is_thorough(planner):
        raise ModelError(f"method={planner.name!r} cannot prove a total reward. Use 'auto' or 'policy-iteration'.")
    if device != "cpu":
        raise ModelError(f"device={device!r} is for the average and discounted criteria. Use device='cpu'.")
    run.method = f"{planner.name}: policy iteration, with free loops merged"
    return accuracy.or_last_resort(total_steps(problem, run, accuracy), run, used)


def _in_any_numbering(
    problem: Problem, planner: Planner, start: Floats | None, device: str, run: Run, accuracy: Accuracy
) -> Steps:
    """The steps on the model itself and then, if the planner asks for one, on a renumbered copy."""
    bellman = on_device(problem, device)
    # A planner that wraps one of these sees its vectors, and takes them for the model's own.
    bellman.may_renumber = device == "cpu" and type(planner) in (Auto, PolicyIteration)
    try:
        return (yield from _average_or_discounted(bellman, planner, start, run, accuracy))
    except Shuffled as found:
        if not bellman.may_renumber:
            raise
        label, start = found.label, np.empty_like(found.vector)
        start[label] = found.vector
    mesh = regroup(problem, label, np.ones(len(problem.reward), bool))
    renumbered = Bellman(mesh.problem)
    renumbered.remark = bellman.remark
    for step in _average_or_discounted(renumbered, planner, start, run, accuracy):
        yield step._replace(answer=partial(_renumbered_back, mesh, step.answer))


def _average_or_discounted(
    bellman: Bellman, planner: Planner, start: Floats | None, run: Run, accuracy: Accuracy
) -> Steps:
    problem = bellman.problem
    bellman.pulse, bellman.seconds_left = run.pulse, lambda: (run.max_seconds or math.inf) - run.seconds
    vector = bellman.xp.zeros(problem.n_states) if start is None else bellman.operator.upload(start)
    try:
        yield from iterate(planner, bellman, vector, run, accuracy)
    except SeveralGains as found:
        yield from _by_components(problem, found.ends, found.components, planner, run, accuracy)
    except Stop as stop:
        if stop.status not in ("stalled", "precision", "budget") or _beyond_floats(run):
            raise
        if problem.leak:
            if not is_thorough(planner):
                raise
            run.method = f"{planner.name}: policy iteration, with the discount as a chance of ending"
            yield from discounted_as_total(problem, run, accuracy)
            return
        components = strong_components(problem.rows)
        ends = end_components(problem.rows, None, components, run.pulse)
        if not is_thorough(planner) and ends.size > 1:
            raise Stop(stop.status, _several_gains(planner, ends)) from None
        if not is_thorough(planner) or (ends.size == 1 and ends.of.min() == 0):
            raise
        yield from _by_components(problem, ends, components, planner, run, accuracy)


def _renumbered_back(mesh: Quotient, answer: Callable[[], Answer]) -> Answer:
    found, label = answer(), mesh.label
    return replace(
        found,
        pairs=mesh.source[found.pairs[label]],
        lower=found.lower[label],
        upper=found.upper[label],
        value=None if found.value is None else found.value[label],
        bias=None if found.bias is None else found.bias[label] - found.bias[label[0]],
    )


def _beyond_floats(run: Run) -> bool:
    last = run.last
    return last is not None and run.tol is not None and run.tol < 64 * EPS * (max(last.upper, -last.lower) - last.gap)


def _by_components(
    problem: Problem, ends: EndComponents, components: Components, planner: Planner, run: Run, accuracy: Accuracy
) -> Steps:
    run.method = f"{planner.name}: policy iteration within end components ({ends.size:,}) and between them"
    return multichain_steps(problem, ends, components, run, accuracy)


def _several_gains(planner: Planner, ends: EndComponents) -> str:
    return (
        f"The model is multichain, with {ends.size:,} end components, and {planner.name!r} can prove only a gain that "
        "all states share. Use method='auto'."
    )
