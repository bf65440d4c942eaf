"""Step functions made from a known model and from a Gymnasium environment."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from anchormdp.core.checks import check_count
from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.learning.drawing.lookup import label_array
from anchormdp.model.arguments import labels
from anchormdp.model.mdp import MDP
from anchormdp.model.rules import action_list

_ENDED = "end"


class ModelStep:
    def __init__(self, mdp: MDP) -> None:
        self._space, self._rows, self._labels = mdp.space, mdp.rows, label_array(mdp.states)

    def __call__(self, state: Hashable, action: Hashable, rng: np.random.Generator, n: int) -> Any:
        space, rows = self._space, self._rows
        first, last = space.state_ptr[space.state_number(state) :][:2].tolist()
        pair = first + space.action[first:last].tolist().index(space.action_number(action))
        start, stop = rows.indptr[pair : pair + 2].tolist()
        cuts = rows.data[start : stop - 1].cumsum()
        drawn = rows.indices[start:stop].take(cuts.searchsorted(rng.random(n), side="right"))
        return [space.states[s] for s in drawn.tolist()] if self._labels is None else self._labels.take(drawn, axis=0)


class EnvironmentStep:
    """Each thread steps a copy of its own, and the user's environment is left as it is."""

    def __init__(
        self,
        env: Any,
        restart: bool,
        set_state: Callable[[Any, Any], object] | None,
        get_state: Callable[[Any], Hashable] | None,
    ) -> None:
        self._env = require("gymnasium", "gymnasium").make(env) if isinstance(env, str) else copy.deepcopy(env)
        self._env.reset(seed=0)
        self._restart, self._set_state, self._get_state = restart, set_state or _set_s, get_state
        self._copies: dict[int, Any] = {}
        inner = self._env.unwrapped
        if set_state is None and not hasattr(inner, "s"):
            raise ModelError(f"{inner} has no attribute s. Say how to put it in a state: set_state(env, state).")
        if set_state is None and getattr(inner, "fickle_passenger", False):
            raise ModelError("A fickle passenger is no part of this environment's state s. Set fickle_passenger=False.")

    def states(self, given: int | Iterable[Hashable] | None) -> Sequence[Hashable]:
        if given is None:
            given = _discrete(self._env.observation_space, "states")
        named = range(check_count("states", given)) if isinstance(given, Real) else labels("states", given)  # type: ignore[arg-type]
        return named if self._restart else (*named, _ENDED)

    def actions(self, given: Any) -> Any:
        if not callable(given):
            return _discrete(self._env.action_space, "actions") if given is None else given
        return lambda state: action_list(given(state)) if state != _ENDED else [0]

    def __call__(self, state: Hashable, action: Hashable, rng: np.random.Generator) -> tuple[Any, float]:
        if not self._restart and state == _ENDED:
            return _ENDED, 0.0
        env = self._copies.get(threading.get_ident())
        if env is None:
            env = self._copies[threading.get_ident()] = self._copy()
        inner = env.unwrapped
        self._set_state(inner, state)
        inner.np_random = rng
        observation, reward, terminated, _, _ = env.step(action)
        if terminated:
            fresh, _ = env.reset()  # also where the episode is over for good, since some remember that it ended
            if not self._restart:
                return _ENDED, reward
            observation = fresh
        return observation if self._get_state is None else self._get_state(inner), reward

    def _copy(self) -> Any:
        env = copy.deepcopy(self._env)
        env.reset(seed=0)  # some environments are copied by making them anew
        return env

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_copies": {}}


def _set_s(env: Any, state: Hashable) -> None:
    env.s = state


def _discrete(space: Any, name: str) -> range:
    if not (hasattr(space, "n") and hasattr(space, "start")):
        raise ModelError(f"The environment's space {space} is not Discrete. List its {name} in {name}=.")
    return range(int(space.start), int(space.start + space.n))
