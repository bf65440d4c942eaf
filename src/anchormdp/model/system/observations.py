"""A system with a history of its outcomes, or with a function that draws them: what `learn` takes in place of a law."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from anchormdp.core.arrays import Ints, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Labelled, Space
from anchormdp.core.wording import count
from anchormdp.model.measures import Objective, weights_of
from anchormdp.model.system.outcome_numbers import Numbering
from anchormdp.model.system.table import Table

Column: TypeAlias = ArrayLike | Iterable[Hashable]
Observed: TypeAlias = Column | Mapping[Any, Column] | Callable[[Any], Column]
Draw: TypeAlias = Callable[[np.random.Generator, int], Column]
Draws: TypeAlias = Draw | Mapping[Any, Draw] | Callable[[Any], Draw] | Callable[[Any, np.random.Generator, int], Column]


@dataclass(frozen=True, eq=False, repr=False)
class _Observed(Labelled):
    """A system whose rules are known, and whose law shows only in its outcomes."""

    table: Table
    objective: Mapping[str, float] | None = field(default=None, kw_only=True)  # the weight of each measure
    must_end: ClassVar[bool] = False
    listed: ClassVar[bool] = True  # the rules give all the states beforehand

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self.table.space

    @property
    def minimize(self) -> bool:
        return self.table.minimize

    @property
    def initial(self) -> Ints | None:
        return self.table.starts

    @cached_property
    def measures(self) -> tuple[str, ...]:
        """The names of the amounts, if they have any. A model under any law has the same, and checks them."""
        table = self.table
        if None in table.amounts and not isinstance(table.terminal_value, Mapping):
            return ()
        return tuple(table.model(np.ones((len(table.contexts or [None]), len(table.outcomes)))).measures)

    def with_objective(self, objective: Objective | None) -> Self:
        """Return the same source with a measure, or a weighted sum of them, as what is optimised."""
        return replace(self, objective=weights_of(self.objective if objective is None else objective, self.measures))


@dataclass(frozen=True, eq=False, repr=False)
class History(_Observed):
    """A system with the outcomes that were observed, in the order of time. `System.with_history` makes one."""

    outcome: Ints  # by row: its number
    context: Ints

    def __repr__(self) -> str:
        return f"<History of {count(len(self.outcome), 'outcome')}, for a system of {count(self.n_states, 'state')}>"

    @classmethod
    def of(
        cls, table: Table, observed: Observed, contexts: Column | None, locate: Callable[[int], str] | None = None
    ) -> History:
        """Return the history of a column, with a column of contexts or without, or of a column for each context.

        `locate` says where a row of a single column is, for errors.
        """
        outcomes, locate = Numbering(table.outcomes, "outcome"), locate or _row_of("the history")
        by_context = isinstance(observed, Mapping) or callable(observed)
        if table.contexts is None and (by_context or contexts is not None):
            raise ModelError(
                "The history is given by context, but the system has no context=. Give one list of outcomes, in the "
                "order of time, or give the system a context."
            )
        if table.contexts is not None and by_context == (contexts is not None):
            raise ModelError(
                "Each of this system's contexts has its own law. Give either a mapping from contexts to their "
                "outcomes, or all the outcomes with the context of each in contexts=."
            )
        if by_context:
            columns = _by_context(table, observed, "outcomes. Give an empty list if none were observed")
            parts = [
                outcomes.numbers(column, _row_of(f"the history of context {c!r}")) for c, column in columns.items()
            ]
            turns = np.argsort(np.concatenate([np.arange(len(part)) for part in parts]), kind="stable")
            outcome = np.concatenate(parts)[turns]
            context = np.repeat(np.arange(len(parts)), list(map(len, parts)))[turns]
        else:
            outcome = outcomes.numbers(observed, locate)
            context = np.zeros(len(outcome), np.int64)
            if table.contexts is not None:
                context = Numbering(table.contexts, "context").numbers(contexts, locate)
        if len(context) != len(outcome):
            raise ModelError(f"There are {len(outcome):,} outcomes, but {len(context):,} contexts. Give one for each.")
        if not len(outcome):
            raise ModelError("The history is empty. Give the outcomes that were observed.")
        return cls(table, read_only(outcome), read_only(context))


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeSampler(_Observed):
    """A system with a function that draws its outcomes. `System.with_sampler` makes one."""

    draws: tuple[Draw, ...]  # by context

    def __repr__(self) -> str:
        return f"<Sampler of outcomes, for a system of {count(self.n_states, 'state')}>"

    @classmethod
    def of(cls, table: Table, draw: Any) -> OutcomeSampler:
        """Return the sampler of `draw(rng, n)`; with contexts, of one for each, or of `draw(context, rng, n)`."""
        if table.contexts is None:
            draws: dict[Hashable, Any] = {None: draw}
        elif _takes(draw, 3) and not _takes(draw, 2):  # a third argument with a default is no context
            draws = {context: partial(draw, context) for context in table.contexts}
        elif isinstance(draw, Mapping) or _takes(draw, 1):
            draws = _by_context(table, draw, "sampler. Give one for each context")
        else:
            raise ModelError(
                "Each of this system's contexts has its own law. Give a function draw(context, rng, n), or a mapping "
                "from contexts to functions draw(rng, n)."
            )
        for context, function in draws.items():
            if not _takes(function, 2):
                whose = "The sampler" if table.contexts is None else f"The sampler of context {context!r}"
                raise ModelError(
                    f"{whose} cannot be called as draw(rng, n). Give a function that returns n outcomes, such as "
                    "lambda rng, n: rng.binomial(25, 0.2, n). A known distribution goes to with_law."
                )
        return cls(table, tuple(draws.values()))


ObservedSystem: TypeAlias = History | OutcomeSampler


def _by_context(table: Table, given: Any, lacking: str) -> dict[Hashable, Any]:
    """Return the entry of a mapping, or the value of a function, for each context in order."""
    assert table.contexts is not None
    if not isinstance(given, Mapping):
        return {context: given(context) for context in table.contexts}
    contexts, entries = Numbering(table.contexts, "context"), {}
    for key, entry in given.items():
        if (number := contexts.find(key)) < 0:
            raise ModelError(f"The mapping has {contexts.complaint(key)}")
        if number in entries:
            raise ModelError(f"The mapping has context {table.contexts[number]!r} twice. Join the two entries.")
        entries[number] = entry
    for number, context in enumerate(table.contexts):
        if number not in entries:
            raise ModelError(f"Context {context!r} has no {lacking}.")
    return {context: entries[number] for number, context in enumerate(table.contexts)}


def _row_of(name: str) -> Callable[[int], str]:
    return lambda row: f"Row {row} (counted from 0) of {name}"


def _takes(function: Any, arguments: int) -> bool:
    """Return whether a function can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # a built-in function that does not say
        return arguments == 2
    return True
