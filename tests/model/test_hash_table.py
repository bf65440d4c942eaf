"""The hash table, against a dictionary."""

import numpy as np
import pytest

from anchormdp.kernels.hash_table import HashTable

KEYS = {
    "small": lambda rng, shape: rng.integers(-20, 20, shape),
    "any": lambda rng, shape: rng.integers(-(2**63), 2**63, 3000).take(rng.integers(3000, size=shape)),
    "high bits": lambda rng, shape: rng.integers(500, size=shape) << 52,
    "floats": lambda rng, shape: (rng.integers(900, size=shape) / 4).view(np.int64),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("local", [False, True])
@pytest.mark.parametrize("width", [1, 3])
def test_keys_are_numbered_as_they_appear_while_the_table_grows(kind, width, local):
    rng, table, expected = np.random.default_rng(0), HashTable(width, 0, local), {}
    for size in (0, 1, 40, 5000, 300):
        keys, numbers, before = KEYS[kind](rng, (size, width)), np.empty(size, np.int32), len(expected)
        rows = list(map(tuple, keys.tolist()))
        table.find(0, size, keys, numbers)
        assert numbers.tolist() == [expected.get(row, -1) for row in rows]
        firsts = table.add(keys, numbers)
        wanted = [expected.setdefault(row, len(expected)) for row in rows]
        assert numbers.tolist() == wanted
        assert firsts.tolist() == [wanted.index(number) for number in range(before, len(expected))]
    assert list(map(tuple, table.keys.tolist())) == list(expected)


def test_rows_of_no_weight_are_passed_over():
    table, keys, numbers = HashTable(1, 4), np.array([[7], [8], [9], [8]]), np.empty(4, np.int32)
    table.add(keys, numbers, np.array([1, 0, 0.5, 0]))
    assert numbers.tolist() == [0, 0, 1, 0] and table.count == 2
    table.find(0, 4, keys, numbers, np.array([1, 0, 0.5, 1]))
    assert numbers.tolist() == [0, 0, 1, -1]
