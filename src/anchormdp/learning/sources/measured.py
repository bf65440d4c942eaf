"""Settling a source's measures, and weighing them into an objective."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from anchormdp.core.arrays import EPS
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.core.wording import count
from anchormdp.learning.sampling.amounts import DeclaredAmounts
from anchormdp.learning.sampling.named_amounts import weighed_range
from anchormdp.learning.sources.arguments import declared_range
from anchormdp.model.measures import Measure, Objective, leading_measure, listed, sole_measure, weighted, weights_of
from anchormdp.model.payments import Named, Payments, read_each
from anchormdp.model.terminal import Ends


class Measured(DeclaredAmounts):
    """The part of `Simulator`, `Environment` and `Log` that reads their amounts, with or without names."""

    costs: frozenset[str] | None = None  # the measures that are minimised, where a model says so of each
    _paid: Mapping[Any, Measure] = {}  # of the listed pairs and terminal states: by measure, or else under None

    def with_objective(self, objective: Objective | None) -> Self:
        """Return the source that optimises one of its measures, or a weighted sum of them.

        Parameters
        ----------
        objective : str or mapping, or None
            A measure's name, or a mapping from names to weights. None keeps the source's own.

        Returns
        -------
        Simulator, Environment or Log
        """
        if objective is None and (self.objective or not self.measures):
            return self
        chosen = copy(self)
        chosen.objective = weights_of(objective, self.measures)
        if self.costs is not None and chosen.objective:
            chosen.minimize = leading_measure(chosen.objective) in self.costs
        chosen._weigh()
        return chosen

    @property
    def rounding(self) -> float:
        """Where states are found: the relative error of the objective's known amounts, with room to add it to them."""
        return 0.0 if not self.weights or sole_measure(self.weights) else 2 * EPS

    @property
    def _random(self) -> bool:
        return self.reward_range is not None or bool(self.measure_ranges)

    def _set_ranges(self, given: object) -> None:
        """Read the range of the random amounts, or a mapping of ranges. None stands for known amounts."""
        ranges = read_each(f"{self.amount}_range", given, declared_range)
        self.reward_range, self.measure_ranges = (None, ranges) if isinstance(ranges, dict) else (ranges, {})

    def _set_payments(self, reward: Named | None, ends: Ends) -> None:
        """Check the known amounts of the pairs of `space` and those of its terminal states, and settle their names."""
        zeros = dict.fromkeys(self.measure_ranges, np.zeros(self.n_pairs)) or None
        payments = Payments(zeros if reward is None else reward, terminal_value=ends.values(self.n_states))
        self._paid = payments.measures(
            self.n_pairs, self.amount, self.space.describe, lambda k: f"state {self.states[k]!r}"
        )
        self._set_names([name for name in self._paid if name is not None])

    def _set_names(self, names: Sequence[str]) -> None:
        """Settle the measures. Beside random ones, one that only terminal states name pays 0 at each step."""
        if self.measure_ranges:
            self.measure_ranges = {
                name: self.measure_ranges.get(name, (0.0, 0.0)) for name in (*self.measure_ranges, *names)
            }
        elif names and self.reward_range is not None:
            raise ModelError(
                f"The terminal amounts have names, so {self.amount}_range must be a mapping with names too."
            )
        self.measures = tuple(self.measure_ranges or names)
        self.objective = weights_of(None, self.measures) if len(self.measures) == 1 else None
        self._weigh()

    def _weigh(self) -> None:
        """Set the amounts to those of the objective."""
        if self._paid:
            paid = weighted(self._paid, self.weights) if self.weights else self._paid[None]
            self.reward, self.terminal_value = None if self._random else paid.reward, paid.terminal_value
            self.reward_error = 0.0 if paid.reward_error is None else paid.reward_error
            self.terminal_error = paid.terminal_error
        if self.measure_ranges:
            ends, self.reward_error = weighed_range(self.measure_ranges, self.weights)
            self.reward_range = declared_range("The objective's range", ends)

    def _amounts_in_words(self) -> str:
        """Return the amounts and durations, for a `repr`."""
        pays = f"{self.amount}s in {self.reward_range}" if self._random else f"known {self.amount}s"
        pays += f" ({listed(self.measures)})" if self.measures else ""
        return pays + ("" if self.duration_range is None else f", durations in {self.duration_range}")


def describe_ranges(system: DeclaredAmounts) -> dict[str, object]:
    """Return what a resumed run must declare alike of its random amounts and durations, as JSON values."""
    return {
        "objective": [*map(list, system.weights.items())] if system.measure_ranges else None,
        "the measures' ranges": [[name, *ends] for name, ends in system.measure_ranges.items()] or None,
        "the range of rewards or costs": system.reward_range and list(system.reward_range),
        "duration_range": system.duration_range and list(system.duration_range),
    }


def noting_clips(solution: Solution, system: DeclaredAmounts, clipped: int) -> Solution:
    """Return the solution with a note of how many numbers were clipped, if any could be."""
    if not (system.clip or clipped):
        return solution
    names = {**system.ranges, **({system.amount: system.measure_ranges} if system.measure_ranges else {})}
    ranges = " and ".join(map(str, names.values()))
    note = (
        f"{count(clipped, ' or '.join(names))} in {count(solution.samples, 'sample')} had to be clipped to "
        f"{ranges}. The bounds are those of the system with clipped {'s and '.join(names)}s."
    )
    return replace(solution, notes=(*solution.notes, note), details={**solution.details, "clipped": clipped})
