"""From what a simulator or a model says, in the user's sign, to the `Declarations` of a run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.learning.certificate.declarations import Declarations, Range
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sources.arguments import check_scale
from anchormdp.learning.sources.measured import Measured
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP

_System = TypeVar("_System", bound=Measured)


def maximised_declarations(system: _System, sign: float, frame: Callable[[_System], Declarations]) -> Declarations:
    """Return what `frame` declares in the user's sign, as rewards to be maximised, and the same for each measure."""
    own = frame(system)
    return replace(
        own,
        reward=maximised(own.reward, sign),
        reward_range=maximised_range(own.reward_range, sign),
        terminal_value=maximised(own.terminal_value, sign),
        unseen_ends=maximised_range(own.unseen_ends, sign),
        measures=LazyMeasures(
            system.measures, lambda name: maximised_declarations(system.with_objective(name), sign, frame)
        ),
    )


def declarations(simulator: Simulator, found: FoundStates | None, sign: float) -> Declarations:
    """Return what a simulator declares of its listed states, or else of those that `found` has declared."""
    space, known = simulator.space, np.zeros(0)
    if found is not None:
        space, known = found.space, found.reward
        check_scale(known)

    def frame(own: Simulator) -> Declarations:
        reward, worth, unseen, error = own.reward, own.terminal_value, None, own.reward_error
        if not own.listed:
            worth, unseen = own.rules.terminal_values(space.states), own.rules.unseen_ends(space)
        if not own.listed and reward is not None:
            reward = known if own is simulator else own.rules.rewards(space)
            error = own.rounding * abs(reward) if own.rounding else error
        return Declarations(
            space=space,
            reward=reward,
            reward_range=own.reward_range,
            duration_range=own.duration_range,
            support=own.support,
            min_probability=own.min_probability,
            terminal_value=worth,
            starts=own.initial,
            discovery=None if own.listed else np.arange(space.n_pairs),
            unseen_ends=unseen,
            reward_error=error,
            terminal_error=own.terminal_error,
        )

    return maximised_declarations(simulator, sign, frame)


def model_declarations(mdp: MDP, sign: float) -> Declarations:
    """Return what a model declares when it stands in for a simulator: its amounts, and none of its probabilities."""
    return Declarations(
        space=mdp.space,
        reward=maximised(mdp.reward, sign),
        terminal_value=maximised(mdp.terminal_value, sign),
        measures=LazyMeasures(mdp.measures, lambda name: model_declarations(mdp.with_objective(name), sign)),
        reward_error=0.0 if mdp.paid.reward_error is None else mdp.paid.reward_error,
        terminal_error=mdp.paid.terminal_error,
    )


def maximised(amounts: Floats | None, sign: float) -> Floats | None:
    """Return amounts as read-only rewards to be maximised."""
    return None if amounts is None else read_only(sign * amounts + 0.0)


def maximised_range(ends: Range | None, sign: float) -> Range | None:
    """Return the range of amounts as one of rewards to be maximised."""
    if ends is None:
        return None
    low, high = sorted(sign * end + 0.0 for end in ends)
    return low, high


def check_declarations(declared: Declarations, criterion: Criterion) -> None:
    """Refuse amounts that are too large or too small, and a criterion that has no meaning with the declarations."""
    check_scale(np.append(declared.reward_range or declared.reward, _end_range(declared)))  # type: ignore[arg-type]
    if declared.duration_range is not None and criterion.kind in ("discounted", "finite"):
        raise ModelError(
            "This simulator's steps have durations, and a discount or a horizon counts steps of equal length. Leave "
            "it out, for the average per unit of time, or give discount=1 for the total until the end."
        )
    if criterion.kind == "average" and any(_end_range(declared)):
        raise ModelError(
            "The terminal states have amounts, which are paid once and so do not count in a long-run average. "
            "For the total until the end, give discount=1; or give a smaller discount, or a horizon."
        )


def value_range(declared: Declarations, criterion: Criterion) -> Range:
    """Return the least and the most that the amounts allow a value to be."""
    if declared.reward_range is None and not declared.listed:
        return -math.inf, math.inf  # a state that is yet to be found may pay anything
    rewards = np.asarray(declared.reward_range or declared.reward)
    if declared.terminal.any() or declared.unseen_ends is not None:
        rewards = np.append(rewards, 0.0)
    low, high = float(rewards.min()), float(rewards.max())
    discount = 1.0 if criterion.discount is None else criterion.discount
    if criterion.kind == "average":
        shortest, longest = declared.duration_range or (1.0, 1.0)
        fewest, most = 1 / longest, 1 / shortest if shortest else math.inf  # steps in a unit of time
    elif discount == 1:
        fewest = most = criterion.horizon or math.inf
    else:
        fewest = most = (1 - discount ** (criterion.horizon or math.inf)) / (1 - discount)
    worst, best = _end_range(declared)
    return worst + (low and min(low * fewest, low * most)), best + (high and max(high * fewest, high * most))


def _end_range(declared: Declarations) -> Range:
    """Return the least and the most that ending, or never ending, can be worth."""
    worth = np.concatenate([declared.end_values(1.0), declared.unseen_ends or (), [0.0]])
    return float(worth.min()), float(worth.max())
