"""The largest mean of a function over a Kullback-Leibler ball of distributions."""

import math

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import lean_kernel

_NEAR_ONE = 1 - 2.0**-10  # keeps the logarithms well conditioned
_ROUNDING = 2.0**-40  # per term: 4 EPS, magnified at most 2^10 times by a logarithm


@lean_kernel
def tilt(
    ptr: Ints,
    centre: Floats,
    radius: Floats,
    values: Floats,
    outside: Floats,
    bound: Floats,
    tilted: Floats,
    escaped: Floats,
) -> None:
    """For each row, `bound` is at least the mean of `values` under every q with KL(centre, q) <= radius.

    q may also put mass on entries that the row does not list, none of which exceeds `outside`. With m the centre's
    mean and b the largest value less m, every x in (0, 1) gives the bound

        m + (1 - exp(sum of centre * log(1 - x (value - m) / b) - radius)) b / x,

    so the search for the best x affects tightness alone. The q that attains it goes to `tilted` and `escaped`.
    """
    for row in range(len(radius)):
        first, last, rho = ptr[row], ptr[row + 1], radius[row]
        top, peak, mean, size = outside[row], -1, 0.0, 0.0
        for j in range(first, last):
            if values[j] >= top:
                top, peak = values[j], j
            mean += centre[j] * values[j]
            size = max(size, abs(values[j]))
            tilted[j] = 0.0
        reach, rounding = top - mean, _ROUNDING * (last - first + 8) * max(size, abs(top))
        spare, bound[row] = 1.0, top + rounding
        if rho < 30 and reach > rounding:
            spread = 0.0
            for j in range(first, last):
                spread += centre[j] * ((values[j] - mean) / reach) ** 2
            low, high, x = 0.0, 1.0, min(1 / (1 + math.sqrt(spread / (2 * rho))), _NEAR_ONE)
            for attempt in range(16):
                logs = lift = square = 0.0
                for j in range(first, last):
                    step = x * (values[j] - mean) / reach
                    ratio = step / (1 - step)
                    logs += centre[j] * math.log1p(-step)
                    lift += centre[j] * ratio
                    square += centre[j] * ratio * ratio
                    tilted[j] = centre[j] * (1 + ratio)
                used = logs + math.log1p(lift)  # the divergence of the tilted row, which is rho at the best x
                if abs(used - rho) < 0.02 * rho or (used < rho and x == _NEAR_ONE) or attempt == 15:
                    break
                low, high = (x, high) if used < rho else (low, x)
                elasticity = (square - lift * lift) / (1 + lift) / used * (1 - x)
                x = min(1 / (1 + (1 - x) / x * (used / rho) ** (1 / elasticity)), _NEAR_ONE)  # Newton, in log odds
                if not low < x < high:
                    x = (low + high) / 2 if high < 1 else _NEAR_ONE
            bound[row] = min(mean - math.expm1(logs - rho) * reach / x, top) + rounding
            spare = max(-math.expm1(used - rho), 0.0) if x == _NEAR_ONE else 0.0
            for j in range(first, last):
                tilted[j] *= (1 - spare) / (1 + lift)
        elif rho < 30:
            spare = -math.expm1(-rho)
            for j in range(first, last):
                tilted[j] = centre[j] * (1 - spare)
        escaped[row] = spare if peak < 0 else 0.0
        if peak >= 0:
            tilted[peak] += spare
