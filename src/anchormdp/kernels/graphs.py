"""Graph searches over a model's rows."""

import numpy as np

from anchormdp.core.arrays import Flags, Floats, Ints
from anchormdp.kernels.jit import i64, inlined, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


@lean_kernel
def strong_components(
    ptr: Ints, successors: Ints, component: Ints, order: Ints, starts: Ints, path: Ints, edge: Ints
) -> int:
    """Find the strong components and return their number: Tarjan's search, with one mark per state (Pearce).

    Components are numbered successors first. Component c is `order[starts[c]:starts[c + 1]]`, in the order that
    the search left its states. `component` must be zero; `path` and `edge` are scratch space.
    """
    n = len(component)
    mark = component  # 0 unseen; up to n, the earliest open visit that it reaches; above n, its component
    clock, count, placed, waiting = 0, 0, 0, n  # states that await their root are stacked at the end of `order`
    visit = starts  # by depth, from its far end, which finished components never reach
    for root in short_range(0, n):
        if mark[root]:
            continue
        depth, state, k = 0, u64(root), u64(ptr[root])
        clock += 1
        mark[state] = visit[n] = low = clock
        while True:
            end, unseen = u64(ptr[state + u64(1)]), False
            while k < end and not unseen:
                seen = i64(mark[successors[k]])
                unseen = seen == 0
                low = low if unseen else min(low, seen)
                k += u64(1)
            mark[state] = low
            if unseen:
                path[u64(depth)], edge[u64(depth)] = state, k
                depth += 1
                clock += 1
                state = u64(successors[k - u64(1)])
                mark[state] = visit[u64(n - depth)] = low = clock
                k = u64(ptr[state])
                continue
            if low != visit[u64(n - depth)]:
                waiting -= 1
                order[u64(waiting)] = state
            else:
                first = placed
                while waiting < n and mark[order[u64(waiting)]] >= low:
                    order[u64(placed)] = member = order[u64(waiting)]
                    mark[member] = 2 * n - count
                    placed, waiting = placed + 1, waiting + 1
                for i in short_range(0, (placed - first) >> 1):
                    left, right = u64(first + i), u64(placed - 1 - i)
                    order[left], order[right] = order[right], order[left]
                order[u64(placed)], mark[state], starts[u64(count)] = state, 2 * n - count, first
                placed, count = placed + 1, count + 1
            if depth == 0:
                break
            depth -= 1
            state, k = u64(path[u64(depth)]), u64(edge[u64(depth)])
            low = min(low, i64(mark[state]))
    for i in short_range(0, n):
        component[i] = 2 * n - mark[i]
    starts[u64(count)] = n
    return count


@lean_kernel
def absorbing_rewards(rows: Rows, reward: Floats) -> tuple[float, float]:
    """Return the least and the greatest of the best rewards at states that cannot be left."""
    state_ptr, indptr, indices, _ = rows
    least, most = np.inf, -np.inf
    for state in short_range(0, len(state_ptr) - 1):
        k, end = u64(indptr[state_ptr[state]]), u64(indptr[state_ptr[state + 1]])
        while k < end and indices[k] == state:
            k += u64(1)
        if k == end:
            best = -np.inf
            for row in short_range(state_ptr[state], state_ptr[state + 1]):
                best = max(best, reward[row])
            least, most = min(least, best), max(most, best)
    return least, most


@lean_kernel
def best_rewards_inside(
    state_ptr: Ints, reward: Floats, component: Ints, inside: Flags, gains: Floats, pairs: Ints
) -> bool:
    """Return whether, in each end component, all states have the same best reward among their pairs `inside` it.

    If so, `gains` has that reward, and `pairs` each state's first pair that pays it. `gains` must start as NaN.
    """
    for state in short_range(0, len(component)):
        if component[state] >= 0:
            here, best = component[state], -np.inf
            for row in short_range(state_ptr[state], state_ptr[state + 1]):
                if inside[row] and reward[row] > best:
                    best, pairs[state] = reward[row], row
            if not (best == gains[here] or np.isnan(gains[here])):
                return False
            gains[here] = best
    return True


