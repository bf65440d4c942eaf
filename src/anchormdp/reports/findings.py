"""The figures that a report adds to a solution: its occupancy, and the saving over a baseline policy."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from anchormdp.analysis.matching import agree, criterion_settings, from_elsewhere, on_model
from anchormdp.analysis.measures import despite_shortfall
from anchormdp.analysis.occupancy import occupancy
from anchormdp.analysis.starts import start_weights
from anchormdp.api.evaluation import compare, evaluate
from anchormdp.core.arrays import EPS, Flags, Floats, Ints
from anchormdp.core.comparison import Comparison, outward_difference
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import PolicyLike
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.learning.options import DELTA
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.log.records import Records
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP
from anchormdp.model.system.observations import History, ObservedSystem
from anchormdp.presentation.export import plain
from anchormdp.presentation.formatting import Digits, confidence, infinity
from anchormdp.presentation.measures import first_start
from anchormdp.presentation.records import approximate_interval, approximately
from anchormdp.presentation.summary import Summary
from anchormdp.reports.units import Units

Source: TypeAlias = MDP | Simulator | Environment | Records | ObservedSystem

_LEAST_SAMPLES = 100_000


def time_shares(solution: Solution, model: Source | None) -> Floats | None:
    """Return the policy's long-run occupancy: exact on a known model, or else the learner's estimate, if any."""
    if isinstance(model, MDP) and solution.to_policy().steps is None:
        with suppress(ModelError):  # the chain is too slow to settle, and the rest of a page is still of use
            return occupancy(model, solution, start=solution.initial)
    return solution.columns.get("occupancy")


def start_state(model: Source | None, solution: Solution) -> int:
    """Return the state for which a value is quoted, where values differ by state."""
    return first_start(solution) if model is None or solution.limits else int(start_weights(model).argmax())


@dataclass(frozen=True)
class Saving:
    """Bounds on how much better a solution's policy does than a baseline, from one starting state."""

    solution: Solution
    baseline: Solution
    state: int
    lower: float
    upper: float
    delta: float | None  # the chance that these bounds, or the baseline's, fail
    approximate: tuple[float, float] | None = None  # a bootstrap interval, from a log

    @property
    def estimate(self) -> float:
        """The middle of the approximate interval if there is one, and otherwise of the bounds."""
        return sum(self.approximate or (self.lower, self.upper)) / 2

    @property
    def noun(self) -> str:
        return "saving" if self.solution.criterion.minimize else "improvement"

    @property
    def actions(self) -> Ints:
        """The baseline's action number in each state."""
        return self.baseline.to_policy().at(0).numbers

    @property
    def changed(self) -> Flags:
        """Whether the two policies differ in each state, in their action or in its probabilities."""
        ours, theirs = (found.to_policy().pair_weights() for found in (self.solution, self.baseline))
        return np.logical_or.reduceat(~np.isclose(ours, theirs), self.solution.space.state_ptr[:-1])

    @property
    def both_infinite(self) -> bool:
        """Whether both policies are worth the same infinite amount, so that no difference can be taken."""
        ours, theirs = self.solution.value[self.state], self.baseline.value[self.state]
        return math.isinf(ours) and bool(ours == theirs)

    def to_dict(self) -> dict[str, Any]:
        baseline, state = self.baseline, self.state
        own = {"lower": baseline.lower[state], "upper": baseline.upper[state], "delta": self.delta}
        saving = {"lower": self.lower, "upper": self.upper}
        saving |= dict(zip(("approximate_lower", "approximate_upper"), self.approximate or (), strict=False))
        return plain({"state": baseline.states[state], **own, "saving": saving})

    def __str__(self) -> str:
        return self.words(Units.of(self.solution))

    def words(self, units: Units) -> str:
        """Return the sentences that say what the baseline earns, and how much better the policy does."""
        summary, baseline = Summary(self.solution), self.baseline
        least, most = float(baseline.lower[self.state]), float(baseline.upper[self.state])
        same_everywhere = summary.has_one_gain and Summary(baseline).has_one_gain
        origin = "" if same_everywhere else f" from state {printable(baseline.states[self.state], 40)}"
        infinite = math.isinf(least) and least == most
        bounds = infinity(least) if infinite else Digits.brief(least, most).between(least, most)
        own = f"The baseline's {summary.amount}{origin} is {bounds}{units.after()}."
        odds = "" if self.delta is None else f" This holds with probability {confidence(self.delta)}."
        if self.approximate and self.delta:
            odds += f" The {self.noun} is likely {approximately(self.approximate, self.delta)}."
        return f"{own} {self._verdict(least, most, units.after() if units.amount() else '')}{odds}"

    def _verdict(self, least: float, most: float, unit: str) -> str:
        digits, minimize = Digits.brief(self.lower, self.upper), self.solution.criterion.minimize
        if self.both_infinite:
            return "So is this policy's."
        if math.isinf(self.lower) and self.lower == self.upper:
            return f"This policy does infinitely {'better' if self.lower > 0 else 'worse'}."
        if self.lower > 0:
            share = ""
            if least > 0 and math.isfinite(most):  # the quotient too is rounded down
                share = f", or {Digits(-1).down(100 * self.lower / most * (1 - 4 * EPS))}%"
            amount = digits.down(self.lower) + unit
            return f"This policy {f'saves at least {amount}' if minimize else f'earns at least {amount} more'}{share}."
        if self.upper < 0:
            return f"This policy does worse, by at least {digits.down(-self.upper)}{unit}."
        return f"Neither is shown to be better: the {self.noun} is {digits.between(self.lower, self.upper)}{unit}."


