"""A solution's figures are never combined with those of another model."""

from dataclasses import replace

import numpy as np
import pytest

import anchormdp as am
from anchormdp.analysis.matching import on_model
from anchormdp.reports.findings import saving_over

CRITERIA = [{}, {"discount": 0.9}, {"horizon": 6, "terminal": {"worn": 5}}]


def machine(states=("new", "worn"), actions=("keep", "swap"), swap=4.0, worn=3.0):
    def moves(state, action):
        if action == "swap":
            return [(1, "new", swap)]
        return [(0.75, "new", 1), (0.25, "worn", 1)] if state == "new" else [(1, "worn", worn)]

    return am.MDP.from_function(moves, states=list(states), actions=list(actions), minimize=True)


def page(tmp_path, solution, **options):
    am.report(solution, tmp_path / "page.html", **options)
    return (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_solution_stands_on_its_own_model_in_any_order(criterion):
    best, other = am.solve(machine(), **criterion), machine(("worn", "new"), ("swap", "keep"))
    assert on_model(best, machine()) is best
    moved = on_model(best, other)
    assert not moved.evaluated and moved.value.tolist() == best.value[::-1].tolist()
    assert am.optimal_actions(other, best) == am.optimal_actions(machine(), best)
    ours, theirs = (am.action_losses(mdp, best).sort("state", "action") for mdp in (machine(), other))
    np.testing.assert_allclose(ours["value"], theirs["value"])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("change", [{"swap": 9.0}, {"worn": 0.5}], ids=["policy costs more", "a rival costs less"])
def test_on_another_model_the_policy_is_evaluated(tmp_path, criterion, change):
    best, other = am.solve(machine(), **criterion), machine(**change)
    there = am.evaluate(other, best, **criterion)
    assert am.action_losses(other, best).equals(am.action_losses(other, there))
    text = page(tmp_path, best, model=other)
    assert "found for another model" in text and "Distance from the best" not in text
    with pytest.raises(am.ModelError, match="another model"):
        am.optimal_actions(other, best)


def test_the_page_and_the_plot_give_the_cost_on_the_model_given(tmp_path):
    best, other = am.solve(machine()), machine(swap=9.0)  # four steps of 1 and one of 9
    assert "<b>2.600<small>" in page(tmp_path, best, model=other, baseline=lambda state: "keep")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    np.testing.assert_allclose(am.plot(best, "value", model=other).axes[0].lines[0].get_ydata(), 2.6, rtol=1e-5)
    pyplot.close("all")


def test_a_bias_is_not_kept_where_only_a_transient_state_changed():
    def line(toll):
        return am.MDP.from_pairs([0, 0, 1, 2], np.eye(3)[[1, 2, 2, 2]], [0, 0, -toll, 1])

    best = am.solve(line(5))
    assert am.action_losses(line(7), best)["loss"][0] == pytest.approx(8, abs=1e-4)
    assert am.optimal_actions(line(-7), best)[0] == [0]


def test_costs_are_not_read_as_rewards():
    rewards = machine().replace(reward=-machine().reward, minimize=False)
    with pytest.raises(am.ModelError, match="it counts costs"):
        am.action_losses(rewards, am.solve(machine()))


def test_a_learned_solution_stands_on_the_true_model_and_not_on_another_simulator():
    def coin(heads):
        return am.Simulator(lambda s, a, rng: int(rng.random() < heads), states=2, actions=1, reward=[[0.0], [1.0]])

    learned = am.learn(coin(0.5), tol=0.1)
    assert not on_model(learned, am.MDP.from_pairs([0, 1], np.full((2, 2), 0.5), [0, 1])).evaluated
    assert saving_over([0, 0], learned, coin(0.5)).solution is learned
    elsewhere = saving_over([0, 0], learned, coin(0.9)).solution
    assert elsewhere.evaluated and elsewhere.lower[0] <= 0.9 <= elsewhere.upper[0]


def test_only_the_very_solution_on_the_very_model_is_not_checked_again(monkeypatch):
    mdp, checked = machine(), []
    best = am.solve(mdp)
    monkeypatch.setattr("anchormdp.analysis.verification.verify", lambda *given: checked.append(given))
    assert on_model(best, mdp) is best and on_model(evaluated := am.evaluate(mdp, best), mdp) is evaluated
    assert not checked
    on_model(best, machine())
    on_model(replace(best), mdp)
    assert len(checked) == 2
