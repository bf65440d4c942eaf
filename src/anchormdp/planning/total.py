"""The total reward: refuse it where it is not a number, and otherwise reduce it to a problem that ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.driver import Answer, Run, Steps
from anchormdp.core.errors import ModelError
from anchormdp.kernels.rows import as_rows, signed
from anchormdp.kernels.threads import meanwhile
from anchormdp.model.structure import (
    Components,
    EndComponents,
    distances_to,
    end_components,
    owners,
    steer,
    strong_components,
)
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.brackets import lower_bound, upper_bound
from anchormdp.planning.gains import component_gains
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import Quotient, merge_groups
from anchormdp.planning.stopping import Stopping


def total_steps(problem: Problem, run: Run, accuracy: Accuracy) -> Steps:
    free = problem.reward == 0 if problem.uncertainty is None else (problem.reward == 0) & (problem.uncertainty == 0)
    # A run may stay in one of these for nothing, which is to stop.
    rests = end_components(problem.rows, free, pulse=run.pulse)
    quotient, components = merge_groups(problem, rests.of, ~rests.inside, strong_components(problem.rows))
    _check_finite(quotient, run)

    def lift(pairs: Ints) -> Ints:
        return _lifted(problem, rests, quotient.source[pairs])

    yield from _bracket(quotient.problem, components, quotient.label, lift, run, accuracy)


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
    ending = Problem(rows, np.r_[0.0, problem.reward], uncertainty=uncertainty, blur=2 * problem.blur + 4)
    return _bracket(
        ending, strong_components(rows), np.arange(1, len(state_ptr)), lambda pairs: pairs - 1, run, accuracy
    )


def _bracket(
    ending: Problem, components: Components, label: Ints, lift: Callable[[Ints], Ints], run: Run, accuracy: Accuracy
) -> Steps:
    """`label` gives each of the model's states its place in `ending`, and `lift` gives the model its policy."""
    stopping = Stopping(components, run.pulse, run.tick)

    def answers() -> Iterator[Answer]:
        for value, slack, _, best in stopping.estimates(ending, lambda size: accuracy.tol(size) / 2.5):
            with meanwhile(len(ending.rows.data), run.pulse, upper_bound, ending, components, value, slack) as bound:
                lower, upper = lower_bound(ending, best.pairs, value, slack, run.pulse)[label], bound()[label]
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


def _check_finite(quotient: Quotient, run: Run) -> None:
    """Every state must be able to end, and every way of not ending must lose without limit."""
    problem = quotient.problem
    amount, better, worse = ("cost", "-∞", "+∞") if run.criterion.minimize else ("reward", "+∞", "-∞")

    def refuse(states: Flags, verdict: str, why: str) -> NoReturn:
        state = run.space.states[int(np.flatnonzero(states[quotient.label])[0])]
        raise ModelError(
            f"The total {amount} {verdict}: from state {state!r} {why}. "
            f"For the long-run average {amount} per step, leave out discount=1."
        )

    loops = end_components(problem.rows, pulse=run.pulse)
    if (problem.reward[loops.inside] > 0).any():

        def decided(lower: Floats, upper: Floats) -> bool:
            return bool((lower > 0).any() or (upper[1:] < 0).all())

        gains = component_gains(problem, loops, run.tick, decided)
        paying = np.zeros(loops.size, bool)
        paying[loops.of[owners(problem.rows)[loops.inside & (problem.reward > 0)]]] = True
        if (gains.lower > 0).any():
            refuse(
                np.r_[gains.lower > 0, False][loops.of],
                f"is infinite ({better})",
                "a policy can go on gaining for ever",
            )
        if (unsettled := paying & (gains.upper >= 0)).any():
            why = "a policy can circle for ever while gains and losses cancel, to within rounding"
            refuse(np.r_[unsettled, False][loops.of], "is undefined", why)
    if loops.size > 1 and (endless := distances_to(problem.rows, loops.of == 0) < 0).any():
        refuse(endless, f"is infinite ({worse})", "the run never reaches a point after which nothing is paid")
