"""A hint that an array entry will be read soon. Rows visited out of order otherwise wait on memory one by one.

Without it, "Garnet 200,000" in `benchmarks/race.py` takes 60% longer.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`. The index may be out of range."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, keep_near, is_data = map(cgutils.int32_t, (0, 3, 1))
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, for_reading, keep_near, is_data])
        return context.get_dummy_value()

    return types.void(array, index), generate
