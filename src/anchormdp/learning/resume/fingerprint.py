"""Whether earlier samples belong to the problem at hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from anchormdp.core.driver import Question
from anchormdp.learning.methods.task import Learner
from anchormdp.learning.sampling.digests import digest
from anchormdp.learning.sources.given_policy import GivenPolicy
from anchormdp.learning.sources.source import SampleSource

_DIGESTS = {
    "states": "the states differ, or their order",
    "actions": "the actions differ",
    "rewards": "the rewards or costs differ",
    "terminal": "the amounts of the terminal states differ",
    "start": "the starts differ",
    "rules": "the rules, the outcomes or the contexts differ",
    "history": "the history differs, or the rows that max_samples takes. A history is learned from afresh",
    "successors": "the declared successors differ",
    "probabilities": "the transition probabilities differ",
    "settings": "the method's settings differ",
    "restart": "episodes end in one (restart=False) and follow one another in the other",
}


def describe(
    source: SampleSource, learner: Learner, question: Question, policies: Sequence[GivenPolicy]
) -> dict[str, Any]:
    """Return all that is declared, as JSON values. Arrays and labels stand as digests."""
    settings = [("policy", policy.weights(source.declared.space)) for policy in policies]
    if is_dataclass(learner):
        settings += [(field.name, getattr(learner, field.name)) for field in fields(learner) if field.compare]
    return source.describe() | {
        "delta": question.delta,
        "discount": question.criterion.discount,
        "horizon": question.criterion.horizon,
        "minimize": question.criterion.minimize,
        "evaluated": question.evaluated,
        "method": learner.name,
        "settings": digest(settings if policies or is_dataclass(learner) else None),
    }


def difference(then: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Return the first way in which two descriptions differ."""
    for name, value in now.items():
        if then.get(name) != value:
            return _DIGESTS.get(name, f"{name} was {then.get(name)!r} and is now {value!r}")
    return None
