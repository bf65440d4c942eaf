"""The few operations that planning asks of a device, and their form on the CPU."""

from __future__ import annotations

from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from anchormdp.core.arrays import Floats, Ints, read_only
from anchormdp.kernels import copying, sweeps
from anchormdp.kernels.action_elimination import ActionElimination, worth_screening
from anchormdp.kernels.locality import near_share
from anchormdp.kernels.relay import LEAST_WORK, Relay
from anchormdp.kernels.rows import Rows, signed
from anchormdp.kernels.threads import parallel_map, split, thread_count

Vector = Any  # an array of the operator's `xp`, on its device

_LOCAL = 0.95  # share of moves that are near


class Pass(NamedTuple):
    """A backup as computed, before any allowance for rounding."""

    improved: Vector
    pairs: Vector
    low: float  # the extremes of `improved - vector`; NaN if any entry is not finite
    high: float
    size: float  # the largest |entry| of the vector


class Sweeper(Protocol):
    def sweep(self, vector: Vector, gain: float, step: float, momentum: float, out: Vector) -> tuple[float, float]:
        """`out = vector + step * (residual - gain) + momentum * (vector - out)`. Returns the residual's extremes."""


class Operator(Protocol):
    """Dynamics, rewards and a discount on one device. Sums may be taken in any order, in double precision."""

    xp: ModuleType
    speedup: float  # roughly how much faster than the CPU it sweeps, for weighing work done there

    @property
    def longest_row(self) -> int:
        """The most terms in one expectation, k. A backup is within (4k + 16) EPS of the sizes that it adds."""

    def upload(self, array: np.ndarray | Vector) -> Vector: ...

    def download(self, array: Vector) -> np.ndarray: ...

    def with_reward(self, reward: Floats) -> Operator: ...

    def backup(self, vector: Vector | None) -> Pass:
        """Return each state's best value, and the first pair that attains it. `None` stands for the zero vector."""

    def fix(self, pairs: Vector) -> Sweeper:
        """Return the sweeps of the policy that takes these pairs."""


class CpuOperator:
    xp: ModuleType = np
    speedup = 1.0

    def __init__(self, rows: Rows, reward: Floats, discount: float, *, screened: bool = True) -> None:
        self.rows, self.reward, self.discount = rows, read_only(reward), discount
        self.longest_row, self._pieces = copying.longest_row(rows.indptr), split(rows.indptr, rows.state_ptr)
        screened = screened and worth_screening(rows)
        self._shortcuts = sweeps.shortcuts_for(rows, self.longest_row)
        self._screen = ActionElimination(np, rows, reward, discount, self.longest_row) if screened else None

    def upload(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def download(self, array: np.ndarray) -> np.ndarray:
        return array

    def with_reward(self, reward: Floats) -> CpuOperator:
        return CpuOperator(self.rows, reward, self.discount)

    def backup(self, vector: Floats | None) -> Pass:
        n = len(self.rows.state_ptr) - 1
        improved, pairs = np.empty(n), np.empty(n, self.rows.state_ptr.dtype)
        given = None if vector is None else read_only(vector)
        arguments = self.rows, self.reward, self.discount, given, improved, pairs
        if self._screen and vector is not None:
            parts = parallel_map(self._pieces, sweeps.screened_backup, *arguments, *self._screen.move_to(vector))
        else:
            parts = parallel_map(self._pieces, sweeps.backup, *arguments, None if vector is None else self._shortcuts)
        if self._screen:
            self._screen.prefer(pairs)
        low, high, size = parts[0] if len(parts) == 1 else (np.min(parts, axis=0)[0], *np.max(parts, axis=0)[1:])
        return Pass(read_only(improved), read_only(signed(pairs)), float(low), float(high), float(size))

    def fix(self, pairs: Ints) -> CpuSweeper:
        return CpuSweeper(take_rows(self.rows, pairs), self.reward.take(pairs), self.discount, self._shortcuts)


class CpuSweeper:
    def __init__(self, chain: Rows, reward: Floats, discount: float, shortcuts: sweeps.Shortcuts) -> None:
        self._model, self._shortcuts = (chain, reward, discount), shortcuts
        # Cores that read each other's share of the vector can be slower than one, unless the shares are large.
        local = len(chain.data) > 2 * LEAST_WORK and near_share(chain, None) > _LOCAL
        self._pieces = split(chain.indptr, least=LEAST_WORK) if local else split(chain.indptr)
        self._relayed = 1 < len(self._pieces) <= thread_count()  # with more pieces, each is worth waking a thread
        self._relay: Relay | None = None

    def sweep(self, vector: Floats, gain: float, step: float, momentum: float, out: Floats) -> tuple[float, float]:
        if self._relayed and not (self._relay and self._relay.is_next(vector, out)):
            self._relay = Relay(self._pieces, vector, out, sweeps.relayed_sweep, *self._model, self._shortcuts)
        if self._relay:
            parts = self._relay.sweep(gain, step, momentum)
        else:
            parts = parallel_map(
                self._pieces, sweeps.sweep, *self._model, gain, step, momentum, vector, out, self._shortcuts
            )
        lows, highs = zip(*parts, strict=True)
        return min(lows), max(highs)


def take_rows(rows: Rows, pairs: Ints, state_ptr: Ints | None = None) -> Rows:
    """Return a compact copy of some rows: one per state, unless `state_ptr` groups them."""
    pointer = rows.indptr.dtype
    pairs = read_only(pairs.astype(pointer))
    offsets = np.empty(len(pairs) + 1, pointer)
    copying.row_offsets(rows.indptr, pairs, offsets)
    state_ptr = np.arange(len(offsets), dtype=pointer) if state_ptr is None else state_ptr.astype(pointer)
    copy = Rows(state_ptr, offsets, np.empty(offsets[-1], rows.indices.dtype), np.empty(offsets[-1]))
    parallel_map(split(offsets), copying.copy_rows, rows, pairs, copy)
    return copy
