"""Which search goes when, by the criterion, by the model's structure, and by what the last planner returned."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.driver import Question
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Answer, Step, Steps, Stop
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.model.structure import end_components, strong_components
from anchormdp.planning.accuracy import FINEST, Accuracy
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.iteration import iterate, or_last_resort
from anchormdp.planning.planner import (
    Context,
    Equipment,
    Keep,
    Planner,
    Renumber,
    SeveralGains,
    StoreRows,
    solves_any_model,
)
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, regroup
from anchormdp.planning.scales import value_range
from anchormdp.planning.search import tuning
from anchormdp.planning.search.component_gains import may_be_tiny
from anchormdp.planning.search.multichain import multichain_steps
from anchormdp.planning.search.total import discounted_as_total, total_steps


def planning_steps(
    problem: Problem,
    planner: Planner,
    start: Floats | None,
    device: str,
    question: Question,
    monitor: Monitor,
    equipment: Equipment | None = None,
) -> Steps:
    """Return the steps that solve `problem` under the average, the discounted or the total criterion."""
    total = question.criterion.kind == "total"
    weight = 0.0 if total else 1 / (problem.leak or 1)
    accuracy = Accuracy(monitor.limits.tol, problem.reward, weight, value_range(problem, total=total))

    def rewards_of(pairs: Ints) -> Floats:
        return problem.reward if question.evaluated else problem.reward[pairs]

    if not total:
        steps = _average_or_discounted(
            problem, planner, start, device, monitor, accuracy, device == "cpu", equipment or Equipment()
        )
    elif not solves_any_model(planner):
        raise ModelError(f"method={planner.name!r} cannot prove a total reward. Use 'auto' or 'policy-iteration'.")
    elif device != "cpu":
        raise ModelError(f"device={device!r} is for the average and discounted criteria. Use device='cpu'.")
    else:
        steps = _named(total_steps(problem, question, monitor, accuracy), planner, ", with free loops merged")
    return or_last_resort(steps, monitor, accuracy, rewards_of)


def _average_or_discounted(
    problem: Problem,
    planner: Planner,
    start: Floats | None,
    device: str,
    monitor: Monitor,
    accuracy: Accuracy,
    may_renumber: bool,
    equipment: Equipment,
) -> Steps:
    """Yield the planner's steps, and then those of whatever its outcome calls for."""
    bellman = Bellman(problem, equipment.operator or problem.operator(device))
    context = Context(monitor.pulse, lambda: (monitor.limits.max_seconds or math.inf) - monitor.seconds, may_renumber)
    context.remember(equipment.memory)
    start, keep = start if equipment.start is None else equipment.start, equipment.keep
    vector = bellman.xp.zeros(problem.n_states) if start is None else bellman.operator.upload(start)
    outcome = yield from iterate(planner, bellman, vector, context, monitor, accuracy, keep)
    rowless = not problem.dynamics.stores_rows and solves_any_model(planner)
    if rowless and isinstance(outcome, Stop) and not (monitor.last.converged or _beyond_floats(monitor.last, accuracy)):
        outcome = StoreRows(vector, planner) if problem.dynamics.n_transitions <= tuning.MOST_BUILT else outcome
    if isinstance(outcome, StoreRows):
        stored = replace(problem, dynamics=SparseDynamics(problem.rows))
        here = Equipment(keep=keep)
        yield from _average_or_discounted(
            stored, outcome.planner, outcome.vector, device, monitor, accuracy, True, here
        )
    elif isinstance(outcome, Renumber):
        mesh, start = regroup(problem, outcome.label, np.ones(len(problem.reward), bool)), np.empty(problem.n_states)
        start[outcome.label] = outcome.vector
        here = Equipment(keep=None if keep is None else _in_own_numbers(keep, mesh.label))
        steps = _average_or_discounted(mesh.problem, outcome.planner, start, device, monitor, accuracy, False, here)
        yield from (step.revised(partial(_renumbered_back, mesh)) for step in steps)
    elif isinstance(outcome, SeveralGains):
        yield from _by_components(problem, outcome, planner, monitor, accuracy)
    elif outcome is not None:
        yield from _after_shortfall(problem, outcome, planner, monitor, accuracy)


def _after_shortfall(problem: Problem, stop: Stop, planner: Planner, monitor: Monitor, accuracy: Accuracy) -> Steps:
    """Return the steps of a search that may succeed where the planner gave up. If there is none, end the run."""
    thorough = solves_any_model(planner)
    if not problem.dynamics.stores_rows or _beyond_floats(monitor.last, accuracy) or (problem.leak and not thorough):
        raise Stop(stop.status, stop.advice)
    if problem.leak:
        steps = discounted_as_total(problem, monitor, accuracy)
        return _named(steps, planner, ", with the discount as a chance of ending")
    components = strong_components(problem.rows)
    ends = end_components(problem.rows, None, components, monitor.pulse)
    if monitor.last.converged and not may_be_tiny(problem, ends, accuracy.limits, monitor.pulse).any():
        raise Stop("converged")  # the gain that passes for zero is zero
    if thorough:
        return _by_components(problem, SeveralGains(ends, components), planner, monitor, accuracy)
    multichain = (
        f"The model is multichain, with {ends.size:,} end components, and {planner.name!r} can prove only a gain that "
        "all states share. Use method='auto'."
    )
    raise Stop(stop.status, multichain if ends.size > 1 else stop.advice)


def _beyond_floats(last: Step, accuracy: Accuracy) -> bool:
    """Return whether the user's `tol` is finer than any proof can reach, at values of this size."""
    return accuracy.given is not None and accuracy.given < FINEST * (max(last.upper, -last.lower) - last.gap)


def _by_components(
    problem: Problem, found: SeveralGains, planner: Planner, monitor: Monitor, accuracy: Accuracy
) -> Steps:
    steps = multichain_steps(problem, found.ends, found.components, monitor, accuracy)
    return _named(steps, planner, f" within end components ({found.ends.size:,}) and between them")


def _named(steps: Steps, planner: Planner, how: str) -> Steps:
    """Return `steps`, each saying which form of policy iteration stood in for the planner."""
    return (step._replace(method=f"{planner.name}: policy iteration{how}") for step in steps)


def _in_own_numbers(keep: Keep, label: Ints) -> Keep:
    """Return `keep` for the vectors of a copy whose states are numbered by `label`."""
    return lambda vector, memory: keep(lambda: vector()[label], memory)


def _renumbered_back(mesh: Quotient, found: Answer) -> Answer:
    """Return an answer for the renumbered copy `mesh`, in the model's own numbers."""
    label = mesh.label
    return replace(
        found,
        pairs=mesh.source[found.pairs[label]],
        lower=found.lower[label],
        upper=found.upper[label],
        value=None if found.value is None else found.value[label],
        bias=None if found.bias is None else found.bias[label] - found.bias[label[0]],
    )
