"""The model of a rule in one step that is too large for a table: its rows if they fit, and otherwise its rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.core.space import Space
from anchormdp.kernels.products import Runs, SharedRows, choose
from anchormdp.kernels.rows import Rows, as_rows
from anchormdp.model.dynamics import Dynamics, SparseDynamics
from anchormdp.model.merging import GrowingRows, normalized_rows
from anchormdp.model.numbering import BATCH, Numbering
from anchormdp.model.raw_rows import RawRows
from anchormdp.model.system import rowless
from anchormdp.model.system.calls import Caller, Paid
from anchormdp.model.system.exploration import moves_of
from anchormdp.model.system.layout import Layout, store
from anchormdp.model.system.products import ProductDynamics
from anchormdp.model.system.rowless import Rowless, RowlessOperator, even_pieces
from anchormdp.model.system.table import weighed

_ENTRIES = 4_000_000  # pairs × outcomes in one block of states


def from_blocks(caller: Caller, layout: Layout, law: Floats) -> tuple[Dynamics, Paid]:
    """Return the dynamics and each pair's mean amounts, calling the rules on one block of states at a time."""
    space = layout.space
    rules = RecomputedDynamics(caller, space, caller.numbering(space.states), layout.state_context, law, space.n_states)
    rows: GrowingRows | None = GrowingRows()
    paid: Paid = {}
    for start, stop, raw, amounts in rules.blocks():
        means = {name: raw.means(values.ravel()) for name, values in amounts.items()}
        store(paid, space.n_pairs, slice(space.state_ptr[start], space.state_ptr[stop]), means)
        if rows is not None:
            rows.extend(*normalized_rows(raw, space.n_states))
            rows = rows if len(rows) <= rowless.MOST_TRANSITIONS else None
    return rules if rows is None else SparseDynamics(as_rows(space.state_ptr.copy(), *rows.arrays())), paid


@dataclass(frozen=True, eq=False)
class RecomputedDynamics(Rowless):
    """Dynamics that call the rules anew for every backup."""

    caller: Caller
    space: Space
    states: Numbering
    context: Ints  # by state
    law: Floats
    last: int  # one past the number of its last state
    first: int = 0

    @cached_property
    def state_ptr(self) -> Ints:  # type: ignore[override]
        return self.space.state_ptr[self.first : self.last + 1] - self.space.state_ptr[self.first]

    @property
    def longest_row(self) -> int:
        return 2 * self.law.shape[1]  # merging outcomes that lead to one state rounds as often as a sum over them

    @cached_property
    def n_transitions(self) -> int:
        return sum(len(normalized_rows(raw, len(self.states))[2]) for _, _, raw, _ in self.blocks())

    @property
    def work(self) -> int:
        return int(self.state_ptr[-1]) * self.law.shape[1]

    def blocks(self) -> Iterator[tuple[int, int, RawRows, Paid]]:
        """Yield ranges of its states, each with a term for every pair and outcome, and with the amounts of those."""
        n = self.last - self.first
        for start, stop in even_pieces(n, min(max(_ENTRIES * n // self.work, 1), BATCH)):
            low, high = self.first + start, self.first + stop
            successor, paid = moves_of(self.caller, self.space, self.states, low, high)
            context = np.repeat(self.context[low:high], np.diff(self.state_ptr[start : stop + 1]))
            yield start, stop, weighed(successor, self.law[context]), paid

    def expectations(self, vector: Floats) -> Floats:
        return np.concatenate([_expected(raw, vector) for _, _, raw, _ in self.blocks()])

    def improve(self, vector: Floats | None, operator: RowlessOperator, best: Floats, pairs: Ints) -> None:
        reward, discount = operator.reward, operator.discount
        if vector is None:
            return choose(0, len(best), self.state_ptr, reward, discount, np.zeros(len(reward)), best, pairs)
        for start, stop, raw, _ in self.blocks():
            choose(start, stop, self.state_ptr, reward, discount, _expected(raw, vector), best, pairs)
        return None

    def chain(self, pairs: Ints) -> Rowless:
        space, n = self.space, self.space.n_states
        action = space.action[space.state_ptr[:-1]]
        action[self.first : self.last] = space.action[space.state_ptr[self.first] + pairs]
        single = Space(np.arange(n + 1, dtype=space.state_ptr.dtype), action, space.states, space.actions)
        chain = replace(self, space=single)
        if n * self.law.shape[1] > rowless.MOST_TRANSITIONS:
            return chain
        # As products with nothing carried, its rows also serve a part of the states.
        indptr, indices, data = chain._merged()
        each, starts = chain.state_ptr, indptr[:-1].astype(np.int64)
        runs = Runs(each, each[:-1].astype(np.int32), np.zeros(len(pairs), np.int32))
        rows = SharedRows(np.diff(indptr).astype(np.int32), starts, starts, indices, data)
        return ProductDynamics(each, runs, rows, (n, 1), None, self.first)

    def part(self, start: int, stop: int) -> RecomputedDynamics:
        return replace(self, first=self.first + start, last=self.first + stop)

    def build_rows(self) -> Rows:
        return as_rows(self.state_ptr, *self._merged())

    def _merged(self) -> tuple[Ints, Ints, Floats]:
        rows = GrowingRows()
        for _, _, raw, _ in self.blocks():
            rows.extend(*normalized_rows(raw, len(self.states)))
        return rows.arrays()


def _expected(raw: RawRows, vector: Floats) -> Floats:
    return raw.means(vector[raw.indices])
