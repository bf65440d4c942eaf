"""Calling the two stages of a rule, and numbering the parts that pass between them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.errors import ModelError
from anchormdp.model.arguments import describe_call
from anchormdp.model.numbering import ArrayNumbering, Batch, Numbering, ObjectNumbering, in_full, label_at
from anchormdp.model.system.calls import CHANCE, DECIDE, Caller, Paid, well_formed
from anchormdp.model.system.stages import Stages


def decide(caller: Caller, stages: Stages, states: Batch, size: int, action: Hashable) -> tuple[Batch, Batch, Paid]:
    """Return the first stage's exposed parts, its carried parts, which are checked to be tuples, and its amounts."""
    (exposed, carried), paid = caller.results(stages.decide, DECIDE, states, size, action)
    with well_formed(DECIDE, states, action):
        if not all(isinstance(parts, tuple) for parts in (carried if isinstance(carried, list) else [carried])):
            raise TypeError("carried is not a tuple, such as (order,) or ()")
    return exposed, carried, paid


def chance(caller: Caller, stages: Stages, exposed: Batch, size: int, outcome: Hashable) -> tuple[Batch, Paid]:
    """Return the second stage's results."""
    (moved,), paid = caller.results(stages.chance, CHANCE, exposed, size, outcome)
    return moved, paid


def both_stages(
    caller: Caller, stages: Stages, states: Batch, size: int, action: Hashable
) -> Iterator[tuple[Batch, Paid]]:
    """Yield the next states and the amounts under each outcome, as a rule in one step gives them."""
    exposed, carried, first = decide(caller, stages, states, size, action)
    for outcome in caller.outcomes:
        moved, second = chance(caller, stages, in_full(exposed, size), size, outcome)
        with well_formed(CHANCE, exposed, outcome):
            following = joined(moved, carried, label_at(states, 0))
        yield following, {name: first.get(name, 0.0) + second.get(name, np.zeros(size)) for name in first | second}


def joined(moved: Batch, carried: Batch, example: Hashable) -> Batch:
    """Return the states that have these parts. They are tuples of the same kind as `example`, if that is one."""
    if isinstance(moved, list):
        return [joined(*parts, example) for parts in zip(moved, carried, strict=True)]
    if not (carried or isinstance(example, tuple)):
        return moved
    if not isinstance(moved, tuple):
        raise TypeError("moved is not a tuple, such as (stock,)")
    return getattr(example, "_make", tuple)(moved + carried)


def halves(states: Batch, width: int) -> tuple[Batch, Batch]:
    """Return the moved and the carried parts of states whose last `width` parts are carried."""
    if isinstance(states, list):
        return tuple(map(list, zip(*(halves(state, width) for state in states), strict=True)))  # type: ignore[return-value]
    if width == 0:
        return states, ()
    if not isinstance(states, tuple) or len(states) < width:
        raise ModelError(f"decide carries {width} parts, but the states are not tuples of that many. Carry fewer.")
    return states[:-width], states[-width:]


def carried_width(caller: Caller, stages: Stages, states: Sequence[Hashable]) -> int:
    """Return how many parts the first decision in these states carries. Every other must carry as many."""
    for start in range(0, len(states), 1024):
        batch = caller.batch(states, start, start + 1024)
        for action, places, offering in caller.offers(batch, min(1024, len(states) - start)):
            if offering is not None:
                return len(label_at(decide(caller, stages, offering, len(places), action)[1], 0))  # type: ignore[arg-type]
    return 0


class Exposures:
    """The distinct arguments of `chance`, each with its context: one for each row of chances."""

    def __init__(self, arrays: bool) -> None:
        self._keys: Numbering | None = None if arrays else ObjectNumbering()
        self._example: Hashable = None

    def __len__(self) -> int:
        return 0 if self._keys is None else len(self._keys)

    def number(self, exposed: Batch, context: Ints) -> Ints:
        if isinstance(exposed, list):
            keys: Batch = list(zip(exposed, context.tolist(), strict=True))
        else:
            keys = (context, *exposed) if isinstance(exposed, tuple) else (context, exposed)
        if self._keys is None:
            self._keys, self._example = ArrayNumbering((0,) * len(keys)), label_at(exposed, 0)
        return self._keys.number(keys, len(context))

    def take(self, start: int, stop: int) -> tuple[Batch, Ints]:
        """Return the exposed parts and the contexts of a range of rows."""
        assert self._keys is not None
        keys = self._keys.take(np.arange(start, stop))
        if isinstance(keys, list):
            return [exposed for exposed, _ in keys], np.array([context for _, context in keys])
        if not isinstance(self._example, tuple):
            return keys[1], keys[0]
        return getattr(self._example, "_make", tuple)(keys[1:]), keys[0]


def check_width(states: Batch, action: Hashable, carried: Batch, width: int) -> None:
    """Refuse a decision that carries another number of parts than the first did."""
    for place, parts in enumerate(carried if isinstance(carried, list) else [carried]):
        if len(parts) != width:
            found = f"decide carries {len(parts)} parts for {describe_call((label_at(states, place), action))}"
            raise ModelError(f"{found}, and {width} elsewhere. Carry as many always.")
