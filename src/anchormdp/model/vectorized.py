"""Calling a user's functions on arrays of states, one action at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.space import END, Space
from anchormdp.model.batch_calls import BatchCaller, per_state
from anchormdp.model.blocks import BlockRecorder
from anchormdp.model.numbering import BATCH, as_batch, label_at, whole_parts
from anchormdp.model.payments import Named, by_measure
from anchormdp.model.rules import Found, Rules, ask, takes_action, too_many


def explore(rules: Rules, states: Sequence[Hashable], limit: int | None, show: Callable[[str], None]) -> Found:
    """Return the rows of `states` and, given a `limit` on the number of states, of all those that they lead to."""
    rows, done, rounds = BlockRecorder(rules, states, limit), 0, 0
    caller = BatchCaller(rules.actions, rules.available, rules.terminal)
    while done < len(rows.states):
        show(f"{done:,} of {len(rows.states):,} states")
        numbers = np.arange(done, min(len(rows.states), done + BATCH))
        for action, places, _ in caller.offers(rows.states.take(numbers), len(numbers)):
            rows.record(numbers[places], action)
        done, rounds = done + len(numbers), rounds + 1
        if limit is not None:
            latest = rows.states.take(np.array([len(rows.states) - 1]))
            if len(rows.states) > limit:
                raise too_many(limit, label_at(latest, 0))
            caller.check_rounds(rounds, limit, latest)
    return rows.found(states if limit is None else rows.states.labels())


def revisit(rules: Rules, space: Space) -> tuple[Found, Ints]:
    """Return new rows for the pairs of a model, and which of them is each pair's."""
    rows, row, done = BlockRecorder(rules, space.states, None), np.empty(space.n_pairs, np.intp), 0
    for action, pairs in _by_action(space):
        rows.record(space.state[pairs], action)
        row[pairs], done = np.arange(done, done + len(pairs)), done + len(pairs)
    return rows.found(space.states), row


def amounts(name: str, function: Callable[..., Any], pairs: Found | Space) -> Named:
    """Return a function of the state, or of the state and action, at each pair; zero in terminal states."""
    parts, both = whole_parts(pairs.states), takes_action(function)
    values: dict[str | None, Floats] = defaultdict(lambda: np.zeros(len(pairs.action)))
    for action, chosen in _by_action(pairs):
        if action != END:
            state = as_batch(pairs.states[0], parts[pairs.state[chosen]])
            value = ask(function, state, action) if both else ask(function, state)
            for measure, part in by_measure(value).items():
                values[measure][chosen] = per_state(name, part, len(chosen))
    return dict(values) if values.keys() - {None} else values[None]


def _by_action(pairs: Found | Space) -> Iterator[tuple[Hashable, Ints]]:
    """Yield each action, with a batch of the pairs that take it."""
    span = BATCH * min(len(pairs.actions), 256)
    for start in range(0, len(pairs.action), span):
        action = pairs.action[start : start + span]
        order = np.argsort(action.astype(np.min_scalar_type(len(pairs.actions))), kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(action[order])) + 1):
            yield pairs.actions[int(action[group[0]])], start + group
