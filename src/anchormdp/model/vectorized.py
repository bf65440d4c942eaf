"""Calling a user's functions on arrays of states, one action at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints, index_type, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.core.space import END, Space
from anchormdp.kernels.hash_table import HashTable
from anchormdp.model.payments import Named, check_names
from anchormdp.model.rules import Found, Rules, ask, no_action, takes_action, too_many
from anchormdp.model.terminal import Terminal, not_a_test
from anchormdp.model.transitions import RawRows

MAX_STATES = 10_000_000

_BATCH = 32_768  # states in one call: long enough to hide its cost, short enough for the cache
_STATES_PER_CALL = 100  # what a call counts for against the limit, so that an endless thin chain is refused as soon


def explore(rules: Rules, states: Sequence[Hashable], limit: int | None, show: Callable[[str], None]) -> Found:
    """Return the rows of `states` and, given a `limit` on the number of states, of all those that they lead to."""
    rows, done, calls = _Recorder(rules, states, limit), 0, 0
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
    rows, row, done = _Recorder(rules, space.states, None), np.empty(space.n_pairs, np.intp), 0
    for action, pairs in _by_action(space):
        rows.record(space.state[pairs], action)
        row[pairs], done = np.arange(done, done + len(pairs)), done + len(pairs)
    return rows.found(space.states), row


def amounts(name: str, function: Callable[..., Any], pairs: Found | Space) -> Named:
    """Return a function of the state, or of the state and action, at each pair; zero in terminal states."""
    form, both = _Form(pairs.states), takes_action(function)
    values: dict[str | None, Floats] = defaultdict(lambda: np.zeros(len(pairs.action)))
    for action, chosen in _by_action(pairs):
        if action != END:
            state = form.arrays(form.parts, pairs.state[chosen])
            value = ask(function, state, action) if both else ask(function, state)
            for measure, part in _parts(value).items():
                values[measure][chosen] = per_state(name, part, len(chosen))
    return dict(values) if values.keys() - {None} else values[None]


class _Form:
    """How states, which are whole numbers or tuples of them, are handed to the user's functions."""

    def __init__(self, states: Sequence[Hashable]) -> None:
        try:
            parts = (
                np.arange(states.start, states.stop, states.step) if isinstance(states, range) else np.asarray(states)
            )
        except ValueError:
            parts = np.empty(0)
        if parts.dtype.kind not in "biu" or parts.ndim > 2:
            raise ModelError(
                f"A state is {states[0]!r}. With vectorized=True, states must be whole numbers, "
                "or tuples of them that are all equally long."
            )
        self.parts = parts.reshape(len(parts), -1)
        self.tuples = TupleLabels.like(states[0], self.parts) if parts.ndim == 2 else None

    def arrays(self, parts: Ints, numbers: Ints) -> Any:
        # Read-only, because `x += 1` would also change the triples already given.
        columns = [read_only(column[numbers].astype(np.int64, copy=False)) for column in parts.T]
        return columns[0] if self.tuples is None else self.tuples.label(columns)

    def labels(self, parts: Ints) -> Sequence[Hashable]:
        return parts[:, 0].tolist() if self.tuples is None else TupleLabels.like(self.tuples[0], parts)


