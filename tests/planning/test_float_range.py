"""Rewards at the ends of floating point: the bounds are true, or the run is refused."""

from fractions import Fraction

import numpy as np
import pytest
from random_models import assert_brackets, awkward_model

import anchormdp as am

SIZES = {
    "tiny": [1e-285, 1e-300, 1e-307, 1e-315, 5e-324],
    "mixed": [1.0, 1e-30, 1e-300, 1e-320],
    "huge": [1e290, 1e305, 1e307],
}
CRITERIA = [{}, {"discount": 0.3}, {"discount": 0.99}, {"discount": 1}, {"horizon": 5}]


@pytest.mark.parametrize("tol", [None, 1e-3])
@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(
    ("criterion", "timed"), [*((each, False) for each in CRITERIA), ({}, True), ({"discount_rate": 0.1}, True)]
)
def test_bounds_are_true_or_refused(criterion, timed, sizes, tol):
    total, answered = criterion.get("discount") == 1, 0
    for seed in range(25):
        mdp, exact, best = awkward_model(seed, timed=timed, ending=total)
        rng = np.random.default_rng(seed)
        amounts = np.sign(mdp.reward) * rng.choice(SIZES[sizes], mdp.n_pairs if sizes == "mixed" else 1)
        amounts *= rng.integers(1, 8, mdp.n_pairs)
        mdp = mdp.replace(**{"cost" if mdp.minimize else "reward": amounts})
        exact.reward = [list(map(Fraction, part)) for part in np.split(amounts, mdp.space.state_ptr[1:-1])]
        try:
            found = am.solve(mdp, tol=tol, sojourn="exponential" if timed else None, **criterion)
        except am.NotConverged as short:
            found = short.solution
        except am.ModelError as refusal:
            assert total or "Scale the rewards up" in str(refusal)
            continue
        if "horizon" in criterion:
            truth = exact.induction(5, [0] * mdp.n_states, 1, best)
        else:
            truth = exact.value(found.policy.tolist(), **criterion)
        assert_brackets(found, truth, *([] if total or "horizon" in criterion else [exact.optimum(best, **criterion)]))
        assert not np.isnan(found.value).any()
        answered += 1
    assert answered


@pytest.mark.parametrize("criterion", [{"discount": 0.999}, {"horizon": 1000}])
def test_values_that_overflow_name_the_remedy(criterion):
    with pytest.raises(am.NotConverged, match="Scale the rewards down") as caught:
        am.solve(am.MDP.from_pairs([0, 1], np.eye(2), [1e306, 2e306]), **criterion)
    assert (caught.value.solution.upper == np.inf).all() and (caught.value.solution.lower < np.inf).all()
