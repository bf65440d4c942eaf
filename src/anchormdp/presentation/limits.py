"""A solution's limits as lines of text and as plain data."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from anchormdp.core.constraints import PricedLimit, start_words
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.formatting import Digits, aligned

_MOST_RANDOM_STATES = 8


def origin(solution: Solution) -> str:
    """Return the words for where the limits hold, such as "from state 0"."""
    assert solution.initial is not None
    return printable(start_words(solution.states, solution.initial), 80)


def start_value(solution: Solution) -> float:
    """Return the policy's value from the start."""
    assert solution.initial is not None
    return float(solution.initial[solution.initial > 0] @ solution.value[solution.initial > 0])


def limit_lines(solution: Solution) -> list[str]:
    """Return a heading and a line for each limit, or nothing if there are none."""
    if not solution.limits:
        return []
    rows = [[f"  {printable(limit, 70)}", _verdict(limit), f"price {limit.price:.3g}"] for limit in solution.limits]
    better = "lowers the cost" if solution.criterion.minimize else "raises the reward"
    return [
        f"Limits, {origin(solution)}:",
        *aligned(rows, left=3),
        f"  Loosening a limit by a small amount {better} by about its price times that amount.",
    ]


def random_choice_lines(solution: Solution) -> list[str]:
    """Return the chances of the actions in the states where a policy under limits is random."""
    if not solution.limits or solution.pair_probabilities is None:
        return []
    space, policy = solution.space, solution.to_policy()
    states = np.flatnonzero(np.add.reduceat(solution.pair_probabilities > 0, space.state_ptr[:-1], dtype=int) > 1)
    rows = []
    for label in (space.states[state] for state in states[:_MOST_RANDOM_STATES].tolist()):
        chances = (f"{printable(action, 30)} ({_percent(p)})" for action, p in policy.probabilities(label).items() if p)
        rows.append([f"  state {printable(label, 40)}:", ", ".join(chances)])
    more = [f"  and {len(states) - len(rows):,} more states"] * (len(states) > len(rows))
    return ["Chosen at random:", *aligned(rows, left=2), *more]


def limit_entries(solution: Solution) -> dict[str, object]:
    """Return the entries `limits`, `initial` and `from_start` of the JSON object, or none without limits."""
    if solution.initial is None:
        return {}
    starts = np.flatnonzero(solution.initial).tolist()
    return {
        "limits": [asdict(limit) for limit in solution.limits],
        "initial": [[solution.states[state], solution.initial[state]] for state in starts],
        "from_start": solution.from_start,
    }


def _verdict(limit: PricedLimit) -> str:
    held = Digits.brief(limit.lower, limit.upper, most=8).interval(limit.lower, limit.upper)
    return f"{'kept' if limit.kept_by(limit.lower, limit.upper) else 'NOT PROVED'}, in {held}"


def _percent(chance: float) -> str:
    """Return a chance with four digits, or with as many more as keep it from reading as 100%."""
    return next((f"{text}%" for digits in range(4, 17) if (text := f"{100 * chance:.{digits}g}") != "100"), "100%")
