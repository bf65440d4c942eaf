"""Solutions at several levels of their last limit, as text, as a data frame and as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from anchormdp.core.forks import check_polars_usable
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.presentation.export import plain
from anchormdp.presentation.formatting import Digits, aligned
from anchormdp.presentation.limits import origin, start_value
from anchormdp.presentation.summary import Summary

if TYPE_CHECKING:
    import polars as pl


class Level(NamedTuple):
    """One row of the table. All its figures are from the start."""

    limit: float
    value: float
    lower: float
    upper: float
    measure_lower: float
    measure_upper: float
    price: float
    converged: bool

    @classmethod
    def of(cls, solution: Solution) -> Level:
        varied, (lower, upper) = solution.limits[-1], solution.details["from_start"]
        value = start_value(solution)
        return cls(varied.amount, value, lower, upper, varied.lower, varied.upper, varied.price, solution.converged)


def text(solutions: Sequence[Solution]) -> str:
    first, summary = solutions[0], Summary(solutions[0])
    *others, varied = first.limits
    table = [[f"{printable(varied.measure, 40)} {varied.side}", f"best {summary.amount}", "interval", "price", ""]]
    for solution, level in zip(solutions, map(Level.of, solutions), strict=True):
        digits = Digits.brief(level.lower, level.upper, most=6)
        ending = "" if level.converged else f"NOT CONVERGED ({solution.status})"
        interval = digits.interval(level.lower, level.upper)
        table.append([f"{level.limit:.12g}", digits.near(level.value), interval, f"{level.price:.3g}", ending])
    also = "".join(f", with {printable(limit, 70)}" for limit in others)
    return "\n".join([f"{summary.quantity}, {origin(first)}{also}", *aligned(table, left=0)])


def frame(solutions: Sequence[Solution]) -> pl.DataFrame:
    import polars as pl

    check_polars_usable()
    return pl.DataFrame([Level.of(solution)._asdict() for solution in solutions])


def entries(solutions: Sequence[Solution]) -> dict[str, Any]:
    varied, levels = solutions[0].limits[-1], [Level.of(solution)._asdict() for solution in solutions]
    question = {"objective": solutions[0].objective, "measure": varied.measure, "side": varied.side}
    return plain({**question, "levels": levels})
