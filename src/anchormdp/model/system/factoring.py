"""From a rule in two stages and a law to dynamics that are dense products."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type
from anchormdp.core.errors import ModelError
from anchormdp.core.space import END
from anchormdp.kernels.products import Runs, add_by_row
from anchormdp.model.arguments import describe_call
from anchormdp.model.domain import inverse, rising
from anchormdp.model.numbering import BATCH, Batch, Numbering, label_at
from anchormdp.model.system.calls import DECIDE, Caller, Paid, well_formed
from anchormdp.model.system.chances import ChanceRows
from anchormdp.model.system.exploration import by_action
from anchormdp.model.system.layout import Layout, store
from anchormdp.model.system.products import ProductDynamics
from anchormdp.model.system.reachable import check_grid
from anchormdp.model.system.rowless import even_pieces
from anchormdp.model.system.stages import Stages
from anchormdp.model.system.staging import Exposures, carried_width, check_width, decide, halves

_PAIRS = 1 << 20  # in one block of states
_PADDING = 8 * 137  # an odd number of cache lines


def factored(caller: Caller, stages: Stages, layout: Layout, law: Floats, limit: int) -> tuple[ProductDynamics, Paid]:
    """Return the dynamics, and each pair's mean amounts."""
    from anchormdp.presentation.progress import counter  # a layer above this one

    space, builder = layout.space, _Builder(caller, stages, layout, limit)
    with counter("Building", None) as show:
        blocks = []
        for start, stop in even_pieces(space.n_states, min(max(_PAIRS * space.n_states // space.n_pairs, 1), BATCH)):
            show(f"{start:,} of {space.n_states:,} states")
            blocks.append(builder.runs(start, stop))
        chances = ChanceRows(caller, stages, law, builder.moved, builder.loops)
        for start, stop in even_pieces(len(builder.exposures), chances.batch):
            show(f"{start:,} of {len(builder.exposures):,} exposed parts")
            chances.add(*builder.exposures.take(start, stop))
    starts, row, column = map(np.concatenate, zip(*blocks, strict=True))
    runs, cell = Runs(np.append(starts, space.state_ptr[-1:]), row, column), builder.cell
    for name, means in chances.means.items():
        add_by_row(runs, means, builder.paid.setdefault(name, np.zeros(space.n_pairs)))
    shape = len(builder.moved), builder.stride
    whole = shape[0] * shape[1] == len(cell)
    in_order = whole and bool((cell[1:] > cell[:-1]).all())
    dynamics = ProductDynamics(space.state_ptr, runs, chances.rows(), shape, None if in_order else cell)
    if not whole and layout.listed:
        missing = np.ones(shape)
        missing.flat[cell] = 0
        for pair in np.flatnonzero(dynamics.over_grid(missing))[:1].tolist():
            raise _unlisted(*space.labels(pair), "a combination of moved and carried parts")
    return dynamics, builder.paid


class _Builder:
    """Each pair's row, column and amounts, found a block of states at a time."""

    def __init__(self, caller: Caller, stages: Stages, layout: Layout, limit: int) -> None:
        self.caller, self.stages, self.layout, self.space = caller, stages, layout, layout.space
        self.width = carried_width(caller, stages, self.space.states)
        self.moved, self.carried, self.stride, self.cell = self._grid(limit)
        # The first rows are the loops of terminal states, one for each moved part.
        self.loops = len(self.moved) if self.space.terminal.any() else 0
        self.exposures = Exposures(caller.arrays)
        self.paid: Paid = {}

    def runs(self, start: int, stop: int) -> Runs:
        """Return the runs of a range of states, without the end of the last, and record what `decide` pays."""
        first, last = self.space.state_ptr[[start, stop]]
        row, column = np.empty((2, last - first), np.int32)
        paid = {name: amounts[first:last] for name, amounts in self.paid.items()}
        earlier: tuple[Batch, list[int], Ints] | None = None
        for action, pairs, numbers, states in by_action(self.caller, self.space, start, stop):
            if action == END:
                row[pairs], column[pairs] = np.divmod(self.cell[numbers], self.stride)
                continue
            exposed, carried, amounts = decide(self.caller, self.stages, states, len(numbers), action)
            check_width(states, action, carried, self.width)
            with well_formed(DECIDE, states, action):
                # Often the same parts of the state are exposed under every action, and need numbering only once.
                picked = _picked(exposed, states)
                if not (picked and earlier and earlier[0] is states and earlier[1] == picked):
                    rows = self.loops + self.exposures.number(exposed, self.layout.state_context[numbers])
                    earlier = states, picked, rows
                columns = self.carried.number(carried, len(numbers), add=False)
            if columns.min() < 0:
                place = int(columns.argmin())
                raise _unlisted(label_at(states, place), action, f"the carried parts {label_at(carried, place)!r}")
            row[pairs], column[pairs] = earlier[2], columns
            store(paid, len(row), pairs, amounts)
        new = {name: amounts for name, amounts in paid.items() if name not in self.paid}
        store(self.paid, self.space.n_pairs, slice(first, last), new)
        breaks = np.flatnonzero(np.r_[True, (row[1:] != row[:-1]) | (np.diff(column) != 1)])
        return Runs((first + breaks).astype(first.dtype), row[breaks], column[breaks])

    def _grid(self, limit: int) -> tuple[Numbering, Numbering, int, Ints]:
        """Return the moved and the carried parts, numbered in rising order, the grid's width, and each state's cell."""
        caller, states = self.caller, self.space.states
        met = [caller.numbering([label_at(half, 0)]) for half in halves(caller.batch(states, 0, 1), self.width)]
        numbers = np.empty((2, len(states)), np.int32)
        for start, stop in even_pieces(len(states), BATCH):
            for k, half in enumerate(halves(caller.batch(states, start, stop), self.width)):
                numbers[k, start:stop] = met[k].number(half, stop - start)
        (rows, moved), (columns, carried) = (rising(half.labels()) for half in met)
        check_grid(len(moved), len(carried), limit)
        # Rows of the grid that lie a large power of two apart would compete for the same sets of the cache.
        stride = len(carried) + (_PADDING if len(carried) % 4096 == 0 else 0)
        cell = inverse(rows).astype(index_type(len(moved) * stride))[numbers[0]]
        cell *= stride
        cell += inverse(columns)[numbers[1]]
        return caller.numbering(moved), caller.numbering(carried), stride, cell


def _picked(exposed: Batch, states: Batch) -> list[int]:
    """Return which of the states' own read-only arrays make up `exposed`, if it has nothing else."""
    if not (isinstance(exposed, tuple) and isinstance(states, tuple)):
        return []
    picked = [k for part in exposed for k, column in enumerate(states) if part is column]
    return picked if len(picked) == len(exposed) else []


def _unlisted(state: Hashable, action: Hashable, what: str) -> ModelError:
    return ModelError(
        f"From {describe_call((state, action))}, the stages lead to {what}, which none of the system's states has. "
        "Keep within them, or give start= alone."
    )
