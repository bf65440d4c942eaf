"""Copies of a model with its states renumbered or merged, and solves that go through one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp import gallery
from anchormdp.model.structure import end_components, strong_components
from anchormdp.planning import strategy
from anchormdp.planning.problem import Problem
from anchormdp.planning.quotient import merge_groups, regroup
from anchormdp.planning.search.ordering import mesh_numbering


def dense(rows):
    return csr_array((rows.data, rows.indices, rows.indptr), (len(rows.indptr) - 1, len(rows.state_ptr) - 1)).toarray()


@given(seed=st.integers(0, 10**6), successors=st.sampled_from([1, 3, 40]), labels=st.sampled_from([1, 4, 50]))
def test_regrouping_matches_dense_algebra(seed, successors, labels):
    rng, mdp = np.random.default_rng(seed), gallery.garnet(50, 3, successors, seed=seed)
    label, stopping = rng.permutation(50) % labels, np.unique([0, labels // 2])
    kept = (rng.random(mdp.n_pairs) < 0.5) | (mdp.space.action == 0)
    found = regroup(Problem(mdp.dynamics, mdp.reward), label, kept, stopping)
    rows, real = found.problem.rows, found.source >= 0
    merged = mdp.P.toarray() @ np.eye(labels)[label]
    np.testing.assert_allclose(dense(rows), np.where(real[:, None], merged[found.source], np.eye(1, labels)))
    assert sorted(found.source[real]) == np.flatnonzero(kept).tolist()
    assert (found.problem.reward == mdp.reward[found.source] * real).all()
    owner = np.repeat(np.arange(labels), np.diff(rows.state_ptr))
    assert (owner[real] == label[mdp.space.state[found.source[real]]]).all()
    assert (np.flatnonzero(~real) == rows.state_ptr[stopping]).all()
    assert (rows.indices == dense(rows).nonzero()[1]).all()
    assert (
        found.problem.extra_roundings == (np.diff(mdp.rows.indptr)[kept] - np.count_nonzero(merged[kept], axis=1)).max()
    )


@given(seed=st.integers(0, 10**6))
def test_a_quotient_inherits_its_strong_components(seed):
    rng = np.random.default_rng(seed)
    state = np.repeat(np.arange(40), 2)
    P = np.eye(40)[np.clip(state + rng.integers(-2, 4, (2, 80)), 0, 39)].mean(axis=0)
    mdp = am.MDP.from_pairs(state, P, np.zeros(80))
    ends = end_components(mdp.rows)
    quotient, found = merge_groups(
        Problem(mdp.dynamics, mdp.reward), ends.of, ~ends.inside, strong_components(mdp.rows)
    )
    rows = quotient.problem.rows
    expected = strong_components(rows).of
    assert (np.equal.outer(found.of, found.of) == np.equal.outer(expected, expected)).all()
    pairs, successors = dense(rows).nonzero()
    assert (found.of[successors] <= np.repeat(found.of, np.diff(rows.state_ptr))[pairs]).all()
    assert (found.of[found.order] == np.repeat(np.arange(found.size), np.diff(found.starts))).all()


def shuffled(mdp, **given):
    """The same model, and each of its states' new number."""
    number = np.random.default_rng(0).permutation(mdp.n_states)
    amounts = {"cost" if mdp.minimize else "reward": mdp.reward}
    return am.MDP.from_pairs(number[mdp.space.state], mdp.P[:, np.argsort(number)], **amounts, **given), number


@pytest.mark.parametrize(
    ("mdp", "wanted"),
    [(shuffled(gallery.grid(50))[0], True), (gallery.grid(50), False), (gallery.garnet(2500, 2, 2), False)],
)
def test_only_a_mesh_that_came_in_no_order_is_renumbered(mdp, wanted):
    assert (mesh_numbering(mdp.rows) is not None) == wanted


def test_a_copy_that_still_looks_shuffled_is_not_copied_again():
    P = np.eye(1000)
    P[[970, 127]] = P[490:510].mean(axis=0)
    mdp = am.MDP.from_pairs(np.arange(1000), P, np.arange(1000) / 1000)
    found = am.solve(mdp, discount=0.99, method="policy-iteration")
    assert found.value == pytest.approx(np.linalg.solve(np.eye(1000) - 0.99 * P, mdp.reward), abs=1e-4)


def test_a_planner_that_wraps_ours_sees_the_models_own_states():
    mdp, _ = shuffled(gallery.grid(40))
    learned = am.learn(mdp, discount=0.99, method=am.methods.Perturbed(samples=2000), seed=0)
    earned, best = am.evaluate(mdp, learned.policy, discount=0.99), am.solve(mdp, discount=0.99)
    assert earned.value.mean() > 0.98 * best.value.mean()


def timed_tandem():
    mdp = gallery.tandem(45)
    return mdp, {"duration": 1.0 + np.arange(mdp.n_pairs) % 3}


CASES = {
    "sweeps": (lambda: (gallery.grid(50), {}), {"discount": 0.95}),
    "policy iteration": (lambda: (gallery.grid(50), {}), {"discount": 0.9999, "method": "policy-iteration"}),
    "costs": (lambda: (gallery.tandem(45), {}), {}),
    "durations": (timed_tandem, {}),
    "a line": (lambda: (gallery.service_rate(3000, holding=1e-3), {}), {}),
    "rebased": (lambda: (gallery.tandem(45), {}), {"discount": 1 - 1e-7, "tol": 1e-4}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_renumbered_solve_answers_in_the_models_own_numbers(case, monkeypatch):
    (build, settings), copies = CASES[case], []
    monkeypatch.setattr(strategy, "regroup", lambda *given: copies.append(1) or regroup(*given))
    plain, extra = build()
    mdp, number = shuffled(plain, **extra)
    amounts = {"cost" if plain.minimize else "reward": plain.reward}
    expected = am.solve(am.MDP.from_pairs(plain.space.state, plain.P, **amounts, **extra), **settings)
    found = am.solve(mdp, **settings)
    assert copies == [1]
    assert (found.lower[number] <= expected.upper).all() and (expected.lower <= found.upper[number]).all()
    assert am.verify(mdp, found)
    assert found.bias is None or found.bias[0] == 0
    earned = am.evaluate(mdp, found.policy, **settings)
    assert (found.lower <= earned.upper).all() and (earned.lower <= found.upper).all()
    for limit in range(1, min(found.iterations, 8)):
        early = am.solve(mdp, max_iterations=limit, **settings)
        assert (early.lower[number] <= expected.upper).all() and (expected.lower <= early.upper[number]).all()


def test_a_renumbered_solve_saves_its_vector_in_the_models_own_numbers(monkeypatch, tmp_path):
    (build, settings), copies, seen = next(iter(CASES.values())), [], []
    monkeypatch.setattr(strategy, "regroup", lambda *given: copies.append(1) or regroup(*given))
    plain, extra = build()
    mdp, _ = shuffled(plain, **extra)
    first = am.solve(mdp, checkpoint=tmp_path / "run", **settings)
    again = am.solve(mdp, checkpoint=tmp_path / "run", progress=seen.append, **settings)
    assert copies == [1] and again.converged and again.iterations == first.iterations and len(seen) == 1
