"""`short_range`, for loops that usually run once or twice.

Numba's `range` works out a length first, and checks each index for wraparound. On a row of two entries that shows:
with it, the cases of `benchmarks/race.py` take about a tenth longer.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _ShortRange(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("anchormdp_short_range", types.int64)


@register_model(_ShortRange)
class _Layout(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("next", types.EphemeralPointer(types.int64)), ("end", types.int64)])


@intrinsic
def short_range(_: Any, begin: Any, end: Any) -> Any:
    """`short_range(begin, end)` is a `range` with a bare counter. `begin` must not be negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, last = (
            context.cast(builder, *given, types.int64) for given in zip(arguments, signature.args, strict=True)
        )
        state = context.make_helper(builder, signature.return_type)
        state.next, state.end = cgutils.alloca_once_value(builder, first), last
        return state._getvalue()

    return _ShortRange()(begin, end), generate


@lower_builtin("iternext", _ShortRange)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    state = context.make_helper(builder, signature.args[0], arguments[0])
    current = builder.load(state.next)
    word, valid = current.type, builder.icmp_signed("<", current, state.end)
    result.set_valid(valid)
    result.yield_(current)
    with builder.if_then(valid):
        builder.assume(builder.icmp_signed(">=", current, word(0)))  # spares each index its check for wraparound
        builder.store(builder.add(current, word(1)), state.next)
