"""Finding the states of a rule in two stages. It calls `chance` once for each exposed part, not for each pair."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from anchormdp.core.arrays import Flags, Ints
from anchormdp.core.errors import ModelError
from anchormdp.core.labels import TupleLabels
from anchormdp.kernels.products import reach
from anchormdp.model.domain import Domain, rising
from anchormdp.model.numbering import BATCH, Batch, grown, label_at, narrowed, whole_parts
from anchormdp.model.rules import too_many
from anchormdp.model.system.calls import CHANCE, DECIDE, Caller, well_formed
from anchormdp.model.system.rowless import even_pieces
from anchormdp.model.system.stages import Stages
from anchormdp.model.system.staging import Exposures, carried_width, chance, check_width, decide, halves, joined

_CELLS_PER_STATE = 16  # of the grid, for each state that max_states allows
_MOST_MOVES = 250_000_000  # exposed parts × outcomes


def reachable_states(caller: Caller, stages: Stages, domain: Domain) -> Sequence[Hashable]:
    """Return the states that any outcomes lead to from the start, in rising order."""
    from anchormdp.presentation.progress import counter  # a layer above this one

    search, done, rounds = _Search(caller, stages, domain), 0, 0
    level, found = search.starts, len(search.starts)
    with counter("Exploring", None) as show:
        while len(level):
            following = [level[:0]]
            for start, stop in even_pieces(len(level), BATCH):
                show(f"{done + start:,} of {found:,} states")
                states = search.states(level[start:stop])
                for action, places, batch in caller.offers(states, stop - start):
                    if batch is not None:
                        following.append(search.new_cells(batch, len(places), action))
                        found += len(following[-1])
                    if found > domain.limit:
                        raise too_many(domain.limit, label_at(search.states(following[-1][-1:]), 0))
            caller.check_rounds(rounds, domain.limit, states)
            level, done, rounds = np.concatenate(following), done + len(level), rounds + 1
    return search.labels()


def check_grid(moved: int, carried: int, limit: int) -> None:
    """Refuse a grid of moved parts by carried ones that is far larger than the states may be."""
    if moved * carried > _CELLS_PER_STATE * limit:
        raise ModelError(
            f"The states have {moved:,} moved parts and {carried:,} carried ones, whose combinations are over "
            f"{_CELLS_PER_STATE} times max_states={limit:,}. If a part grows without end, cap it. Otherwise raise "
            "max_states, or expose the parts that go together."
        )


class _Search:
    """The states found so far. Each is a cell: the numbers of its moved and its carried part."""

    def __init__(self, caller: Caller, stages: Stages, domain: Domain) -> None:
        self.caller, self.stages, self.limit, self.example = caller, stages, domain.limit, domain.start[0]
        self.width, size = carried_width(caller, stages, domain.start), len(domain.start)
        parts = halves(caller.batch(domain.start, 0, size), self.width)
        self.moved, self.carried = (caller.numbering([label_at(half, 0)]) for half in parts)
        self.starts = np.stack([self.moved.number(parts[0], size), self.carried.number(parts[1], size)], axis=1)
        self.exposures = Exposures(caller.arrays)
        self.moves = np.empty((0, len(caller.outcomes)), np.int32)  # each row's distinct moved parts, and then -1
        self.seen: Flags = np.zeros((0, 0), bool)
        self._make_room()
        self.seen[self.starts[:, 1], self.starts[:, 0]] = True

    def states(self, cells: Ints) -> Batch:
        return joined(self.moved.take(cells[:, 0]), self.carried.take(cells[:, 1]), self.example)

    def new_cells(self, states: Batch, size: int, action: Hashable) -> Ints:
        """Return the cells, not seen before, to which an action can lead from these states."""
        exposed, carried, _ = decide(self.caller, self.stages, states, size, action)
        check_width(states, action, carried, self.width)
        known = len(self.exposures)
        with well_formed(DECIDE, states, action):
            row, column = self.exposures.number(exposed, np.zeros(size, np.int32)), self.carried.number(carried, size)
        if len(self.exposures) > known:
            self._add_moves(known, len(self.exposures))
        self._make_room()
        new = np.empty((min(size * self.moves.shape[1], self.seen.size), 2), np.int32)
        return new[: reach(row, column, self.moves, self.seen, new)].copy()

    def labels(self) -> Sequence[Hashable]:
        (rows, moved), (columns, carried) = rising(self.moved.labels()), rising(self.carried.labels())
        seen = self.seen[columns]
        if not isinstance(moved, TupleLabels):
            row, column = np.nonzero(seen[:, rows].T)
            heads, tails = ([half[k] for k in places.tolist()] for half, places in ((moved, row), (carried, column)))
            return rising(joined(heads, tails, self.example))[1]
        head, tail, count = whole_parts(moved), whole_parts(carried), int(np.count_nonzero(seen))
        kind = np.result_type(narrowed(head, count), narrowed(tail, count))
        table, done = np.empty((count, head.shape[1] + self.width), kind), 0
        for first, row in zip(head, rows, strict=True):
            rest = tail[seen[:, row]]
            block, done = table[done : done + len(rest)], done + len(rest)
            block[:, : len(first)], block[:, len(first) :] = first, rest
        return TupleLabels.like(self.example, table)

    def _add_moves(self, start: int, stop: int) -> None:
        outcomes = self.caller.outcomes
        if stop * len(outcomes) > _MOST_MOVES:
            raise ModelError(
                f"Exploring met {stop:,} exposed parts, each with {len(outcomes):,} outcomes, and holds at most "
                f"{_MOST_MOVES:,} of their combinations. List the states in shape= or states=, or expose less."
            )
        exposed, moves = self.exposures.take(start, stop)[0], np.empty((len(outcomes), stop - start), np.int32)
        for k, outcome in enumerate(outcomes):
            moved, _ = chance(self.caller, self.stages, exposed, stop - start, outcome)
            with well_formed(CHANCE, exposed, outcome):
                sample = moved[:1] if isinstance(moved, list) else moved
                joined(sample, self.carried.take(np.zeros(1, int)), self.example)  # fails unless they make a state
                moves[k] = self.moved.number(moved, stop - start)
        moves = np.sort(moves.T, axis=1)
        moves[:, 1:][moves[:, 1:] == moves[:, :-1]] = -1
        self.moves = grown(self.moves, stop, len(outcomes))
        self.moves[start:stop] = np.sort(moves, axis=1)[:, ::-1]

    def _make_room(self) -> None:
        check_grid(len(self.moved), len(self.carried), self.limit)
        self.seen = grown(self.seen, len(self.carried), len(self.moved))
