"""Policies and solutions as data frames."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import polars as pl

from anchormdp.core.forks import check_polars_usable
from anchormdp.core.labels import state_parts
from anchormdp.core.policies import Policy
from anchormdp.core.policy_tables import COLUMNS
from anchormdp.core.solution import Solution
from anchormdp.presentation.columns import label_series, labels_at
from anchormdp.presentation.export import per_state
from anchormdp.presentation.measures import measure_columns


def solution_frame(solution: Solution) -> pl.DataFrame:
    """Return the policy's table, with each row's value and bounds."""
    policy, by_step = solution.to_policy(), solution.by_step
    figures = per_state(solution) | (by_step._asdict() if by_step else {})
    return policy_frame(policy, figures | measure_columns(solution))


def policy_frame(policy: Policy, figures: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Return a row for each choice that a policy may make. `figures` are more columns, by state or step and state."""
    check_polars_usable()
    step, state, action, probability = policy.choices()
    is_plan, size = policy.steps is not None, policy.numbers.size
    states = {"state": label_series(policy.states)}
    for name, part in state_parts(policy.states).items():
        states[f"state_{name}" if name.lower() in {*COLUMNS, *figures} else name] = label_series(part)
    if is_plan or policy.is_random:
        states = {name: series.gather(state) for name, series in states.items()}
    # What is known of the first step alone is missing in the rows of later ones.
    more = {name: pl.Series(array.ravel()).extend_constant(None, size - array.size) for name, array in figures.items()}
    if policy.is_random:
        more = {name: series.gather(step * policy.n_states + state) for name, series in more.items()}
        more = {"probability": pl.Series(probability)} | more
    steps = {"step": pl.Series(step)} if is_plan else {}
    return pl.DataFrame(steps | states | {"action": labels_at(policy.actions, action)} | more)
