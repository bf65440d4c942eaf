"""Each fast kernel against a slow, obvious one."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp import gallery
from anchormdp.kernels import threads
from anchormdp.model.dynamics import SparseDynamics
from anchormdp.planning.bellman import residual_problem
from anchormdp.planning.problem import Problem


def ragged(n, most_actions, lengths, seed=0):
    rng = np.random.default_rng(seed)
    state = np.repeat(np.arange(n), rng.integers(1, most_actions + 1, n))
    sizes = rng.choice(lengths, len(state))
    runs = rng.random(len(state)) < 0.5
    indices = [
        rng.integers(n - size + 1) + np.arange(size) if run else np.sort(rng.choice(n, size, replace=False))
        for size, run in zip(sizes, runs, strict=True)
    ]
    P = csr_array((rng.random(sizes.sum()) + 0.01, np.concatenate(indices), np.r_[0, sizes.cumsum()]), (len(state), n))
    return am.MDP.from_pairs(state, P, rng.integers(4, size=len(state)), normalize=True)


MODELS = {
    "single": lambda: ragged(1, 1, [1]),
    "short": lambda: ragged(3000, 4, [1, 2, 3]),
    "medium": lambda: ragged(2500, 12, [9, 10, 14]),
    "long": lambda: ragged(300, 6, [200, 300]),
    "ragged": lambda: ragged(2000, 3, [1] * 150 + [2, 40, 1500]),
    "many actions": lambda: ragged(7, 3000, [1, 2]),
}


@pytest.fixture(scope="module", params=MODELS)
def mdp(request):
    return MODELS[request.param]()


@pytest.fixture(params=[False, True], ids=["narrow", "wide"])
def operator(request, mdp, device):
    rows = mdp.rows
    if request.param:
        rows = rows._replace(state_ptr=rows.state_ptr.astype(np.uint64), indptr=rows.indptr.astype(np.uint64))
    return Problem(SparseDynamics(rows), mdp.reward, 0.9, 0.1).operator(device)


def test_backups_in_sequence(mdp, operator):
    """A sequence, because the CPU skips pairs by what earlier vectors showed."""
    rng, first = np.random.default_rng(1), mdp.space.state_ptr[:-1]
    vector = np.zeros(mdp.n_states)
    for size in (0, 3, 0.1, 0.001, 50, 0.01):
        vector = vector + size * rng.normal(size=mdp.n_states)
        found = operator.backup(operator.upload(vector) if size else None)
        q = mdp.reward + 0.9 * (mdp.P @ vector)
        best, pairs = np.maximum.reduceat(q, first), operator.download(found.pairs)
        np.testing.assert_allclose(operator.download(found.improved), best, rtol=0, atol=1e-12)
        np.testing.assert_allclose(q[pairs], best, rtol=0, atol=1e-12)
        assert (mdp.space.state[pairs] == np.arange(mdp.n_states)).all()
        assert found[2:] == pytest.approx(((best - vector).min(), (best - vector).max(), abs(vector).max()), abs=1e-12)


def test_ties_go_to_the_first_pair(mdp, operator):
    expected = [
        a + np.argmax(mdp.reward[a:b]) for a, b in zip(mdp.space.state_ptr, mdp.space.state_ptr[1:], strict=False)
    ]
    operator.backup(operator.upload(np.random.default_rng(0).normal(size=mdp.n_states)))
    assert operator.download(operator.backup(operator.upload(np.zeros(mdp.n_states))).pairs).tolist() == expected


def test_a_nan_shows_in_the_extremes(mdp, operator):
    vector = np.ones(mdp.n_states)
    vector[-1] = np.nan
    assert not np.isfinite(operator.backup(operator.upload(vector)).high)


def test_sweep(mdp, operator):
    vector, before = np.random.default_rng(2).normal(size=(2, mdp.n_states))
    pairs = operator.backup(operator.upload(before)).pairs
    out, chosen = operator.upload(before.copy()), operator.download(pairs)
    extremes = operator.fix(pairs).sweep(operator.upload(vector), 0.3, 0.5, 0.25, out)
    residual = mdp.reward[chosen] + 0.9 * (mdp.P[chosen] @ vector) - vector
    expected = vector + 0.5 * (residual - 0.3) + 0.25 * (vector - before)
    np.testing.assert_allclose(operator.download(out), expected, rtol=0, atol=1e-12)
    assert extremes == pytest.approx((residual.min(), residual.max()), abs=1e-12)


@pytest.mark.parametrize(("asked", "widest"), [(None, 1e-12), (1e-14, 1e-13), (0.0, 1e-13)])
def test_residuals_are_enclosed_tightly_however_large_the_vector(asked, widest):
    mdp = ragged(12, 3, [1, 3, 12])
    vector = 1e9 + np.random.default_rng(3).normal(size=12)
    found = residual_problem(Problem(mdp.dynamics, mdp.reward, 1 - 2**-30, 2**-30), vector, widest=asked)
    most, width = found.reward, found.uncertainty
    for pair, row in enumerate(mdp.P.toarray()):
        ahead = sum(Fraction(p) * Fraction(v) for p, v in zip(row, vector, strict=True)) / sum(map(Fraction, row))
        truth = Fraction(mdp.reward[pair]) + Fraction(1 - 2**-30) * ahead - Fraction(vector[mdp.space.state[pair]])
        assert Fraction(most[pair]) - Fraction(width[pair]) <= truth <= Fraction(most[pair])
    assert width.max() < widest


@pytest.mark.parametrize("model", [lambda: gallery.garnet(20_000, 6, 8), lambda: gallery.tandem(110)])
def test_the_number_of_threads_changes_no_digit(model, monkeypatch):
    mdp, found = model(), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        found.append(am.solve(mdp, discount=0.999))
    assert len(threads.split(mdp.rows.indptr)) > 1
    assert found[0].history == found[1].history
    assert (found[0].value == found[1].value).all() and (found[0].policy == found[1].policy).all()
