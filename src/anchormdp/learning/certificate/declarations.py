"""What is known of a system without drawing from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.space import Space

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Declarations:
    """The assumptions that the bounds rest on. Amounts are rewards to be maximised."""

    space: Space
    reward: Floats | None = None  # by pair: the expected reward, if it is known
    reward_range: Range | None = None  # otherwise, the least and the most that one step can pay
    duration_range: Range | None = None  # the least and the most that one step can last, if steps differ
    support: tuple[Ints, Ints] | None = None  # sparse rows of possible successors; an empty row declares nothing
    min_probability: float | None = None  # no possible transition is less likely
    terminal_value: Floats | None = None  # by state: what ending there is worth
    starts: Ints | None = None  # the states that accuracy is owed from; all, if None
    discovery: Ints | None = None  # by pair: its place in the order found; None where all were listed beforehand
    instant_start: bool = False  # whether state 0 is the moment before a reset, which takes no step and pays nothing
    states_listed: bool = False  # whether all the states are known, though the pairs are found
    unseen_ends: Range | None = None  # what a terminal state not found yet may be worth, if there can be one
    # Each measure's declarations, as if it were the objective. Measures are all known, or all random.
    measures: Mapping[str, Declarations] = field(default_factory=dict)
    # An objective that weighs measures is rounded: by this much at most in a pair's reward, and in a terminal amount.
    reward_error: Floats | float = 0.0
    terminal_error: float = 0.0

    def __post_init__(self) -> None:
        assert (self.reward is None) != (self.reward_range is None), "rewards are either known or random"

    @property
    def terminal(self) -> Flags:
        """By state: whether the run ends there. Its one pair stays and pays nothing."""
        return self.space.terminal

    @cached_property
    def owed(self) -> Flags:
        """By state: whether accuracy is owed from there."""
        owed = np.full(self.space.n_states, self.starts is None)
        if self.starts is not None:
            owed[self.starts] = True
        return owed

    @cached_property
    def uncertain(self) -> Flags:
        """By pair: whether a draw could tell anything."""
        uncertain = ~self.terminal[self.space.state]
        if self.support is not None and self.reward is not None and self.duration_range is None:
            uncertain &= np.diff(self.support[0]) != 1
        return uncertain

    @property
    def listed(self) -> bool:
        """Whether the states and actions were fixed before any draw."""
        return self.discovery is None

    @property
    def all_states_known(self) -> bool:
        """Whether there is no state beyond those of `space`."""
        return self.listed or self.states_listed

    def end_values(self, sign: float) -> Floats:
        """Return at least what ending in each state is worth, times `sign`."""
        worth = np.zeros(self.space.n_states) if self.terminal_value is None else sign * self.terminal_value
        return worth + self.terminal_error * self.terminal if self.terminal_error else worth

    def rounding(self, pairs: Ints) -> Floats | float:
        """Return the most by which the true rewards of these pairs differ from those that are declared or drawn."""
        return self.reward_error[pairs] if isinstance(self.reward_error, np.ndarray) else self.reward_error

    @property
    def random_measures(self) -> int:
        """The number of measures whose amounts are drawn beside the objective's."""
        return 0 if self.reward_range is None else len(self.measures)

    def best_end(self, sign: float) -> float:
        """Return the most that ending anywhere can be worth, times `sign`; -inf if no run can end."""
        unseen = -np.inf if self.unseen_ends is None else most(self.unseen_ends, sign) + self.terminal_error
        return float(self.end_values(sign)[self.terminal].max(initial=unseen))


def most(ends: Range, sign: float) -> float:
    """Return the largest value that `sign` times a number in this range can have."""
    return max(sign * ends[0], sign * ends[1])
