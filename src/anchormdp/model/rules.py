"""What a user's functions say about a model, and the rows that calling them gives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.space import END
from anchormdp.kernels.pooling import Block
from anchormdp.model.arguments import Outcomes, PairTest, ask, call_note, describe_call, in_order
from anchormdp.model.payments import Named
from anchormdp.model.terminal import Terminal


@dataclass(frozen=True)
class Rules:
    """The arguments of `from_function` or `from_rates` that decide which rows there are."""

    outcomes: Outcomes
    rates: bool
    actions: Any = ()  # labels, or a function from a state to labels
    available: PairTest | None = None
    vectorized: bool = False
    normalize: bool = False
    terminal: Terminal = field(default_factory=Terminal)

    def __post_init__(self) -> None:
        if not callable(self.outcomes):
            kind = type(self.outcomes).__name__
            raise ModelError(
                f"The first argument is a {kind}. Give a function of state and action, or use MDP.from_arrays."
            )

    def returned(self, state: Any, action: Hashable) -> Iterable[Any]:
        """Return what the function gives for a pair. A terminal state's loop is certain, or is no event at all."""
        found = [(0.0 if self.rates else 1.0, state, 0.0)] if action == END else ask(self.outcomes, state, action)
        if not isinstance(found, Iterable):
            raise self.malformed(state, action, f"it returned {found!r}")
        return found

    def triples(self, state: Any, action: Hashable) -> list[Any]:
        returned = self.returned(state, action)
        try:
            return list(returned)
        except Exception as error:  # a generator runs only now
            error.add_note(call_note(self.outcomes, (state, action)))
            raise

    def malformed(self, state: Any, action: Hashable, fault: str) -> ModelError:
        name = "events" if self.rates else "transitions"
        form = "rate, next state, lump sum" if self.rates else "probability, next state, reward"
        call = describe_call((state, action))
        return ModelError(f"{name} must give a list of ({form}) triples. For {call}, {fault}.")


@dataclass(frozen=True)
class Found:
    """Rows as `assemble` takes them, with each row's mean payment."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    state: Ints
    action: Ints
    rows: Block
    payment: Named
    initial: Ints | None = None


def takes_action(function: Callable[..., Any]) -> bool:
    """Return whether a function is of a state and an action, and not of a state alone with some setting after it."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have none
        return False
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters[:2]):
        return True
    return len(parameters) > 1 and (
        parameters[1].name in ("action", "a")
        or (parameters[1].default is parameters[1].empty and parameters[1].kind <= parameters[1].POSITIONAL_OR_KEYWORD)
    )


def action_list(given: Any) -> list[Hashable]:
    """Return action labels from a count or a collection, in an order that is the same on every run."""
    if isinstance(given, int | np.integer):
        return list(range(given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ModelError(f"The actions are given as {given!r}. Give a list of labels, or a function that returns one.")
    return in_order(given)


def too_many(limit: int, latest: Hashable, advice: str = "") -> ModelError:
    return ModelError(
        f"Exploring passed the limit of max_states={limit:,}; the latest state is {latest!r}. If a part of the "
        f"state grows without end, cap it. If the model really is this large, raise max_states.{advice}"
    )


def no_action(state: Hashable) -> ModelError:
    return ModelError(f"State {state!r} has no available action. If the process ends there, name it in terminal=.")


def unlisted(call: tuple[Hashable, ...], successor: Hashable, states: Sequence[Hashable]) -> ModelError:
    """Return the error for a move that leaves the listed states. `call` is its state, its action and any outcome."""
    return ModelError(
        f"The move from {describe_call(call)} leads to {successor!r}, which is not one of the model's states."
        f"{did_you_mean(successor, states)} Keep it within them, or give start= alone."
    )