class _Recorder:
    """Rows as they are found, a block for each call. States and actions are numbered as they are met."""

    def __init__(self, rules: Rules, states: Sequence[Hashable], limit: int | None) -> None:
        self.rules, self.open, self.form = rules, limit is not None, _Form(states)
        self.actions: dict[Hashable, int] = {}
        self.blocks: list[tuple[np.ndarray, ...]] = []
        self.paid: list[dict[str | None, Floats]] = []  # for each block, the rows' mean payments by measure
        self.table = HashTable(self.form.parts.shape[1], len(states), local=True)
        self.table.add(np.require(self.form.parts, np.int64, ["F", "W"]), np.empty(len(states), np.int32))

    def label(self, number: int) -> Hashable:
        return self.form.labels(self.table.keys[number : number + 1])[0]

    def arrays(self, numbers: Ints) -> Any:
        return self.form.arrays(self.table.keys, numbers)

    def record(self, numbers: Ints, action: Hashable) -> None:
        state = self.arrays(numbers)
        triples = [(self.rules.end_weight, state, 0.0)] if action == END else self.rules.triples(state, action)
        keys, weights, payments = self._unpack(triples, len(numbers), state, action)
        indices = np.empty(len(weights), index_type(self.table.count + len(weights)))
        if self.open:
            self.table.add(keys, indices, weights)
        else:
            self.table.find(0, len(keys), keys, indices, weights)
            if indices.min(initial=0) < 0:
                row = int(indices.argmin())
                source, successor = self.label(numbers[row // len(triples)]), self.form.labels(keys[[row]])[0]
                raise self.rules.unlisted(source, action, successor, ())
        ends = len(triples) * np.arange(len(numbers) + 1)
        self.paid.append(
            {
                name: RawRows.of(ends, indices, weights).means(paid) if paid.any() else np.zeros(len(numbers))
                for name, paid in payments.items()
            }
        )
        choice = np.full(len(numbers), self.actions.setdefault(action, len(self.actions)), np.int32)
        self.blocks.append((numbers, choice, np.full(len(numbers), len(triples), np.int32), indices, weights))

    def found(self, states: Sequence[Hashable]) -> Found:
        state, action, lengths, indices, data = map(np.concatenate, zip(*self.blocks, strict=True))
        blocks = [(paid, len(block[0])) for paid, block in zip(self.paid, self.blocks, strict=True)]
        payment = {
            name: np.concatenate([paid[name] if name in paid else np.zeros(size) for paid, size in blocks])
            for name in dict.fromkeys(name for paid in self.paid for name in paid) or [None]
        }
        indptr = np.zeros(len(state) + 1, index_type(len(data)))
        np.cumsum(lengths, out=indptr[1:])
        rows = {"state": state, "action": action, "indptr": indptr, "indices": indices, "data": data}
        return Found(states=states, actions=tuple(self.actions), payment=payment, **rows)

    def _unpack(
        self, triples: list[Any], size: int, state: Any, action: Hashable
    ) -> tuple[Ints, Floats, dict[str | None, Floats]]:
        """Return the successors, the weights and the payments, state by state."""
        width = self.table.keys.shape[1]
        keys = np.empty((width, size, len(triples)), np.int64)
        weights = np.empty(keys.shape[1:])
        payments: dict[str | None, Floats] = defaultdict(lambda: np.zeros(keys.shape[1:]))
        for branch, triple in enumerate(triples):
            try:
                weight, successor, payment = triple
                np.copyto(weights[:, branch], weight)
                for name, paid in _parts(payment).items():
                    np.copyto(payments[name][:, branch], paid)
                if self.form.tuples is not None and (isinstance(successor, np.ndarray) or len(successor) != width):
                    raise ValueError(f"the next state is not a tuple of {width} parts")
                for part, values in enumerate([successor] if self.form.tuples is None else successor):
                    np.copyto(keys[part, :, branch], values)
            except (TypeError, ValueError) as error:
                wanted = "each entry must be one number or one per state, and whole in the next state"
                raise self.rules.malformed(state, action, f"triple {branch} does not fit: {wanted} ({error})") from None
        return (
            keys.reshape(width, -1).T,
            weights.reshape(-1),
            {name: paid.reshape(-1) for name, paid in payments.items()},
        )


def _offers(rules: Rules, rows: _Recorder, batch: Ints) -> Iterator[tuple[Hashable, Ints]]:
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


def _ended(terminal: Terminal, rows: _Recorder, batch: Ints) -> Flags:
    if terminal.test is not None:
        answers = per_state("terminal", ask(terminal.test, rows.arrays(batch)), len(batch))
        for k in np.flatnonzero((answers != 0) & (answers != 1))[:1]:
            raise not_a_test(answers[k].item(), rows.label(batch[k]))
        return answers.astype(bool)
    return np.array([state in terminal.amounts for state in rows.form.labels(rows.table.keys[batch])])


def _parts(amount: Any) -> Mapping[str | None, Any]:
    """Return what a function gave as an amount, by measure. An amount without a name stands under None."""
    if not isinstance(amount, Mapping):
        return {None: amount}
    check_names(amount, "An amount")
    return amount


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
