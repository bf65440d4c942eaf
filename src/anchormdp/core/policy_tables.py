"""Reading a policy from rows of a state and an action, with a step in a plan and a probability in a random policy."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.labels import as_label, same_labels
from anchormdp.core.space import END, Space

Rule = dict[Hashable, dict[Hashable, float]]  # by state, the probability of each action

COLUMNS = ("state", "action", "probability", "step")


@dataclass(frozen=True)
class PolicyTable:
    """The columns of a policy table, before they are matched to a model's labels."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    probabilities: Sequence[float] | None = None
    steps: Sequence[float] | None = None
    locate: Callable[[int], str] = "row {}".format

    @classmethod
    def from_frame(cls, frame: Any) -> PolicyTable:
        """Return the columns of a pandas or Polars frame."""
        names = {str(name).lower(): name for name in frame.columns}
        columns: list[Any] = [as_label(frame[names[role]].to_list()) if role in names else None for role in COLUMNS]
        return cls(*columns)

    def read(self, space: Space) -> Ints | Rule | list[Rule]:
        """Return each state's action number, if the rows just give every state one of its actions, and else `rules`."""
        if self.probabilities is None and self.steps is None and same_labels(self.states, space.states):
            numbers = space.match_actions(self.actions)
            if np.count_nonzero(space.action == numbers[space.state]) == space.n_states:
                return numbers
        return self.rules(space)

    def rules(self, space: Space) -> Rule | list[Rule]:
        """Return each step's rule in the labels of `space`; the one rule, if the table has no steps."""
        states, actions = space.match_states(self.states).tolist(), space.match_actions(self.actions).tolist()
        plan: dict[int, Rule] = {}
        for row, (state, action) in enumerate(zip(states, actions, strict=True)):
            try:
                self._add(plan.setdefault(self._step(row), {}), space, row, state, action)
            except ModelError as error:
                raise ModelError(f"On {self.locate(row)}, {error}") from None
        if self.steps is None:
            return plan.get(0, {})
        for step in (step for step in range(len(plan) or 1) if step not in plan):
            raise ModelError(f"The plan has no row for step {step}. Count the steps from 0, and leave none out.")
        return [plan[step] for step in range(len(plan))]

    def within(self, space: Space) -> PolicyTable:
        """Return the rows whose states `space` has."""
        rows = [row for row, state in enumerate(space.match_states(self.states).tolist()) if state >= 0]
        columns = self.states, self.actions, self.probabilities, self.steps
        kept: list[Any] = [None if column is None else [column[row] for row in rows] for column in columns]
        return PolicyTable(kept[0], kept[1], kept[2], kept[3], lambda row: self.locate(rows[row]))

    def _step(self, row: int) -> int:
        step = 0 if self.steps is None else self.steps[row]
        if not (isinstance(step, Real) and float(step) >= 0 and float(step).is_integer()):
            raise ModelError(f"the step is {step!r}. Give a whole number, counted from 0.")
        return int(float(step))

    def _add(self, rule: Rule, space: Space, row: int, state: int, action: int) -> None:
        if state < 0:
            raise ModelError(_unknown("state", self.states[row], space.states))
        if space.terminal[state] or self.actions[row] == END:
            return
        if action < 0:
            raise ModelError(_unknown("action", self.actions[row], space.actions))
        choices = rule.setdefault(space.states[state], {})
        if space.actions[action] in choices or (choices and self.probabilities is None):
            label = space.states[state]
            raise ModelError(f"state {label!r} comes again. Give it one row, or one per action with a probability.")
        choices[space.actions[action]] = 1.0 if self.probabilities is None else self.probabilities[row]


def is_table(policy: Any) -> bool:
    """Return whether this is a data frame with the columns state and action."""
    return hasattr(policy, "columns") and {"state", "action"} <= {str(name).lower() for name in policy.columns}


def _unknown(kind: str, given: Hashable, labels: Sequence[Hashable]) -> str:
    return f"the model has no {kind} {given!r}.{did_you_mean(given, labels[:100_000])}"
