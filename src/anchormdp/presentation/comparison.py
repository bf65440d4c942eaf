"""A comparison of policies as text, as a data frame and as plain data."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.forks import check_polars_usable
from anchormdp.core.wording import count, printable
from anchormdp.presentation.columns import label_series
from anchormdp.presentation.export import plain
from anchormdp.presentation.formatting import Digits, aligned, confidence
from anchormdp.presentation.measures import FIGURES, Estimate, has_one_gain, shown_measures
from anchormdp.presentation.records import approximate_interval, approximately, is_from_fixed_data
from anchormdp.presentation.summary import Summary

if TYPE_CHECKING:
    import polars as pl

    from anchormdp.core.comparison import Comparison, Difference
    from anchormdp.core.solution import Solution

_COLUMNS = ("value", "lower", "upper", "difference", "difference_lower", "difference_upper")


def comparison_text(comparison: Comparison) -> str:
    """Return a line for each policy, with its value, its difference from the first."""
    first, by_state = comparison[comparison.baseline], _by_state(comparison)
    state = comparison.start if by_state else 0
    table = [["policy", "value", "interval", f"less {printable(comparison.baseline, 30)}", "interval", ""]]
    for name, solution in comparison.items():
        figures = _figures(comparison, name, by_state)
        value, lower, upper, *change = (np.ravel(figures[column])[state] for column in _COLUMNS)
        digits = Digits.brief(lower, upper, most=7)
        cells = ["", ""] if name == comparison.baseline else [digits.near(change[0]), digits.interval(*change[1:])]
        ending = "" if solution.converged or is_from_fixed_data(solution) else f"NOT CONVERGED ({solution.status})"
        table.append([printable(name, 40), digits.near(value), digits.interval(lower, upper), *cells, ending])
    place = f", from state {printable(first.states[state])}" if by_state else ""
    lines = [f"{Summary(first).quantity}{place}", *aligned(table, left=1)]
    lines += _measure_lines(comparison, state)
    if comparison.delta is not None:
        odds = f"with probability {confidence(comparison.delta)} ({count(comparison.samples, 'sample')})"
        lines.append(f"The intervals all hold together {odds}.")
        for name, solution in comparison.items():
            if ends := approximate_interval(solution, "approximate_difference"):
                names = f"{printable(name, 40)} less {printable(comparison.baseline, 30)}"
                lines.append(f"{names} is likely {approximately(ends, comparison.delta)}.")
    return "\n".join(lines)


def _measure_lines(comparison: Comparison, state: int) -> list[str]:
    """Return a table of each measure's interval under each policy, if there are any."""
    if not (names := list(shown_measures(comparison[comparison.baseline]))):
        return []
    table = [["policy", *(printable(name, 30) for name in names)]]
    for policy, solution in comparison.items():
        bounds = (Estimate.of(solution.measures[name], state)[1:] for name in names)
        table.append([printable(policy, 40), *(Digits.brief(*ends).interval(*ends) for ends in bounds)])
    return ["", *aligned(table, left=1)]


def comparison_frame(comparison: Comparison) -> pl.DataFrame:
    """Return a row for each policy, or for each policy and state where values differ by state."""
    check_polars_usable()
    import polars as pl

    by_state = _by_state(comparison)
    states = {"state": label_series(comparison[comparison.baseline].states)} if by_state else {}
    rows = ({"policy": str(name), **states, **_figures(comparison, name, by_state)} for name in comparison)
    return pl.concat(map(pl.DataFrame, rows))


def comparison_dict(comparison: Comparison) -> dict[str, Any]:
    """Return plain data for JSON. Where values differ by state, the figures are lists in the order of `states`."""
    first, by_state = comparison[comparison.baseline], _by_state(comparison)
    rows = {
        name: {**_figures(comparison, name, by_state), "status": solution.status, "samples": solution.samples}
        for name, solution in comparison.items()
    }
    totals = {name: getattr(comparison, name) for name in ("baseline", "delta", "samples", "converged")}
    states = {"states": first.states} if by_state else {}
    return plain({"criterion": str(first.criterion), **totals, **states, "policies": rows})


def _by_state(comparison: Comparison) -> bool:
    parts = (part for found in comparison.values() for part in (found, *shown_measures(found).values()))
    return not all(map(has_one_gain, parts))


def _figures(comparison: Comparison, name: Hashable, by_state: bool) -> dict[str, Floats | float]:
    """Return a policy's value, its difference from the first, and its measures, each with its bounds."""
    figures: list[Floats | float] = []
    measures = shown_measures(comparison[name])
    parts: list[Solution | Difference] = [comparison[name], comparison.difference(name), *measures.values()]
    for part in parts:
        value, lower, upper = part.value, part.lower, part.upper
        figures += (value, lower, upper) if by_state else (value[0], lower.min(), upper.max())
    columns = (*_COLUMNS, *(f"{measure}_{figure}" for measure in measures for figure in FIGURES))
    return dict(zip(columns, figures, strict=True))
