"""The small pieces of HTML that a report is made of. All text is escaped here."""

import math
from html import escape

from anchormdp.presentation.formatting import Digits, infinity
from anchormdp.presentation.measures import Estimate


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def card(name: str, figure: str, unit: str, detail: str, style: str = "", remark: str = "") -> str:
    """Return a large figure under its name, with its unit and a line or two of small print."""
    name, figure, unit, detail = map(escape, (name, figure, unit, detail))
    remark = remark and f"<em>{escape(remark)}</em>"
    inside = f"<span>{name}</span><b>{figure}<small>{unit}</small></b><span>{detail}</span>{remark}"
    return f'<div class="card {style}">{inside}</div>'


def estimate_card(name: str, estimate: Estimate, unit: str, style: str = "", remark: str = "") -> str:
    """Return the card of a figure with its bounds."""
    value, lower, upper = estimate
    if lower == upper and math.isinf(lower):
        return card(name, infinity(lower), "", "some runs never end", style, remark)
    if not math.isfinite(upper - lower):
        return card(name, "not known yet", "", "no bounds were found", "", remark)
    digits = Digits.brief(lower, upper)
    return card(name, digits.near(value), unit, digits.between(lower, upper), style, remark)
