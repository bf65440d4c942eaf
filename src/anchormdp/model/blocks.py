"""Recording the rows that a vectorised function gives, a block of states at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.pooling import Block
from anchormdp.model.arguments import call_note
from anchormdp.model.merging import TERMS, GrowingAmounts, GrowingRows, Merger
from anchormdp.model.numbering import ArrayNumbering, as_batch, label_at
from anchormdp.model.payments import by_measure
from anchormdp.model.rules import Found, Rules, unlisted
from anchormdp.model.transitions import RawRows

_FIRST_CALL = 256  # states, before it is known how many triples an action has
_HELD = 1 << 20  # states × triples in a list that a function returns
_CHUNK, _FEW_TRIPLES = 1 << 16, 16  # the terms, and the least number of triples, that are unpacked at a time


class BlockRecorder:
    """Rows as they are found, a block for each call. States and actions are numbered as they are met."""

    def __init__(self, rules: Rules, states: Sequence[Hashable], limit: int | None) -> None:
        self.rules, self.open, self.states = rules, limit is not None, ArrayNumbering.of(states)
        self.actions: dict[Hashable, int] = {}
        self.pairs: list[tuple[Ints, Ints]] = []  # for each block, its states and its action
        self.merger, self.merged, self.paid = Merger(rules.normalize or rules.rates), GrowingRows(), GrowingAmounts()
        self.steps: dict[Hashable, int] = {}  # by action, the states for one call

    def record(self, numbers: Ints, action: Hashable) -> None:
        """Add the rows of one action. A function that lists many triples gets few states at a time."""
        done = 0
        while done < len(numbers):
            part = numbers[done : done + self.steps.get(action, _FIRST_CALL)]
            block, paid = self._rows(part, action, merge=True)
            self.merged.extend(*block)
            self.paid.extend(paid, len(part))
            self.pairs.append((part, np.full(len(part), self.actions.setdefault(action, len(self.actions)), np.int32)))
            done += len(part)

    def found(self, states: Sequence[Hashable]) -> Found:
        state, action = map(np.concatenate, zip(*self.pairs, strict=True))
        return Found(states, tuple(self.actions), state, action, self.merged.arrays(), self.paid.arrays())

    def _rows(self, numbers: Ints, action: Hashable, merge: bool) -> tuple[Block, dict[str | None, Floats]]:
        """Return the rows of one call and their mean payments, merging the triples a chunk at a time."""
        size, state, done = len(numbers), self.states.take(numbers), 0
        triples, rows, sums, paid = self._triples(state, action), None, [], GrowingAmounts()
        while True:
            # A chunk grows with the rows so far, so that copying those never outweighs reading it.
            count = max(max(_CHUNK, 0 if rows is None else len(rows[2]) // 8) // size, _FEW_TRIPLES) if merge else None
            chunk = list(islice(triples, count))
            block, means = self._chunk(chunk, done, size, state, action)
            if rows is None and len(chunk) != count and (not merge or len(block[2]) <= TERMS):
                return block, means
            sums.append(RawRows.of(*block).sums())
            paid.extend(means, size)
            rows, done = self.merger.merged(block, len(self.states), np.zeros(size, bool), rows), done + len(chunk)
            if len(chunk) != count:
                break
        if self.merger.misses(np.sum(sums, axis=0)).any() and len(rows[2]) < done * size:
            return self._rows(numbers, action, merge=False)
        if len(sums) == 1:
            return rows, means
        chunks = RawRows.of(len(sums) * np.arange(size + 1), None, np.stack(sums, axis=1).ravel())
        return rows, {name: chunks.means(means.reshape(-1, size).T.ravel()) for name, means in paid.arrays().items()}

    def _triples(self, state: Any, action: Hashable) -> Iterator[Any]:
        """Yield a call's triples, and set the size of the next call by how many of them the function holds at once."""
        returned = self.rules.returned(state, action)
        held = len(returned) if isinstance(returned, Sized) else 1
        self.steps[action] = max(_HELD // max(held, 1), _FIRST_CALL)
        try:
            yield from returned
        except Exception as error:  # a generator runs only now
            error.add_note(call_note(self.rules.outcomes, (state, action)))
            raise

    def _chunk(
        self, triples: list[Any], first: int, size: int, state: Any, action: Hashable
    ) -> tuple[Block, dict[str | None, Floats]]:
        """Return rows with a term for each of these triples, which count from `first`, and their mean payments."""
        keys, weights, payments = self._unpack(triples, first, size, state, action)
        indices = np.empty(len(weights), np.int32)
        if self.open:
            self.states.table.add(keys, indices, weights)
        else:
            self.states.table.find(0, len(keys), keys, indices, weights)
            if indices.min(initial=0) < 0:
                row = int(indices.argmin())
                successor = label_at(as_batch(state, keys[[row]]), 0)
                raise unlisted((label_at(state, row // len(triples)), action), successor, ())
        block = len(triples) * np.arange(size + 1), indices, weights
        return block, {
            name: RawRows.of(*block).means(paid.ravel()) if paid.any() else np.zeros(size)
            for name, paid in payments.items()
        }

    def _unpack(
        self, triples: list[Any], first: int, size: int, state: Any, action: Hashable
    ) -> tuple[Ints, Floats, dict[str | None, Floats]]:
        """Return the successors, the weights and the payments, state by state."""
        width = self.states.table.keys.shape[1]
        keys = np.empty((width, size, len(triples)), np.int64)
        weights = np.empty(keys.shape[1:])
        payments: dict[str | None, Floats] = defaultdict(lambda: np.zeros(keys.shape[1:]))
        for branch, triple in enumerate(triples):
            try:
                weight, successor, payment = triple
                np.copyto(weights[:, branch], weight)
                for name, paid in by_measure(payment).items():
                    np.copyto(payments[name][:, branch], paid)
                if isinstance(state, tuple) and (isinstance(successor, np.ndarray) or len(successor) != width):
                    raise ValueError(f"the next state is not a tuple of {width} parts")
                for part, values in enumerate(successor if isinstance(state, tuple) else [successor]):
                    np.copyto(keys[part, :, branch], values)
            except (TypeError, ValueError) as error:
                wanted = "each entry must be one number or one per state, and whole in the next state"
                fault = f"triple {first + branch} does not fit: {wanted} ({error})"
                raise self.rules.malformed(state, action, fault) from None
        return keys.reshape(width, -1).T, weights.reshape(-1), payments
