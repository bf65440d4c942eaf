"""A finite horizon: the rounding that backward induction carries along, for all states at once or for each."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, read_only
from anchormdp.core.steps import Answer
from anchormdp.kernels import induction, residuals
from anchormdp.kernels.operator import Vector
from anchormdp.kernels.threads import Pulse, parallel_map, split
from anchormdp.planning.accuracy import Accuracy
from anchormdp.planning.bellman import Bellman, backup_rounding
from anchormdp.planning.problem import Problem
from anchormdp.planning.scales import Range, reward_range, summed


class Stage(NamedTuple):
    """Consecutive steps that share one operator. Only a small model's rows have more than one."""

    steps: slice
    bellman: Bellman
    given: Ints | None  # the pairs of the policy, if one is given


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


def back_up(stage: Stage, value: Vector, error: float) -> tuple[list[Vector] | Floats, Ints, Floats]:
    """Return each step's values, pairs and error, from the `value` and `error` after the last.

    A backup passes on the error of its vector, discounted, and adds its own rounding.
    """
    bellman, count = stage.bellman, stage.steps.stop - stage.steps.start
    values: list[Vector] | Floats
    if count == 1:
        backup = bellman.backup(value)
        errors = np.array([backup.rounding if math.isfinite(backup.span) else math.inf])
        values, pairs = [backup.improved], bellman.operator.download(backup.pairs)
    else:
        table, pairs = np.empty((count + 1, len(value))), np.empty((count, len(value)), np.int64)
        table[count], errors, uncertainty = value, np.empty(count), bellman.problem.uncertainty
        induction.back_up_steps(bellman.rows, read_only(bellman.reward), float(bellman.discount), table, pairs, errors)
        values, errors = table[:count], backup_rounding(bellman, errors)
        if uncertainty is not None:
            errors += uncertainty[pairs].max(axis=1) * (1 + 8 * EPS)
    induction.carry(error, float(bellman.discount), errors)
    return values, pairs, errors


def attempts(
    pairs: Ints, value: Floats, error: float, stages: Iterable[Stage], terminal: Floats, pulse: Pulse
) -> Iterator[Answer]:
    """Yield the plan `pairs` with the carried `error` around its `value`; then again, with an error for each state.

    `stages` come from the last step to the first.
    """
    margin = error + EPS * abs(value)
    yield (answer := Answer(pairs=pairs, lower=value - margin, upper=value + margin, value=value))
    reached = np.stack([terminal, terminal])
    for steps, bellman, given in stages:
        pulse()
        problem, rows, count = bellman.problem, bellman.rows, steps.stop - steps.start
        taken = pairs[steps] if given is None else np.tile(rows.state_ptr[:-1], (count, 1))
        uncertainty = np.zeros(len(problem.reward)) if problem.uncertainty is None else problem.uncertainty
        model, bounds = (
            (rows, read_only(problem.reward), uncertainty, problem.terms),
            np.empty((count + 1, *reached.shape)),
        )
        bounds[count], pieces = reached, split(rows.indptr, rows.state_ptr) if count == 1 else [(0, len(value))]
        parallel_map(pieces, residuals.step_outward, *model, taken.astype(np.int64), bounds)
        reached = bounds[0]
    yield replace(answer, lower=np.fmax(reached[0], answer.lower), upper=np.fmin(reached[1], answer.upper))
