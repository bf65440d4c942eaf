"""Models from Gymnasium environments that publish their transition table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.model.arguments import Amounts
from anchormdp.model.data import ModelData
from anchormdp.model.domain import Domain
from anchormdp.model.functions import from_rules
from anchormdp.model.rules import Rules

_ENDED = "end"

# Gymnasium's wrappers that count, check, film or restart episodes. None of them is part of the law of a step.
BOOKKEEPING = frozenset(
    {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset"}
    | {"RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"}
)


def from_gymnasium(env: Any, restart: bool) -> ModelData:
    """Return the arrays of `MDP.from_gymnasium`."""
    if isinstance(env, str):
        env = require("gymnasium", "gymnasium").make(env)
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise ModelError(f"{inner} has no transition table P. To learn from its steps, wrap it in a Simulator.")
    if getattr(inner, "fickle_passenger", False):
        raise ModelError(
            "This environment's table leaves out its fickle passenger. Make it with fickle_passenger=False."
        )
    _check_wrappers(env, inner)
    table, law = inner.P, np.asarray(getattr(inner, "initial_state_distrib", []), float)
    states = sorted(table) if isinstance(table, dict) else list(range(len(table)))
    starts = {state: share for state, share in zip(states, law.ravel().tolist(), strict=False) if share}
    after_end = [(share, state) for state, share in starts.items()] if restart else [(1.0, _ENDED)]

    def actions(state: Any) -> list[int]:
        row = table[states[0] if state == _ENDED else state]
        return list(row if isinstance(row, dict) else range(len(row)))

    def transitions(state: Any, action: int) -> Iterator[tuple[float, Any, float]]:
        for probability, successor, reward, ended in [(1, state, 0, True)] if state == _ENDED else table[state][action]:
            for share, target in after_end if ended else [(1.0, successor)]:
                yield probability * share, target, reward

    ends = any(chance and ended for s in states for a in actions(s) for chance, _, _, ended in table[s][a])
    if ends and restart and not starts:
        raise ModelError(f"{inner} has no initial_state_distrib, so restart=True cannot tell where to start again.")
    listed = [*states, _ENDED] if ends and not restart else states
    return from_rules(Rules(transitions, False, actions), Domain.of(list(starts), listed), Amounts(None, None, False))


def _check_wrappers(env: Any, inner: Any) -> None:
    """Refuse a wrapper under which the table's policy could be wrong: any whose `step` is not known to be safe."""
    while env is not inner and hasattr(env, "env"):
        stepper = next(kind for kind in type(env).__mro__ if "step" in vars(kind) or kind is object)
        if not (
            stepper.__name__ in {"Wrapper", *BOOKKEEPING} and stepper.__module__.startswith(("gymnasium.", "gym."))
        ):
            raise ModelError(
                f"The wrapper {type(env).__name__} may change observations, actions or rewards, and the table P knows "
                "nothing of that. To solve the bare environment, in its own numbering, pass env.unwrapped."
            )
        env = env.env
