"""The one result type."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, interval_widths, read_only
from anchormdp.core.checks import check_count
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy
from anchormdp.core.space import Labelled, Space
from anchormdp.presentation import export
from anchormdp.presentation.grid import Grid
from anchormdp.presentation.summary import Summary

if TYPE_CHECKING:
    import polars as pl

Status = Literal[
    "converged",
    # A limit that the user set: the run returns.
    "max_iterations",
    "max_samples",
    "max_seconds",
    "finished",  # a method of fixed size ran to its end
    "interrupted",
    # Anything else: the run raises NotConverged.
    "stalled",
    "diverged",
    "precision",
    "budget",
    "failed",  # the simulator did; its own error is raised, and carries the solution
]


class Record(NamedTuple):
    """The bounds at one moment of a run."""

    iteration: int
    samples: int
    lower: float  # the least lower bound of any state
    upper: float  # the greatest upper bound of any state
    gap: float  # the widest interval of any state


class StepValues(NamedTuple):
    """By step and state: what is still to come from that step to the horizon, and bounds on it."""

    value: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Labelled):
    """A policy, and for each state an interval that holds both the policy's value and the optimum.

    From `evaluate` the interval holds the policy's value alone. From a simulator it holds with probability
    `1 - delta`. It is valid at every stop, and may be infinite at an early one.
    """

    space: Space
    criterion: Criterion
    policy: Ints  # action numbers by state; by step and state over a finite horizon; -1 in an unfinished plan
    value: Floats
    lower: Floats
    upper: Floats
    bias: Floats | None = None  # relative values, for the average criterion
    tol: float
    status: Status
    method: str
    iterations: int
    samples: int = 0
    delta: float | None = None  # None where the bounds are certain
    evaluated: bool = False  # whether the policy was given, so that the bounds say nothing of the optimum
    history: tuple[Record, ...] = ()
    notes: tuple[str, ...] = ()  # what a reader of the result should know
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # further per-state results
    details: Mapping[str, Any] = field(default_factory=dict)  # a method's own results: numbers, text and arrays
    memory: Mapping[str, np.ndarray] | None = None  # what `learn(resume=...)` goes on from

    def __post_init__(self) -> None:
        if not self.has_policy:
            object.__setattr__(self, "policy", np.broadcast_to(np.int64(-1), self.policy.shape))
        for name in ("policy", "value", "lower", "upper", "bias"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(array))

    @property
    def gap(self) -> float:
        """The widest interval. A value that is proved infinite has none."""
        return float(interval_widths(self.lower, self.upper).max())

    @cached_property
    def has_policy(self) -> bool:
        """False where backward induction stopped before it reached the first step, so that there is no plan."""
        induction = self.criterion.horizon is not None and self.delta is None
        return not (induction and self.lower.max() == -np.inf and self.upper.min() == np.inf)

    @cached_property
    def by_step(self) -> StepValues | None:
        """The values and bounds of every step of a finite horizon. None otherwise, or where a note says why not."""
        if (value := self.details.get("step_values")) is None:
            return None
        margin = self.details["step_errors"][:, None] + EPS * abs(value)
        tables = value.copy(), value - margin, value + margin
        for table, first in zip(tables, (self.value, self.lower, self.upper), strict=True):
            table[0] = first  # the first step's bounds may have been narrowed further
        return StepValues(*map(read_only, tables))

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def timed(self) -> bool:
        """Whether actions take time, so that an average is per unit of time. Methods say so in `details`."""
        return bool(self.details.get("timed"))

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """The label of the action to take in a labelled state. `step` matters over a finite horizon only."""
        return self.to_policy().action(state, step)

    def to_policy(self) -> Policy:
        """Return the policy with its labels, probabilities and steps."""
        if not self.has_policy:
            raise ModelError(
                f"There is no plan: the run ended ({self.status}) before it had worked back to the first of the "
                f"{self.criterion.horizon:,} steps. Solve again, and let it finish."
            )
        return Policy(self.space, self.policy, self.details.get("pair_probabilities"))

    def to_frame(self) -> pl.DataFrame:
        """The policy as a table: `state`, the parts of a tuple state, `action`, `value`, the bounds, and `columns`.

        A finite horizon has a row per `step` and state, and a random policy a row per action with its `probability`.
        """
        return export.to_frame(self)

    def to_dict(self) -> dict[str, Any]:
        """Plain data that `json.dumps` accepts. `action` holds each state's action by label. Infinities are None."""
        return export.to_dict(self)

    def to_grid(self) -> Grid:
        """The policy, values, bounds and bias, with an axis for each part of the tuple states."""
        return Grid.of(self)

    def summary(self, rows: int = 20) -> str:
        """The result in words, and the policy in at most `rows` states."""
        return Summary(self, check_count("rows", rows, least=0)).text()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return Summary(self).html()


def check_solution(solution: Solution, system: Labelled | None = None) -> None:
    """Refuse what is no solution, and a `system` that is neither a model nor a simulator."""
    if not isinstance(solution, Solution):
        raise ModelError(f"The solution is given as a {type(solution).__name__}. Check the order of the arguments.")
    if system is not None and not isinstance(system, Labelled):
        raise ModelError(f"The model is given as a {type(system).__name__}. Pass an MDP or a Simulator.")
