"""Results on models whose runs end, with amounts, or never do, at an infinite cost."""

import json

import numpy as np
import pytest

import anchormdp as am
from anchormdp.formats import load_policy

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def crossing(terminal=("bank",)):
    def moves(place, way):
        if place == "adrift":
            return [(1, "adrift", 2)]
        return [(1, "bank", 6)] if way == "bridge" else [(0.5, "bank", 1), (0.5, "adrift", 1)]

    terminal = terminal if isinstance(terminal, dict) else list(terminal)
    states = ["shore", "adrift", "bank"]
    return am.MDP.from_function(moves, actions=["swim", "bridge"], states=states, terminal=terminal, minimize=True)


def test_an_infinite_value_is_shown_beside_the_finite_ones():
    best = am.solve(crossing(), discount=1)
    assert best.gap <= best.tol < 1e-4
    headline = repr(best).splitlines()[0]
    assert " to 6.0000" in headline and headline.endswith("; inf in 1 state") and "nan" not in repr(best)
    assert best.to_frame()["value"][1] == best.to_grid().value[1] == np.inf
    assert json.loads(json.dumps(best.to_dict(), allow_nan=False))["infinite"] == [[1, "inf"]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".json", ".npz"])
def test_a_policy_with_an_infinite_value_is_saved_and_read_back(tmp_path, suffix):
    mdp, path = crossing(), tmp_path / f"policy{suffix}"
    am.save(am.solve(mdp, discount=1), path)
    assert am.evaluate(mdp, load_policy(path, mdp.space), discount=1).value.tolist() == pytest.approx([6, np.inf, 0])


def test_an_action_that_risks_a_dead_end_loses_infinitely_much():
    mdp = crossing()
    best = am.solve(mdp, discount=1)
    table = am.action_losses(mdp, best)
    assert table["loss"].to_list() == [np.inf, 0, 0, 0, 0]
    assert table["value"].to_list() == pytest.approx([np.inf, 6, np.inf, np.inf, 0])
    assert am.optimal_actions(mdp, best)["shore"] == ["bridge"]
    assert am.action_losses(mdp, am.evaluate(mdp, {"shore": "swim"}, discount=1))["loss"].to_list()[:2] == [0, -np.inf]


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [("bridge", "swim", "infinitely better"), ("swim", "bridge", "infinitely worse"), ("swim", "swim", "So is this")],
)
def test_a_report_words_infinite_values(tmp_path, ours, theirs, verdict):
    mdp = crossing()
    found = am.solve(mdp, discount=1) if ours == "bridge" else am.evaluate(mdp, {"shore": ours}, discount=1)
    am.report(found, tmp_path / "page.html", model=mdp, baseline={"shore": theirs})
    text = (tmp_path / "page.html").read_text("utf-8").split("</style>")[1]
    assert verdict in text
    assert not any(word in text for word in ("nan", "e+308", "not known yet", "another model", "share of time"))


def test_a_plot_leaves_infinite_values_blank():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    panel = am.plot(am.solve(crossing(), discount=1), "value").axes[0]
    assert "infinite" in panel.get_title("left") and np.isnan(panel.lines[0].get_ydata()).tolist() == [0, 1, 0]
    pyplot.close("all")


@pytest.mark.parametrize("criterion", [{"discount": 1}, {"discount": 0.5}, {"discount": 0.5, "horizon": 3}])
def test_terminal_amounts_count_in_the_values_of_actions(tmp_path, criterion):
    mdp, discount = crossing({"bank": -10, "adrift": 40}), criterion["discount"]
    best = am.solve(mdp, **criterion)
    for step in range(criterion.get("horizon", 1)):
        table = am.action_losses(mdp, best, step=step)
        assert table["value"].to_list() == pytest.approx([1 + 15 * discount, 6 - 10 * discount, 40, -10], abs=1e-4)
        assert table["loss"].to_list() == pytest.approx([25 * discount - 5, 0, 0, 0], abs=1e-4)
    other = crossing({"bank": -20, "adrift": 40})
    assert am.action_losses(other, best)["value"][1] == pytest.approx(6 - 20 * discount, abs=1e-4)
    assert am.action_losses(crossing(["bank", "adrift"]), best)["value"].to_list() == pytest.approx([1, 6, 0, 0])
    am.report(best, tmp_path / "page.html", model=mdp, baseline={"shore": "swim"})
    assert "another model" not in (tmp_path / "page.html").read_text("utf-8")


def test_a_run_is_paid_its_terminal_amount_once():
    mdp = crossing({"bank": -10, "adrift": 40})
    runs = am.simulate(mdp, {"shore": "bridge"}, steps=3)
    assert runs["cost"].to_list() == [-4, 0, 0] and runs["terminal_amount"].to_list() == [-10, 0, 0]
    assert am.simulate(mdp, {"shore": "bridge"}, steps=2, start="adrift")["cost"].to_list() == [40, 0]
    assert am.occupancy(mdp, {"shore": "swim"}).tolist() == pytest.approx([0, 0.5, 0.5])
    assert am.inspect(mdp).terminal.tolist() == [1, 2]
