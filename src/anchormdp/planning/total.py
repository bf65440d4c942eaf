"""The total reward: refuse it where it is not a number, set dead ends aside, and bound the problem that ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NoReturn

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.driver import Run
from anchormdp.core.errors import ModelError
from anchormdp.core.steps import Answer, Steps
from anchormdp.kernels.rows import as_rows, signed
from anchormdp.kernels.threads import in_background
from anchormdp.model.structure import (
    Components,
    EndComponents,
    end_components,
    owners,
    steer,
    strong_components,
)
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.brackets import lower_bound, upper_bound
from anchormdp.planning.dead_ends import dead_states, without_states
from anchormdp.planning.gains import component_gains
from anchormdp.planning.known_values import with_known_values
from anchormdp.planning.problem import Problem, row_sum_roundings
from anchormdp.planning.quotient import Quotient, merge_groups
from anchormdp.planning.shortest_path import Stopping


def total_steps(problem: Problem, run: Run, accuracy: Accuracy) -> Steps:
    """Yield bounds on the total reward, which are both -∞ in the states that cannot surely avoid a dead end."""
    free = problem.reward == 0 if problem.uncertainty is None else (problem.reward == 0) & (problem.uncertainty == 0)
    if problem.paid_once is not None:
        free[problem.rows.state_ptr[problem.paid_once]] = True
    # A run may stay in one of these for nothing, which is to stop.
    rests = end_components(problem.rows, free, pulse=run.pulse)
    plain = replace(problem, paid_once=None, may_end=None)
    quotient, components = merge_groups(plain, rests.of, ~rests.inside, strong_components(problem.rows))
    barred = _settle_stops(problem, rests, quotient)
    loops = end_components(quotient.problem.rows, pulse=run.pulse)
    _check_loops_lose(quotient, loops, run)
    lost = dead_states(quotient.problem.rows, loops) if loops.size > 1 else np.zeros(len(loops.of), bool)
    dead, escape = lost[quotient.label], None
    if dead.any():
        _report_dead_ends(problem, rests, dead, run)
        # In a dead state all actions are equally bad, so take one that has a chance of escape if any does.
        escape = steer(problem.rows, ~dead, np.ones(len(free), bool), signed(problem.rows.state_ptr)[:-1])
    if dead.any() or len(barred):
        quotient = without_states(quotient, lost, barred)
        components = strong_components(quotient.problem.rows)

    def lift(pairs: Ints) -> Ints:
        lifted = _lifted(problem, rests, quotient.source[pairs])
        return lifted if escape is None else np.where(dead, escape, lifted)

    steps = _bracket(quotient.problem, components, quotient.label, lift, run, accuracy, _range(problem, free))
    yield from steps if escape is None else with_known_values(steps, dead, np.full(len(dead), -np.inf))


def _range(problem: Problem, free: Flags) -> tuple[float, float] | None:
    """Return limits on every total if only terminal amounts are paid, as for the chance of reaching a goal."""
    if problem.paid_once is None or problem.may_end is not None or not free.all():
        return None
    return float(problem.reward.min(initial=0)), float(problem.reward.max(initial=0))


def _settle_stops(problem: Problem, rests: EndComponents, quotient: Quotient) -> Ints:
    """Let the stopping pairs of `quotient` pay the terminal amounts, in place. Return those that are no end.

    Each of the latter becomes a loop that loses for ever, so that a state with no other way out is a dead end.
    """
    rows, reward = quotient.problem.rows, quotient.problem.reward
    if (states := problem.paid_once) is not None:
        reward[rows.state_ptr[quotient.label[states]]] = problem.reward[problem.rows.state_ptr[states]]
    if problem.may_end is None:
        return np.empty(0, np.int64)
    groups = np.unique(quotient.label[(rests.of >= 0) & ~problem.may_end])
    barred = rows.state_ptr[groups]
    rows.indices[rows.indptr[barred]], reward[barred] = groups, -1.0
    return barred


def discounted_as_total(problem: Problem, run: Run, accuracy: Accuracy) -> Steps:
    """A discount is a chance of ending. Bounds found that way charge a pair's rounding only as often as it is used."""
    state_ptr, indptr, indices = map(signed, problem.rows[:3])
    first = np.r_[0, indptr[:-1]]  # the end's own pair, and a new first entry for every other
    rows = as_rows(
        np.r_[0, state_ptr + 1],
        np.r_[0, indptr + np.arange(1, len(indptr) + 1)],
        np.insert(indices + 1, first, 0),
        np.insert(problem.discount * problem.rows.data, first, np.r_[1.0, np.full(len(first) - 1, problem.leak)]),
    )
    uncertainty = None if problem.uncertainty is None else np.r_[0.0, problem.uncertainty]
    blur = 2 * problem.blur + row_sum_roundings(problem.rows) + 4
    ending = Problem(rows, np.r_[0.0, problem.reward], uncertainty=uncertainty, blur=blur)
    return _bracket(
        ending, strong_components(rows), np.arange(1, len(state_ptr)), lambda pairs: pairs - 1, run, accuracy
    )


