"""`Solution`, the result of every run, and `NotConverged`, the error that carries one.

The methods that show a solution import `presentation`, a higher layer, only when they are called.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from anchormdp.core.arrays import EPS, Floats, Ints, interval_widths, read_only
from anchormdp.core.checks import check_count
from anchormdp.core.constraints import PricedLimit
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import Policy
from anchormdp.core.space import Labelled, Space
from anchormdp.core.wording import kind_of

if TYPE_CHECKING:
    import polars as pl

    from anchormdp.presentation.grid import Grid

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

    `solve`, `learn` and `evaluate` return one. From `evaluate` the interval holds the policy's value alone. From a
    simulator it holds with probability `1 - delta`. It is valid at every stop, and may be infinite at an early one.
    Under `limits` the optimum is that from the start, and other states' intervals hold the policy's value alone.
    A solution is frozen, and its arrays run over `states`.

    Attributes
    ----------
    space : Space
        The state-action pairs. `states` and `actions` give the label of each state and action number.
    criterion : Criterion
        What was optimised.
    policy : ndarray of int
        Each state's action number, the likeliest if the policy is random. A finite horizon has a row per step.
        It is -1 throughout where `has_policy` is false.
    pair_probabilities : ndarray or None
        For a random policy, the probability of each state-action pair; in a plan, by step and pair. The bounds hold
        for these, and not for `policy`. They can also be read as `details["pair_probabilities"]`.
    value : ndarray
        The gain, or the discounted or total value.
    lower, upper : ndarray
        The ends of each state's interval.
    bias : ndarray or None
        Relative values, under the average criterion.
    starts : ndarray of int or None
        The numbers of the states that `gap`, `loss` and `converged` speak of; None for all. The other states' bounds
        are valid too.
    loss_bound : float
        A bound on the loss that does not come from the gap; infinite if there is none. Read `loss`.
    tol : float
        The widest interval that counts as converged. It is infinite where only `max_loss` was asked for.
    max_loss : float or None
        The largest `loss` that counts as converged, if one was asked for.
    status : str
        Why the run ended, such as "converged" or "max_seconds".
    method : str
        The method that ran.
    iterations, samples : int
        The work that it did.
    delta : float or None
        The probability that the bounds fail. None where they are certain.
    evaluated : bool
        Whether the policy was given, so that the bounds say nothing of the optimum.
    objective : mapping of str to float, or None
        The weight of each measure in what the bounds are for. None where the amounts have no names.
    measures : mapping of str to Solution
        Each measure under this policy, as `evaluate` would give it.
    history : tuple of Record
        The bounds over the course of the run.
    notes : tuple of str
        What a reader of the result should know.
    columns : mapping of str to ndarray
        Further results by state, such as the samples drawn there.
    details : mapping
        The method's own results: numbers, text and arrays.
    memory : mapping of str to ndarray, or None
        The learner's state, from which `learn(resume=...)` goes on.

    Examples
    --------
    One state, with two actions that pay 1 and 2 at every step:

    >>> import anchormdp as am
    >>> model = am.MDP.from_pairs([0, 0], [[1], [1]], [1, 2], states=["shop"], action=["wait", "sell"])
    >>> best = am.solve(model, discount=0.5)
    >>> best.action("shop"), best.converged
    ('sell', True)
    >>> bool(best.lower[0] <= 2 / (1 - 0.5) <= best.upper[0])
    True
    >>> best.to_frame().columns
    ['state', 'action', 'value', 'lower', 'upper']
    """

    space: Space
    criterion: Criterion
    policy: Ints
    pair_probabilities: Floats | None = None
    value: Floats
    lower: Floats
    upper: Floats
    bias: Floats | None = None
    starts: Ints | None = None
    loss_bound: float = math.inf
    tol: float
    max_loss: float | None = None
    status: Status
    method: str
    iterations: int
    samples: int = 0
    delta: float | None = None
    evaluated: bool = False
    objective: Mapping[str, float] | None = None
    measures: Mapping[str, Solution] = field(default_factory=dict)
    history: tuple[Record, ...] = ()
    notes: tuple[str, ...] = ()
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    memory: Mapping[str, np.ndarray] | None = None

    def __post_init__(self) -> None:
        # Saved files and the manual have a random policy under `details`, so the two are kept the same.
        weights = self.details.get("pair_probabilities") if self.pair_probabilities is None else self.pair_probabilities
        if weights is not None:
            object.__setattr__(self, "pair_probabilities", read_only(np.asarray(weights)))
            object.__setattr__(self, "details", {**self.details, "pair_probabilities": self.pair_probabilities})
        if not self.has_policy:
            object.__setattr__(self, "policy", np.broadcast_to(np.int64(-1), self.policy.shape))
        for name in ("policy", "value", "lower", "upper", "bias"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(array))

    @property
    def gap(self) -> float:
        """The widest interval: among any `starts`, and under limits that `from_start`. An infinite value has none."""
        if (ends := self.from_start) is not None:
            return float(interval_widths(np.array(ends[:1]), np.array(ends[1:]))[0])
        widths = interval_widths(self.lower, self.upper)
        return float((widths if self.starts is None else widths[self.starts]).max())

    @property
    def loss(self) -> float | None:
        """The most by which the policy falls short of the optimum, and never above `gap`. None from `evaluate`."""
        return None if self.evaluated else min(self.gap, self.loss_bound)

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
        """Whether the run reached the accuracy that was asked for."""
        return self.status == "converged"

    @property
    def timed(self) -> bool:
        """Whether actions take time, so that an average is per unit of time. Methods say so in `details`."""
        return bool(self.details.get("timed"))

    @property
    def limits(self) -> tuple[PricedLimit, ...]:
        """The limits that were set, each with bounds on its measure from the start and with its `price`."""
        return tuple(PricedLimit(**entry) for entry in self.details.get("limits", ()))

    @property
    def initial(self) -> Floats | None:
        """Under limits, the chance of starting in each state. The limits hold on average over these."""
        return self.details.get("initial")

    @property
    def from_start(self) -> tuple[float, float] | None:
        """Under limits, the interval that holds this policy's value from `initial`, and the best that keeps them."""
        return tuple(self.details["from_start"]) if "from_start" in self.details else None

    def action(self, state: Hashable, step: int = 0, *, fallback: Hashable | None = None) -> Hashable:
        """Return the action to take in a state.

        Parameters
        ----------
        state : hashable
            The state's label.
        step : int, default 0
            The step, counted from 0. It matters over a finite horizon only.
        fallback : hashable, optional
            The action for a state that the policy does not know, such as one that a run never saw. No bound covers it.

        Returns
        -------
        hashable
            The action's label; the likeliest, if the policy is random.
        """
        return self.to_policy().action(state, step, fallback=fallback)

    def to_policy(self) -> Policy:
        """Return the policy with its labels, probabilities and steps.

        Returns
        -------
        Policy

        Raises
        ------
        ModelError
            If `has_policy` is false.
        """
        if not self.has_policy:
            raise ModelError(
                f"There is no plan: the run ended ({self.status}) before it had worked back to the first of the "
                f"{self.criterion.horizon:,} steps. Solve again, and let it finish."
            )
        return Policy(self.space, self.policy, self.pair_probabilities)

    def to_frame(self) -> pl.DataFrame:
        """Return the policy as a table.

        Returns
        -------
        polars.DataFrame
            `state`, the parts of a tuple state, `action`, `value`, the bounds, and `columns`. A finite horizon has a
            row per `step` and state, and a random policy a row per action with its `probability`.
        """
        from anchormdp.presentation.frames import solution_frame

        return solution_frame(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the solution as plain data.

        Returns
        -------
        dict
            What `json.dumps` accepts. `action` holds each state's action by label. Infinities are None.
        """
        from anchormdp.presentation.export import to_dict

        return to_dict(self)

    def to_grid(self) -> Grid:
        """Return the solution's arrays with an axis for each part of the tuple states.

        Returns
        -------
        Grid
            With `axes`, `policy`, `value`, `lower`, `upper` and `bias`.
        """
        from anchormdp.presentation.grid import Grid

        return Grid.of(self)

    def summary(self, rows: int = 20) -> str:
        """Return the text that `print` shows.

        Parameters
        ----------
        rows : int, default 20
            The number of states to list.

        Returns
        -------
        str
            The result in words, and a table of the policy.
        """
        from anchormdp.presentation.summary import Summary

        return Summary(self, check_count("rows", rows, least=0)).text()

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from anchormdp.presentation.summary import Summary

        return Summary(self).html()


class NotConverged(RuntimeError):
    """A run ended short of `tol`, and not at a limit that the user set.

    Parameters
    ----------
    message : str
        The gap that was reached, and what might close it.
    solution : Solution
        The best answer found, kept as the attribute `solution`. Its bounds are valid.

    Examples
    --------
    >>> import anchormdp as am
    >>> try:
    ...     am.solve(am.gallery.forest(), discount=0.9, tol=1e-30)
    ... except am.NotConverged as error:
    ...     print(error.solution.converged, error.solution.gap < 1e-6)
    False True
    """

    def __init__(self, message: str, solution: Solution) -> None:
        super().__init__(message)
        self.solution = solution

    def __reduce__(self) -> tuple[type[NotConverged], tuple[str, Solution]]:
        return type(self), (str(self), self.solution)


def check_solution(solution: Solution, system: Labelled | None = None) -> None:
    """Raise ModelError unless `solution` is a Solution and `system`, if given, is a model or a simulator."""
    if not isinstance(solution, Solution):
        raise ModelError(f"The solution is given as {kind_of(solution)}. Check the order of the arguments.")
    if system is not None and not isinstance(system, Labelled):
        raise ModelError(f"The model is given as {kind_of(system)}. Pass an MDP or a Simulator.")
