"""`Environment`: what a user declares of a simulation that can only be reset and stepped."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from numbers import Integral, Number
from reprlib import repr as brief
from typing import Any, Protocol, Self, cast

import numpy as np

from anchormdp.core.arrays import read_only
from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.policies import PolicyLike
from anchormdp.core.space import END, RESET, START
from anchormdp.learning.sampling.found import FoundStates
from anchormdp.learning.sources.arguments import declared_durations, declared_min_probability
from anchormdp.learning.sources.measured import Measured
from anchormdp.model.arguments import ByMeasure
from anchormdp.model.payments import each

CONTINUOUS = (
    "The observations are continuous, so no state would be seen twice. Give state=, a function that turns an "
    "observation into one of finitely many states."
)


class Steppable(Protocol):
    """Gymnasium's interface, named without importing Gymnasium."""

    def reset(self, *, seed: int | None = None) -> tuple[Any, Mapping[str, Any]]: ...

    def step(self, action: Any, /) -> tuple[Any, Any, bool, bool, Mapping[str, Any]]: ...


class Environment(Measured):
    """A simulation that can only be reset and stepped, for `learn`, `evaluate` and `compare`.

    Its states are found as it runs. State 0 is "(start)", the moment before a reset, and accuracy is owed from there.
    docs/environments.md is the guide.

    Parameters
    ----------
    env : object or function
        Anything with Gymnasium's `reset(seed=)` and `step(action)`, or a function of no arguments that makes one.
        Workers need the function.
    reward_range, cost_range : (float, float) or mapping
        The least and the most that one step can return. Give one of them: costs are minimised. With a range for each
        of some named measures, a step returns a mapping of amounts.
    duration_range : (float, float), optional
        The least and the most of `info["duration"]`, where steps differ in length.
    clip : bool
        Move an amount or a duration outside its range to the nearer end, and count it. Otherwise it is an error.
    min_probability : float, optional
        No next state, end of an episode or first state that is possible is less likely than this.
    state : function, optional
        Turns an observation into a state, which must hold all that bears on what follows.
    actions : int, list or function, optional
        Their number, their labels, or a function that gives either for a state. By default, those of `action_space`.
    max_states : int, default 100_000
        A run that finds more states fails.

    Examples
    --------
    >>> import anchormdp as am
    >>> class Tip:
    ...     def reset(self, *, seed=None):
    ...         return "table", {}
    ...
    ...     def step(self, action):
    ...         return "table", float(action == "smile"), False, False, {}
    >>> cafe = am.Environment(Tip(), actions=["frown", "smile"], reward_range=(0, 1))
    >>> am.learn(cafe, tol=0.1).action("table")
    'smile'
    """

    must_end = False
    listed = False
    initial = read_only(np.zeros(1, np.int64))

    def __init__(
        self,
        env: Steppable | Callable[[], Steppable],
        *,
        reward_range: ByMeasure[tuple[float, float]] | None = None,
        cost_range: ByMeasure[tuple[float, float]] | None = None,
        duration_range: tuple[float, float] | None = None,
        clip: bool = False,
        min_probability: float | None = None,
        state: Callable[[Any], Hashable] | None = None,
        actions: int | Iterable[Hashable] | Callable[[Any], int | Iterable[Hashable]] | None = None,
        max_states: int = 100_000,
    ) -> None:
        if (reward_range is None) == (cost_range is None):
            raise ModelError("Give either reward_range= or cost_range=: the least and the most that a step returns.")
        if not (state is None or callable(state)):
            raise ModelError(f"state is {state!r}. It must be a function from an observation to a state.")
        self.minimize, self.clip = cost_range is not None, bool(clip)
        self._set_ranges(cost_range if self.minimize else reward_range)
        self._set_names(())
        self.min_probability = declared_min_probability(min_probability)
        self.duration_range = None if duration_range is None else declared_durations(duration_range)
        self.env, self.state, self.max_states = _made(env), state, check_count("max_states", max_states)
        self.make = None if self.env is env else cast("Callable[[], Steppable]", env)
        observed = getattr(getattr(self.env, "observation_space", None), "dtype", None)
        if state is None and getattr(observed, "kind", "") == "f":
            raise ModelError(CONTINUOUS)
        self._actions = actions if callable(actions) else _labels(_own(self.env) if actions is None else actions)
        self.space = self.fresh_states(ends=False).space

    def fresh_states(self, *, ends: bool) -> FoundStates:
        """Return the states that a run begins with: the start, and perhaps the end.

        Parameters
        ----------
        ends : bool
            Whether the end of an episode is the end of the run.

        Returns
        -------
        FoundStates
        """
        return FoundStates([START, END] if ends else [START], self.choices, self.max_states)

    def fitted(self, policy: PolicyLike) -> PolicyLike:
        """Return a policy that is to be evaluated, unless it goes by state number.

        Parameters
        ----------
        policy : policy in any form
            What the user gave.

        Returns
        -------
        policy in any form
        """
        if isinstance(policy, np.ndarray) or (
            isinstance(policy, list | tuple) and policy and isinstance(policy[0], Number)
        ):
            raise ModelError(
                "The policy is an array, and each run numbers an environment's states as it finds them. Give a "
                "function or a mapping of the states, or a solution."
            )
        return policy

    def with_free_resets(self) -> Self:
        """Return the environment whose ranges also hold 0, the amount of a reset.

        Returns
        -------
        Environment
        """
        wider = copy(self)
        declared = self.measure_ranges or self.reward_range
        wider._set_ranges(each(lambda ends: (min(ends[0], 0.0), max(ends[1], 0.0)), declared))
        wider._weigh()
        return wider

    def __repr__(self) -> str:
        return f"<Environment: {self.name}>"

    @property
    def name(self) -> str:
        """The simulation's registered name, or that of its class."""
        return getattr(getattr(self.env, "spec", None), "id", None) or type(self.env).__name__

    def choices(self, state: Hashable) -> dict[Hashable, float]:
        """Return a state's actions, each with a known amount of 0.

        Parameters
        ----------
        state : hashable
            The state's label.

        Returns
        -------
        dict
        """
        if state in (START, END):
            return {RESET if state == START else END: 0.0}
        return dict.fromkeys(_labels(self._actions(state)) if callable(self._actions) else self._actions, 0.0)


