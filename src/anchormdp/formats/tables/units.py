"""Units in a header, as in "cost (EUR)". Each is understood and agrees with the others, or is refused."""

from __future__ import annotations

import re
from typing import NamedTuple

import polars as pl

from anchormdp.core.errors import ModelError
from anchormdp.formats.tables.columns import AMOUNTS, NUMBERS, Layout, name_and_unit
from anchormdp.formats.tables.numbers import CURRENCY_SIGNS
from anchormdp.formats.tables.table import Table

_SECONDS = {"millisecond": 1e-3, "second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_TIME = {
    spelling: unit
    for unit, others in {
        "millisecond": "ms",
        "second": "s sec secs",
        "minute": "min mins",
        "hour": "h hr hrs hourly",
        "day": "d daily",
        "week": "wk wks weekly",
        "month": "mo monthly",
        "quarter": "quarterly",
        "year": "y yr yrs annum yearly annual annually",
    }.items()
    for spelling in (unit, f"{unit}s", *others.split())
}
_CURRENCIES = {"€": "eur", "euro": "eur", "$": "usd", "dollar": "usd", "us$": "usd", "£": "gbp", "pound": "gbp"}
_MEASURE = re.compile(
    rf"(?:(?:[kKmM]|thousands?|millions?|'?000s?|1,?000s?)(?: of)? ?)?"
    rf"(?:[A-Z]{{0,2}}[{CURRENCY_SIGNS}]|[A-Z]{{3}}|%|(?i:eur|usd|gbp|chf|kr|yen|yuan|[kmg]?wh|k?j|k?g|k?m|t|l"
    r"|(?:euro|dollar|pound|franc|rupee|cent|point|pt|unit|util|qaly|item|tonne|ton|litre|liter|mile)s?))?"
    r"(?: ?(?:[kKmM]|thousands?|millions?|'?000s?))?"
)
_NO_UNIT = re.compile(r"(?i:-|0 ?(?:-|–|to|\.\.) ?1|mean|expected|(?:s'?|a)(?: ?[,|] ?(?:s'?|a))*)?")  # as in R(s, a)
_PER = re.compile(r"(?i)/|\bper\b|\b(?=\w+ly$|annual$)")  # what comes after it is a period
_ONCE = ("step", "transition", "event", "decision", "action")


class _Unit(NamedTuple):
    """What a column is measured in, as far as its name says."""

    amount: str | None = None
    time: str | None = None


def check_units(table: Table, layout: Layout) -> None:
    """Refuse a unit that is not understood, and two columns that measure amounts, or time, in different units."""
    units = {role: _unit(table, role) for role in NUMBERS if role in table and layout.role_of(table.name(role))}
    for stated in zip(*units.values(), strict=True):
        roles = {unit: role for unit, role in zip(stated, units, strict=True) if unit}
        if len(roles) > 1:
            first, second, *_ = map(table.name, roles.values())
            raise ModelError(f"The columns {first!r} and {second!r} are in different units. Convert one of them.")


def in_time_unit(table: Table, role: str) -> tuple[pl.Series, str]:
    """Return a column of time spans as numbers, and their unit: the one that the header states, or else seconds."""
    per_time = [other for other in ("reward_rate", "cost_rate") if other in table]
    unit = next(filter(None, (_unit(table, other).time for other in (role, *per_time))), None if per_time else "second")
    if unit is None or unit not in _SECONDS:
        raise ModelError(
            f"The column {table.name(role)!r} holds time spans, and the header gives no unit to count them in. "
            "Give a unit from milliseconds to weeks, as in 'duration (h)', or give numbers."
        )
    spans = table.frame[role]
    ticks = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(spans.dtype, "time_unit", "us")]
    return spans.to_physical() / (ticks * _SECONDS[unit]), unit


def is_percent(table: Table, role: str) -> bool:
    """Return whether the header says that a column is in percent."""
    return name_and_unit(table.name(role))[1].casefold() in ("%", "percent", "in %", "pct")


def _unit(table: Table, role: str) -> _Unit:
    text = name_and_unit(table.name(role))[1].removeprefix("in ")
    if role == "duration" and text.casefold() in _TIME:
        return _Unit(time=_TIME[text.casefold()])
    part_of_name = role.endswith(f"_{text.casefold()}")  # as in "cost (rate)"
    if _NO_UNIT.fullmatch(text) or part_of_name or (role == "probability" and is_percent(table, role)):
        return _Unit()
    measure, *per = map(str.strip, _PER.split(text, maxsplit=1))
    period = "".join(per).casefold()
    amount = _amount(measure) if role in (*AMOUNTS, "terminal_value") else None
    if role.endswith("rate") and period in _TIME and (amount or measure in ("", "1", "events")):
        return _Unit(amount, _TIME[period])
    once = period in _ONCE and not role.endswith("rate") and "rate" not in table
    if (amount and not period) or (once and (amount or not measure)):
        return _Unit(amount)
    timed = f"to {role!r} if it is paid once on each transition, or to '{role}_rate' if it is paid per unit of time"
    advice = timed if role in ("reward", "cost") else f"to {role!r} if its numbers are to be read as they stand"
    raise ModelError(f"The unit {text!r} of the {role} could change the answer. Rename {table.name(role)!r} {advice}.")


def _amount(measure: str) -> str | None:
    """Return one spelling of a unit that amounts are measured in, such as money or lost time. None if it is none."""
    word = measure.casefold()
    if word in _TIME:
        return _TIME[word] if word.endswith("s") else None  # "cost (day)" may well be per day
    if not (word and _MEASURE.fullmatch(measure)):
        return None
    return _CURRENCIES.get(word.removesuffix("s"), word)
