import io

import matplotlib.pyplot as pyplot
import numpy as np
import pytest

import anchormdp as am

pyplot.switch_backend("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def panel(*arguments, **options):
    figure = am.plot(*arguments, **options)
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes[0]


def test_a_line_of_states_shows_the_policy_the_bias_and_the_occupancy():
    mdp = am.gallery.lost_sales(10)
    best = am.solve(mdp)
    np.testing.assert_array_equal(panel(best).lines[0].get_ydata(), best.policy)
    np.testing.assert_array_equal(panel(best, "bias").lines[0].get_ydata(), best.bias)
    heights = [bar.get_height() for bar in panel(best, "occupancy", model=mdp).patches]
    np.testing.assert_array_equal(heights, am.occupancy(mdp, best))


def test_a_plane_is_cut_where_asked_and_the_occupancy_is_summed():
    mdp = am.gallery.perishable(lifetime=3, max_order=2)
    best = am.solve(mdp, discount=0.9)
    first, second, third = best.to_grid().axes
    cut = panel(best, "value", axes=[third, first], at={second: 1})
    np.testing.assert_array_equal(cut.images[0].get_array(), best.to_grid().value[:, 1, :])
    assert (cut.get_xlabel(), cut.get_ylabel()) == (third, first) and f"{second} = 1" in cut.get_title("left")
    assert panel(best, "occupancy", model=mdp).images[0].get_array().sum() == pytest.approx(1)


def test_a_finite_horizon_is_drawn_over_steps_and_states():
    best = am.solve(am.gallery.lost_sales(10), horizon=6)
    np.testing.assert_array_equal(panel(best).images[0].get_array(), best.policy.T)


def test_the_bounds_are_drawn_from_the_history():
    best = am.solve(am.gallery.river_swim(), method="value-iteration")
    lower, upper = (line.get_ydata().tolist() for line in panel(best, "bounds").lines)
    assert list(zip(lower, upper, strict=True)) == [(record.lower, record.upper) for record in best.history]


@pytest.mark.parametrize("states", [["$\\bad$", "$x^$"], [("$\\bad$", 0), ("$x^$", 1)]])
def test_dollar_signs_are_not_read_as_mathematics(states):
    mdp = am.MDP.from_pairs([0, 1], np.eye(2)[::-1], [0, 1], states=states, action=["$\\a$", "_$\\b$"])
    assert [label.get_text() for label in panel(am.solve(mdp)).get_xticklabels()] == ["$\\bad$", "$x^$"]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("polcy", {}, "Did you mean 'policy'"),
        ("bias", {}, "kind='value'"),
        ("occupancy", {}, "model="),
        ("policy", {"axes": ["third"]}, "first, second"),
        ("policy", {"at": {"first": 9}}, "first = 9"),
    ],
)
def test_what_cannot_be_drawn_is_refused(kind, options, message):
    with pytest.raises(am.ModelError, match=message):
        am.plot(am.solve(am.gallery.tandem(2), discount=0.9), kind, **options)
