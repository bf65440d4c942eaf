"""Models from Gymnasium environments that publish their transition table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.model.mdp import MDP

_ENDED = "end"


def from_gymnasium(env: Any, restart: bool) -> MDP:
    if isinstance(env, str):
        env = require("gymnasium", "gymnasium").make(env)
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise ModelError(f"{inner} has no transition table P. To learn from its steps, wrap it in a Simulator.")
    if getattr(inner, "fickle_passenger", False):
        raise ModelError(
            "This environment's table leaves out its fickle passenger. Make it with fickle_passenger=False."
        )
    table, law = inner.P, np.asarray(getattr(inner, "initial_state_distrib", []), float)
    starts = np.flatnonzero(law).tolist()
    if restart and not starts:
        raise ModelError(f"{inner} has no initial_state_distrib, so restart=True cannot tell where to start again.")
    states = sorted(table) if isinstance(table, dict) else list(range(len(table)))
    after_end = [(law[state], state) for state in starts] if restart else [(1.0, _ENDED)]

    def actions(state: Any) -> list[int]:
        row = table[states[0] if state == _ENDED else state]
        return list(row if isinstance(row, dict) else range(len(row)))

    def transitions(state: Any, action: int) -> Iterator[tuple[float, Any, float]]:
        for probability, successor, reward, ended in [(1, state, 0, True)] if state == _ENDED else table[state][action]:
            for share, target in after_end if ended else [(1.0, successor)]:
                yield probability * share, target, reward

    ends = not restart and any(outcome[3] for s in states for a in actions(s) for outcome in table[s][a])
    return MDP.from_function(transitions, actions=actions, states=states + [_ENDED] * ends, start=starts)
