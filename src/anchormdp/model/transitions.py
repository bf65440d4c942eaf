"""Turning raw rows of probabilities or rates into a model's own, or saying what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from anchormdp.core.arrays import Floats, Ints, index_type
from anchormdp.core.errors import ModelError
from anchormdp.core.space import Space
from anchormdp.kernels.assembly import STAY, copy_rows
from anchormdp.kernels.rounding import FREE_MISS
from anchormdp.kernels.rows import Rows, as_rows
from anchormdp.kernels.threads import Piece, parallel_map, split
from anchormdp.model.payments import Named, by_name
from anchormdp.model.raw_rows import RawRows
from anchormdp.model.row_sums import rescaling_notes


def checked_probabilities(
    raw: RawRows, space: Space, normalize: bool, describe: Callable[[int], str]
) -> tuple[Rows, tuple[str, ...]]:
    """Return a copy of one row of probabilities for each pair of `space`, and a note if any had to be rescaled."""
    rows, worst = _copy(raw, space, np.empty(0), describe)
    return rows, rescaling_notes(raw, space, normalize, describe) if worst > FREE_MISS else ()


def checked_rates(
    raw: RawRows, space: Space, reward: Named, describe: Callable[[int], str]
) -> tuple[Rows, Floats, Floats]:
    """Return the jump probabilities, the total rate and the mean sojourn of each pair.

    A pair without events jumps to its own state. Any sojourn would do for it: the longest slows no method.
    """
    totals = np.empty(space.n_pairs)
    roomy = raw if np.diff(raw.room).all() else raw.take(np.arange(space.n_pairs), least=1)
    rows, _ = _copy(roomy, space, totals, describe)
    idle = np.flatnonzero(totals == 0)
    for paid in by_name(reward).values():
        for pair in idle[paid[idle] != 0][:1].tolist():
            raise ModelError(
                f"No event follows {describe(pair)}, so it cannot pay {paid[pair]}. Give it a reward rate."
            )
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
