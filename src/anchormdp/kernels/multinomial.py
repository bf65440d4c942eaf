"""Random streams keyed by pair and block, and exact multinomial draws from them.

A stream is NumPy's SFC64, whose state is three words and a counter. The binomial is written here because Numba's
and NumPy's lose accuracy for huge n: both subtract numbers of the size of n, or round 1 - p.
"""

import math

import numpy as np

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import inlined, lean_kernel

State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]  # passed by value, so that it stays in registers

LARGEST_BATCH = 2**62


@inlined
def _scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's one-to-one mixing function."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def _uniform(state: State) -> tuple[float, State]:
    """The stream's next number, strictly between 0 and 1."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    state = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word, counter + np.uint64(1)
    return (np.int64(word >> np.uint64(12)) + 0.5) * 2.0**-52, state


@inlined
def _start(key: Ints, pair: int, block: int) -> State:
    """Distinct pairs or blocks get distinct states at the same counter, so their streams never meet."""
    of_pair = _scramble(key[0] + np.uint64(pair))
    b = _scramble(key[1] + np.uint64(block) + of_pair)
    c = _scramble(key[2] + b)
    return _scramble(of_pair + c), b, c, np.uint64(1)


@lean_kernel
def start_streams(key: Ints, pairs: Ints, blocks: Ints, states: Ints) -> None:
    """Write each block's first state to the first four words of its row."""
    for i in range(len(pairs)):
        states[i, 0], states[i, 1], states[i, 2], states[i, 3] = _start(key, pairs[i], blocks[i])


@inlined
def _by_inversion(state: State, n: int, p: float) -> tuple[int, State]:
    none, odds = math.exp(n * math.log1p(-p)), p / (1 - p)
    while True:
        u, state = _uniform(state)
        mass, k = none, 0
        while u > mass > 0:
            u -= mass
            mass *= odds * (n - k) / (k + 1)
            k += 1
        if mass > 0:  # otherwise rounding left u past the last outcome
            return k, state


@lean_kernel
def _stirling(k: float) -> float:
    """log(k!) less Stirling's approximation (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2."""
    if k < 16:
        return math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + (k + 1) - 0.5 * math.log(2 * math.pi)
    x = 1 / (k + 1)
    y = x * x
    return x * (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188))))


@lean_kernel
def log_mass_ratio(n: int, p: float, mode: int, shift: int) -> float:
    """The log of the binomial mass at `mode + shift` over that at `mode`, with no term of the size of n."""
    m, r, j = float(mode), float(n - mode), float(shift)
    return (
        j * math.log(p * (r - j + 1) / ((1 - p) * (m + j + 1)))
        - (m + 0.5) * math.log1p(j / (m + 1))
        - (r + 0.5) * math.log1p(-j / (r + 1))
        + (_stirling(m) - _stirling(m + j) + _stirling(r) - _stirling(r - j))
    )


@inlined
def _by_rejection(state: State, n: int, p: float) -> tuple[int, State]:
    """Hörmann's transformed rejection (BTRS, 1993), on the distance from the mode. Needs n p >= 10."""
    mean = n * p
    variance = mean * (1 - p)
    spread = math.sqrt(variance)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    mode = int(mean + p)
    centre = (mean - mode) + 0.5
    while True:
        u, state = _uniform(state)
        v, state = _uniform(state)
        u -= 0.5
        edge = 0.5 - abs(u)
        j = np.floor((2 * a / edge + b) * u + centre)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return mode + int(j), state
        if not -mode <= j <= n - mode:
            continue
        height = math.log(v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b))
        if 15 < abs(j) < variance / 2 - 1:  # Kachitvichyanukul and Schmeiser's bounds on the log of the mass
            k = abs(j) / variance
            normal, slack = -0.5 * abs(j) * k, k * ((abs(j) * (abs(j) / 3 + 0.625) + 1 / 6) / variance + 0.5)
            if height < normal - slack:
                return mode + int(j), state
            if height > normal + slack:
                continue
        if height <= log_mass_ratio(n, p, mode, int(j)):
            return mode + int(j), state


@inlined
def _split(state: State, n: int, weight: float, rest: float) -> tuple[int, State]:
    """How many of n draws fall on `weight` and not on `rest`. The rarer side is drawn, so 1 - p loses nothing."""
    p = min(weight, rest) / (weight + rest)
    rarer, state = _by_rejection(state, n, p) if n * p >= 10 else _by_inversion(state, n, p)
    return rarer if weight <= rest else n - rarer, state


@lean_kernel
def sum_before(indptr: Ints, data: Floats, before: Floats) -> None:
    """The mass before each entry of its row. Subtracting from 1 instead would lose the small probabilities."""
    for pair in range(len(indptr) - 1):
        total = 0.0
        for k in range(indptr[pair], indptr[pair + 1]):
            before[k] = total
            total += data[k]


@lean_kernel
def multinomials(
    start: int,
    stop: int,
    key: Ints,
    pairs: Ints,
    blocks: Ints,
    sizes: Ints,
    indptr: Ints,
    data: Floats,
    before: Floats,
    ptr: Ints,
    counts: Ints,
) -> None:
    """Spread `sizes[i]` draws over the row of `pairs[i]`, into `counts[ptr[i]:ptr[i + 1]]`, which holds zeros."""
    for i in range(start, stop):
        state, left = _start(key, pairs[i], blocks[i]), sizes[i]
        first, k = np.int64(indptr[pairs[i]]), ptr[i + 1] - ptr[i] - 1
        while k > 0 and left > 0:
            drawn, state = _split(state, left, data[first + k], before[first + k])
            counts[ptr[i] + k] = drawn
            left, k = left - drawn, k - 1
        counts[ptr[i]] = left


@lean_kernel
def multinomial_means(
    start: int,
    stop: int,
    key: Ints,
    blocks: Ints,
    size: int,
    indptr: Ints,
    indices: Ints,
    data: Floats,
    before: Floats,
    vector: Floats,
    means: Floats,
) -> None:
    """The mean of `vector` over the draws that `multinomials` would make of each pair."""
    for pair in range(start, stop):
        state, left, total = _start(key, pair, blocks[pair]), size, 0.0
        first, k = np.int64(indptr[pair]), np.int64(indptr[pair + 1]) - 1
        while k > first and left > 0:
            drawn, state = _split(state, left, data[k], before[k])
            total += drawn * vector[indices[k]]
            left, k = left - drawn, k - 1
        means[pair] = (total + left * vector[indices[first]]) / size
