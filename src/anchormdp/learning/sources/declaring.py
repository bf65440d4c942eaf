"""From what a simulator or a model says, in the user's sign, to the `Declarations` of a run."""

from __future__ import annotations

import math

import numpy as np

from anchormdp.core.arrays import Floats, read_only
from anchormdp.core.criterion import Criterion
from anchormdp.core.errors import ModelError
from anchormdp.core.lazy_measures import LazyMeasures
from anchormdp.core.space import Space
from anchormdp.learning.certificate.declarations import Declarations, Range
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sources.arguments import check_scale
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP


def declarations(simulator: Simulator, found: FoundStates | None, sign: float) -> Declarations:
    """Return what a simulator declares of its listed states, or else of those that `found` has declared."""
    if found is None:
        return _declared(simulator, simulator.space, simulator.reward, sign)
    check_scale(found.reward)
    return _declared(simulator, found.space, None if simulator.reward is None else found.reward, sign)


def _declared(simulator: Simulator, space: Space, reward: Floats | None, sign: float) -> Declarations:
    worth, unseen, error = simulator.terminal_value, None, simulator.reward_error
    if not simulator.listed:
        worth, unseen = simulator.rules.terminal_values(space.states), simulator.rules.unseen_ends(space)
        error = simulator.rounding * abs(reward) if reward is not None and simulator.rounding else error

    def of_measure(name: str) -> Declarations:
        own = simulator.with_objective(name)
        return _declared(own, space, own.reward if own.listed or reward is None else own.rules.rewards(space), sign)

    return Declarations(
        space=space,
        reward=maximised(reward, sign),
        reward_range=maximised_range(simulator.reward_range, sign),
        duration_range=simulator.duration_range,
        support=simulator.support,
        min_probability=simulator.min_probability,
        terminal_value=maximised(worth, sign),
        starts=simulator.initial,
        discovery=None if simulator.listed else np.arange(space.n_pairs),
        unseen_ends=maximised_range(unseen, sign),
        measures=LazyMeasures(simulator.measures, of_measure),
        reward_error=error,
        terminal_error=simulator.terminal_error,
    )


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
