"""Whether earlier samples belong to the problem at hand."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import is_dataclass
from typing import Any

from anchormdp.core.driver import Run
from anchormdp.learning.methods.task import Learner
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sampling.lookup import label_array
from anchormdp.learning.sources.simulator import Simulator
from anchormdp.model.mdp import MDP

_DIGESTS = {
    "states": "the states differ, or their order",
    "actions": "the actions differ",
    "rewards": "the rewards or costs differ",
    "successors": "the declared successors differ",
    "probabilities": "the transition probabilities differ",
    "settings": "the method's settings differ",
    "restart": "episodes end in one (restart=False) and follow one another in the other",
}


def describe(source: MDP | Simulator, learner: Learner, run: Run) -> dict[str, Any]:
    """All that is declared, as JSON values. Arrays and labels stand as digests."""
    space = source.space
    problem: dict[str, Any] = {
        "source": "a model" if isinstance(source, MDP) else "a simulator",
        "states": _labels(space.states),
        "actions": digest(space.state_ptr, space.action, _labels(space.actions)),
        "rewards": digest(source.reward),
        "delta": run.delta,
        "discount": run.criterion.discount,
        "minimize": run.criterion.minimize,
        "evaluated": run.evaluated,
        "method": learner.name,
        "settings": digest(learner if is_dataclass(learner) else None),
    }
    if isinstance(source, MDP):
        return problem | {"probabilities": digest(source.rows)}
    return problem | {
        "the range of rewards or costs": source.reward_range and list(source.reward_range),
        "successors": digest(source.support),
        "block_size": source.block_size,
        "restart": source.restarts_for_average or None,  # None matches a checkpoint without this key
    }


def difference(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """The first way in which two descriptions differ."""
    for name, value in now.items():
        if then.get(name) != value:
            return _DIGESTS.get(name, f"{name} was {then.get(name)!r} and is now {value!r}")
    return None


def _labels(labels: Sequence[Hashable]) -> str:
    array = label_array(labels)
    return digest(list(labels) if array is None else array)