@lean_kernel
def has_second_closed(rows: Rows, component: Ints, order: Ints, starts: Ints) -> bool:
    """Return whether some strong component other than the first, which is always closed, cannot be left."""
    state_ptr, indptr, indices, _ = rows
    for c in short_range(1, len(starts) - 1):
        i, leaves = u64(starts[c]), False
        while i < starts[c + 1] and not leaves:
            for k in short_range(indptr[state_ptr[order[i]]], indptr[state_ptr[order[i] + u64(1)]]):
                leaves |= component[indices[k]] != c
            i += u64(1)
        if not leaves:
            return True
    return False


@lean_kernel
def mark_open(ptr: Ints, successors: Ints, component: Ints, is_open: Flags) -> None:
    """Flag each component that can be left."""
    for state in short_range(0, len(component)):
        here, leaves = component[state], False
        for k in short_range(ptr[state], ptr[state + 1]):
            leaves |= component[successors[k]] != here
        is_open[here] |= leaves


@lean_kernel
def mark_entered(bounds: Ints, state: Ints, successor: Ints, entered: Flags) -> None:
    """Flag each state that a row of another state leads to. The rows `bounds[k]:bounds[k + 1]` are of `state[k]`."""
    for run in range(len(state)):
        for row in range(bounds[run], bounds[run + 1]):
            if successor[row] != state[run]:
                entered[successor[row]] = True


@lean_kernel
def drop_leaving(rows: Rows, component: Ints, active: Flags, enabled: Flags, lost: Flags, stays: Flags) -> None:
    """Disable each pair of an active state that can leave its component. Flag whether it lost one, and kept one."""
    state_ptr, indptr, indices, _ = rows
    for state in range(len(component)):
        if active[state]:
            here, any_lost, any_kept = component[state], False, False
            for row in short_range(state_ptr[state], state_ptr[state + 1]):
                if enabled[row]:
                    leaves = False
                    for k in short_range(indptr[row], indptr[row + 1]):
                        leaves |= component[indices[k]] != here
                    enabled[row], any_lost, any_kept = not leaves, any_lost | leaves, any_kept | (not leaves)
            lost[state], stays[state] = any_lost, any_kept


@lean_kernel
def retire_whole(order: Ints, starts: Ints, lost: Flags, active: Flags, label: Ints) -> None:
    """Make inactive, and label by one member, each component that cannot split: it lost no pair, or has one state."""
    for c in short_range(0, len(starts) - 1):
        first, last, may_split = starts[c], starts[c + 1], False
        for i in short_range(first, last):
            may_split |= lost[order[i]]
        if active[order[first]] and not (may_split and last - first > 1):
            for i in short_range(first, last):
                active[order[i]], label[order[i]] = False, order[first]


@lean_kernel
def number_by_label(label: Ints, members: Flags, number: Ints) -> int:
    """Number from 0 the sets of `members`, each labelled by one of its own, and return how many. Others get -1."""
    count = 0
    for state in short_range(0, len(label)):
        number[state] = count if members[state] else -1
        count += members[state] and label[state] == state
    for state in short_range(0, len(label)):
        if members[state]:
            number[state] = number[label[state]]
    return count


@lean_kernel
def enabled_edges(rows: Rows, active: Flags, enabled: Flags, ptr: Ints, successors: Ints) -> None:
    """List each active state's successors under its enabled pairs, as compressed rows."""
    state_ptr, indptr, indices, _ = rows
    size = ptr[0] = 0
    for state in range(len(active)):
        if active[state]:
            for row in short_range(state_ptr[state], state_ptr[state + 1]):
                if enabled[row]:
                    for k in short_range(indptr[row], indptr[row + 1]):
                        successors[size] = indices[k]
                        size += 1
        ptr[state + 1] = size


@lean_kernel
def transpose(rows: Rows, enabled: Flags, ptr: Ints, pairs: Ints) -> None:
    """List the enabled pairs that can lead to each state. `ptr` must be zero, with two more entries than states."""
    _, indptr, indices, _ = rows
    for row in range(len(enabled)):
        if enabled[row]:
            for k in short_range(indptr[row], indptr[row + 1]):
                ptr[indices[k] + 2] += 1
    for i in range(2, len(ptr)):
        ptr[i] += ptr[i - 1]
    for row in range(len(enabled)):
        if enabled[row]:
            for k in short_range(indptr[row], indptr[row + 1]):
                pairs[ptr[indices[k] + 1]] = row
                ptr[indices[k] + 1] += 1


