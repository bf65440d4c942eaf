"""The operator on an NVIDIA GPU, through CuPy. The kernels are in `sweeps.cu`."""

from __future__ import annotations

import math
import weakref
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from anchormdp.core.arrays import Floats
from anchormdp.core.errors import ModelError
from anchormdp.core.extras import require
from anchormdp.kernels.operator import Pass, Vector
from anchormdp.kernels.rows import Rows

cupy = require("cupy", "cuda")

_THREADS, _TILE = 256, 1024
_PER_LANE = 4  # nonzeros of a row that one thread sums
_VECTORS = 12  # that a method may hold at once
_LAUNCH_WORK = 60_000  # nonzeros that the CPU sweeps in the time of one launch
_resident: dict[tuple[int, int], Vector] = {}  # copies on each card, for as long as their originals live


class CudaOperator:
    xp = cupy

    def __init__(self, rows: Rows, reward: Floats, discount: float) -> None:
        _check_room(rows, reward)
        self._host_rows, self.discount = rows, discount
        self.rows, self.reward = Rows(*map(_on_card, rows)), _on_card(reward)
        self._n, row_length = len(rows.state_ptr) - 1, len(rows.data) / len(reward)
        self.speedup = min(max(row_length * self._n / _LAUNCH_WORK, 1.0), 50.0)
        self.longest_row = int(cupy.diff(self.rows.indptr).max())
        self._lanes = min(2 ** math.ceil(math.log2(max(row_length / _PER_LANE, 1))), 32)
        self._kernels = _compile(rows.indptr.itemsize, rows.indices.itemsize, self._lanes)
        self._most_blocks = 32 * cupy.cuda.Device().attributes["MultiProcessorCount"]
        filling = min(_TILE * self._n // len(reward), self._n // self._most_blocks + 1)
        self._batch = min(max(filling, 1), _THREADS)

    def upload(self, array: np.ndarray | Vector) -> Vector:
        return cupy.ascontiguousarray(cupy.asarray(array))

    def download(self, array: Vector) -> np.ndarray:
        return cupy.asnumpy(array)

    def with_reward(self, reward: Floats) -> CudaOperator:
        return CudaOperator(self._host_rows, reward, self.discount)

    def backup(self, vector: Vector | None) -> Pass:
        improved, pairs = cupy.empty(self._n), cupy.empty(self._n, f"i{self.rows.state_ptr.itemsize}")
        discount, vector = (0.0, cupy.zeros(self._n)) if vector is None else (self.discount, vector)
        model = *self.rows, self.reward, np.float64(discount)
        sizes = np.int64(self._n), np.int32(self._batch)
        return Pass(improved, pairs, *self.reduce("backup", self._batch, *model, vector, *sizes, improved, pairs))

    def fix(self, pairs: Vector) -> CudaSweeper:
        _, indptr, indices, data = self.rows
        offsets = cupy.zeros(self._n + 1, indptr.dtype)
        cupy.cumsum(indptr[1:].take(pairs) - indptr.take(pairs), dtype=indptr.dtype, out=offsets[1:])
        size = int(offsets[-1])
        chain = offsets, cupy.empty(size, indices.dtype), cupy.empty(size)
        self._launch("copy_rows", self._blocks(None), indptr, indices, data, pairs, np.int64(self._n), *chain)
        return CudaSweeper(self, chain, self.reward.take(pairs))

    def reduce(self, kernel: str, states_per_block: int | None, *arguments: Any) -> tuple[float, float, float]:
        """Run a kernel whose last argument takes each block's extremes. Those alone come back to the host."""
        extremes = cupy.empty((3, self._blocks(states_per_block)))
        self._launch(kernel, extremes.shape[1], *arguments, extremes)
        below, above, size = extremes.get().max(axis=1).tolist()
        return -below, above, size

    def _blocks(self, states_per_block: int | None) -> int:
        return min(self._n // (states_per_block or _THREADS // self._lanes) + 1, self._most_blocks)

    def _launch(self, kernel: str, blocks: int, *arguments: Any) -> None:
        self._kernels.get_function(kernel)((blocks,), (_THREADS,), arguments)


class CudaSweeper:
    def __init__(self, operator: CudaOperator, chain: tuple[Vector, Vector, Vector], reward: Vector) -> None:
        self._operator, self._model = operator, (*chain, reward)

    def sweep(self, vector: Vector, gain: float, step: float, momentum: float, out: Vector) -> tuple[float, float]:
        numbers = np.array([self._operator.discount, gain, step, momentum])
        return self._operator.reduce("sweep", None, *self._model, *numbers, vector, np.int64(len(vector)), out)[:2]


@cache
def _compile(pointer_bytes: int, index_bytes: int, lanes: int) -> Any:
    unsigned = {4: "unsigned", 8: "unsigned long long"}
    header = f"typedef {unsigned[pointer_bytes]} Pointer;\ntypedef {unsigned[index_bytes]} Index;\n"
    sizes = f"-DLANES={lanes}", f"-DTHREADS={_THREADS}", f"-DTILE={_TILE}"
    return cupy.RawModule(code=header + files(__package__).joinpath("sweeps.cu").read_text("utf-8"), options=sizes)


def _key(array: np.ndarray) -> tuple[int, int]:
    return cupy.cuda.Device().id, id(array)


def _on_card(array: np.ndarray) -> Vector:
    key = _key(array)
    if key not in _resident:
        _resident[key] = cupy.asarray(array)
        weakref.finalize(array, _resident.pop, key, None)
    return _resident[key]


def _check_room(rows: Rows, reward: Floats) -> None:
    try:
        pool = cupy.get_default_memory_pool()
        free = cupy.cuda.Device().mem_info[0] + pool.free_bytes()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise ModelError(f"device='cuda' needs an NVIDIA GPU, and none answers ({error}). Use device='cpu'.") from None
    if pool.get_limit():
        free = min(free, pool.get_limit() - pool.used_bytes())
    n_states = len(rows.state_ptr) - 1
    chains = 2 * (rows.data.nbytes + rows.indices.nbytes) * n_states // len(reward)
    working = max(rows.indptr.nbytes, chains + 8 * _VECTORS * n_states)
    needed = working + sum(array.nbytes for array in (*rows, reward) if _key(array) not in _resident)
    if needed > free:
        raise ModelError(
            f"The model needs {needed / 1e9:.3g} GB more on the GPU, which has {free / 1e9:.3g} GB free. "
            "Delete models that are no longer needed, or use device='cpu'."
        )
