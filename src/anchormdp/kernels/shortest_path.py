"""Bounds on a problem that ends, one strong component at a time, successors first. Component 0 is the end."""

from typing import NamedTuple

import numpy as np

from anchormdp.core.arrays import UNDERFLOW, Flags, Floats, Ints
from anchormdp.kernels.jit import fused, inlined, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


class Guide(NamedTuple):
    """Where to look for a ceiling. Whatever it holds, the ceiling is a bound."""

    value: Floats  # an estimate of the optimum
    slack: Floats  # how far above it a bound may lie
    bonus: float  # the share of its slack that a state earns at each step, which leaves room for rounding in TU ≤ U
    passes: int  # over a component, in which to raise the estimate to a bound. After one failure, no more are tried


@inlined
def _rounded_up(total: float, size: float, precision: float) -> float:
    """Return an upper bound on a sum, given that of its terms' sizes. If those overflow, it is infinite."""
    return total + precision * size + UNDERFLOW if size < np.inf else np.inf


@fused
def _backed_up(rows: Rows, reward: Floats, vector: Floats, state: int, precision: float) -> float:
    """The state's best value. With a `precision`, rounded up."""
    state_ptr, indptr, indices, data = rows
    best, end = -np.inf, indptr[state_ptr[state]]
    for row in short_range(state_ptr[state], state_ptr[state + u64(1)]):
        total, size, begin, end = reward[row], abs(reward[row]), end, indptr[row + 1]
        for k in short_range(begin, end):
            total += data[k] * vector[indices[k]]
            size += data[k] * abs(vector[indices[k]])
        best = max(best, _rounded_up(total, size, precision) if precision else total)
    return best


@inlined
def _constant_ceiling(
    rows: Rows, reward: Floats, precision: float, component: Ints, members: Ints, ceiling: Floats
) -> tuple[float, bool]:
    """Return one number that bounds the totals of a component's `members`, and whether there is a way out of it.

    A constant c will do if every pair has reward + Σ_out p·ceiling ≤ c·Σ_out p, the sums being over successors in
    other components. That is tight for a single state.
    """
    state_ptr, indptr, indices, data = rows
    best, is_open, here = -np.inf, False, component[members[0]]
    for i in short_range(0, len(members)):
        for row in short_range(state_ptr[members[i]], state_ptr[members[i] + u64(1)]):
            total, size, mass, is_zero, returns = reward[row], abs(reward[row]), 0.0, reward[row] == 0, False
            for k in short_range(indptr[row], indptr[row + 1]):
                if component[indices[k]] == here:
                    returns = True
                else:
                    term = data[k] * ceiling[indices[k]]
                    total, size, mass = total + term, size + abs(term), mass + data[k]
                    is_zero &= ceiling[indices[k]] == 0
            if mass > 0:
                total = 0.0 if is_zero else _rounded_up(total, size, precision)
                best, is_open = max(best, total / mass if returns else total), True
            elif total > 0:
                best = np.inf
    return best if best > -np.inf else np.inf, is_open  # with no way out, nothing is known


@inlined
def _holds(rows: Rows, reward: Floats, precision: float, members: Ints, vector: Floats) -> bool:
    """Return whether the vector U has TU ≤ U on `members`, in exact arithmetic."""
    for i in short_range(0, len(members)):
        if not _backed_up(rows, reward, vector, members[i], precision) <= vector[members[i]]:
            return False
    return True


@inlined
def _raise_until_bound(
    rows: Rows, reward: Floats, precision: float, constant: float, guide: Guide, loose: Ints, ceiling: Floats
) -> bool:
    """Set `ceiling` to the estimate in the `loose` states, and back it up with a bonus until it is a bound there.

    A state that reaches its component's `constant` is bounded by that, and leaves `loose`. Returns whether it worked.
    """
    for i in short_range(0, len(loose)):
        ceiling[loose[i]] = guide.value[loose[i]]
    for _ in range(guide.passes):
        left = u64(0)
        for i in short_range(0, len(loose)):
            state = loose[i]
            best = _backed_up(rows, reward, ceiling, state, 0.0)
            best += max(guide.bonus * guide.slack[state], 4 * precision * abs(best))
            ceiling[state], loose[left] = best if best < constant else constant, state
            left += u64(best < constant)
        loose = loose[:left]
        if _holds(rows, reward, precision, loose, ceiling):
            return True
    return False


@inlined
def _excess(members: Ints, guide: Guide, ceiling: Floats) -> float:
    """Return the most by which `ceiling` is above where it need be, or 0."""
    excess = 0.0
    for i in short_range(0, len(members)):
        excess = max(excess, ceiling[members[i]] - (guide.value[members[i]] + guide.slack[members[i]] / 16))
    return excess


@lean_kernel
def ceilings(
    rows: Rows,
    reward: Floats,
    precision: float,
    component: Ints,
    order: Ints,
    starts: Ints,
    guide: Guide,
    scratch: Ints,
    ceiling: Floats,
) -> None:
    """An upper bound on the total reward, as near to the guide's estimate as is quickly found.

    On each component it is a constant. Where that is too high, it is a vector just above the estimate that is checked
    to have TU ≤ U, or else the constant after some backups: a backup of an upper bound is one too.
    """
    ceiling[0], spare, raising = 0.0, len(ceiling), guide.passes > 0
    for c in short_range(1, len(starts) - 1):
        members = order[starts[c] : starts[c + 1]]
        constant, is_open = _constant_ceiling(rows, reward, precision, component, members, ceiling)
        for i in short_range(0, len(members)):
            ceiling[members[i]] = constant
        if len(members) == 1:
            continue
        excess, earlier = _excess(members, guide, ceiling), np.inf
        if raising and is_open and excess > 0:
            for i in short_range(0, len(members)):
                scratch[i] = members[i]
            raising = _raise_until_bound(rows, reward, precision, constant, guide, scratch[: len(members)], ceiling)
            if raising:
                continue
            for i in short_range(0, len(members)):
                ceiling[members[i]] = constant
        while 0 < excess < earlier and len(members) <= spare // 4:  # a large component may be very slow from above
            for _ in range(4):
                for i in short_range(0, len(members)):
                    state = members[i]
                    ceiling[state] = min(ceiling[state], _backed_up(rows, reward, ceiling, state, precision))
            excess, earlier, spare = _excess(members, guide, ceiling), excess, spare - 4 * len(members)


@lean_kernel
def mark_loose(ceiling: Floats, value: Floats, slack: Floats, loose: Flags) -> bool:
    """Flag each state after the end whose ceiling is over a quarter of its slack too high. Return if any is."""
    some = False
    for state in short_range(1, len(ceiling)):
        loose[state] = not ceiling[state] - value[state] <= slack[state] / 4
        some |= loose[state]
    return some


@lean_kernel
def level_edges(
    rows: Rows, reward: Floats, value: Floats, among: Flags, share: float, ptr: Ints, successors: Ints
) -> None:
    """List, as compressed rows, the moves `among` some states that pay nothing and change `value` by under `share`."""
    state_ptr, indptr, indices, _ = rows
    size = ptr[0] = 0
    for state in range(len(value)):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            if among[state] and reward[row] == 0:
                for k in short_range(indptr[row], indptr[row + 1]):
                    if abs(value[indices[k]] - value[state]) <= share * abs(value[state]) and among[indices[k]]:
                        successors[size] = indices[k]
                        size += 1
        ptr[state + 1] = size
