"""The solver for a policy's equations and their transpose, against dense algebra and SuperLU."""

import numpy as np
import pytest
from scipy.sparse import csr_array, identity
from scipy.sparse.linalg import spsolve

import anchormdp as am
from anchormdp import gallery
from anchormdp.kernels import threads
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import to_csr
from anchormdp.linalg import preconditioners
from anchormdp.linalg.chain import Chain, Edges
from anchormdp.linalg.chain_solver import ChainSolver, GainBlocks, hub_last
from anchormdp.model.structure import strong_components


def by_number(rows):
    components = strong_components(rows)
    return components._replace(order=np.argsort(components.of, kind="stable").astype(components.order.dtype))


def first_actions(mdp):
    return take_rows(mdp.rows, mdp.space.state_ptr[:-1]), mdp.P[mdp.space.state_ptr[:-1]]


def test_rows_become_a_read_only_matrix_over_the_same_memory():
    P = np.array([[0.5, 0.5, 0], [0, 1, 0], [0.25, 0.75, 0], [1, 0, 0]])
    rows = am.MDP.from_pairs([0, 0, 1, 2], P, np.zeros(4)).rows
    matrix = to_csr(rows)
    assert matrix.toarray().tolist() == P.tolist()
    assert np.shares_memory(matrix.data, rows.data) and not matrix.data.flags.writeable


