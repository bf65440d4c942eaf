"""Dynamics in which chance acts on a part of the state, so that a backup is made of dense products."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type, pointers, read_only
from anchormdp.kernels import products
from anchormdp.kernels.products import Runs, SharedRows
from anchormdp.kernels.rows import Rows, as_rows
from anchormdp.kernels.threads import Piece, parallel_map, split
from anchormdp.model.system.rowless import Rowless, RowlessOperator, even_pieces

_BLOCK = 2048  # pairs whose expectations stay in the fastest cache
_TURN = 4_000_000  # multiplications for one thread's turn


@dataclass(frozen=True, eq=False)
class ProductDynamics(Rowless):
    """Each pair has a row of chances for the moved part of the next state, and a column, which is its carried part."""

    state_ptr: Ints
    runs: Runs
    rows: SharedRows
    shape: tuple[int, int]  # of the grid: the moved parts, and the carried ones
    cell: Ints | None  # each state's place in the flat grid, unless that is its number
    first: int = 0

    @cached_property
    def longest_row(self) -> int:
        return int(self.rows.length.max())

    @cached_property
    def n_transitions(self) -> int:
        return products.count_terms(self.runs, self.rows.length)

    @property
    def work(self) -> int:
        return min(self.n_transitions, self._work_if_shared)

    def expectations(self, vector: Floats) -> Floats:
        return self.over_grid(self._grid(vector, self.workspace()))

    def over_grid(self, grid: Floats) -> Floats:
        """Return each pair's expectation of values that are indexed [moved part, carried part]."""
        return _expectations(self.runs, *self._factors(grid))

    def workspace(self) -> Floats:
        return np.zeros(0 if self.cell is None else self.shape)

    def improve(self, vector: Floats | None, operator: RowlessOperator, best: Floats, pairs: Ints) -> None:
        rows, grid = self.rows, read_only(np.empty((0, 0)))
        if vector is not None:
            rows, grid = self._factors(self._grid(vector, operator.workspace))
        blocks, room, turns = self._schedule
        model = read_only(self.state_ptr), self.runs, rows, grid, operator.reward, operator.discount

        def turn(start: int, stop: int) -> None:
            products.improve(blocks[start:stop], *model, np.zeros(room), best, pairs)

        parallel_map(turns, turn)

    def chain(self, pairs: Ints) -> ProductDynamics:
        each = np.arange(len(pairs) + 1, dtype=self.state_ptr.dtype)
        return replace(self, state_ptr=each, runs=Runs(each, *self._located(pairs)))

    def part(self, start: int, stop: int) -> ProductDynamics:
        begin, end = self.state_ptr[start], self.state_ptr[stop]
        low, high = np.searchsorted(self.runs.start, [begin + 1, end]) - [1, 0]
        starts = self.runs.start[low : high + 1].clip(begin, end)
        column = self.runs.column[low:high] + (starts - self.runs.start[low : high + 1])[:-1].astype(np.int32)
        runs = Runs(starts - begin, self.runs.row[low:high], column)
        return replace(self, state_ptr=self.state_ptr[start : stop + 1] - begin, runs=runs, first=self.first + start)

    def build_rows(self) -> Rows:
        from scipy.sparse import csr_array

        indptr = pointers(np.repeat(self.rows.length[self.runs.row], np.diff(self.runs.start)))
        n, cells = len(self.state_ptr) - 1, self.shape[0] * self.shape[1]
        state_of = np.arange(cells, dtype=np.int32) if self.cell is None else np.zeros(cells, np.int32)
        if self.cell is not None:
            state_of[self.cell] = np.arange(n)
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        grid = state_of.reshape(self.shape)
        parallel_map(split(indptr), products.write_rows, self.runs, self.rows, grid, indptr, indices, data)
        matrix = csr_array((data, indices, indptr), shape=(len(indptr) - 1, n))
        matrix.sort_indices()
        return as_rows(self.state_ptr.copy(), matrix.indptr, matrix.indices, matrix.data)

    def _grid(self, vector: Floats, grid: Floats) -> Floats:
        vector = read_only(np.ascontiguousarray(vector, float))
        if self.cell is None:
            return vector.reshape(self.shape)
        parallel_map(even_pieces(len(vector)), products.scatter, self.cell, vector, grid.reshape(-1))
        return grid

    def _factors(self, grid: Floats) -> tuple[SharedRows, Floats]:
        """Return the rows and the grid for the pairs' products. Where pairs share results, those are the grid."""
        if self.n_transitions <= self._work_if_shared:
            return self.rows, read_only(grid)
        every, identity = self._shared
        return identity, read_only(_expectations(every, self.rows, grid).reshape(-1, self.shape[1]))

    @cached_property
    def _work_if_shared(self) -> int:
        """The multiplications if each row meets each column once, and the pairs then look their results up."""
        return int(self.rows.length.sum()) * self.shape[1] + 2 * int(self.state_ptr[-1])

    @cached_property
    def _shared(self) -> tuple[Runs, SharedRows]:
        """The runs in which each row meets each column, and the rows of an identity matrix."""
        n, width = len(self.rows.length), self.shape[1]
        numbers, zeros = np.arange(n, dtype=np.int32), np.zeros(n, np.int32)
        every = Runs(np.arange(0, n * width + 1, width, dtype=index_type(n * width)), numbers, zeros)
        return every, SharedRows(zeros + 1, numbers.astype(np.int64), zeros.astype(np.int64), numbers, np.ones(1))

    @cached_property
    def _schedule(self) -> tuple[Ints, int, list[Piece]]:
        """The blocks of states, the most pairs in one, and the threads' turns.

        Blocks go in the order of their columns, so that each stretch of the grid is read from memory once.
        """
        n, n_pairs = len(self.state_ptr) - 1, int(self.state_ptr[-1])
        blocks = np.array(even_pieces(n, min(max(_BLOCK * n // n_pairs, 1), _BLOCK // 4)))
        order = np.argsort(self._located(self.state_ptr[blocks[:, 0]])[1] // _BLOCK, kind="stable")
        turns = even_pieces(len(blocks), max(len(blocks) * _TURN // self.work, 1))
        return blocks[order], int(np.diff(self.state_ptr[blocks]).max()), turns

    def _located(self, pairs: Ints) -> tuple[Ints, Ints]:
        row, column = np.empty((2, len(pairs)), np.int32)
        pairs = read_only(np.ascontiguousarray(pairs, self.state_ptr.dtype))
        parallel_map(even_pieces(len(pairs)), products.locate, self.runs, pairs, row, column)
        return row, column


def _expectations(runs: Runs, rows: SharedRows, grid: Floats) -> Floats:
    out, grid = np.empty(int(runs.start[-1])), read_only(grid)

    def turn(start: int, stop: int) -> None:
        products.expect(start, stop, runs, rows, grid, out[start:stop])

    parallel_map(even_pieces(len(out), 16 * _BLOCK), turn)
    return out
