"""Rows of probabilities that miss a sum of 1: the error where rounding does not explain it, and the note otherwise."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError, is_near_miss
from anchormdp.core.space import Space
from anchormdp.kernels.assembly import STAY
from anchormdp.kernels.rounding import FREE_MISS, LARGEST_MISS, MOST_DIGITS, count_digits, first_unexplained
from anchormdp.kernels.threads import parallel_map, split
from anchormdp.model.raw_rows import RawRows

RESCALED = "Probabilities were rescaled"  # how the note begins

_SAMPLED_ROWS = 200
_MOST_COMPARED = 20_000


def rescaling_notes(raw: RawRows, space: Space, normalize: bool, describe: Callable[[int], str]) -> tuple[str, ...]:
    """Return the note that rows were rescaled, if any was. Unless `normalize`, rounding must explain each of them."""
    pieces, sums = split(raw.room), raw.sums()
    sums[raw.begin == STAY] = 1.0
    if not normalize:
        for pair in parallel_map(pieces, first_unexplained, raw.begin, raw.end, raw.data, sums, _usual_digits(raw)):
            if pair >= 0:
                raise ModelError(_explanation(pair, sums, space, describe))
    misses = np.abs(sums - 1)
    count, worst = np.count_nonzero(misses > FREE_MISS), int(misses.argmax())
    rows = "1 row:" if count == 1 else f"{count:,} rows. The farthest from it:"
    note = f"{RESCALED} to a sum of 1 in {rows} {space.describe(worst)} summed to {sums[worst]:.12g}."
    return (note,) if count else ()


def _usual_digits(raw: RawRows) -> tuple[int, int]:
    """Return the numbers of decimals and of significant digits that most distinct entries show, or 0 where none is."""
    step = -(-len(raw.begin) // _SAMPLED_ROWS)
    bounds = zip(raw.begin[::step].tolist(), raw.end[::step].tolist(), strict=True)
    entries = np.concatenate([raw.data[begin:end] for begin, end in bounds])
    entries = np.unique(entries[(entries > 0) & (entries < 1)]).astype(float)
    counts = np.zeros((2, MOST_DIGITS + 1), int)
    count_digits(entries, counts)
    decimals, significant = (int(tally.argmax()) if 2 * tally.max() > len(entries) else 0 for tally in counts)
    return decimals, significant


def _explanation(pair: int, sums: Floats, space: Space, describe: Callable[[int], str]) -> str:
    """Return the message for a refused row. Normalising would hide a typo, so it is offered only if none is found."""
    found = f"The probabilities of {describe(pair)} sum to {sums[pair]:.12g}, not 1"
    twins = list(_misspelt_twins(pair, sums, space))
    whole = [twin for twin in twins if abs(sums[pair] + sums[twin[0]] - 1) <= LARGEST_MISS]
    if twins and not whole and abs(sums[pair] + sum(sums[twin[0]] for twin in twins) - 1) <= LARGEST_MISS:
        whole = twins  # spelt in three ways or more
    for other, kind, ours, theirs in whole:
        return (
            f"{found}, and those of {describe(other)} sum to {sums[other]:.12g}. "
            f"If {ours!r} and {theirs!r} are the same {kind}, spell them alike."
        )
    return (
        f"{found}, and rounding does not explain it. Correct them, "
        "or pass normalize=True to divide each row by its sum."
    )


def _misspelt_twins(pair: int, sums: Floats, space: Space) -> Iterator[tuple[int, str, Hashable, Hashable]]:
    """Yield each other short row whose action, or else state, is a near miss of this one's, with both spellings."""
    short = (sums < 1 - FREE_MISS) & (sums + sums[pair] <= 1 + LARGEST_MISS)
    ours = space.labels(pair)
    for part, kind, shared in ((1, "action", space.state), (0, "state", space.action)):
        others = np.flatnonzero(short & (shared == shared[pair]))
        likeliest = others[np.argsort(-sums[others], kind="stable")[:_MOST_COMPARED]]
        for other in likeliest.tolist():
            if is_near_miss(ours[part], theirs := space.labels(other)[part]):
                yield other, kind, ours[part], theirs
