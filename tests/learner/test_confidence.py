"""Each confidence statement on its own, against slow and obvious computations."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from evidence_aids import along, draws_of, evidence_on
from scipy.optimize import minimize
from scipy.special import rel_entr

from anchormdp.kernels.confidence import tilt
from anchormdp.learning.certificate.betting import mean_bound
from anchormdp.learning.certificate.confidence_sets import kl_balls
from anchormdp.learning.certificate.counts import Moments
from anchormdp.learning.methods.auto.differences import Baseline
from anchormdp.linalg.chain import Chain, Edges


def with_draws(evidence, rng, rows, size):
    return evidence.add(np.arange(len(rows)), draws_of(rng.multinomial(size, rows)))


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
        table = np.array(list(following), float)
        law, successor = np.nonzero(table)
        centre, radius = kl_balls(table[law, successor], law, np.full(len(table), risk))
        outside = np.bincount(law, rel_entr(centre, np.array(row)[successor])) > radius
        missed += np.array(list(following.values()))[outside].sum()
        alive = {counts: chance for (counts, chance), out in zip(following.items(), outside, strict=True) if not out}
    assert 0 < missed <= risk


def test_the_ball_covers_a_row_of_which_most_is_never_seen():
    table = np.random.default_rng(0).multinomial(300, np.append(0.7, np.full(3000, 1e-4)), size=200)
    law, successor = np.nonzero(table)
    centre, radius = kl_balls(table[law, successor] * 1.0, law, np.full(200, 0.01))
    bound, ptr = np.empty(200), np.searchsorted(law, np.arange(201))
    tilt(ptr, centre, radius, (successor > 0) * 1.0, np.ones(200), bound, np.empty(len(law)), np.empty(200))
    assert (bound >= 0.3).all()
    assert np.median(bound) < 0.99


def test_the_bets_hold_along_references_that_chase_the_noise():
    """Each reference is the shortfall of the counts so far: the worst that a predictable vector can be."""
    rng, runs, risk = np.random.default_rng(0), 3000, 0.5
    rows, pairs = np.tile(rng.dirichlet(np.ones(12)), (runs, 1)), np.arange(runs)
    evidence, missed = with_draws(evidence_on(rows, pairs // 250), rng, rows, 5), np.zeros(runs, bool)
    for size in (5, 10, 30, 100, 300, 1000, 3000):
        first = np.array([evidence.counts.mean(unit)[0] for unit in np.eye(12)])
        evidence = with_draws(along(evidence, (rows[0] - first) * size**0.5), rng, rows, size)
        side = evidence.sides[0]
        bound = side.bets.bound(pairs, np.full(runs, risk))
        truth = side.references[:, :-1] @ rows[0] @ side.bets.sums.shares(pairs)[1]
        missed |= bound < truth
    assert 0 < missed.mean() <= risk
    assert np.median(bound - truth) < 0.02 * np.ptp(side.references[-1])


def test_bounds_over_one_distribution_of_pairs_hold_and_beat_those_by_pair():
    """The pooled bet, and the bound that charges a price in place of a union over the pairs."""
    rng, n, risk, price, runs = np.random.default_rng(2), 20, 0.6, 0.005, 100
    rows, pairs, reference = rng.dirichlet(np.ones(n), n), np.arange(n), rng.random(n)
    occupancy, truth, slack = np.linalg.matrix_power(rows, 64)[0], rows @ reference, []
    for _ in range(runs):
        evidence = along(with_draws(evidence_on(rows, pairs), rng, rows, 50), reference)
        side = evidence.sides[0].pooling(np.ones(n), 1.1 * occupancy, share=1.0)
        evidence = evidence.with_side(0, replace(side, pool=replace(side.pool, weight=np.full(n, 0.5))))
        side = with_draws(evidence, rng, rows, 500).sides[0]
        share, mean, allowance = side.pool.bound(pairs, risk)
        pooled = allowance - occupancy @ (share * truth - mean)
        priced = price - occupancy @ (truth - side.bets.occupancy_bound(pairs, risk, price))
        slack.append((pooled, priced, occupancy @ (side.bets.bound(pairs, np.full(n, risk / n)) - truth)))
    pooled, priced, by_pair = np.transpose(slack)
    assert 0 < (pooled < 0).mean() <= risk and (priced < 0).mean() <= risk
    assert 3 * pooled.mean() < priced.mean() < by_pair.mean()


@pytest.mark.parametrize("seed", range(8))
def test_the_advantages_are_bounded(seed):
    rng, n = np.random.default_rng(seed), 6
    rows, reward, state = rng.dirichlet(np.ones(n), 3 * n), rng.random(3 * n), np.arange(3 * n) // 3
    own = 3 * np.arange(n) + rng.integers(3, size=n)
    bias = np.linalg.solve(np.eye(n) - rows[own] + 1 / n, reward[own])
    truth = reward + rows @ bias - bias[state] - bias.mean()
    evidence = with_draws(evidence_on(rows, state, reward, delta=0.01), rng, rows, 20_000)
    bound = Baseline.of(evidence, 0, np.bincount(own, minlength=3 * n) * 1.0).advantages.bound
    assert (truth <= bound).all() and (bound < truth + 0.15).all()


@pytest.mark.parametrize("chance", [0.002, 0.1, 0.5, 0.95])
def test_the_reward_bound_holds_at_all_times(chance):
    rng, risk = np.random.default_rng(1), 0.3
    sizes = np.diff(np.unique(np.geomspace(1, 1e5, 60).astype(int)), prepend=0)
    wins, n = rng.binomial(sizes, chance, size=(500, len(sizes))).cumsum(1), np.tile(sizes.cumsum() * 1.0, (500, 1))
    moments = Moments((wins / n).ravel(), (wins - wins**2 / n).ravel())
    bound = mean_bound(moments, n.ravel(), 1.0, 1.0, np.full(n.size, risk)).reshape(n.shape)
    assert (bound < chance).any(1).mean() <= risk
    assert np.median(bound[:, -1]) < chance + 4 * (chance * (1 - chance) / 1e5) ** 0.5


def test_a_pair_that_was_never_drawn_may_earn_anything():
    assert mean_bound(Moments(np.zeros(1), np.zeros(1)), np.zeros(1), 1.0, -3.0, np.full(1, 0.5)) == -3.0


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