@inlined
def _closure(rows: Rows, enabled: Flags, root: int, most: int, found: Ints, mark: Ints, search: int) -> int:
    """List the states that `root` can reach, giving up past `most`. Return how many."""
    state_ptr, indptr, indices, _ = rows
    found[0], mark[root], count, done = root, search, 1, 0
    while done < count <= most:
        for row in short_range(state_ptr[found[done]], state_ptr[found[done] + 1]):
            if enabled[row]:
                for k in short_range(indptr[row], indptr[row + 1]):
                    if mark[indices[k]] != search:
                        found[count], mark[indices[k]] = indices[k], search
                        count += 1
        done += 1
    return count


@lean_kernel
def drop_entering(
    rows: Rows, owner: Ints, ptr: Ints, pairs: Ints, enabled: Flags, waiting: Flags, scratch: Ints
) -> None:
    """Find small sets with no enabled way out, and disable the pairs that enter them: those can never come back.

    The search starts from the `waiting` states, which have lost a pair, and goes on from each that loses one. Without
    it, a chain of such sets would take a search of the whole graph for each link. `scratch` is five rows of zeros.
    """
    state_ptr, indptr, indices, _ = rows
    exits, stranded, suspects, found, mark = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    n, head, tail, size, search = len(waiting), 0, 0, 0, 0
    for state in range(n):
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            exits[state] += enabled[row] and (indptr[row + 1] - indptr[row] > 1 or indices[indptr[row]] != state)
        stranded[tail], suspects[size] = state, state
        tail, size = tail + (waiting[state] and exits[state] == 0), size + waiting[state]
    budget, most = n // 32 + 100, int(n**0.5) + 2
    while head < tail or (size and budget > 0):
        search += 1
        if head < tail:  # a single state needs no search, so these go first
            found[0], mark[stranded[head]], count, head = stranded[head], search, 1, head + 1
        else:
            size -= 1
            waiting[suspects[size]] = False
            if exits[suspects[size]] <= 0:
                continue
            count = _closure(rows, enabled, suspects[size], most, found, mark, search)
            if count > most:
                budget -= count
                continue
        for i in range(count):
            exits[found[i]] = -1  # closed for good
            for k in short_range(ptr[found[i]], ptr[found[i] + 1]):
                source = owner[pairs[k]]
                if enabled[pairs[k]] and mark[source] != search:
                    enabled[pairs[k]], exits[source] = False, exits[source] - 1
                    stranded[tail], suspects[size] = source, source
                    tail, size = tail + (exits[source] == 0), size + (not waiting[source])
                    waiting[source] = True


@lean_kernel
def distances(owner: Ints, ptr: Ints, pairs: Ints, distance: Ints, queue: Ints) -> None:
    """Fill in each state's fewest steps to those at distance 0, breadth first. The others must start at -1."""
    size = 0
    for state in range(len(distance)):
        if distance[state] == 0:
            queue[size] = state
            size += 1
    head = 0
    while head < size:
        state = queue[head]
        head += 1
        for k in short_range(ptr[state], ptr[state + 1]):
            source = owner[pairs[k]]
            if distance[source] < 0:
                distance[source] = distance[state] + 1
                queue[size] = source
                size += 1


@lean_kernel
def approach(rows: Rows, enabled: Flags, distance: Ints, choice: Ints) -> None:
    """Of a state's enabled pairs that can bring it nearer, choose the one of least expected distance."""
    state_ptr, indptr, indices, data = rows
    for state in range(len(distance)):
        best = np.inf
        for row in short_range(state_ptr[state], state_ptr[state + 1]):
            if enabled[row] and distance[state] > 0:
                nearer, expected = False, 0.0
                for k in short_range(indptr[row], indptr[row + 1]):
                    nearer |= 0 <= distance[indices[k]] < distance[state]
                    expected += data[k] * (distance[indices[k]] if distance[indices[k]] >= 0 else len(distance))
                if nearer and expected < best:
                    best, choice[state] = expected, row
