"""The step function of a Gymnasium environment that can be put in any state."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.learning.sampling.lookup import as_label
from anchormdp.learning.sources.arguments import is_by_state, offered_actions
from anchormdp.model.arguments import labels
from anchormdp.model.rules import action_list

if TYPE_CHECKING:
    from anchormdp.learning.sources.wrappers import WrapperWatch

ENDED = "end"


class EnvironmentStep:
    """Each thread steps a copy of its own, and the user's environment is left as it is.

    Unless `restart` is true there is a further state, "end". Episodes lead there if `restart` is false or None.
    """

    def __init__(
        self,
        env: Any,
        restart: bool | None,
        set_state: Callable[[Any, Any], object] | None,
        get_state: Callable[[Any], Hashable] | None,
    ) -> None:
        gymnasium = require("gymnasium", "gymnasium")
        from anchormdp.learning.sources.wrappers import without_bookkeeping

        self._env = without_bookkeeping(gymnasium.make(env) if isinstance(env, str) else copy.deepcopy(env))
        self._env.reset(seed=0)
        self.restart, self._has_end = restart, not restart
        self._set_state, self._get_state = set_state or _set_s, get_state
        self._copies: dict[int, tuple[Any, WrapperWatch]] = {}
        self._can_end: set[tuple[Hashable, Hashable]] = set()
        inner = self._env.unwrapped
        if set_state is None and not hasattr(inner, "s"):
            raise ModelError(f"{inner} has no attribute s. Say how to put it in a state: set_state(env, state).")
        if set_state is None and getattr(inner, "fickle_passenger", False):
            raise ModelError("A fickle passenger is no part of this environment's state s. Set fickle_passenger=False.")

    def states(self, given: int | Iterable[Hashable] | None) -> Sequence[Hashable]:
        if given is None:
            given = _discrete(self._env.observation_space, "states")
        named = range(check_count("states", given)) if isinstance(given, Real) else labels("states", given)  # type: ignore[arg-type]
        return (*named, ENDED) if self._has_end else named

    def actions(self, given: Any) -> Any:
        if not is_by_state(given):
            return _discrete(self._env.action_space, "actions") if given is None else offered_actions(given)
        return lambda state: action_list(given(state)) if state != ENDED else [0]

    def restarting(self) -> EnvironmentStep:
        """Return a step over the same states in which episodes follow one another. "end" leads to a start too."""
        step = copy.copy(self)
        step.restart = True
        return step

    def __call__(self, state: Hashable, action: Hashable, rng: np.random.Generator) -> tuple[Any, float]:
        if self._has_end and state == ENDED and not self.restart:
            return ENDED, 0.0
        env, watch = self._own_copy()
        inner = env.unwrapped
        inner.np_random = rng
        if self._has_end and state == ENDED:
            return self._state_of(env.reset()[0], inner, watch), 0.0
        stream = None if (state, action) in self._can_end else rng.bit_generator.state
        self._set_state(inner, state)
        observation, reward, terminated, truncated, _ = env.step(action)
        watch.after_step()
        if terminated:
            if stream is not None:
                self._confirm_end(env, state, action, rng, stream)
            observation, _ = env.reset()  # also where the episode is over for good, since some remember that it ended
            if not self.restart:
                return ENDED, reward
        elif self._set_state is _set_s and self._get_state is None:
            _check_s(inner, watch.unwrapped(observation))
        successor = self._state_of(observation, inner, watch)
        if truncated and not terminated:  # by the environment's own count of steps, which must not run on
            successor = copy.deepcopy(successor)
            env.reset()
        return successor, reward

    def _state_of(self, observation: Any, inner: Any, watch: WrapperWatch) -> Any:
        """Return the environment's state. An observation that a wrapper changed must lead `set_state` back there."""
        if self._get_state is not None:
            return self._get_state(inner)
        raw = watch.unwrapped(observation)
        if raw is not observation and raw != as_label(observation):
            self._set_state(inner, as_label(observation))
            if as_label(getattr(inner, "s", None)) != raw:
                raise ModelError(
                    f"A wrapper turns the observation {raw!r} into {observation!r}, and states are set beneath the "
                    "wrappers. Leave it out, or read the state there too, as with get_state=lambda env: env.s."
                )
        return observation

    def _confirm_end(self, env: Any, state: Hashable, action: Hashable, rng: np.random.Generator, stream: Any) -> None:
        """Take a pair's first ending step again after a reset, to see that it was the state that ended the episode."""
        env.reset()
        env.unwrapped.np_random, rng.bit_generator.state = rng, stream
        self._set_state(env.unwrapped, state)
        if not env.step(action)[2]:
            raise ModelError(
                "An episode ended for a reason that the state does not hold, such as a count of steps. Make that a "
                "part of the state, with set_state and get_state, or report it as truncated."
            )
        self._can_end.add((state, action))

    def _own_copy(self) -> tuple[Any, WrapperWatch]:
        if (thread := threading.get_ident()) not in self._copies:
            from anchormdp.learning.sources.wrappers import WrapperWatch

            env = copy.deepcopy(self._env)
            env.reset(seed=0)  # some environments are copied by making them anew
            self._copies[thread] = env, WrapperWatch(env)
        return self._copies[thread]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_copies": {}}


def _set_s(env: Any, state: Hashable) -> None:
    env.s = state


def _check_s(inner: Any, observation: Any) -> None:
    if observation is not inner.s and as_label(observation) != as_label(inner.s):
        raise ModelError(
            f"The environment shows {observation!r} when its s is {inner.s!r}. "
            "Say how a state is set and read: set_state(env, state) and get_state(env)."
        )


def _discrete(space: Any, name: str) -> range:
    if not (hasattr(space, "n") and hasattr(space, "start")):
        raise ModelError(f"The environment's space {space} is not Discrete. List its {name} in {name}=.")
    return range(int(space.start), int(space.start + space.n))
