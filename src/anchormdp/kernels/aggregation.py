"""Merging the states of one policy's chain into aggregates, and moving vectors between the two chains."""

from anchormdp.core.arrays import Floats, Ints
from anchormdp.kernels.jit import i64, lean_kernel, u64
from anchormdp.kernels.loops import short_range
from anchormdp.kernels.rows import Rows


@lean_kernel
def pair_up(chain: Rows, strong: float, aggregate: Ints, sizes: Ints) -> int:
    """Number the aggregates, and return how many there are. `aggregate` comes filled with the number of states.

    A state pairs with its likeliest free successor, if that move has the share `strong` of its likeliest move.
    Otherwise it joins the pair of its likeliest successor, or stays alone if a third state has joined already.
    """
    _, indptr, indices, data = chain
    free, count = u64(len(aggregate)), 0
    for state in range(free):
        if aggregate[state] != free:
            continue
        likeliest, most, partner, chance = state, 0.0, state, 0.0
        for k in short_range(indptr[state], indptr[state + u64(1)]):
            successor = u64(indices[k])
            if successor != state:
                if data[k] > most:
                    likeliest, most = successor, data[k]
                if data[k] > chance and aggregate[successor] == free:
                    partner, chance = successor, data[k]
        if chance >= strong * most:
            aggregate[state] = aggregate[partner] = count
            sizes[count], count = 2, count + 1
        elif sizes[aggregate[likeliest]] < 3:
            aggregate[state] = aggregate[likeliest]
            sizes[aggregate[state]] += 1
        else:
            aggregate[state], sizes[count], count = count, 1, count + 1
    return count


@lean_kernel
def merge(
    chain: Rows, weight: Floats, aggregate: Ints, members: Ints, starts: Ints, place: Ints, coarse: Rows, total: Floats
) -> None:
    """Fill in each aggregate's `total` weight, and its row: the weighted mean of its members' moves out of it.

    Aggregate a has `members[starts[a]:starts[a + 1]]`. `place` is scratch space, and comes filled with -1.
    """
    _, indptr, indices, data = chain
    size = coarse.indptr[0] = 0
    for merged in range(len(total)):
        first, mass = size, 0.0
        for member in short_range(starts[merged], starts[merged + 1]):
            state = members[member]
            mass += weight[state]
            for k in short_range(indptr[state], indptr[state + u64(1)]):
                target, flow = aggregate[indices[k]], weight[state] * data[k]
                if i64(place[target]) >= first:
                    coarse.data[u64(place[target])] += flow
                elif target != merged:
                    place[target], coarse.indices[u64(size)], coarse.data[u64(size)] = size, target, flow
                    size += 1
        for k in short_range(first, size):
            coarse.data[k] /= mass
        total[merged], coarse.indptr[merged + 1] = mass, size


@lean_kernel
def restrict(aggregate: Ints, share: Floats | None, fine: Floats, coarse: Floats) -> None:
    """Add to each aggregate's entry those of its members, each times its `share`."""
    for state in range(len(fine)):
        coarse[aggregate[state]] += fine[state] if share is None else share[state] * fine[state]


@lean_kernel
def prolong(aggregate: Ints, share: Floats | None, coarse: Floats, fine: Floats) -> None:
    """Set each state's entry to that of its aggregate, times the state's `share`."""
    for state in range(len(fine)):
        fine[state] = coarse[aggregate[state]] if share is None else share[state] * coarse[aggregate[state]]
