from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse, stats

import anchormdp as am
from anchormdp import MDP, ModelError
from anchormdp.core.arrays import EPS


def repeated(row, **options):
    """A model in which every state has this row."""
    return MDP.from_pairs(range(len(row)), np.tile(row, (len(row), 1)), np.arange(len(row)) + 1, **options)


def messy(states, pairs, longest, seed):
    """Rows with successors out of order and repeated, and with stored zeros."""
    rng = np.random.default_rng(seed)
    indptr = np.cumsum([0, *rng.integers(1, longest, pairs)])
    data = rng.random(indptr[-1]) ** 8 * (rng.random(indptr[-1]) < 0.8)
    data[indptr[:-1]] += 0.01
    return sparse.csr_array((data, rng.integers(states, size=len(data)), indptr), shape=(pairs, states))


@pytest.mark.parametrize(("states", "pairs", "longest"), [(3, 20, 6), (50, 200, 300), (40, 120_000, 12)])
def test_rows_are_sorted_merged_and_scaled_as_scipy_does_it(states, pairs, longest):
    P, state = messy(states, pairs, longest, seed=0), np.arange(pairs) % states
    mdp = MDP.from_pairs(state, P, 0, normalize=True)
    expected = P[np.argsort(state, kind="stable")]
    expected.sum_duplicates()
    expected.eliminate_zeros()
    assert np.array_equal(mdp.rows.indptr, expected.indptr)
    assert np.array_equal(mdp.rows.indices, expected.indices)
    np.testing.assert_allclose(
        mdp.rows.data, expected.data / np.repeat(expected.sum(1), np.diff(expected.indptr)), 1e-13
    )


@pytest.mark.parametrize("nudge", [1, 1 + 3 * EPS, 1 - 9 * EPS, 1 + 40 * EPS, 1 + 1e-10])
def test_exact_sums_are_near_one_and_a_second_build_changes_nothing(nudge):
    P = MDP.from_pairs(np.arange(300) % 30, messy(30, 300, 40, seed=1), 0, normalize=True).P * nudge
    mdp = MDP.from_pairs(np.arange(300) // 10, P, 0)
    for row in np.split(mdp.rows.data, mdp.rows.indptr[1:-1]):
        assert abs(sum(map(Fraction, row)) - 1) <= (len(row) + 2) * EPS
    assert np.array_equal(MDP.from_pairs(mdp.space.state, mdp.P, 0).rows.data, mdp.rows.data)


@pytest.mark.parametrize("third", [0.333333333333, 0.333, np.float32(1 / 3), np.float32(0.333), 0.33333334, 33.3 / 100])
def test_rounded_thirds(third):
    assert am.solve(repeated([third] * 3), discount=0.9, tol=1e-9).value == pytest.approx([19, 20, 21], abs=1e-8)


def single(P):
    P = P.astype(np.float32)
    return P / P.sum(axis=1, keepdims=True)


def written(form):
    return np.vectorize(lambda p: float(format(p, form)))


ROUNDINGS = {
    "3 decimals": written(".3f"),
    "7 decimals": written(".7f"),
    "3 digits": written(".3g"),
    "6 digits": written(".6g"),
    "single": single,
    "single, widened": lambda P: single(P).astype(float),
    "single, printed": lambda P: single(P).astype(str).astype(float),
}


@pytest.mark.parametrize("length", [2, 5, 12])
@pytest.mark.parametrize("rounding", ROUNDINGS.values(), ids=ROUNDINGS)
def test_rounding_is_accepted(rounding, length):
    P = 0.99 * np.random.default_rng(length).dirichlet(np.ones(length), size=2000) + 0.01 / length
    mdp = MDP.from_pairs(np.arange(2000) * length // 2000, rounding(P), 0)
    np.testing.assert_allclose(mdp.P.toarray(), P, atol=5e-3)


@pytest.mark.parametrize("ratio", [0.1, 0.2, 0.25, 0.3, 0.5, 0.75, 0.9])
def test_a_truncated_geometric_tail_is_refused(ratio):
    for length in range(3, int(np.log(2e-9) / np.log(ratio)) + 1):
        with pytest.raises(ModelError, match="normalize=True"):
            repeated((1 - ratio) * ratio ** np.arange(length))


@pytest.mark.parametrize(
    "row",
    [
        *(stats.poisson.pmf(range(length), 3) for length in (9, 12, 15, 18)),
        [0.33] * 3,
        [0.01] * 99,
        [0.9, 0.9],
        [0.5, 0.4],
        [0.5, 0.497],
        [0.999, 0],
        [0.5, 0.49999998],
        [0.0125] * 79,
        [0.009] * 109,
        np.float32([0.5, 0.49]),
    ],
)
def test_other_missing_mass_is_refused_unless_normalized(row):
    with pytest.raises(ModelError, match=r"state 0, action 0.* sum to .*normalize=True"):
        repeated(row)
    assert repeated(row, normalize=True).P.toarray()[0] == pytest.approx(np.divide(row, np.sum(row)))


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("row", "found"), [([1.2, -0.2], "is -0.2"), ([np.nan, 1], "is nan"), ([np.inf, 0], "is inf"), ([0, 0], "sum to 0")]
)
def test_wrong_entries_name_their_pair(row, found, normalize):
    with pytest.raises(ModelError, match=f"state 'b', action 'y'.* {found}"):
        MDP.from_pairs([1, 0, 1], [row, [1, 0], [1, 0]], 0, action=list("yxx"), states="ab", normalize=normalize)


@pytest.mark.parametrize(("part", "value"), [("indices", 2), ("indices", -1), ("indices", 2**32), ("indptr", 5)])
def test_a_damaged_sparse_matrix_is_refused(part, value):
    P = sparse.csr_array(np.eye(2))
    P.indices, P.indptr = P.indices.astype(np.int64), P.indptr.astype(np.int64)
    getattr(P, part)[1] = value
    with pytest.raises(ModelError, match=f"is number {value}|damaged"):
        MDP.from_pairs([0, 1], P, 0)


def test_pointers_widen_when_the_nonzeros_pass_the_narrow_type(monkeypatch):
    P, state = messy(20, 60, 9, seed=2), np.arange(60) % 20
    narrow = MDP.from_pairs(state, P, 0, normalize=True)
    for module in ("kernels.rows", "model.transitions"):
        monkeypatch.setattr(f"anchormdp.{module}.index_type", lambda largest: np.int32 if largest < 100 else np.int64)
    wide = MDP.from_pairs(state, P, 0, normalize=True)
    assert (wide.rows.indptr.itemsize, wide.rows.indices.itemsize) == (8, 4)
    assert all(map(np.array_equal, wide.rows, narrow.rows))
