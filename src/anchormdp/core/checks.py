"""Checks on scalar arguments."""

import math
from collections.abc import Callable, Collection, Sequence
from numbers import Real

from anchormdp.core.errors import ModelError, did_you_mean
from anchormdp.core.wording import listed


def check_number(
    name: str,
    value: object,
    wanted: str = "a positive number",
    holds: Callable[[float], bool] = lambda x: 0 < x < math.inf,
) -> float:
    """Return `value` as a float, if it is a number for which `holds` is true."""
    if isinstance(value, bool) or not isinstance(value, Real) or not holds(float(value)):
        raise ModelError(f"{name} is {value!r}. It must be {wanted}.")
    return float(value)


def check_finite(name: str, value: object) -> float:
    """Return `value` as a float, if it is a finite number."""
    return check_number(name, value, "a finite number", math.isfinite)


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`. `1e6` will do."""
    number = check_number(name, value, f"a whole number, {least} or more", lambda x: x >= least and x.is_integer())
    return value if isinstance(value, int) else int(number)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Raise ModelError unless `value` is one of these words."""
    if value not in choices:
        words = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
        raise ModelError(f"{name} is {value!r}. It must be {words}.{did_you_mean(value, choices)}")


def check_measure(name: object, names: Collection[str], argument: str = "objective") -> None:
    """Refuse a name that is not one of the measures."""
    if not names:
        raise ModelError(
            f"{argument} names the measure {name!r}, but the amounts here have no names. "
            f"Give them as a mapping, such as cost={{{name!r}: ...}}, or leave {argument}= out."
        )
    if name not in names:
        raise ModelError(
            f"{argument} names {name!r}, which is not one of the measures: {listed(names)}.{did_you_mean(name, names)}"
        )
