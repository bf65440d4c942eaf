"""Bounds on means under a law that many rows share (docs/guarantee-shared-laws.md, steps 2 and 5)."""

import math

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import kernel, summing_kernel

_ROUNDING = 2.0**-48  # per outcome, as a share of the largest value


@kernel
def lower_to_band(
    law: Ints, first: Ints, last: Ints, mass: Floats, values: Floats, bound: Floats, attained: Floats
) -> None:
    """Lower each row's `bound` to the largest mean of its `values` over its law's band, where that is less.

    The band lets `mass[law, i]` fall on any outcome from `first[law, i]` to `last[law, i]`, and both rise with i. The
    distribution that gives the largest mean goes to the row of `attained`.
    """
    n_outcomes, n_windows = values.shape[1], mass.shape[1]
    falling, peaks = np.empty(n_outcomes, np.int64), np.empty(n_windows, np.int64)
    for row in range(len(law)):
        own, head, tail, entered, mean, size = law[row], 0, 0, 0, 0.0, 0.0
        for window in range(n_windows):  # a sliding maximum: `falling` queues the outcomes that may yet be largest
            while entered <= last[own, window]:
                while tail > head and values[row, falling[tail - 1]] < values[row, entered]:
                    tail -= 1
                falling[tail], size = entered, max(size, abs(values[row, entered]))
                tail, entered = tail + 1, entered + 1
            while falling[head] < first[own, window]:
                head += 1
            peaks[window] = falling[head]
            mean += mass[own, window] * values[row, falling[head]]
        mean += _ROUNDING * n_outcomes * size
        if mean < bound[row]:
            bound[row] = mean
            attained[row] = 0.0
            for window in range(n_windows):
                attained[row, peaks[window]] += mass[own, window]


@summing_kernel
def _ball_deviation(radius: float, variance: float, reach: float) -> float:
    return reach if radius >= 1 else min(reach, math.sqrt(2 * radius * variance) + radius * reach)


@summing_kernel
def _deviation(one: Floats, other: Floats, centre: Floats, radius: Floats, width: Floats, gap: Floats) -> float:
    """Return at least |(one - other) · (p - centre)| for all laws p in the sets. `gap` is scratch space."""
    n_laws, n_outcomes = centre.shape
    total = 0.0
    for law in range(n_laws):
        mean = variation = variance = reach = 0.0
        for k in range(n_outcomes):
            gap[k] = one[law * n_outcomes + k] - other[law * n_outcomes + k]
            mean += centre[law, k] * gap[k]
        for k in range(n_outcomes - 1):
            variation += width[law, k] * abs(gap[k + 1] - gap[k])
        for k in range(n_outcomes):
            variance += centre[law, k] * (gap[k] - mean) ** 2
            reach = max(reach, abs(gap[k] - mean))
        total += min(variation, _ball_deviation(radius[law], variance, reach))
    return total


@kernel
def second_order(
    law: Ints,
    successor: Ints,
    slope: Floats,
    centre: Floats,
    radius: Floats,
    width: Floats,
    ahead: Floats,
    rest: Floats,
) -> None:
    """For each row, put the centre's mean of `slope[successor]` in `ahead`, and bound what that mean leaves out.

    With d = p - centre, `rest` is at least |sum over k of d[law, k] * (slope[successor[k]] · d)| for all laws p in
    the sets: those within `radius` of the centre, whose distribution function is within `width` of the centre's.
    """
    gap = np.empty(centre.shape[1])
    for row in range(len(law)):
        own, states, mean = law[row], successor[row], ahead[row]
        mean[:] = 0.0
        for k, state in enumerate(states):
            for column in range(len(mean)):
                mean[column] += centre[own, k] * slope[state, column]
        variation = variance = reach = distance = 0.0
        for k, state in enumerate(states):
            if k == 0 or state != states[k - 1]:
                distance = _deviation(slope[state], mean, centre, radius, width, gap)
                if k > 0:
                    step = _deviation(slope[state], slope[states[k - 1]], centre, radius, width, gap)
                    variation += width[own, k - 1] * step
            variance, reach = variance + centre[own, k] * distance**2, max(reach, distance)
        rest[row] = min(variation, _ball_deviation(radius[own], variance, reach))
