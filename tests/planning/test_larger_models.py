"""Models large enough for the iterative and reordering paths, against references that share no code with them."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array, identity
from scipy.sparse.linalg import spsolve

import anchormdp as am
from anchormdp import gallery

PUBLIC = """recycling resource_gathering cs_nfail3 sensors consensus2 phil_nofair3 investor consensus4
resource_gathering30 phil_nofair5 eajs3 consensus4_k16 zeroconf""".split()  # noqa: SIM905


def public(shared, name, gain="gain_max"):
    with np.load(shared / "models" / f"{name}.npz") as file:
        counts = np.diff(file["state_ptr"])
        P = csr_array((file["data"], file["indices"], file["indptr"]), (counts.sum(), len(counts)))
        return am.MDP.from_pairs(np.repeat(np.arange(len(counts)), counts), P, file["reward"]), file[gain]


@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.parametrize("minimize", [False, True])
def test_public_models(shared, name, minimize, device):
    mdp, gain = public(shared, name, "gain_min" if minimize else "gain_max")
    found = am.solve(mdp, tol=1e-6, minimize=minimize, device=device)
    earned = am.evaluate(mdp, found.policy, tol=1e-8, device=device)
    assert found.gap <= 1e-6
    for reference in (gain, earned.value):
        assert (found.lower - 1e-8 <= reference).all() and (reference <= found.upper + 1e-8).all()


def shuffled(mdp, seed=0):
    order = np.random.default_rng(seed).permutation(mdp.n_states)
    return am.MDP.from_pairs(
        np.argsort(order)[mdp.space.state], mdp.P[:, order], -mdp.reward if mdp.minimize else mdp.reward
    )


FAMILIES = {
    "grid": lambda: gallery.grid(70),
    "tandem": lambda: gallery.tandem(70),
    "queue": lambda: gallery.service_rate(3000),
    "stock": lambda: gallery.lost_sales(400, 12, max_order=60),
    "forest": lambda: gallery.forest(5000),
    "river": lambda: gallery.river_swim(5000),
    "garnet": lambda: gallery.garnet(1500, 8, 10),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("discount", [0.9, 0.999, 0.99999])
def test_discounted_against_superlu(family, discount, device):
    mdp = shuffled(FAMILIES[family]())
    found = am.solve(mdp, discount=discount, device=device)
    pairs = np.flatnonzero(mdp.space.action == found.policy[mdp.space.state])
    earned = spsolve((identity(mdp.n_states) - discount * mdp.P[pairs]).tocsc(), mdp.reward[pairs])
    rounding = 1e-9 * abs(earned).max()
    assert (found.lower - rounding <= earned).all() and (earned <= found.upper + rounding).all()
    backup = np.maximum.reduceat(mdp.reward + discount * (mdp.P @ found.upper), mdp.space.state_ptr[:-1])
    assert (backup <= found.upper + rounding).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_average_solves_the_optimality_equation(family, device):
    mdp = shuffled(FAMILIES[family]())
    found = am.solve(mdp, tol=1e-6, device=device)
    backup = np.maximum.reduceat(mdp.reward + mdp.P @ found.bias, mdp.space.state_ptr[:-1])
    assert abs(backup - found.bias - found.value).max() <= 1e-6


def test_a_trap_at_the_far_end_of_a_long_queue_is_left_in_few_steps():
    queue = gallery.service_rate(300_000, 0.4, np.linspace(0.3, 0.55, 4), holding=1 / 300_000, effort=4, loss=0)
    assert am.solve(queue, max_iterations=25).converged


@pytest.mark.parametrize("seed", range(4))
def test_an_improvement_goes_round_a_shuffled_ring_in_few_steps(seed):
    n = 100_000
    pair = np.repeat(np.arange(3 * n), 2)
    P = csr_array((np.full(6 * n, 0.5), (pair, (pair // 3 + pair % 3 + np.tile([1, 2], 3 * n)) % n)))
    ring = am.MDP.from_pairs(np.arange(3 * n) // 3, P, np.random.default_rng(seed).random(3 * n))
    assert am.solve(shuffled(ring, seed + 1), max_iterations=25).converged


def test_periodic_loops_on_the_way_settle_in_any_order(shared):
    mdp, gain = public(shared, "resource_gathering30")
    found = am.solve(shuffled(mdp), max_iterations=8)
    assert found.converged and found.value == pytest.approx(gain, abs=1e-6)


def lake(size, holes):
    """A slippery grid with absorbing holes, whose goal pays 1 for ever."""
    grid = gallery.grid(size, goal="absorb")
    P, n = grid.P.tolil(), grid.n_states
    for state in np.random.default_rng(0).choice(n - 1, holes, replace=False):
        P[4 * state : 4 * state + 4] = np.eye(1, n, state)
    return grid.space.state, P.tocsr()


def test_reaching_a_goal_against_highs():
    state, P = lake(25, 60)
    n = P.shape[1]
    own = csr_array((np.ones(len(state)), (np.arange(len(state)), state)))
    chance = linprog(np.ones(n), A_ub=P - own, b_ub=np.zeros(len(state)), bounds=[(0, 1)] * (n - 1) + [(1, 1)]).x
    for reward, discount in ((state == n - 1, None), (P[:, [n - 1]].toarray().ravel() * (state != n - 1), 1)):
        found = am.solve(am.MDP.from_pairs(state, P, reward), discount=discount)
        assert found.value[:-1] == pytest.approx(chance[:-1], abs=1e-5)


@pytest.mark.parametrize("holes", [5, 300])
def test_a_lake_where_a_walker_can_linger_almost_for_ever(holes):
    state, P = lake(80, holes)
    mdp = am.MDP.from_pairs(state, P, state == P.shape[1] - 1)
    found = am.solve(mdp)
    assert am.evaluate(mdp, found).value == pytest.approx(found.value, abs=2e-6)
