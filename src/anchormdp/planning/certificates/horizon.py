"""A finite horizon: the rounding that backward induction carries along, for all states at once or for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.steps import Answer
from anchormdp.kernels.rows import signed
from anchormdp.kernels.threads import Pulse
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import Backup, Bellman, residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.scales import Range, reward_range, summed

Stage = tuple[Bellman, Ints | None]  # a step's operator, and the given policy's pairs if there is one


def horizon_accuracy(problem: Problem, terminal: Floats, horizon: int, tol: float | None) -> Accuracy:
    """Return the accuracy for `horizon` steps of `problem`, followed by the `terminal` values."""
    discount = problem.discount
    weight = float(-np.expm1(horizon * np.log(discount)) / problem.leak) if discount < 1 else horizon
    paid = summed(reward_range(problem), weight, 16)
    final = summed(Range(float(terminal.min()), float(terminal.max())), 1.0, 4)
    if discount < 1:  # then the terminal values count for anything down to nothing
        final = Range(min(final.least, 0.0), max(final.most, 0.0))
    limits = Range(paid.least + final.least, paid.most + final.most)
    return Accuracy(tol, np.r_[problem.reward, terminal] if terminal.any() else problem.reward, weight, limits)


def carried_error(error: float, discount: float, backup: Backup) -> float:
    """Return the error after a backup, which passes on that of its vector, discounted, and adds its own rounding."""
    return (discount * error + backup.rounding) * (1 + 4 * EPS)


def attempts(
    pairs: Ints, value: Floats, error: float, stage: Callable[[int], Stage], terminal: Floats, pulse: Pulse
) -> Iterator[Answer]:
    """Yield the plan `pairs` with the carried `error` around its `value`; then again, with an error for each state."""
    margin = error + EPS * abs(value)
    yield (answer := Answer(pairs=pairs, lower=value - margin, upper=value + margin, value=value))
    lower = upper = terminal
    for step in reversed(range(len(pairs))):
        pulse()
        bellman, given = stage(step)
        first_pairs = signed(bellman.rows.state_ptr)[:-1]
        taken = pairs[step] if given is None else first_pairs
        above, below = residual_problem(bellman.problem, upper), residual_problem(bellman.problem, lower)
        assert below.uncertainty is not None
        upper = _sum_rounded_up(upper, np.maximum.reduceat(above.reward, first_pairs))
        lower = 0 - _sum_rounded_up(-lower, _sum_rounded_up(below.uncertainty[taken], -below.reward[taken]))
    yield replace(answer, lower=np.fmax(lower, answer.lower), upper=np.fmin(upper, answer.upper))


def _sum_rounded_up(first: Floats, second: Floats) -> Floats:
    total = first + second
    return total + EPS * abs(total)
