"""Whether the blocks of samples of one pair look like draws from one law."""

import math

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import lean_kernel

ROUNDING, TINY = 1e-9, 1e-140  # means this close count as equal: relatively, or so close that squares may underflow
_STAKE = 0.4  # below 1. What it leaves unstaked is the margin for block sizes that depend on earlier outcomes


@lean_kernel
def summarise(
    lengths: Ints, successors: Ints, times: Ints, moments: Floats, features: Floats, means: Floats, scatters: Floats
) -> None:
    """Write each block's mean and scatter of each feature of the next state, and then of each random amount."""
    first = 0
    for block in range(len(lengths)):
        for j in range(means.shape[1]):
            is_amount, column = j >= features.shape[1], 2 * (j - features.shape[1])
            origin = moments[first, column] if is_amount else features[successors[first], j]
            size = total = squares = 0.0
            for k in range(first, first + lengths[block]):
                deviation = (moments[k, column] if is_amount else features[successors[k], j]) - origin
                size += times[k]
                total += times[k] * deviation
                squares += times[k] * deviation * deviation + (moments[k, column + 1] if is_amount else 0.0)
            means[block, j], scatters[block, j] = origin + total / size, max(squares - total * total / size, 0.0)
        first += lengths[block]


@lean_kernel
def pool_until_outlier(
    pairs: Ints,
    sizes: Ints,
    means: Floats,
    scatters: Floats,
    log_odds: float,
    pooled_sizes: Floats,
    pooled_means: Floats,
    pooled_scatters: Floats,
    evidence: Floats,
) -> int:
    """Add each block to its pair's pool. Return the first block at which they have differed too much, or -1.

    Among independent draws, a block is a random share of its pair's values, whatever their law. So its sum less its
    due is sub-Gaussian, with Kearns and Saul's variance for that share. Each block stakes on the square of that
    score, and `evidence` is the CUSUM of the logarithms of the returns.
    """
    for block in range(len(pairs)):
        pair, size = pairs[block], sizes[block]
        total = pooled_sizes[pair] + size
        share, weight = size / total, pooled_sizes[pair] * size / total
        variance = 0.25 if abs(share - 0.5) < 0.01 or share == 1 else (0.5 - share) / math.log(1 / share - 1)
        threshold = log_odds + math.log(total)
        for j in range(means.shape[1]):
            shift = means[block, j] - pooled_means[pair, j]
            scatter = pooled_scatters[pair, j] + scatters[block, j] + weight * shift * shift
            excess = weight * (abs(shift) - ROUNDING * abs(means[block, j]) - TINY)
            score = excess * excess / (variance * scatter) if excess > 0 else 0.0
            evidence[pair, j] = max(evidence[pair, j] + (_STAKE * score + math.log(1 - _STAKE)) / 2, 0.0)
            if evidence[pair, j] > threshold:
                return block
            pooled_means[pair, j] += shift * share
            pooled_scatters[pair, j] = scatter
        pooled_sizes[pair] = total
    return -1
