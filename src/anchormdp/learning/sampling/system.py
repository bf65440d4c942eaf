"""What the code that calls a step function knows of a simulator."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from numbers import Integral, Number
from reprlib import repr as brief
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import PolicyLike
from anchormdp.learning.sampling.amounts import DeclaredAmounts
from anchormdp.learning.sampling.lookup import Lookup
from anchormdp.learning.sampling.named_amounts import columns_of, weighed


class SimulatedSystem(DeclaredAmounts):
    """A step function with its declarations, in the user's sign. `Simulator` fills them in."""

    step: Callable[..., Any]
    batched: bool
    compiled: bool
    block_size: int
    support: tuple[Ints, Ints] | None
    initial: Ints | None = None  # the numbers of the starts
    min_probability: float | None = None
    must_end = False  # as in the model that the step draws from
    added_end = False  # whether the last state is none of the user's own, but stands for the end of an episode
    listed = True  # otherwise `space` holds the starts alone, and each run finds the rest

    def actions_alike(self, states: Ints) -> Flags:
        return super().actions_alike(states) | (self.added_end & (states == self.n_states - 1))

    def fitted(self, policy: PolicyLike) -> PolicyLike:
        """Return a policy that is to be evaluated, completed if it is an array that leaves out the added end."""
        if not isinstance(policy, list | tuple | np.ndarray) or not len(policy):
            return policy
        if not self.listed and isinstance(policy[0], Number | list | tuple | np.ndarray):
            raise ModelError(
                "The policy is given by state number, and without states= each run numbers the states as it finds "
                "them. Give a function or a mapping of the states, or a solution."
            )
        short = self.added_end and len(policy) == self.n_states - 1 and isinstance(policy[0], Integral)
        return np.append(np.array(policy), -1) if short else policy

    def sample(self, pair: int, rng: np.random.Generator) -> tuple[int, float]:
        """Return the number of one next state of a pair, and the amount paid, which is 0 where amounts are known."""
        if not self.listed:
            raise ModelError("Simulating runs needs all the states. Give the simulator states= or successors=.")
        if self.space.terminal[state := self.space.state[pair]]:
            return int(state), 0.0
        place = f"In {self.space.describe(pair)}, the simulator"
        try:
            result = self.step(*self.space.labels(pair), rng, *[1] * self.batched)
            labels, *amounts = result if self.ranges else [result]
            (number,) = self._lookup.numbers(labels if self.batched else [labels])
            if self.measure_ranges:
                drawn = columns_of(amounts[0] if self.batched else amounts[:1], len(self.measures))
                drawn = drawn.clip(*np.array(list(self.measure_ranges.values())).T[..., None]) if self.clip else drawn
                amounts = [weighed(dict(zip(self.measures, drawn, strict=True)), self.weights)]
            amount = 0.0 if self.reward_range is None else np.asarray(amounts[0], float).item()
        except Exception as error:
            raise ModelError(f"{place} failed: {error!r}. Try its check().") from error
        if not 0 <= number < self.n_states:
            raise ModelError(f"{place} returned {brief(labels[0] if self.batched else labels)}: no such state.")
        return int(number), float(np.clip(amount, *self.reward_range)) if self.clip and self.reward_range else amount

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.states)
