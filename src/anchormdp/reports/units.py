"""The user's own units, in which a report gives its figures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from anchormdp.core.checks import check_measure
from anchormdp.core.errors import ModelError
from anchormdp.core.solution import Solution
from anchormdp.core.wording import printable
from anchormdp.model.measures import sole_measure
from anchormdp.presentation.summary import Summary

OBJECTIVE = "objective"  # the key for the unit of an objective that is not one measure


@dataclass(frozen=True)
class Units:
    """What each amount is counted in, and over what time."""

    amounts: Mapping[str | None, str]  # by measure, and under None the objective's
    per: str  # such as " a day"; empty unless the figures are averages

    @classmethod
    def of(cls, solution: Solution, units: str | Mapping[str, str] | None = None, period: str | None = None) -> Units:
        """Read the arguments `units` and `period` of `report`."""
        given = dict(units) if isinstance(units, Mapping) else {} if units is None else {OBJECTIVE: units}
        for text in (*given.values(), "" if period is None else period):
            if not isinstance(text, str):
                raise ModelError(f"A unit is given as {text!r}. Give text, as in units='€' and period='day'.")
        for name in given.keys() - {OBJECTIVE}:
            check_measure(name, list(solution.measures), "units")
        amounts: dict[str | None, str] = {name: printable(unit, 30) for name, unit in given.items()}
        own = sole_measure(solution.objective)
        amounts[None] = amounts.get(own or OBJECTIVE) or amounts.get(OBJECTIVE, "")
        amounts[own] = amounts[None]
        per = Summary(solution).unit
        return cls(amounts, _each(printable(period.strip(), 30)) if per and period and period.strip() else per)

    def after(self, measure: str | None = None) -> str:
        """Return what follows a figure of a measure, or of the objective, such as " € a day"."""
        return self.amount(measure) + self.per

    def amount(self, measure: str | None = None) -> str:
        """Return the unit without its time, such as " €"."""
        return f" {unit}" if (unit := self.amounts.get(measure)) else ""


def _each(period: str) -> str:
    """Return " a day" for the calendar's periods, whose article is known, and " per shift" for any other."""
    if period == "hour":
        return " an hour"
    on_the_calendar = period in ("second", "minute", "day", "night", "week", "month", "year")
    return f" a {period}" if on_the_calendar else f" per {period}"
