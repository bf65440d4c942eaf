"""Turning the arguments of `Simulator` into its step, its pairs and its starts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numba.extending import is_jitted

from anchormdp.core.arrays import read_only
from anchormdp.core.checks import check_count, check_number
from anchormdp.core.errors import ModelError
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sampling.named_amounts import NamedStep
from anchormdp.learning.sampling.system import SimulatedSystem
from anchormdp.learning.sources.arguments import (
    Successors,
    declared_space,
    declared_states,
    declared_successors,
    expected_amounts,
    with_ends,
)
from anchormdp.learning.sources.measured import Measured
from anchormdp.learning.sources.state_rules import StateRules, savable_starts
from anchormdp.model.arguments import States, state_list

_PLAIN_BLOCK, _COMPILED_BLOCK, _BATCHED_BLOCK, _LARGEST_BLOCK = 32, 1024, 2**15, 2**24


class DeclaredSystem(SimulatedSystem, Measured):
    """The part of `Simulator` that reads its declarations."""

    rules: StateRules  # kept only where the states are not listed
    max_states: int

    def _set_names(self, names: Sequence[str]) -> None:
        declared = len(self.measure_ranges)
        super()._set_names(names)
        if declared:
            self.step = NamedStep(self.step, self.measures, declared)

    def _weigh(self) -> None:
        if not self.listed:
            self.rules = self.rules.weighing(self.measures, self.weights)
            self.reward = None if self._random else self.rules.rewards(self.space)
            self.terminal_value = self.rules.terminal_values(self.states)
            self.terminal_error = self.rounding * self.rules.largest_worth()
        super()._weigh()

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
        self._set_payments(reward, ends)
        self._set_starts(starts)
        self.support = None if successors is None else declared_successors(self.space, successors)

    def _set_starts(self, starts: Sequence[Hashable] | None) -> None:
        self.initial = None if starts is None else read_only(np.array(list(map(self.space.state_number, starts))))

    def fresh_states(self) -> FoundStates | None:
        """Return the states that a run begins with, if it has to find the others."""
        return None if self.listed else FoundStates(self.states, self.rules.choices, self.max_states)

    def _set_step(self, step: Callable[..., object], batched: bool, block_size: int | None) -> None:
        self.step, self.batched = step, bool(batched)
        self.compiled = is_jitted(step) and not batched
        usual = _BATCHED_BLOCK if batched else _COMPILED_BLOCK if self.compiled else _PLAIN_BLOCK
        self.block_size = usual if block_size is None else check_count("block_size", block_size)
        check_number("block_size", self.block_size, f"at most {_LARGEST_BLOCK:,}", lambda x: x <= _LARGEST_BLOCK)
