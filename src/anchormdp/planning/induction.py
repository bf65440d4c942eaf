"""The accuracy owed over a finite horizon, and bounds that charge each state only its own rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints
from anchormdp.core.driver import Run
from anchormdp.core.steps import Answer
from anchormdp.kernels.rows import signed
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import Bellman, residual_problem
from anchormdp.planning.problem import Problem
from anchormdp.planning.scales import Range, reward_range, summed

Stage = tuple[Bellman, Ints | None]  # a step's operator, and the given policy's pairs if there is one


def horizon_accuracy(problem: Problem, terminal: Floats, run: Run) -> Accuracy:
    """Return the accuracy for `run.criterion.horizon` steps of `problem`, followed by the `terminal` values."""
    horizon, discount = run.criterion.horizon or 0, problem.discount
    weight = float(-np.expm1(horizon * np.log(discount)) / problem.leak) if discount < 1 else horizon
    paid = summed(reward_range(problem), weight, 16)
    final = summed(Range(float(terminal.min()), float(terminal.max())), 1.0, 4)
    if discount < 1:  # then the terminal values count for anything down to nothing
        final = Range(min(final.least, 0.0), max(final.most, 0.0))
    limits = Range(paid.least + final.least, paid.most + final.most)
    return Accuracy(run.tol, np.r_[problem.reward, terminal] if terminal.any() else problem.reward, weight, limits)


def attempts(answer: Answer, stage: Callable[[int], Stage], terminal: Floats, run: Run) -> Iterator[Answer]:
    """Yield `answer`, whose error is that of its largest value; then the same plan, with an error for each state."""
    yield answer
    lower = upper = terminal
    for step in reversed(range(len(answer.pairs))):
        run.pulse()
        bellman, given = stage(step)
        first_pairs = signed(bellman.rows.state_ptr)[:-1]
        pairs = answer.pairs[step] if given is None else first_pairs
        above, below = residual_problem(bellman.problem, upper), residual_problem(bellman.problem, lower)
        assert below.uncertainty is not None
        upper = _sum_rounded_up(upper, np.maximum.reduceat(above.reward, first_pairs))
        lower = 0 - _sum_rounded_up(-lower, _sum_rounded_up(below.uncertainty[pairs], -below.reward[pairs]))
    yield replace(answer, lower=np.fmax(lower, answer.lower), upper=np.fmin(upper, answer.upper))


def _sum_rounded_up(first: Floats, second: Floats) -> Floats:
    total = first + second
    return total + EPS * abs(total)