def _made(env: Any) -> Steppable:
    """Return the simulation, made first if a class or a function was given."""
    if isinstance(env, type) or (callable(env) and not hasattr(env, "step")):
        env = env()
    if not all(callable(getattr(env, name, None)) for name in ("reset", "step")):
        raise ModelError(
            f"env is {brief(env)}. It must have the methods reset and step, as gymnasium.make(name) has, or be a "
            "function that makes such an object. docs/environments.md shows how to give them to a SimPy program."
        )
    return env


def _own(env: Steppable) -> range:
    """Return the actions of a discrete action space."""
    space = getattr(env, "action_space", None)
    size, first, shape = getattr(space, "n", None), getattr(space, "start", 0), getattr(space, "shape", ())
    if not isinstance(size, Integral) or shape:
        cause = "The simulation has no action_space" if space is None else f"The action space {space} is not discrete"
        raise ModelError(f"{cause}. List the actions to try in actions=.")
    return range(int(first), int(first) + int(size))


def _labels(actions: Any) -> tuple[Hashable, ...]:
    if isinstance(actions, Integral):
        return tuple(range(check_count("actions", actions)))
    labels = tuple(actions) if isinstance(actions, Iterable) and not isinstance(actions, str) else ()
    if not labels or not all(isinstance(label, Hashable) and label not in (END, RESET) for label in labels):
        raise ModelError(f"actions gives {actions!r}. Give their number, or a list of numbers, text or tuples.")
    return labels
