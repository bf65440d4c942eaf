"""Checks on scalar arguments."""

import math
from collections.abc import Callable
from numbers import Real

from anchormdp.core.errors import ModelError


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


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `least`. `1e6` will do."""
    number = check_number(name, value, f"a whole number, {least} or more", lambda x: x >= least and x.is_integer())
    return value if isinstance(value, int) else int(number)
