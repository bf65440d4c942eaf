"""The papers' learners on amounts near the ends of floating point."""

from fractions import Fraction

import numpy as np
import pytest

import anchormdp as am

METHODS = ["savia", "savia+", am.methods.Perturbed(samples=500)]


def learned(rewards, **settings):
    """Learn on two states between which a fair coin chooses."""
    model = am.MDP.from_arrays(np.full((2, 2, 2), 0.5), np.array(rewards), layout="sas")
    try:
        return am.learn(model, **settings)
    except am.NotConverged as short:
        return short.solution


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("discount", [None, 0.875])
@pytest.mark.parametrize(("unit", "penalty"), [(1e-290, 0), (1e-320, 1e-290), (5e-324, 1), (1e99, 0), (1, 1e100)])
def test_the_bounds_hold_exactly(method, discount, unit, penalty):
    found = learned([[0, -penalty], [3 * unit, -penalty]], method=method, discount=discount)
    truth = Fraction(unit) * Fraction(3, 2) * (1 if discount is None else 7)
    assert float(found.lower[0]) <= truth <= float(found.upper[0])
    assert penalty or found.gap < truth


@pytest.mark.parametrize("method", [*METHODS, "auto"])
@pytest.mark.parametrize("unit", [1e-300, 1e200])
def test_amounts_past_the_limits_are_refused(method, unit):
    with pytest.raises(am.ModelError, match="Change the unit"):
        learned([[0, 0], [unit, 0]], method=method)
