"""The largest mean of a function over a Kullback-Leibler ball of distributions."""

import math

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import kernel, lean_kernel, summing_kernel

_NEAR_ONE = 1 - 2.0**-10  # keeps the logarithms well conditioned
_TINY = 2.0**-1022  # more than a square that underflows can lose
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


@lean_kernel
def respect_floor(
    ptr: Ints, floor: Floats, values: Floats, outside: Floats, bound: Floats, tilted: Floats, escaped: Floats
) -> None:
    """Lower the results of `tilt` where it is sharper to give each entry its `floor`, and the rest to the best one."""
    for row in range(len(bound)):
        first, last = ptr[row], ptr[row + 1]
        top, peak, size = outside[row], -1, 0.0
        for j in range(first, last):
            if values[j] >= top:
                top, peak = values[j], j
            size = max(size, abs(values[j]))
        mean, spare = top, 1.0
        for j in range(first, last):
            mean -= floor[j] * (top - values[j])
            spare -= floor[j]
        mean += _ROUNDING * (last - first + 8) * max(size, abs(top))
        if mean < bound[row]:
            bound[row], escaped[row] = mean, spare if peak < 0 else 0.0
            for j in range(first, last):
                tilted[j] = floor[j] + (spare if j == peak else 0.0)


@summing_kernel
def _distance(one: Floats, other: Floats, weights: Floats) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += abs(one[k] - other[k]) * weights[k]
    return total


@kernel
def box_drift(
    ptr: Ints,
    successor: Ints,
    centre: Floats,
    radius: Floats,
    complete: Flags,
    matrix: Floats,
    means: Floats,
    box: Floats,
    drift: Floats,
) -> None:
    """For each row, `drift` is at least |(q - centre) u|, for every q in its ball and u = matrix @ η with |η| <= box.

    `means` is centre @ matrix. With b the largest distance of u from its mean, and v its variance, the bound is the
    lesser of b and sqrt(2 radius v) + radius b.
    """
    hub, farthest = means.sum(0) / len(means), 0.0
    for state in range(len(matrix)):
        farthest = max(farthest, _distance(matrix[state], hub, box))
    for row in range(len(radius)):
        reach, variance = 0.0 if complete[row] else farthest + _distance(means[row], hub, box), 0.0
        for j in range(ptr[row], ptr[row + 1]):
            distance = _distance(matrix[successor[j]], means[row], box)
            reach, variance = max(reach, distance), variance + centre[j] * distance * distance + _TINY
        drift[row] = (
            reach if radius[row] >= 1 else min(reach, math.sqrt(2 * radius[row] * variance) + radius[row] * reach)
        )