def _bracket(
    ending: Problem,
    components: Components,
    label: Ints,
    lift: Callable[[Ints], Ints],
    run: Run,
    accuracy: Accuracy,
    limits: tuple[float, float] | None = None,
) -> Steps:
    """Return the steps that bound `ending`, whose values lie within `limits`.

    `label` gives each of the model's states its place in `ending`, and `lift` gives the model its policy.
    """
    stopping = Stopping(components, run.pulse, run.tick)

    def answers() -> Iterator[Answer]:
        for value, slack, _, best in stopping.estimates(ending, lambda size: accuracy.tol(size) / 2.5):
            with in_background(
                len(ending.rows.data), run.pulse, upper_bound, ending, components, value, slack
            ) as bound:
                lower, upper = lower_bound(ending, best.pairs, value, slack, run.pulse)[label], bound()[label]
            if limits is not None:
                lower, upper = lower.clip(*limits), upper.clip(*limits)
            yield Answer(pairs=lift(best.pairs[label]), lower=lower, upper=upper, value=value[label])

    return accuracy.narrowest(answers())


def _lifted(problem: Problem, rests: EndComponents, choice: Ints) -> Ints:
    """The model's policy: within a free component, head for the state whose pair was chosen, or else stay."""
    owner, members = owners(problem.rows), rests.of >= 0
    pairs, inside = choice.copy(), np.flatnonzero(rests.inside)[::-1]
    pairs[owner[inside]] = inside
    leaves: Flags = members & (choice >= 0) & (owner[choice] == np.arange(len(choice)))
    pairs[leaves] = choice[leaves]
    return steer(problem.rows, leaves, rests.inside, pairs) if leaves.any() else pairs


def _check_loops_lose(quotient: Quotient, loops: EndComponents, run: Run) -> None:
    """Refuse the total unless every way of not ending loses without limit."""
    problem = quotient.problem
    if not (problem.reward[loops.inside] > 0).any():
        return

    def decided(lower: Floats, upper: Floats) -> bool:
        return bool((lower > 0).any() or (upper[1:] < 0).all())

    def members(chosen: Flags) -> Flags:
        return np.r_[chosen, False][loops.of][quotient.label]

    gains = component_gains(problem, loops, run.tick, decided)
    paying = np.zeros(loops.size, bool)
    paying[loops.of[owners(problem.rows)[loops.inside & (problem.reward > 0)]]] = True
    if (gains.lower > 0).any():
        verdict = f"is infinite ({'-∞' if run.criterion.minimize else '+∞'})"
        _refuse(run, members(gains.lower > 0), verdict, "a policy can go on gaining for ever")
    if (unsettled := paying & (gains.upper >= 0)).any():
        why = "a policy can circle for ever while gains and losses cancel, to within rounding"
        _refuse(run, members(unsettled), "is undefined", why)


def _report_dead_ends(problem: Problem, rests: EndComponents, dead: Flags, run: Run) -> None:
    """Note the `dead` states, or refuse the total if they leave nothing to answer.

    That a given policy may miss an end is an answer. That the states which have already ended are worth what they
    were said to be is none.
    """
    infinite = "+∞" if run.criterion.minimize else "-∞"
    end = "a point after which nothing is paid" if problem.may_end is None else "a terminal state"
    why = f"the run may never reach {end}"
    if dead.all() or (not run.evaluated and dead[owners(problem.rows)[~rests.inside]].all()):
        _refuse(run, dead, f"is infinite ({infinite})", why)
    count, first = np.count_nonzero(dead), run.space.states[int(dead.argmax())]
    where = f"state {first!r}" if count == 1 else f"{count:,} states, such as {first!r}"
    run.notes.append(
        f"The {run.criterion} is {infinite} in {where}: {'under this policy' if run.evaluated else 'whatever is done'}"
        f" there, {why}."
    )


def _refuse(run: Run, states: Flags, verdict: str, why: str) -> NoReturn:
    amount = "cost" if run.criterion.minimize else "reward"
    raise ModelError(
        f"The total {amount} {verdict}: from state {run.space.states[int(states.argmax())]!r} {why}. "
        f"For the long-run average {amount} per step, leave out discount=1."
    )
