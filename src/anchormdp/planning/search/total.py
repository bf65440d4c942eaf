"""Solving for the total reward: refuse it where it is not a number, set dead ends aside, and search what is left."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.driver import Question
from anchormdp.core.errors import ModelError
from anchormdp.core.monitor import Monitor
from anchormdp.core.steps import Answer, Steps
from anchormdp.kernels.threads import in_background
from anchormdp.model.structure import Components, owners, strong_components
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.certificates.discounted import as_chance_of_ending
from anchormdp.planning.certificates.total import Reduction, merge_free_loops
from anchormdp.planning.problem import Problem
from anchormdp.planning.search.component_gains import component_gains
from anchormdp.planning.search.corrections import UpperBounds, bound_below
from anchormdp.planning.search.shortest_path import ShortestPath


def total_steps(problem: Problem, question: Question, monitor: Monitor, accuracy: Accuracy) -> Steps:
    """Yield bounds on the total reward, which are both -∞ in the states that cannot surely avoid a dead end."""
    reduction = merge_free_loops(problem, monitor.pulse)
    _check_loops_lose(reduction, question, monitor)
    lost = reduction.dead_ends()
    dead = lost[reduction.quotient.label]
    notes = (_dead_ends_note(reduction, dead, question),) if dead.any() else ()
    reduction = reduction.without(lost)
    quotient, cut = reduction.quotient, reduction.limits.cut
    answers = (
        replace(found, pairs=reduction.policy(found.pairs, dead), lower=cut(found.lower), upper=cut(found.upper))
        for found in _attempts(quotient.problem, reduction.components, quotient.label, monitor, accuracy)
    )
    for step in accuracy.narrowest(answers):
        yield step.revised(lambda found: replace(found.knowing(dead, -np.inf), notes=notes)) if notes else step


def discounted_as_total(problem: Problem, monitor: Monitor, accuracy: Accuracy) -> Steps:
    """Return the steps that bound a discounted value as the total of a problem that ends."""
    ending = as_chance_of_ending(problem)
    found = _attempts(ending, strong_components(ending.rows), np.arange(1, ending.n_states), monitor, accuracy)
    return accuracy.narrowest(replace(answer, pairs=answer.pairs - 1) for answer in found)


def _attempts(
    ending: Problem, components: Components, label: Ints, monitor: Monitor, accuracy: Accuracy
) -> Iterator[Answer]:
    """Yield ever more careful answers to a problem that ends, for its states `label` and in its own pairs."""
    search = ShortestPath(components, monitor.pulse, monitor.tick)
    above = UpperBounds(ending, components)
    for estimate in search.estimates(ending, lambda size: accuracy.tol(size) / 2.5):
        with in_background(ending.dynamics.work, monitor.pulse, above.near, estimate) as bound:
            lower, upper = bound_below(ending, estimate.best.pairs, estimate, monitor.pulse)[label], bound()[label]
        yield Answer(pairs=estimate.best.pairs[label], lower=lower, upper=upper, value=estimate.value[label])


def _check_loops_lose(reduction: Reduction, question: Question, monitor: Monitor) -> None:
    """Refuse the total unless every way of not ending loses without limit."""
    if not reduction.paying_loops().any():
        return

    def decided(lower: Floats, upper: Floats) -> bool:
        return bool((lower > 0).any() or (upper[1:] < 0).all())

    gains = component_gains(reduction.quotient.problem, reduction.loops, monitor.tick, monitor.pulse, decided)
    gaining, doubtful = reduction.unsettled_states(gains.lower, gains.upper)
    if gaining.any():
        verdict = f"is infinite ({'-∞' if question.criterion.minimize else '+∞'})"
        _refuse(question, gaining, verdict, "a policy can go on gaining for ever")
    if doubtful.any():
        why = "a policy can circle for ever while gains and losses cancel, to within rounding"
        _refuse(question, doubtful, "is undefined", why)


def _dead_ends_note(reduction: Reduction, dead: Flags, question: Question) -> str:
    """Return the note on the `dead` states, or refuse the total if they leave nothing to answer.

    A given policy's total is refused only if all states are dead. The best total is refused too if the only others
    are states that have already ended.
    """
    problem, given = reduction.original, question.evaluated
    infinite = "+∞" if question.criterion.minimize else "-∞"
    end = "a point after which nothing is paid" if problem.may_end is None else "a terminal state"
    why = f"the run may never reach {end}"
    if dead.all() or (not given and dead[owners(problem.rows)[~reduction.zero_reward_components.inside]].all()):
        _refuse(question, dead, f"is infinite ({infinite})", why)
    count, first = np.count_nonzero(dead), question.space.states[int(dead.argmax())]
    where = f"state {first!r}" if count == 1 else f"{count:,} states, such as {first!r}"
    acting = "under this policy" if given else "whatever is done"
    return f"The {question.criterion} is {infinite} in {where}: {acting} there, {why}."


def _refuse(question: Question, states: Flags, verdict: str, why: str) -> NoReturn:
    amount = "cost" if question.criterion.minimize else "reward"
    raise ModelError(
        f"The total {amount} {verdict}: from state {question.space.states[int(states.argmax())]!r} {why}. "
        f"For the long-run average {amount} per step, leave out discount=1."
    )
