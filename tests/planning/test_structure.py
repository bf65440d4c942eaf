from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, shortest_path

import anchormdp as am
from anchormdp.model.structure import distances_to, end_components, strong_components


def sparse_model(seed, n):
    rng = np.random.default_rng(seed)
    state = np.repeat(np.arange(n), rng.integers(1, 3, n))
    P = np.zeros((len(state), n))
    for row, here in zip(P, state, strict=True):
        row[np.clip(here + rng.integers(-2, 4, rng.integers(1, 3)), 0, n - 1)] = 1
    return am.MDP.from_pairs(state, P, np.zeros(len(state)), normalize=True)


def graph(mdp, pairs=slice(None)):
    edges = np.zeros((mdp.n_states, mdp.n_states))
    np.add.at(edges, mdp.space.state[pairs], mdp.P.toarray()[pairs])
    return csr_array(edges)


@given(seed=st.integers(0, 10**6), n=st.integers(1, 60))
def test_strong_components_and_distances_match_scipy(seed, n):
    mdp = sparse_model(seed, n)
    found, (_, expected) = strong_components(mdp.rows), connected_components(graph(mdp), connection="strong")
    assert (np.equal.outer(found.of, found.of) == np.equal.outer(expected, expected)).all()
    sources, targets = graph(mdp).nonzero()
    assert (found.of[targets] <= found.of[sources]).all()
    assert sorted(found.order) == list(range(n))
    assert (found.of[found.order] == np.repeat(np.arange(found.size), np.diff(found.starts))).all()
    steps = shortest_path(graph(mdp), unweighted=True)[:, n // 2]
    assert (distances_to(mdp.rows, np.arange(n) == n // 2) == np.where(np.isinf(steps), -1, steps)).all()


@settings(max_examples=150)
@given(seed=st.integers(0, 10**6), n=st.integers(1, 7))
def test_end_components_match_their_definition(seed, n):
    mdp = sparse_model(seed, n)
    allowed = np.random.default_rng(seed).random(mdp.n_pairs) < 0.9
    P, maximal = mdp.P.toarray(), {}
    for states in (list(states) for size in range(n, 0, -1) for states in combinations(range(n), size)):
        inside = allowed & np.isin(mdp.space.state, states) & ~np.delete(P, states, axis=1).any(axis=1)
        connected = connected_components(graph(mdp, inside)[states][:, states], connection="strong")[0] == 1
        if connected and inside.any() and not any(set(states) <= larger for larger in maximal):
            maximal[frozenset(states)] = inside
    found = end_components(mdp.rows, allowed)
    assert {frozenset(np.flatnonzero(found.of == k).tolist()) for k in range(found.size)} == set(maximal)
    assert (found.inside == np.any([np.zeros(mdp.n_pairs, bool), *maximal.values()], axis=0)).all()


def test_a_million_states_peel_off_without_recursion():
    n = 1_000_000
    here = np.arange(n)
    successors = np.c_[np.maximum(here - 1, 0), np.where(here, np.minimum(here + 1, n - 1), 0)]
    P = csr_array((np.full(2 * n, 0.5), successors.ravel(), np.arange(n + 1) * 2), (n, n))
    found = end_components(am.MDP.from_pairs(here, P, np.zeros(n)).rows)
    assert np.flatnonzero(found.of >= 0).tolist() == [0]
