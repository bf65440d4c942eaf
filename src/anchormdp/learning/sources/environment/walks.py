"""One walk: so many steps from a seeded reset, steered by the counts before its batch and by its own draws."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.space import Space
from anchormdp.learning.certificate.counts import transition_keys
from anchormdp.learning.sources.environment.environment import Environment
from anchormdp.learning.sources.environment.route import Route
from anchormdp.learning.sources.environment.walker import RESET_PAIR, Walker, blamed

_PLANS, _LEAST_PLANS, _LEAST_LEG = 12, 4, 50  # in a batch and in a walk, and the fewest steps between two
_PULSE = 16  # steps between two looks at the clock


class Seen(NamedTuple):
    """The transitions seen, and how often."""

    keys: Ints
    times: Floats

    def add(self, records: Floats) -> Seen:
        """Return the counts with these records added."""
        fresh = transition_keys(records[:, 0], records[:, 1])
        keys, place = np.unique(np.append(self.keys, fresh), return_inverse=True)
        return Seen(keys, sums(place, np.append(self.times, np.ones(len(records)))))


class Walk(NamedTuple):
    """All that decides a walk, so that it gives the same records wherever it runs."""

    space: Space
    ends: bool  # whether an episode's last step leads to the end state
    seen: Seen
    wanted: Floats  # by pair: the draws that the whole batch is to make
    walks: int  # in the batch
    steps: int
    seed: int


class Walked(NamedTuple):
    """What a walk drew. It numbers the states that it found, and their pairs, after those of its space."""

    records: Floats  # a row for each draw, as `Walker.collect` gives them
    found: list[tuple[Hashable, list[Hashable]]]  # each new state with its actions
    clipped: int  # amounts and durations
    untimed: bool  # whether a step gave a duration, though none is declared


def take(given: Environment, walk: Walk, pulse: Callable[[], None] = lambda: None) -> Walked:
    """Return the records of the walk's steps, and of the resets among them."""
    walker, seen, legs = Walker(given, walk.space, ends=walk.ends), walk.seen, []
    route, state_ptr = (
        Route(sums(seen.keys >> 32, seen.times, len(walk.wanted)), walk.wanted, walk.walks),
        walker.state_ptr,
    )
    state, over = 0, True
    seed: int | None = walk.seed
    leg = max(walk.steps // max(_PLANS // walk.walks, _LEAST_PLANS), _LEAST_LEG, len(seen.keys) // 4)
    for done in range(0, walk.steps, leg):
        route.plan(state_ptr, seen.keys >> 32, seen.keys & (2**32 - 1), seen.times)
        with blamed():
            for step in range(min(leg, walk.steps - done)):
                pair = RESET_PAIR if over else route.choose(state_ptr[state], state_ptr[state + 1], may_reset=True)
                if pair == RESET_PAIR:
                    state, seed = walker.reset(seed), None
                    route.count(pair)
                    pair = route.choose(state_ptr[state], state_ptr[state + 1], may_reset=False)
                state, over = walker.step(pair)
                route.count(pair)
                if step % _PULSE == 0:
                    pulse()
        legs.append(walker.collect())
        seen = seen.add(legs[-1])
    return Walked(np.concatenate(legs), walker.found, walker.clipped, walker.untimed)


def sums(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Return the sum of the values in each group."""
    return np.bincount(group, values, groups).astype(float, copy=False)
