"""A solve with exact factors that leaves out what rounding alone has made."""

from anchormdp.core.arrays import Floats
from anchormdp.kernels.elimination import Factors
from anchormdp.kernels.jit import lean_kernel
from anchormdp.kernels.loops import short_range

_NOISE = 2.0**-42  # a sum that is under this share of its terms has no digits to trust


@lean_kernel
def substitute_significant(factors: Factors, right: Floats, offset: Floats, size: Floats, out: Floats) -> None:
    """Solve for `right + offset`, in the order of the factors, but skip each equation whose terms cancel.

    Divided by a tiny pivot, such a remainder would add a constant that hides the differences between values. It stays
    in that equation's residual instead. `size` is scratch space.
    """
    order, starts, ptr, columns, weights, scale = factors
    for block in range(len(starts) - 1):
        for i in short_range(starts[block], starts[block + 1]):
            paid, added = right[order[i]], offset[order[i]]
            total, terms = (paid + added) * scale[i], (abs(paid) + abs(added)) * scale[i]
            for k in short_range(ptr[2 * i], ptr[2 * i + 1]):
                total, terms = total + weights[k] * out[columns[k]], terms + weights[k] * size[columns[k]]
            significant = abs(total) > _NOISE * terms
            out[i], size[i] = total if significant else 0.0, terms if significant else 0.0
        for back in short_range(0, starts[block + 1] - starts[block]):
            i = int(starts[block + 1]) - 1 - back
            for k in short_range(ptr[2 * i + 1], ptr[2 * i + 2]):
                out[i] += weights[k] * out[columns[k]]
            size[i] = abs(out[i])
