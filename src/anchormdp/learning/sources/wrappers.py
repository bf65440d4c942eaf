"""A Gymnasium environment's wrappers: which are left out, and whether the others keep state. Needs Gymnasium."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
from gymnasium import wrappers

from anchormdp.core.errors import ModelError
from anchormdp.learning.sampling.lookup import as_label
from anchormdp.model.environments import BOOKKEEPING

_BOOKKEEPING = tuple(getattr(wrappers, name) for name in BOOKKEEPING)
_CACHES = {"_cached_spec", "_saved_kwargs", "_metadata"}  # of every wrapper
_FIRST_STEPS, _STRIDE = 200, 101  # wrappers are inspected after each of the first steps, and then now and then


def without_bookkeeping(env: Any) -> Any:
    """Return `env` with its bookkeeping wrappers unlinked, in place."""
    if not isinstance(env, gymnasium.Wrapper):
        return env
    env.env = without_bookkeeping(env.env)
    return env.env if type(env) in _BOOKKEEPING else env


class WrapperWatch:
    """Watches the wrappers of one copy of an environment, since `set_state` reaches only what they wrap."""

    def __init__(self, env: Any) -> None:
        self._wrappers, self._steps = list(_layers(env)), 0
        self._tap = _Tap(env.unwrapped) if self._wrappers else None
        if self._tap is not None:
            self._wrappers[-1].env = self._tap
        self._contents = list(map(_contents, self._wrappers))

    def unwrapped(self, observation: Any) -> Any:
        """Return the latest observation, which is `observation` outside the wrappers, as it was inside them."""
        return observation if self._tap is None else self._tap.latest

    def after_step(self) -> None:
        """Refuse a wrapper whose attributes have changed."""
        self._steps += 1
        if self._steps <= _FIRST_STEPS or self._steps % _STRIDE == 0:
            for wrapper, contents in zip(self._wrappers, self._contents, strict=True):
                if _contents(wrapper) != contents:
                    raise ModelError(
                        f"The wrapper {type(wrapper).__name__} keeps something from one step to the next, which no "
                        "state holds. Leave the wrapper out, or make what it keeps a part of the environment's state."
                    )


class _Tap(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Notes each observation on its way out of the environment."""

    latest: Any = None

    def observation(self, observation: Any) -> Any:
        self.latest = as_label(observation)
        return observation

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)  # the wrapper above may read the environment's attributes


def _layers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


class _OwnData(pickle.Pickler):
    """Pickles what an object holds, but for code, spaces and environments."""

    def persistent_id(self, value: object) -> str | None:
        foreign = isinstance(value, type | FunctionType | ModuleType | gymnasium.Env | gymnasium.Space)
        return "" if foreign else None


def _contents(wrapper: Any) -> bytes:
    file = io.BytesIO()
    _OwnData(file).dump({name: value for name, value in vars(wrapper).items() if name not in _CACHES})
    return file.getvalue()
