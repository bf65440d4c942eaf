"""Turning raw rows of probabilities or rates into a model's own, or saying what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type, read_only
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space
from anchormdp.kernels.assembly import STAY, copy_rows, weigh_rows
from anchormdp.kernels.rounding import FREE_MISS
from anchormdp.kernels.rows import Rows, as_rows
from anchormdp.kernels.threads import Piece, parallel_map, split
from anchormdp.model.row_sums import rescaling_notes


@dataclass(frozen=True)
class RawRows:
    """Rows in the caller's own memory, unchecked: row i is `data[begin[i]:end[i]]`. Without `indices` it is dense."""

    begin: Ints
    end: Ints
    indices: Ints | None
    data: Floats
    room: Ints  # where each row would start if they all lay end to end, dense ones without their zeros

    @classmethod
    def of(cls, indptr: Ints, indices: Ints | None, data: Floats) -> RawRows:
        indptr, data = _view(indptr, np.int32, np.int64), _view(data, np.float32, np.float64)
        size = len(data) if indices is None else min(len(data), len(indices))
        if indptr[0] != 0 or indptr[-1] > size or (indptr[1:] < indptr[:-1]).any():
            raise ModelError(f"The row pointers do not rise from 0 to at most {size}: the sparse matrix is damaged.")
        if indices is not None:
            return cls(indptr[:-1], indptr[1:], _view(indices, np.int32, np.int64), data, indptr)
        lengths = np.count_nonzero(data.reshape(len(indptr) - 1, -1), axis=1)
        return cls(indptr[:-1], indptr[1:], None, data, _room(lengths, indptr.dtype))

    def take(self, rows: Ints, least: int = 0) -> RawRows:
        """These rows in this order, each with room for at least `least` entries. `STAY` is a terminal state's loop."""
        begin, end = pick(self.begin, rows, STAY), pick(self.end, rows, STAY)
        room = _room(np.maximum(pick(np.diff(self.room), rows, 1), least), self.room.dtype)
        return RawRows(read_only(begin), read_only(end), self.indices, self.data, room)

    def means(self, values: Floats) -> Floats:
        """Each row's expectation of `values`, which has one entry for each of `data`."""
        means = np.empty(len(self.begin))
        parallel_map(split(self.room), weigh_rows, self.begin, self.end, self.data, _view(values, np.float64), means)
        return means


def pick(values: np.ndarray, rows: Ints, stay: float) -> np.ndarray:
    """Return the entries of `values` at `rows`, and `stay` where the row is `STAY`."""
    picked = values[rows] if len(values) else np.empty(len(rows), values.dtype)
    picked[rows == STAY] = stay
    return picked


def checked_probabilities(
    raw: RawRows, space: Space, normalize: bool, describe: Callable[[int], str]
) -> tuple[Rows, tuple[str, ...]]:
    """Return a copy of one row of probabilities for each pair of `space`, and a note if any had to be rescaled."""
    rows, worst = _copy(raw, space, np.empty(0), describe)
    return rows, rescaling_notes(raw, space, normalize, describe) if worst > FREE_MISS else ()


def checked_rates(
    raw: RawRows, space: Space, reward: Floats, describe: Callable[[int], str]
) -> tuple[Rows, Floats, Floats]:
    """The jump probabilities, the total rate and the mean sojourn of each pair.

    A pair without events jumps to its own state. Any sojourn would do for it: the longest slows no method.
    """
    totals = np.empty(space.n_pairs)
    roomy = raw if np.diff(raw.room).all() else raw.take(np.arange(space.n_pairs), least=1)
    rows, _ = _copy(roomy, space, totals, describe)
    idle = np.flatnonzero(totals == 0)
    for pair in idle[reward[idle] != 0][:1].tolist():
        raise ModelError(f"No event follows {describe(pair)}, so it cannot pay {reward[pair]}. Give it a reward rate.")
    with np.errstate(divide="ignore", over="ignore"):
        sojourns = 1 / totals
    sojourns[idle] = 0
    sojourns[idle] = sojourns.max() or 1.0
    return rows, totals, sojourns


def _copy(raw: RawRows, space: Space, totals: Floats, describe: Callable[[int], str]) -> tuple[Rows, float]:
    pieces, size = split(raw.room), int(raw.room[-1])
    indptr = np.zeros(space.n_pairs + 1, index_type(size))
    indices, data = np.empty(size, index_type(space.n_states + 1)), np.empty(size)
    source = (raw.begin, raw.end, raw.indices, raw.data, space.n_states, raw.room)
    results = parallel_map(pieces, copy_rows, *source, indptr, indices, data, totals)
    for pair, _ in results:
        if pair >= 0:
            raise ModelError(_fault(raw, pair, space, "rate" if len(totals) else "probability", describe(pair)))
    _close_gaps(pieces, raw.room, indptr, indices, data)
    loops = np.flatnonzero(totals == 0 if len(totals) else raw.begin == STAY)
    indices[indptr[loops]] = np.searchsorted(space.state_ptr, loops, side="right") - 1
    return as_rows(space.state_ptr, indptr, indices, data), max(worst for _, worst in results)


def _close_gaps(pieces: list[Piece], room: Ints, indptr: Ints, *arrays: np.ndarray) -> None:
    """Join pieces that shrank when zeros and repeats went, and hand back the memory."""
    for start, stop in pieces:
        source, target, end = int(room[start]), int(indptr[start]), int(indptr[stop])
        if source > target:
            indptr[start + 1 : stop + 1] -= source - target
            for array in arrays:
                array[target : target + end - source] = array[source:end]
    for array in arrays:
        array.resize(int(indptr[-1]), refcheck=False)


def _fault(raw: RawRows, pair: int, space: Space, what: str, where: str) -> str:
    entries = raw.data[raw.begin[pair] : raw.end[pair]]
    successors = np.arange(len(entries)) if raw.indices is None else raw.indices[raw.begin[pair] : raw.end[pair]]
    for successor in successors[(successors < 0) | (successors >= space.n_states)]:
        return f"A successor of {where} is number {successor}. The states are numbered 0 to {space.n_states - 1}."
    for k in np.flatnonzero(~(np.isfinite(entries) & (entries >= 0))):
        return (
            f"The {what} of moving from {where} to state {space.states[int(successors[k])]!r} is {entries[k]}. "
            "It must be a finite number, zero or more."
        )
    if entries.any():
        return f"The {what} entries of {where} have no finite sum. Scale them down."
    return (
        f"The probabilities of {where} sum to 0, not 1. Leave the action out if it is not available there, "
        "or name the state in terminal= if the process ends there."
    )


def _room(lengths: Ints, narrowest: np.dtype) -> Ints:
    room = np.zeros(len(lengths) + 1, np.result_type(narrowest, index_type(int(lengths.sum()))))
    np.cumsum(lengths, out=room[1:])
    return read_only(room)


def _view(array: np.ndarray, *types: type) -> np.ndarray:
    """Contiguous, read-only and of one of `types` (the last, failing the others), so that few kernels are compiled."""
    array = np.asarray(array)
    return read_only(np.require(array, array.dtype if array.dtype in types else types[-1], ["C", "A"]))
