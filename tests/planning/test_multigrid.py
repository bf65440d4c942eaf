"""The multigrid preconditioner, against SuperLU and against incomplete factors alone."""

import numpy as np
import pytest
from scipy.sparse import csr_array, identity
from scipy.sparse.linalg import spsolve

import anchormdp as am
from anchormdp import gallery
from anchormdp.kernels.operator import take_rows
from anchormdp.kernels.rows import to_csr
from anchormdp.linalg import multigrid
from anchormdp.linalg.chain_solver import ChainSolver, GainBlocks
from anchormdp.linalg.multigrid import Multigrid
from anchormdp.linalg.preconditioners import IncompleteLU
from anchormdp.model.structure import strong_components
from anchormdp.planning.search import tuning
from anchormdp.planning.search.ordering import along, mesh_length


def wandering(mdp, seed=0):
    """The chain of a policy that draws each state's action at random."""
    counts = np.diff(mdp.space.state_ptr)
    return take_rows(mdp.rows, mdp.space.state_ptr[:-1] + np.random.default_rng(seed).integers(counts))


def prepared(preconditioner, chain, leak, blocks=None):
    solver = ChainSolver(1 - leak, blocks, preconditioner=preconditioner)
    solver.factor(chain, along(None, strong_components(chain)), leak, "large")
    return solver


def use_multigrid_on_any_mesh(monkeypatch):
    monkeypatch.setattr(tuning, "WIDE_MESH", 0)
    monkeypatch.setattr(tuning, "LONG_MESH", 0)


def test_the_length_of_a_grid_is_its_side():
    assert mesh_length(gallery.grid(70).rows) == 70


def test_an_aggregate_moves_as_the_weighted_mean_of_its_members():
    chain = wandering(gallery.tandem(30))
    n = len(chain.indptr) - 1
    weight = np.random.default_rng(1).lognormal(size=n)
    coarse, aggregate, share = multigrid._aggregated(chain, weight)
    member = csr_array((np.ones(n), (np.arange(n), aggregate.astype(int)))).toarray()
    expected = (member.T * weight) @ to_csr(chain).toarray() @ member / (weight @ member)[:, None]
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(to_csr(coarse).toarray(), expected, atol=1e-14)
    np.testing.assert_allclose(share @ member, 1)
    assert n / 40 < len(expected) < n / 8


@pytest.mark.parametrize("transposed", [False, True])
def test_solves_match_superlu(transposed):
    chain, leak = wandering(gallery.grid(110)), 1e-5
    right = np.random.default_rng(2).random(110**2)
    matrix, solver = identity(len(right)) - (1 - leak) * to_csr(chain), prepared(Multigrid(), chain, leak)
    found, solved = solver.converge(chain, leak, right, lambda _: 1e-5, setups=0, transposed=transposed)
    assert solved and not solver.exact
    np.testing.assert_allclose(found, spsolve((matrix.T if transposed else matrix).tocsc(), right), atol=1e-5 / leak)


def test_the_transposed_cycle_is_the_transpose():
    chain, (left, right) = wandering(gallery.grid(110)), np.random.default_rng(3).random((2, 110**2))
    solver = prepared(Multigrid(), chain, 1e-3)
    assert left @ solver.precondition(right) == pytest.approx(solver.precondition(left, True) @ right, rel=1e-10)


def test_one_run_removes_smooth_errors_that_the_factors_alone_leave():
    chain, right = wandering(gallery.grid(200, slip=0.3)), np.sin(np.arange(200**2) / 5000)

    def residual(preconditioner):
        solver = prepared(preconditioner, chain, 1e-9, GainBlocks(np.array([0, len(right)])))
        bias, gain = solver.solve(chain, 1e-9, right, 1e-4)
        return abs(bias - (1 - 1e-9) * (to_csr(chain) @ bias) + gain - right).max()

    assert residual(Multigrid()) < 1e-4 and residual(IncompleteLU()) > 1e-2


def test_a_random_graph_gets_the_factors_alone():
    chain, right = wandering(gallery.garnet(3000)), np.ones(3000)
    preconditioner = prepared(Multigrid(), chain, 1e-3).preconditioner
    assert preconditioner.solve(right, False).tolist() == preconditioner.smoother.solve(right, False).tolist()


def test_it_gives_way_to_exact_factors_when_asked_for_ever_more():
    chain, preconditioner = wandering(gallery.tandem(70)), Multigrid()
    assert not prepared(preconditioner, chain, 1e-3).exact
    preconditioner.strengthen(1e300)
    assert prepared(preconditioner, chain, 1e-3).exact


@pytest.mark.parametrize("discount", [None, 0.9999])
@pytest.mark.parametrize("mdp", [gallery.grid(110), gallery.grid(110, goal="absorb"), gallery.tandem(100)])
def test_policy_iteration_finds_the_same_optimum_with_it(mdp, discount, monkeypatch):
    plain = am.solve(mdp, discount=discount, method="policy-iteration")
    use_multigrid_on_any_mesh(monkeypatch)
    found = am.solve(mdp, discount=discount, method="policy-iteration")
    assert found.converged and (found.lower <= plain.upper).all() and (plain.lower <= found.upper).all()
    assert found.iterations <= plain.iterations + 10


def test_solves_that_are_too_rough_are_tightened(monkeypatch):
    use_multigrid_on_any_mesh(monkeypatch)
    monkeypatch.setattr(tuning, "FORCING", 100.0)
    assert am.solve(gallery.grid(200), max_iterations=40).converged
    monkeypatch.setattr(tuning, "LEAST_FORCING", 100.0)
    assert not am.solve(gallery.grid(200), max_iterations=40).converged
