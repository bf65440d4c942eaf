"""The backward search for the states that cannot avoid a dead end."""

from anchormdp.core.arrays import Flags, Ints
from anchormdp.kernels.jit import lean_kernel


@lean_kernel
def drop_risky(owner: Ints, ptr: Ints, entering: Ints, safe: Flags, exits: Ints, queue: Ints) -> None:
    """Clear `safe` for each pair that can enter a node with no safe pair left, and keep the count of those in `exits`.

    The pairs that can enter node i are `entering[ptr[i]:ptr[i + 1]]`. `queue` is scratch space, an entry per node.
    """
    size = 0
    for node in range(len(exits)):
        if exits[node] == 0:
            queue[size] = node
            size += 1
    head = 0
    while head < size:
        node = queue[head]
        head += 1
        for k in range(ptr[node], ptr[node + 1]):
            pair = entering[k]
            if safe[pair]:
                safe[pair] = False
                exits[owner[pair]] -= 1
                if exits[owner[pair]] == 0:
                    queue[size] = owner[pair]
                    size += 1
