"""A worker's side of a spread solve: it keeps the rules of a range of states, and backs that range up."""

from __future__ import annotations

import pickle
import threading

from anchormdp.core.arrays import Floats, Ints
from anchormdp.model.system.rowless import RowlessOperator

_MOST_RUNS = 4  # kept by a worker that is never told when a run ends

_held: dict[str, dict[int, tuple[RowlessOperator, threading.Lock]]] = {}
_lock = threading.Lock()


def back_up(
    run: str, share: int, vector: Floats, policy: Ints | None, rules: bytes | None
) -> tuple[Floats, Ints] | None:
    """Return the share's values and pairs, under `policy` if one is given, or None to ask for its `rules`."""
    if rules is not None:
        dynamics, reward, discount = pickle.loads(rules)
        with _lock:
            _held.setdefault(run, {})[share] = dynamics.operator(reward, discount, "cpu"), threading.Lock()
            held = _held[run][share]
            if len(_held) > _MOST_RUNS:
                del _held[next(iter(_held))]
    elif (found := _held.get(run, {}).get(share)) is not None:
        held = found
    else:
        return None
    operator, busy = held
    with busy:  # a task that was given up for lost may still be writing in the workspace
        return (operator if policy is None else operator.under(policy)).backup(vector)[:2]


def discard(run: str) -> None:
    with _lock:
        _held.pop(run, None)
