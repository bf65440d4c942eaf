"""Numbers and columns as text. A printed interval is rounded outward, so that it stays true."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

_WIDE_ENOUGH = Context(prec=800)  # any double, to any place that another double can ask for


class Digits(NamedTuple):
    """A decimal place to which numbers are rounded."""

    place: int  # the power of ten of the last digit

    @classmethod
    def showing(cls, width: float, scale: float) -> "Digits":
        """Return the place that shows two digits of `width`, or six of `scale` where the width is zero or infinite."""
        unit = width if 0 < width < math.inf else 1e-4 * abs(scale) if 0 < abs(scale) < math.inf else 1.0
        return cls(Decimal(unit).adjusted() - 1)

    @classmethod
    def brief(cls, lower: float, upper: float, most: int = 4) -> "Digits":
        """Return the place that shows two digits of an interval's width, but no more than `most` of its ends."""
        scale = max((abs(end) for end in (lower, upper) if math.isfinite(end)), default=0.0)
        return cls.showing(max(0.0 if lower == upper else upper - lower, scale * 10.0 ** (2 - most)), scale)

    def near(self, number: float) -> str:
        return self._round(number, ROUND_HALF_EVEN)

    def down(self, number: float) -> str:
        return self._round(number, ROUND_FLOOR)

    def up(self, number: float) -> str:
        return self._round(number, ROUND_CEILING)

    def interval(self, lower: float, upper: float) -> str:
        return f"[{self.down(lower)}, {self.up(upper)}]"

    def between(self, lower: float, upper: float) -> str:
        return f"between {self.down(lower)} and {self.up(upper)}"

    def _round(self, number: float, rounding: str) -> str:
        if not math.isfinite(number):
            return str(float(number))
        rounded = Decimal(float(number)).quantize(Decimal(1).scaleb(self.place), rounding, _WIDE_ENOUGH)
        if not rounded:
            return "0"
        return f"{rounded:f}" if -6 <= rounded.adjusted() < 15 else f"{rounded.normalize(_WIDE_ENOUGH):e}"


def interval(lower: float, upper: float) -> str:
    """Return an interval as text, with enough digits to show its width."""
    return Digits.brief(lower, upper, most=8).interval(lower, upper)


def infinity(number: float) -> str:
    """Return the words for a value that is proved infinite."""
    return "infinite" if number > 0 else "minus infinity"


def at_most(width: float) -> str:
    """Return a width to two digits, rounded up. The shortest decimal that gives the double stands for it."""
    return f"{float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(float(width)))):g}"


def confidence(delta: float) -> str:
    """Return the probability 1 - delta as a percentage, never rounded."""
    percent = _WIDE_ENOUGH.subtract(100, Decimal(repr(delta)).scaleb(2))
    return f"{percent.normalize(_WIDE_ENOUGH):f}%"


def aligned(rows: list[list[str]], left: int) -> list[str]:
    """Return rows of cells as lines. The first `left` columns are flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(c.ljust(widths[i]) if i < left else c.rjust(widths[i]) for i, c in enumerate(row)).rstrip()
        for row in rows
    ]
