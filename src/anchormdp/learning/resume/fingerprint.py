"""Whether earlier samples belong to the problem at hand."""

from __future__ import annotations

from dataclasses import is_dataclass
from typing import Any

from anchormdp.core.driver import Question
from anchormdp.learning.methods.task import Learner
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sources.source import SampleSource

_DIGESTS = {
    "states": "the states differ, or their order",
    "actions": "the actions differ",
    "rewards": "the rewards or costs differ",
    "successors": "the declared successors differ",
    "probabilities": "the transition probabilities differ",
    "settings": "the method's settings differ",
    "restart": "episodes end in one (restart=False) and follow one another in the other",
}


def describe(source: SampleSource, learner: Learner, question: Question) -> dict[str, Any]:
    """Return all that is declared, as JSON values. Arrays and labels stand as digests."""
    return source.describe() | {
        "delta": question.delta,
        "discount": question.criterion.discount,
        "minimize": question.criterion.minimize,
        "evaluated": question.evaluated,
        "method": learner.name,
        "settings": digest(learner if is_dataclass(learner) else None),
    }


def difference(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Return the first way in which two descriptions differ."""
    for name, value in now.items():
        if then.get(name) != value:
            return _DIGESTS.get(name, f"{name} was {then.get(name)!r} and is now {value!r}")
    return None
