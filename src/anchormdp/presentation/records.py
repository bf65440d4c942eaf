"""What a result from records says of itself: its approximate intervals, and the records that it lacks."""

from __future__ import annotations

import numpy as np

from anchormdp.core.arrays import Ints
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.formatting import Digits, confidence

_LEAST_SHARE = 0.02  # of the largest part of the gap, for a pair to be worth naming


def is_from_records(solution: Solution) -> bool:
    """Return whether the solution rests on a log."""
    return "records" in solution.details


def is_from_fixed_data(solution: Solution) -> bool:
    """Return whether the solution rests on a log or a history, from which nothing more can be drawn."""
    return is_from_records(solution) or "observations" in solution.details


def approximate_interval(solution: Solution, name: str = "approximate") -> tuple[float, float] | None:
    """Return the ends of one of the solution's approximate intervals, if it has that one."""
    ends = [solution.details.get(f"{name}_{end}") for end in ("lower", "upper")]
    return None if ends[0] is None or ends[1] is None else (float(ends[0]), float(ends[1]))


def approximately(ends: tuple[float, float], delta: float) -> str:
    """Return an approximate interval in words that say what it is."""
    return f"{Digits.brief(*ends).between(*ends)} ({confidence(delta)} bootstrap interval: approximate, not a bound)"


def most_needed(solution: Solution, most: int) -> Ints:
    """Return the pairs of which a few more records would narrow the bounds most, the best first."""
    records, share = solution.details["records"], solution.details["gap_share"]
    order = np.argsort(-share / (records + 1), kind="stable")
    return order[share[order] >= _LEAST_SHARE * share.max()][: most if share.any() else 0]


def advice(solution: Solution) -> list[str]:
    """Return the notes that explain the column of records, and say which further records would help most."""
    notes = ["The column 'records' counts those of the chosen action, and 'samples' all those of the state."]
    if len(pairs := most_needed(solution, 3)):
        records, labels = solution.details["records"], solution.space.labels
        named = (
            f"{printable(labels(pair)[1], 40)} in state {printable(labels(pair)[0], 40)} ({records[pair]:,} so far)"
            for pair in pairs.tolist()
        )
        notes.append(f"Further records would narrow the bounds most for: {'; '.join(named)}.")
    return notes
