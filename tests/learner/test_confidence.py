"""Each confidence statement on its own, against slow and obvious computations."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

from anchormdp.kernels.confidence import tilt
from anchormdp.learning.certificate.betting import BettingSequence, reward_bound
from anchormdp.learning.certificate.confidence_sets import KLConfidenceSet
from anchormdp.learning.certificate.counts import Tally
from anchormdp.learning.certificate.draws import Draws
from anchormdp.linalg.chain import Chain, Edges


def draws_of(table):
    """From counts by pair and successor."""
    pair, successor = np.nonzero(table)
    return Draws(np.searchsorted(pair, np.arange(len(table) + 1)), successor, table[pair, successor])


def tally_of(table):
    pairs, states = table.shape
    return Tally(states, np.zeros(pairs, bool), np.flatnonzero(table), table[table > 0] * 1.0, *np.zeros((2, pairs)))


def largest_mean(centre, radius, values):
    """By a general optimiser, on the primal problem."""

    def row(logits):
        return np.exp(logits) / np.exp(logits).sum()

    inside = {"type": "ineq", "fun": lambda logits: 1 - rel_entr(centre, row(logits)).sum() / radius}
    start, limits = np.log(centre + radius / 4), [(-30, 3)] * len(centre)
    found = minimize(lambda x: -row(x) @ values, start, constraints=inside, bounds=limits, tol=1e-12)
    assert inside["fun"](found.x) > -1e-6
    return -found.fun


@pytest.mark.parametrize("seed", range(40))
def test_the_tilt_is_the_largest_mean_in_the_ball(seed):
    rng = np.random.default_rng(seed)
    k, radius = rng.integers(1, 6), 10 ** rng.uniform(-3, 0.3)
    centre, values, outside = rng.dirichlet(np.ones(k)), rng.normal(size=k), rng.choice([-9.0, 3.0, 20.0])
    bound, rows, escaped = np.empty(1), np.empty(k), np.empty(1)
    tilt(np.array([0, k]), centre, np.array([radius]), values, np.array([outside]), bound, rows, escaped)
    best = largest_mean(np.append(centre, 0), radius, np.append(values, outside))
    width = best - centre @ values
    assert best - 1e-6 <= bound[0] <= best + 0.005 * width + 1e-6
    assert rows.sum() + escaped[0] == pytest.approx(1)
    assert rows @ values + escaped[0] * outside == pytest.approx(best, abs=0.03 * width + 1e-6)


@pytest.mark.parametrize("row", [(0.5, 0.5), (0.9, 0.1), (0.97, 0.03), (0.6, 0.3, 0.1), (0.9, 0.05, 0.05)])
def test_the_ball_ever_misses_less_often_than_its_risk(row):
    """The exact chance of a miss at any time up to `longest`, by carrying probability over all counts."""
    risk, longest, missed = 0.9, 400 if len(row) == 2 else 60, 0.0
    alive = {(0,) * len(row): 1.0}
    for _ in range(longest):
        following = {}
        for (counts, chance), k in product(alive.items(), range(len(row))):
            grown = (*counts[:k], counts[k] + 1, *counts[k + 1 :])
            following[grown] = following.get(grown, 0) + chance * row[k]
        tally = tally_of(np.array(list(following)))
        ball = KLConfidenceSet(tally, risk)
        outside = tally.by_pair(rel_entr(ball.centre, np.array(row)[tally.successor])) > ball.radius
        missed += np.array(list(following.values()))[outside].sum()
        alive = {counts: chance for (counts, chance), out in zip(following.items(), outside, strict=True) if not out}
    assert 0 < missed <= risk


def test_the_ball_covers_a_row_of_which_most_is_never_seen():
    row = np.append(0.7, np.full(3000, 1e-4))
    tally = tally_of(np.random.default_rng(0).multinomial(300, row, size=200))
    unseen_pays = KLConfidenceSet(tally, 0.01).tilt((tally.successor > 0) * 1.0, np.ones(200))
    assert (unseen_pays.bound >= 0.3).all()
    assert np.median(unseen_pays.bound) < 0.99


def test_the_ledger_holds_along_references_that_chase_the_noise():
    """Each reference is the shortfall of the counts so far: the worst that a predictable vector can be."""
    rng, runs, risk = np.random.default_rng(0), 3000, 0.5
    row, pairs = rng.dirichlet(np.ones(12)), np.arange(runs)
    table = rng.multinomial(5, row, size=runs)
    ledger, missed = BettingSequence(np.zeros((1, 12)), np.zeros((1, runs)), *np.zeros((3, runs))), np.zeros(runs, bool)
    for size in (5, 10, 30, 100, 300, 1000, 3000):
        ledger = ledger.along((row - table[0] / table[0].sum()) * size**0.5)
        batch = rng.multinomial(size, row, size=runs)
        ledger, table = ledger.add(tally_of(table), pairs, draws_of(batch), 1.0, None), table + batch
        bound, shares = ledger.bound(risk)
        truth = row @ ledger.references.T @ shares
        missed |= bound < truth
    assert 0 < missed.mean() <= risk
    assert np.median(bound - truth) < 0.02 * np.ptp(ledger.references[-1])


@pytest.mark.parametrize("chance", [0.002, 0.1, 0.5, 0.95])
def test_the_reward_bound_holds_at_all_times(chance):
    rng, risk = np.random.default_rng(1), 0.3
    sizes = np.diff(np.unique(np.geomspace(1, 1e5, 60).astype(int)), prepend=0)
    wins, n = rng.binomial(sizes, chance, size=(500, len(sizes))).cumsum(1), np.tile(sizes.cumsum() * 1.0, (500, 1))
    bound = reward_bound((wins / n).ravel(), (wins - wins**2 / n).ravel(), n.ravel(), 1.0, risk).reshape(n.shape)
    assert (bound < chance).any(1).mean() <= risk
    assert np.median(bound[:, -1]) < chance + 4 * (chance * (1 - chance) / 1e5) ** 0.5


def test_a_pair_that_was_never_drawn_may_earn_anything():
    assert reward_bound(np.zeros(1), np.zeros(1), np.zeros(1), -3.0, 0.5) == -3.0


@pytest.mark.parametrize(("n", "reach"), [(30, 30), (400, 400), (400, 3)])
def test_chains_solve_as_dense_algebra_does(n, reach):
    rng, discount = np.random.default_rng(0), 0.9999
    source = np.repeat(np.arange(n), 4)
    target = (source + rng.integers(-reach, reach + 1, 4 * n)) % n
    chance, reward, start = rng.dirichlet(np.ones(4), n).ravel(), rng.random(n), np.full(n, 1 / n)
    matrix = np.eye(n)
    np.add.at(matrix, (source, target), -discount * chance)
    chain, values = Chain(n, discount, Edges(source, target, chance)), np.linalg.solve(matrix, reward)
    assert np.ptp(chain.values(reward) - values) < 0.02 * np.ptp(values)
    assert abs(chain.occupancy(start) - np.linalg.solve(matrix.T, (1 - discount) * start)).sum() < 0.02
