"""The one decorator that compiles a kernel.

Numba's cache does not notice an edit to a callee in another file, so a kernel calls only kernels of its own file.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index needs no check for wraparound, but Numba adds it to a signed one as a float.
u64: Any = np.uint64
i64: Any = np.int64


class _OptionalCache(FunctionCache):
    """Numba's cache of compiled code. A full disk costs the next process a compilation, and this one nothing."""

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            # The index is written first, and could be left pointing at the code of an older version.
            with suppress(OSError):
                os.unlink(self._cache_file._index_path)


def _compile(function: _Function, **options: Any) -> _Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # no folder is writable: compile in each process
            compiled._cache = _OptionalCache(function)
    return cast(_Function, compiled)


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and release the interpreter lock. Arithmetic is as written."""
    return _compile(function)


def lean_kernel(function: _Function) -> _Function:
    """A `kernel` that allocates nothing. It counts no references, which can cost 30 ns for each call of a helper."""
    return _compile(function, _nrt=False)


def summing_kernel(function: _Function) -> _Function:
    """A `lean_kernel` that may reorder sums and fuse products, for loops whose error bound holds in any order."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def inlined(function: _Function) -> _Function:
    """A `lean_kernel` that is compiled into each kernel that calls it."""
    return _compile(function, _nrt=False, forceinline=True)


def fused(function: _Function) -> _Function:
    """An `inlined` kernel that may fuse a product with a sum, and so round once instead of twice."""
    return _compile(function, _nrt=False, forceinline=True, fastmath={"contract"})
