"""Operations on one entry of an `int64` array that every thread sees whole, and in one order."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def read(_: Any, array: Any, index: Any) -> Any:
    """`read(array, index)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "seq_cst", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def replace_if(_: Any, array: Any, index: Any, old: Any, new: Any) -> Any:
    """`replace_if(array, index, old, new)`: whether the entry was `old`, and so is now `new`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_address(context, builder, signature, arguments), *arguments[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


@intrinsic
def add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """`add(array, index, amount)`"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", _address(context, builder, signature, arguments), arguments[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate
