import numpy as np
import pytest
from random_models import assert_brackets

import anchormdp as am

MODELS = {
    "river": am.gallery.river_swim,
    "garnet": lambda: am.gallery.garnet(30, 3, 4),
    "costs": am.gallery.lost_sales,
    "transient": lambda: am.gallery.grid(6, goal="ordinary"),
}


@pytest.mark.parametrize(
    ("goal", "gain", "span"),
    [
        ("restart", 0.025720015, 1.609279),
        ("absorb", 0.0, 1.666667),
        ("uniform", 0.047097356, 2.899744),
        ("ordinary", 0.478758317, 29.476742),
    ],
)
def test_gain_and_span_for_each_reading_of_the_goal(goal, gain, span):
    found = am.solve(am.gallery.grid(goal=goal), method="linear-program", tol=1e-9)
    assert found.value == pytest.approx(gain, abs=1e-9)
    assert found.details["span"] == pytest.approx(span, abs=1e-6)


@pytest.mark.parametrize("discount", [None, 0.95])
@pytest.mark.parametrize("name", MODELS)
def test_primal_and_dual_are_feasible_and_equal(name, discount):
    model = MODELS[name]()
    found = am.solve(model, method="linear-program", discount=discount, tol=1e-8)
    occupancy, gamma, space = found.details["occupancy"], discount or 1, model.space
    assert occupancy.min() >= 0 and occupancy.sum() == pytest.approx(1)
    inflow = gamma * occupancy @ model.P + (1 - gamma) / model.n_states
    assert np.bincount(space.state, occupancy) == pytest.approx(inflow, abs=1e-7)

    dual, gain = (found.bias, found.value) if discount is None else (found.value, 0)
    best = np.minimum if model.minimize else np.maximum
    backed_up = best.reduceat(model.reward + gamma * model.P @ dual, space.state_ptr[:-1])
    assert backed_up == pytest.approx(dual + gain, abs=1e-7)
    assert occupancy @ model.reward == pytest.approx(found.value.mean() * (1 - gamma or 1), abs=1e-6)
    assert abs(found.details["duality_gap"]) < 1e-5

    policy = np.zeros((model.n_states, len(model.actions)))
    policy[space.state, space.action] = found.details["occupancy_policy"]
    assert am.evaluate(model, policy, discount=discount).value == pytest.approx(found.value, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_primal_survives_any_scale_and_a_huge_penalty(dense, scale):
    model, P, R = dense()
    best = am.solve(model)
    R[0, (best.policy[0] + 1) % 3] = -1e25
    found = am.solve(am.MDP.from_arrays(P, scale * R, layout="sas"), method="linear-program")
    assert found.details["occupancy"] @ R.ravel() == pytest.approx(best.value[0], rel=1e-5)


def test_a_gain_that_differs_by_state_is_declined(multichain):
    with pytest.raises(am.NotConverged, match=r"multichain.*'linear-program'.*auto") as caught:
        am.solve(multichain, method="linear-program")
    assert_brackets(caught.value.solution, [2, 1, 2])