def saving_over(
    baseline: PolicyLike, solution: Solution, model: Source, sampling: Mapping[str, object] | None = None
) -> Saving:
    """Return bounds on what the solution's policy saves over a baseline, by evaluating both under its criterion.

    `sampling` holds further arguments of `evaluate`, for a simulator.
    """
    solution = on_model(solution, model)
    both: dict[Hashable, PolicyLike] = {"baseline": baseline, "policy": solution}
    settings, delta = criterion_settings(solution), None
    if isinstance(model, Records | History):  # on the same data and delta, so that it holds with the solution's bounds
        return _saving(compare(model, both, delta=solution.delta, **settings), solution, model)
    if not isinstance(model, MDP):
        # A poor rule can be far harder to bound than the policy was to learn, so its cost is tied to that.
        samples = max(solution.samples * (2 if solution.converged else 1), _LEAST_SAMPLES)
        delta = solution.delta or DELTA
        tol = min(solution.tol, solution.max_loss or solution.tol)
        settings |= {"tol": tol or None, "max_samples": samples} | {**(sampling or {}), "delta": delta / 2}
    if isinstance(model, ObservedSystem):
        settings["delta"] = delta
        return _saving(compare(model, both, **settings), solution, model)
    theirs, ours = (despite_shortfall(partial(evaluate, model, rule, **settings)) for rule in both.values())
    if not agree(ours, solution):  # which is how a simulator shows that it is not the one that was learned from
        solution = from_elsewhere(ours)
    state = start_state(model, solution)  # two runs that found their states have only the starts in common
    more, less = (theirs, ours) if solution.criterion.minimize else (ours, theirs)
    lower = outward_difference(more.lower[[state]], less.upper[[state]], -np.inf).item()
    upper = outward_difference(more.upper[[state]], less.lower[[state]], np.inf).item()
    return Saving(solution, theirs, state, lower, upper, delta)


def _saving(table: Comparison, solution: Solution, model: Source) -> Saving:
    """Return the saving that a comparison of "policy", which is the solution's, with "baseline" shows."""
    state, sign, ours = start_state(model, solution), solution.criterion.sign, table["policy"]
    lower, upper = sorted(sign * float(ends[state]) for ends in table.difference("policy")[1:])
    approximate = approximate_interval(ours, "approximate_difference")
    if approximate is not None:
        least, most = np.clip(sorted(sign * end for end in approximate), lower, upper).tolist()
        approximate = least, most
    solution = solution if agree(ours, solution) else from_elsewhere(ours)
    return Saving(solution, table["baseline"], state, lower, upper, table.delta, approximate)
