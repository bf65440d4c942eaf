"""Turning the arguments of `Simulator` into its step, its pairs and its starts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numba.extending import is_jitted

from anchormdp.core.arrays import EPS, read_only
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.named_amounts import NamedStep, weighed_range
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sources.arguments import (
    Successors,
    declared_range,
    declared_space,
    declared_states,
    declared_successors,
    expected_amounts,
    with_ends,
)
from anchormdp.learning.sources.state_rules import StateRules, savable_starts
from anchormdp.model.arguments import States, state_list
from anchormdp.model.measures import Measure, Objective, leading_measure, sole_measure, weighted, weights_of
from anchormdp.model.payments import Payments

_PLAIN_BLOCK, _COMPILED_BLOCK, _BATCHED_BLOCK, _LARGEST_BLOCK = 32, 1024, 2**15, 2**24


class DeclaredSystem(SimulatedSystem):
    """The part of `Simulator` that reads its declarations."""

    rules: StateRules  # kept only where the states are not listed
    max_states: int
    costs: frozenset[str] | None = None  # as in the model that the step draws from
    _paid: Mapping[
        Any, Measure
    ]  # if they are listed: the known and the terminal amounts by measure, or else under None

    def with_objective(self, objective: Objective | None) -> Self:
        """Return the simulator that optimises one of its measures, or a weighted sum of them.

        Parameters
        ----------
        objective : str or mapping, or None
            A measure's name, or a mapping from names to weights. None keeps the simulator's own.

        Returns
        -------
        Simulator
        """
        if objective is None and (self.objective or not self.measures):
            return self
        chosen = copy(self)
        chosen.objective = weights_of(objective, self.measures)
        if self.costs is not None and chosen.objective:
            chosen.minimize = leading_measure(chosen.objective) in self.costs
        chosen._weigh()
        return chosen

    def _set_names(self, names: Sequence[str]) -> None:
        """Settle the measures. Beside random ones, one that only terminal states name pays 0 at each step."""
        if declared := len(self.measure_ranges):
            self.measure_ranges = {
                name: self.measure_ranges.get(name, (0.0, 0.0)) for name in (*self.measure_ranges, *names)
            }
            self.step = NamedStep(self.step, tuple(self.measure_ranges), declared)
        elif names and self.reward_range is not None:
            raise ModelError(
                f"The terminal amounts have names, so {self.amount}_range must be a mapping with names too."
            )
        self.measures = tuple(self.measure_ranges or names)
        self.objective = weights_of(None, self.measures) if len(self.measures) == 1 else None
        self._weigh()

    def _weigh(self) -> None:
        """Set the amounts to those of the objective."""
        weights, known = self.weights, self.reward_range is None and not self.measure_ranges
        if self.listed:
            paid = weighted(self._paid, weights) if weights else self._paid[None]
            self.reward, self.terminal_value = paid.reward if known else None, paid.terminal_value
            self.reward_error = 0.0 if paid.reward_error is None else paid.reward_error
            self.terminal_error = paid.terminal_error
        else:
            self.rules = self.rules.weighing(self.measures, weights)
            self.reward, self.terminal_value = (
                self.rules.rewards(self.space) if known else None,
                self.rules.terminal_values(self.states),
            )
            self.terminal_error = self.rounding * max(map(abs, self.rules.worth().values()), default=0.0)
        if self.measure_ranges:
            ends, self.reward_error = weighed_range(self.measure_ranges, weights)
            self.reward_range = declared_range("The objective's range", ends)

    @property
    def rounding(self) -> float:
        """Where states are found: the relative error of the objective's known amounts, with room to add it to them."""
        return 0.0 if not self.weights or sole_measure(self.weights) else 2 * EPS

    def _set_pairs(
        self, states: object, start: States | None, rules: StateRules, successors: Successors | None, max_states: int
    ) -> None:
        starts = None if start is None else declared_states("start", state_list(start))
        self.max_states, self.support = check_count("max_states", max_states), None
        if states is not None:
            names = declared_states("states", states)
        elif starts is None:
            raise ModelError("Give the states in states=, or give start= to have them found from there.")
        elif successors is not None:
            names = tuple(rules.reachable(starts, successors, self.max_states))
        else:
            self.listed, self.rules = False, rules
            found = FoundStates(savable_starts(starts), rules.choices, self.max_states)
            self.space, self.initial = found.space, read_only(np.arange(len(starts)))
            self._set_names(rules.names_in(found.space))
            return
        ends = rules.terminal.among(names, complete=states is not None)
        space, reward = declared_space(names, rules.actions, ends.flags(len(names))), None
        if rules.amounts is not None:
            space, reward = expected_amounts(space, rules.amounts)
        self.space, reward = with_ends(space, reward, ends.flags(len(names)))
        zeros = dict.fromkeys(self.measure_ranges, np.zeros(self.n_pairs)) or None
        payments = Payments(zeros if reward is None else reward, terminal_value=ends.values(len(names)))
        self._paid = payments.measures(self.n_pairs, self.amount, self.space.describe, lambda k: f"state {names[k]!r}")
        self._set_names([name for name in self._paid if name is not None])
        self._set_starts(starts)
        self.support = None if successors is None else declared_successors(self.space, successors)

    def _set_starts(self, starts: Sequence[Hashable] | None) -> None:
        self.initial = None if starts is None else read_only(np.array(list(map(self.space.state_number, starts))))

    def _set_min_probability(self, given: float | None) -> None:
        if given is not None:
            self.min_probability = check_number(
                "min_probability", given, "above 0, and at most 1", lambda x: 0 < x <= 1
            )

    def fresh_states(self) -> FoundStates | None:
        """Return the states that a run begins with, if it has to find the others."""
        return None if self.listed else FoundStates(self.states, self.rules.choices, self.max_states)

    def _set_step(self, step: Callable[..., object], batched: bool, block_size: int | None) -> None:
        self.step, self.batched = step, bool(batched)
        self.compiled = is_jitted(step) and not batched
        usual = _BATCHED_BLOCK if batched else _COMPILED_BLOCK if self.compiled else _PLAIN_BLOCK
        self.block_size = usual if block_size is None else check_count("block_size", block_size)
        check_number("block_size", self.block_size, f"at most {_LARGEST_BLOCK:,}", lambda x: x <= _LARGEST_BLOCK)