@pytest.mark.parametrize(
    ("model", "exact"),
    [
        (gallery.service_rate(500), True),
        (gallery.forest(500), True),
        (gallery.tandem(60), False),
        (gallery.garnet(2000), False),
    ],
)
@pytest.mark.parametrize("with_gain", [False, True])
def test_elimination_matches_superlu(model, exact, with_gain):
    n, leak = model.n_states, 1e-3
    pairs, right = model.space.state_ptr[:-1], np.random.default_rng(4).normal(size=n)
    chain, solver = (
        take_rows(model.rows, pairs),
        ChainSolver(1 - leak, GainBlocks(np.array([0, n])) if with_gain else None, lambda: None),
    )
    solver.factor(chain, strong_components(chain), leak)
    solution, gain = solver.solve(chain, leak, right, 1e-9)
    expected = spsolve((identity(n) - (1 - leak) * model.P[pairs]).tocsc(), right)
    assert solver.exact == exact
    np.testing.assert_allclose(solution + gain / leak, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_a_band_is_eliminated_exactly(seed):
    """With odd seeds, walls that can be crossed one way cut the chain into strong components."""
    rng, n, leak = np.random.default_rng(seed), 1500, 1e-4
    here = np.repeat(np.arange(n), 20)
    there = np.clip(here + rng.integers(-30, 50, len(here)), here // 400 * 400 if seed % 2 else 0, n - 1)
    mdp = am.MDP.from_pairs(
        np.arange(n), csr_array((rng.random(len(here)), (here, there))), np.zeros(n), normalize=True
    )
    solver, right = ChainSolver(1 - leak), rng.normal(size=n)
    solver.factor(mdp.rows, by_number(mdp.rows), leak, "large")
    matrix = (identity(n) - (1 - leak) * mdp.P).tocsc()
    assert solver.exact
    np.testing.assert_allclose(solver.precondition(right), spsolve(matrix, right), rtol=1e-8, atol=1e-8)


def test_factors_keep_near_their_limit(monkeypatch):
    mdp = gallery.garnet(20_000)
    chain, solver = take_rows(mdp.rows, mdp.space.state_ptr[:-1]), ChainSolver(0.9, None, lambda: None)
    monkeypatch.setattr(preconditioners, "MOST_FILL", 200_000)
    solver.preconditioner.drop = 1e-4
    solver.factor(chain, strong_components(chain), 0.1)
    assert solver.preconditioner.factors.ptr[-1] < 500_000


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("model", [gallery.forest(300), gallery.tandem(40), gallery.garnet(1500)])
def test_products_and_solves_match_superlu_either_way_round(model, transposed):
    (chain, P), leak = first_actions(model), 1e-4
    matrix, right = identity(model.n_states) - (1 - leak) * P, np.random.default_rng(0).random(model.n_states)
    matrix, solver = (matrix.T if transposed else matrix).tocsc(), ChainSolver(1 - leak)
    np.testing.assert_allclose(solver.apply(chain, leak, right, transposed), matrix @ right, atol=1e-12)
    found, solved = solver.converge(chain, leak, right, lambda _: 1e-7, setups=4, transposed=transposed)
    assert solved and abs(found - spsolve(matrix, right)).max() < 1e-7 / leak


def test_a_solve_that_stalls_says_so():
    chain, _ = first_actions(gallery.service_rate(5000))
    right = np.arange(len(chain.indptr) - 1.0)
    assert not ChainSolver(1.0).converge(chain, 1e-9, right, lambda _: 1e-9, setups=0)[1]


class Jacobi:
    exact, setup_work, solve_work, uses = False, 1, 1, 0

    def setup(self, chain, components, discount, leak, fill):
        self.diagonal = leak + discount * (1 - to_csr(chain).diagonal())

    def solve(self, right, transposed):
        self.uses += 1
        return right / self.diagonal

    def strengthen(self, factor):
        pass


def test_another_preconditioner_can_be_put_in():
    (chain, P), right, jacobi = first_actions(gallery.garnet(500)), np.sin(np.arange(500)), Jacobi()
    solver = ChainSolver(1.0, GainBlocks(np.array([0, 500])), preconditioner=jacobi)
    solver.factor(chain, strong_components(chain), 0.0)
    bias, gain = solver.solve(chain, 0.0, right, 1e-9)
    assert jacobi.uses > 5 and abs(bias - P @ bias + gain - right).max() < 1e-8


def random_edges(n, shape, rng):
    source = np.repeat(np.arange(n), 4)
    target = rng.integers(n, size=4 * n)
    if shape == "ring":
        target = (source + np.tile([-2, -1, 1, 1], n)) % n
    if shape == "two classes":
        target = source // (n // 2) * (n // 2) + target // 2
    if shape == "absorbing":
        target[::40] = target[-4:] = n - 1
    chance = rng.dirichlet(np.full(4, 3), n).ravel() * (source % 7 > 0 if shape == "empty rows" else 1)
    order = rng.permutation(4 * n)
    return Edges(source[order], target[order], chance[order])


@pytest.mark.parametrize("leak", [0.1, 1e-4, 1e-9])
@pytest.mark.parametrize("shape", ["mixing", "ring", "two classes", "absorbing", "empty rows"])
@pytest.mark.parametrize("n", [6, 98, 400])
def test_chains_from_unsorted_entries_match_dense_algebra(n, shape, leak):
    rng, matrix = np.random.default_rng(n), np.eye(n)
    edges, reward, start = random_edges(n, shape, rng), rng.random(n), np.eye(n)[1]
    np.add.at(matrix, edges[:2], -(1 - leak) * edges.chance)
    chain, values, visits = Chain(n, 1 - leak, edges), np.linalg.solve(matrix, reward), np.linalg.solve(matrix.T, start)
    offset = 1e-3 / leak if shape == "two classes" else 0  # each class's gain is known only as well as the residual
    assert np.ptp(chain.values(reward) - values) < 0.02 * np.ptp(values) + offset
    assert abs(chain.occupancy(start) - visits / visits.sum()).sum() < 0.01


def test_a_large_chain_has_the_same_digits_on_any_number_of_threads(monkeypatch):
    rng, n, found = np.random.default_rng(0), 150_000, []
    edges, reward = random_edges(n, "mixing", rng), rng.random(n)
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        chain = Chain(n, 0.999, edges)
        found.append(np.r_[chain.values(reward), chain.occupancy(reward / reward.sum())])
    assert np.array_equal(*found)


def test_the_longest_row_is_eliminated_last():
    P = np.roll(np.eye(30), 1, axis=1)
    P[:, 7], P[7] = 1, 1
    order = hub_last(am.MDP.from_pairs(range(30), P / P.sum(1, keepdims=True), np.zeros(30)).rows).order.tolist()
    assert order[-1] == 7 and sorted(order) == list(range(30))
