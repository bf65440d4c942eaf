"""Counting a simulator's samples by successor, and merging such counts."""

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import lean_kernel


@lean_kernel
def _sort(values: Ints, start: int, stop: int, counts: Ints) -> None:
    """Sort the places where `counts` is not zero: by a scan if they lie close, or else by Shell's method."""
    least, most = len(counts), 0
    for i in range(start, stop):
        least, most = min(least, values[i]), max(most, values[i])
    if most - least < 16 * (stop - start):
        for value in range(least, most + 1):
            values[start] = value
            start += counts[value] > 0
        return
    gap = stop - start
    while gap > 1:
        gap = (gap // 3) | 1
        for i in range(start + gap, stop):
            value = values[i]
            while i - gap >= start and values[i - gap] > value:
                values[i] = values[i - gap]
                i -= gap
            values[i] = value


@lean_kernel
def tally(
    sizes: Ints,
    numbers: Ints,
    rewards: Floats,
    durations: Floats,
    seen: Ints,
    sums: Floats,
    lengths: Ints,
    successors: Ints,
    counts: Ints,
    moments: Floats,
) -> int:
    """Count each block's state numbers and, if there are rewards, take their mean and scatter by successor.

    With `durations` too, three more moments follow: their mean, their scatter, and the sum of the products of both
    deviations. `seen` holds a zero per state. Return the first sample that is no state, or -1.
    """
    first = entries = 0
    for block in range(len(sizes)):
        end = entries
        for i in range(np.uint64(first), np.uint64(first + sizes[block])):
            state = np.uint64(numbers[i])
            if state >= np.uint64(len(seen)):
                return int(np.int64(i))
            if seen[state] == 0:
                successors[end] = numbers[i]
                end += 1
            if len(rewards):
                if seen[state] == 0:  # sums are taken about the first reward, so that nothing cancels
                    sums[state, 0], sums[state, 1], sums[state, 2] = rewards[i], 0.0, 0.0
                deviation = rewards[i] - sums[state, 0]
                sums[state, 1] += deviation
                sums[state, 2] += deviation * deviation
                if len(durations):
                    if seen[state] == 0:
                        sums[state, 3], sums[state, 4], sums[state, 5], sums[state, 6] = durations[i], 0.0, 0.0, 0.0
                    delay = durations[i] - sums[state, 3]
                    sums[state, 4] += delay
                    sums[state, 5] += delay * delay
                    sums[state, 6] += delay * deviation
            seen[state] += 1
        _sort(successors, entries, end, seen)
        for k in range(entries, end):
            s = successors[k]
            counts[k], seen[s] = seen[s], 0
            if len(rewards):
                shift = sums[s, 1] / counts[k]
                moments[k, 0], moments[k, 1] = sums[s, 0] + shift, max(sums[s, 2] - shift * sums[s, 1], 0.0)
            if len(durations):
                shift = sums[s, 4] / counts[k]
                moments[k, 2], moments[k, 3] = sums[s, 3] + shift, max(sums[s, 5] - shift * sums[s, 4], 0.0)
                moments[k, 4] = sums[s, 6] - shift * sums[s, 1]
        lengths[block], entries, first = end - entries, end, first + sizes[block]
    return -1


@lean_kernel
def fold(
    order: Ints,
    groups: Ints,
    ptr: Ints,
    successors: Ints,
    counts: Ints,
    moments: Floats,
    seen: Ints,
    pooled: Floats,
    lengths: Ints,
    all_successors: Ints,
    all_counts: Ints,
    all_moments: Floats,
) -> None:
    """Merge the rows `order[groups[g]:groups[g + 1]]` into row g, one after the other.

    Merging a merged row with later ones gives the same bits as merging all at once.
    """
    entries = 0
    for group in range(len(lengths)):
        end = entries
        for i in range(groups[group], groups[group + 1]):
            for k in range(ptr[order[i]], ptr[order[i] + 1]):
                s = successors[k]
                if seen[s] == 0:
                    all_successors[end] = s
                    end += 1
                    for j in range(moments.shape[1]):
                        pooled[s, j] = moments[k, j]
                elif moments.shape[1]:
                    share, step = counts[k] / (seen[s] + counts[k]), moments[k, 0] - pooled[s, 0]
                    pooled[s, 0] += step * share
                    pooled[s, 1] += moments[k, 1] + step * step * share * seen[s]
                    if moments.shape[1] > 2:
                        delay = moments[k, 2] - pooled[s, 2]
                        pooled[s, 2] += delay * share
                        pooled[s, 3] += moments[k, 3] + delay * delay * share * seen[s]
                        pooled[s, 4] += moments[k, 4] + step * delay * share * seen[s]
                seen[s] += counts[k]
        _sort(all_successors, entries, end, seen)
        for k in range(entries, end):
            s = all_successors[k]
            all_counts[k], seen[s] = seen[s], 0
            for j in range(moments.shape[1]):
                all_moments[k, j] = pooled[s, j]
        lengths[group], entries = end - entries, end
