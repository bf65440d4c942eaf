"""The steps of docs/guarantee-shared-laws.md, each against an oracle of its own."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, special, stats
from shared_traps import random_trap

from anchormdp.core.criterion import Criterion
from anchormdp.learning.certificate.shared.evidence import SharedDeclarations, SharedEvidence
from anchormdp.learning.certificate.shared.expansion import Affine, residual_operator
from anchormdp.learning.certificate.shared.laws import LawSets


def bands(size, risk, fixed_size):
    """The band on the first of two outcomes, for each count of it: as many laws, each with the given risk."""
    hits = np.arange(size + 1.0)
    sets = LawSets.of(np.column_stack([hits, size - hits]), risk * len(hits), fixed_size=fixed_size)
    return sets.low[:, 0], sets.high[:, 0]


@pytest.mark.parametrize("size", [1, 7, 300])
def test_a_band_of_fixed_size_misses_within_its_risk(size):
    low, high = bands(size, 0.2, fixed_size=True)
    misses = [
        stats.binom.pmf(np.arange(size + 1), size, chance)[(chance < low) | (chance > high)].sum()
        for chance in [0, 1e-4, *np.linspace(0.002, 0.998, 499), 1]
    ]
    assert 0.08 < max(misses) <= 0.9 * 0.2


def test_a_band_of_any_size_ever_misses_within_its_risk_and_one_of_fixed_size_does_not():
    def ever_misses(fixed_size):
        chances = np.array([[0.01], [0.2], [0.5]])
        alive = np.ones((3, 1))
        for size in range(1, 211):
            alive = np.pad(alive, [(0, 0), (0, 1)]) * (1 - chances) + np.pad(alive, [(0, 0), (1, 0)]) * chances
            low, high = bands(size, 0.2, fixed_size)
            alive *= (low <= chances) & (chances <= high)
        return (1 - alive.sum(axis=1)).max()

    assert 0 < ever_misses(False) <= 0.9 * 0.2 < ever_misses(True)


def test_the_band_holds_at_sizes_near_the_limit_of_counting():
    counts = np.array([[1e12, 3e12, 0, 1]])
    sets = LawSets.of(counts, 0.05, fixed_size=False)
    assert sets.low[0, 0] < 0.25 - 1e-6 and sets.high[0, 0] > 0.25 + 1e-6 and sets.high[0, 0] - sets.low[0, 0] < 1e-5


def band_optimum(sets, law, values):
    sums = np.tri(len(values))
    limits = np.vstack([sums, -sums]), np.concatenate([sets.high[law], -sets.low[law]])
    return optimize.linprog(-values, *limits)


@pytest.mark.parametrize("seed", range(20))
def test_the_largest_mean_over_the_band_is_that_of_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(rng.choice([0, 3, 50, 5000]), rng.dirichlet(np.full(rng.integers(1, 12), 0.4)), 2)
    sets = LawSets.of(1.0 * counts, 0.1, fixed_size=True)
    band = LawSets(centre=sets.centre, radius=np.full(2, np.inf), low=sets.low, high=sets.high)
    values = rng.integers(-3, 4, counts.shape) * 1.5
    bound, attained = band.maximize(np.arange(2), values)
    best = [-band_optimum(sets, law, values[law]).fun for law in range(2)]
    assert bound == pytest.approx(best, abs=1e-7)
    assert (attained * values).sum(axis=1) == pytest.approx(best, abs=1e-7)


def test_the_ball_is_the_sharper_for_rough_values_and_the_band_for_monotone_ones():
    sets = LawSets.of(np.full((1, 40), 500.0), 0.05, fixed_size=True)
    values = np.array([np.arange(40) % 2, np.arange(40) / 40])
    bound, by_band = sets.maximize(np.zeros(2, int), values)[0], [-band_optimum(sets, 0, v).fun for v in values]
    assert bound[0] < by_band[0] - 0.1 and bound[1] == pytest.approx(by_band[1])


def law_on_the_edge(sets, law, rng):
    """A law in both the band and the ball, as far from the centre as they allow towards a corner of the band."""
    centre = sets.centre[law]
    corner = np.maximum(band_optimum(sets, law, rng.normal(size=len(centre))).x, 0)
    for share in 0.9 ** np.arange(200):
        found = centre + 0.999 * share * (corner - centre)
        if special.rel_entr(centre, found).sum() <= sets.radius[law]:
            return found / found.sum()


@pytest.mark.parametrize("seed", range(12))
def test_residuals_are_bounded_at_laws_on_the_edge_of_the_sets_for_any_affine_functions(seed):
    rng = np.random.default_rng(seed)
    trap, size = random_trap(rng, contexts=1 + seed % 2, n_states=4), rng.choice([60, 3000])
    table = trap.system().table
    declared = SharedDeclarations(
        space=table.space,
        successor=table.successor.astype(np.int64),
        amount=table.reward / 100,
        reward_range=(-0.1, 0.1),
        law=table.context.astype(np.int64),
        n_laws=len(trap.law),
        fixed_size=True,
    )
    counts = np.array([rng.multinomial(size, law) for law in trap.law], float)
    evidence = SharedEvidence(declared=declared, criterion=Criterion(0.9), delta=0.3, counts=counts)
    then = Affine(rng.normal(size=4) / 100, rng.normal(size=(4, counts.size)))
    # Slopes that cancel the first order on each state's first pair leave the second order to decide its bound.
    first = table.space.state_ptr[:-1]
    ahead = np.einsum("sk,skw->sw", evidence.laws.centre[declared.law[first]], then.slope[declared.successor[first]])
    now = Affine(np.zeros(4), 0.9 * ahead)
    above, below = (
        residual_operator(evidence, evidence.bellman(sign), now, then, None, lambda: None).reward for sign in (1, -1)
    )
    exact = np.vectorize(Fraction, otypes=[object])
    for _ in range(15):
        laws = exact(np.array([law_on_the_edge(evidence.laws, law, rng) for law in range(len(counts))]))
        laws /= laws.sum(axis=1, keepdims=True)
        change = (laws - exact(evidence.laws.centre)).ravel()
        own, later = (exact(values.level) + exact(values.slope) @ change for values in (now, then))
        worth = exact(declared.amount) + Fraction(0.9) * later[declared.successor]
        residual = (laws[declared.law] * worth).sum(axis=1) - own[table.space.state]
        assert (-below <= residual).all() and (residual <= above).all()
