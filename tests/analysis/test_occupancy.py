import numpy as np
import pytest
from scipy import sparse
from small_models import random_model

import anchormdp as am


def chain(P, **options):
    n = P.shape[0]
    return am.MDP.from_pairs(np.arange(n), P, np.zeros(n), **options)


def shares(P, **options):
    return am.occupancy(chain(P), np.zeros(P.shape[0], int), **options)


def limit(P):
    """The Cesàro limit, by squaring the lazy chain."""
    power = (np.eye(len(P)) + P) / 2
    for _ in range(70):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


@pytest.mark.parametrize("seed", range(60))
def test_random_multichain_and_periodic_models_under_random_policies(seed):
    rng = np.random.default_rng(seed)
    mdp, P, _ = random_model(rng)
    policy = np.eye(P.shape[1])[rng.integers(P.shape[1], size=len(P))]
    policy[0] = rng.dirichlet(np.ones(P.shape[1]))
    start = rng.dirichlet(np.ones(len(P)))
    expected = start @ limit(np.einsum("sa,sat->st", policy, P))
    np.testing.assert_allclose(am.occupancy(mdp, policy, start=start), expected, atol=1e-12)


def test_the_evaluation_of_a_random_policy_stands_for_that_policy():
    mdp, policy = am.gallery.river_swim(), np.tile([0.3, 0.7], (6, 1))
    np.testing.assert_allclose(am.occupancy(mdp, am.evaluate(mdp, policy)), am.occupancy(mdp, policy))


def test_time_is_counted_and_not_steps_within_each_class():
    P = np.array([[0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    found = am.occupancy(chain(P, duration=[5, 1, 3, 100]), [0, 0, 0, 0])
    np.testing.assert_allclose(found, [0, 0.125, 0.375, 0.5])


def test_tiny_probabilities_keep_their_digits():
    P = np.array([[0.5, 0.5, 0], [0.5, 0.5 - 1e-13, 1e-13], [3e-13, 0, 1 - 3e-13]])
    np.testing.assert_allclose(shares(P), [3 / 7, 3 / 7, 1 / 7], rtol=1e-11)


@pytest.mark.parametrize("up", [0.3, 0.5, 0.7])
def test_a_long_queue_is_geometric_whichever_way_it_drifts(up):
    n = 50_000
    stay = np.r_[1 - up, np.zeros(n - 2), up]
    P = sparse.diags_array([np.full(n - 1, 1 - up), stay, np.full(n - 1, up)], offsets=[-1, 0, 1])
    logs = np.arange(n) * np.log(up / (1 - up))
    expected = np.exp(logs - logs.max())
    np.testing.assert_allclose(shares(P), expected / expected.sum(), rtol=1e-8, atol=1e-100)


def lattice(side, rng):
    line = sparse.diags_array([np.ones(side - 1)] * 2, offsets=[-1, 1])
    edges = sparse.triu(sparse.kronsum(line, line)).tocsr()
    edges.data = rng.uniform(0.2, 1, edges.nnz)
    return edges + edges.T


def expander(n, rng):
    edges = sparse.coo_array((rng.random(3 * n), (np.arange(3 * n) % n, rng.integers(n, size=3 * n))), shape=(n, n))
    return (edges + edges.T).tocsr()


def walk_on(weights):
    degree = weights.sum(axis=1)
    return sparse.diags_array(1 / degree) @ weights, degree / degree.sum()


@pytest.mark.parametrize(("graph", "size"), [(lattice, 120), (expander, 20_000)])
def test_a_walk_on_a_large_graph_stays_in_proportion_to_degree(graph, size):
    P, expected = walk_on(graph(size, np.random.default_rng(0)))
    np.testing.assert_allclose(shares(P), expected, rtol=1e-7)


def test_a_weak_link_between_two_fast_regions_is_not_missed():
    n = 20_000
    star = sparse.coo_array((np.ones(n), (np.zeros(n, int), np.arange(n)))).tocsr()
    star.resize((n, n))
    region = star + star.T + sparse.eye_array(n)
    weights = sparse.block_diag([region, 3 * region], format="lil")
    weights[0, n] = weights[n, 0] = 1e-14
    P, expected = walk_on(weights.tocsr())
    np.testing.assert_allclose(shares(P), expected, rtol=1e-7)


def test_large_classes_share_the_time_by_the_chance_of_reaching_them():
    rng, n = np.random.default_rng(1), 5000
    (transient, _), (first, in_first), (second, in_second) = (walk_on(expander(n, rng)) for _ in range(3))
    one = sparse.eye_array(n)
    P = sparse.block_array([[0.96 * transient, 0.01 * one, 0.03 * one], [None, first, None], [None, None, second]])
    np.testing.assert_allclose(shares(P), np.r_[np.zeros(n), in_first / 4, 3 * in_second / 4], rtol=1e-7)


def test_the_start_is_a_label_or_weights():
    mdp = chain(np.eye(2), states=["a", "b"])
    assert am.occupancy(mdp, [0, 0]).tolist() == [1, 0]
    assert am.occupancy(mdp, [0, 0], start="b").tolist() == [0, 1]
    assert am.occupancy(mdp, [0, 0], start={"a": 1, "b": 3}).tolist() == [0.25, 0.75]
    for wrong, message in (("c", "no state 'c'"), ([1, -1], "probabilities"), ([1], "shape")):
        with pytest.raises(am.ModelError, match=message):
            am.occupancy(mdp, [0, 0], start=wrong)


@pytest.mark.parametrize(("shape", "barrier"), [((101, 101), 150), ((101, 101), 20), ((19, 19, 19), 60)])
def test_two_wells_get_their_shares_however_rare_the_crossings(shape, barrier):
    """A Metropolis walk, whose stationary law is in proportion to exp(-energy)."""
    place, n = np.indices(shape).reshape(len(shape), -1), np.prod(shape)
    where, here = place / (shape[0] - 1), np.arange(n)
    energy = barrier * np.minimum(abs(where - 1 / 3).sum(0), abs(where - 0.83).sum(0) + 0.01)
    steps = np.r_[np.eye(len(shape), dtype=int), -np.eye(len(shape), dtype=int)]
    there = np.concatenate([np.ravel_multi_index(place + step[:, None], shape, mode="clip") for step in steps])
    source = np.tile(here, len(steps))
    accepted = np.minimum(np.exp(energy[source] - energy[there]), 1)
    P = sparse.csr_array((np.r_[accepted, 1 - accepted] / len(steps), (np.r_[source, source], np.r_[there, source])))
    shares = am.occupancy(am.MDP.from_pairs(here, P, np.zeros(n)), np.zeros(n, int))
    assert abs(shares - np.exp(-energy) / np.exp(-energy).sum()).sum() < 1e-7
