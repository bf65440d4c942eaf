"""Calling a user's functions on arrays of states, one action at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END, Space
from anchormdp.model.blocks import BlockRecorder, StateForm, by_measure
from anchormdp.model.payments import Named
from anchormdp.model.rules import Found, Rules, ask, no_action, takes_action, too_many
from anchormdp.model.terminal import Terminal, not_a_test

MAX_STATES = 10_000_000

_BATCH = 32_768  # states in one call: long enough to hide its cost, short enough for the cache
_STATES_PER_CALL = 100  # what a call counts for against the limit, so that an endless thin chain is refused as soon


def explore(
    rules: Rules, states: Sequence[Hashable], limit: int | None, show: Callable[[str], None], normalize: bool
) -> Found:
    """Return the rows of `states` and, given a `limit` on the number of states, of all those that they lead to."""
    rows, done, calls = BlockRecorder(rules, states, limit, normalize), 0, 0
    while done < rows.table.count:
        show(f"{done:,} of {rows.table.count:,} states")
        batch = np.arange(done, min(rows.table.count, done + _BATCH))
        for action, chosen in _offers(rules, rows, batch):
            rows.record(chosen, action)
        done, calls = done + len(batch), calls + 1
        if limit is not None and (rows.table.count > limit or calls > max(limit // _STATES_PER_CALL, 1000)):
            advice = f" A long, thin chain counts {_STATES_PER_CALL} a step: list its states in states= or shape=."
            raise too_many(limit, rows.label(rows.table.count - 1), advice if rows.table.count <= limit else "")
    return rows.found(states if limit is None else rows.form.labels(rows.table.keys.copy()))


def revisit(rules: Rules, space: Space) -> tuple[Found, Ints]:
    """Return new rows for the pairs of a model, and which of them is each pair's."""
    rows, row, done = BlockRecorder(rules, space.states, None), np.empty(space.n_pairs, np.intp), 0
    for action, pairs in _by_action(space):
        rows.record(space.state[pairs], action)
        row[pairs], done = np.arange(done, done + len(pairs)), done + len(pairs)
    return rows.found(space.states), row


def amounts(name: str, function: Callable[..., Any], pairs: Found | Space) -> Named:
    """Return a function of the state, or of the state and action, at each pair; zero in terminal states."""
    form, both = StateForm(pairs.states), takes_action(function)
    values: dict[str | None, Floats] = defaultdict(lambda: np.zeros(len(pairs.action)))
    for action, chosen in _by_action(pairs):
        if action != END:
            state = form.arrays(form.parts, pairs.state[chosen])
            value = ask(function, state, action) if both else ask(function, state)
            for measure, part in by_measure(value).items():
                values[measure][chosen] = per_state(name, part, len(chosen))
    return dict(values) if values.keys() - {None} else values[None]


def _offers(rules: Rules, rows: BlockRecorder, batch: Ints) -> Iterator[tuple[Hashable, Ints]]:
    """Yield each action, with the states of `batch` that offer it."""
    if rules.terminal:
        ended = _ended(rules.terminal, rows, batch)
        if ended.any():
            yield END, batch[ended]
        if len(batch := batch[~ended]) == 0:
            return
    served = np.zeros(len(batch), bool)
    for action in rules.actions:
        offered = True if rules.available is None else ask(rules.available, rows.arrays(batch), action)
        offered = per_state("available", offered, len(batch)).astype(bool)
        served |= offered
        if offered.any():
            yield action, batch[offered]
    if not served.all():
        raise no_action(rows.label(batch[served.argmin()]))


def _ended(terminal: Terminal, rows: BlockRecorder, batch: Ints) -> Flags:
    if terminal.test is not None:
        answers = per_state("terminal", ask(terminal.test, rows.arrays(batch)), len(batch))
        for k in np.flatnonzero((answers != 0) & (answers != 1))[:1]:
            raise not_a_test(answers[k].item(), rows.label(batch[k]))
        return answers.astype(bool)
    return np.array([state in terminal.amounts for state in rows.form.labels(rows.table.keys[batch])])


def per_state(name: str, value: Any, size: int) -> np.ndarray:
    """Return what a vectorised function gave as one number for each state."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.shape not in ((), (size,)):
        found = f"{array.dtype} values of shape {array.shape}"
        raise ModelError(f"{name} gave {found} for {size} states. Return one number, or one for each state.")
    return np.broadcast_to(array, size)


def _by_action(pairs: Found | Space) -> Iterator[tuple[Hashable, Ints]]:
    """Yield each action, with a batch of the pairs that take it."""
    span = _BATCH * min(len(pairs.actions), 256)
    for start in range(0, len(pairs.action), span):
        action = pairs.action[start : start + span]
        order = np.argsort(action.astype(np.min_scalar_type(len(pairs.actions))), kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(action[order])) + 1):
            yield pairs.actions[int(action[group[0]])], start + group
