"""Models along which policy iteration creeps, slippery grids, and long horizons."""

import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from random_models import assert_brackets, awkward_model
from scipy.sparse import identity
from scipy.sparse.linalg import spsolve

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.problem import build_problem
from anchormdp.planning.search import tuning
from anchormdp.planning.search.censored_improvement import CensoredImprovement

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import fuzz


@pytest.mark.parametrize("family", fuzz.FAMILIES)
def test_the_families_of_the_fuzz_converge(family, monkeypatch):
    monkeypatch.setattr(fuzz, "size", lambda rng, least, most: int(least * (most / least) ** (0.55 * rng.random())))
    for seed in range(6):
        mdp, criterion = fuzz.FAMILIES[family](np.random.default_rng(seed))
        assert am.solve(mdp, **criterion).iterations < 200


def stopping_problem(prize):
    n = len(prize)
    successors = np.full((n + 1, 2, 2), n)
    successors[:n, 0] = (np.arange(n)[:, None] + [1, -1]) % (n + 1)
    return fuzz.build(np.random.default_rng(0), successors, [0.5, 0.5], np.c_[np.zeros(n + 1), np.r_[prize, 0]])


def test_stopping_a_fair_walk_earns_the_concave_envelope():
    n = 20_000
    place = np.arange(1, n + 1) / (n + 1)
    prize = place**3 * (1 - place)
    found, tangent = am.solve(stopping_problem(prize), discount=1), (prize / place).argmax()
    envelope = np.r_[place[:tangent] * prize[tangent] / place[tangent], prize[tangent:]]
    assert found.value[:n] == pytest.approx(envelope, rel=1e-6, abs=1e-15) and found.iterations < 30


def test_a_run_that_creeps_is_not_called_stalled(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_CENSORING", 0)
    monkeypatch.setattr(tuning, "REFINING_WORK", 0)
    monkeypatch.setattr(tuning, "SETTLING_PATIENCE", 3)
    place = np.linspace(0, 1, 1500)
    assert am.solve(stopping_problem(place**6 * (1 - place)), discount=1).iterations > 30


@pytest.mark.parametrize("seed", range(10))
def test_improvement_by_elimination_returns_a_better_policy_and_its_values(seed):
    mdp = am.gallery.garnet(40, 3, 2, seed=seed)
    bellman, first = Bellman(build_problem(mdp, Criterion(discount=0.99))), mdp.space.state_ptr[:-1]

    def value(pairs):
        return spsolve((identity(40) - 0.99 * mdp.P[pairs]).tocsc(), bellman.reward[pairs])

    search, vector = CensoredImprovement(bellman, lambda: None), value(first)
    search.earn(1e6)
    pairs = search.improve(vector, first, bellman.leak, 1e-12)
    assert vector == pytest.approx(value(pairs), rel=1e-10) and (vector > value(first) - 1e-9).all()
    assert (pairs != first).any()


@pytest.mark.parametrize("seed", range(12))
def test_a_long_horizon_on_a_small_model(seed):
    mdp, exact, best = awkward_model(seed)
    terminal, discount = np.random.default_rng(seed).normal(size=mdp.n_states), [1, 0.5][seed % 2]
    options = {"horizon": 110, "terminal": terminal, "discount": discount}
    with pytest.raises(am.NotConverged) as caught:  # so both passes run
        am.solve(mdp, tol=1e-40, **options)
    found, fixed = caught.value.solution, [0] * mdp.n_states
    earned = exact.induction(110, terminal, discount, policy=found.policy)
    assert_brackets(found, exact.induction(110, terminal, discount, best), earned)
    assert_brackets(am.evaluate(mdp, fixed, **options), exact.induction(110, terminal, discount, policy=[fixed] * 110))


def test_a_million_steps_are_counted_and_can_be_cut_short():
    mdp = am.MDP.from_pairs([0, 1], [[0, 1], [1, 0]], [0.1, 0.3])
    found = am.solve(mdp, horizon=10**6)
    assert_brackets(found, [(Fraction(0.1) + Fraction(0.3)) * 500_000] * 2)
    assert found.iterations == 10**6 and am.solve(mdp, horizon=10**6, max_iterations=300_001).iterations == 300_001


@pytest.mark.parametrize("seed", range(8))
def test_a_slow_start_does_not_send_a_sparse_random_graph_to_elimination(seed):
    """Its factors fill in, and cost five times what the remaining sweeps do."""
    found = am.solve(am.gallery.garnet(30_000, 2 + seed % 4, 2, seed + 20), discount=0.99 if seed % 2 else None)
    assert found.converged and "modified policy iteration" in found.method
