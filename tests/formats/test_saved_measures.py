"""Files that hold several measures."""

import json

import numpy as np
import polars as pl
import pytest

import anchormdp as am
from anchormdp.formats import load_policy

MOVES = {"state": ["a", "a", "b"], "action": ["stay", "go", "go"], "next_state": ["a", "b", "a"], "p": [1, 1, 1]}
DRN = """@type: MDP
@reward_models
profit cost
@nr_states
1
@model
state 0
    action cheap [1, 2]
        0 : 1
    action dear [5, 7]
        0 : 1
"""


def amounts(mdp):
    parts = ("reward", "reward_rate", "terminal_value")
    return {
        name: [np.round(0 if (x := getattr(paid, part)) is None or not x.any() else x, 12).tolist() for part in parts]
        for name, paid in mdp.measures.items()
    }


def models():
    P = [[0.5, 0.5], [0, 1], [1, 0]]
    yield am.MDP.from_pairs([0, 0, 1], P, cost={"waste": [1.125, 2, 3], "late_cost": [0, 4, 1]})
    yield am.MDP.from_pairs([0, 0, 1], P, {"a": [1, 2, 3]}, terminal={1: {"a": 2, "end bonus": 5}})
    yield am.MDP.from_pairs([0, 0, 1], P, {"a": [1, 2, 3]}, duration=[1, 2, 3], reward_rate={"b": [4, 5, 6]})
    yield am.MDP.from_rates(
        lambda n, _: [(2, 1 - n, {"moves": 1})], actions=1, start=[0], cost_rate={"jobs": lambda n: n}
    )


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".xlsx", ".parquet"])
def test_measures_come_back(tmp_path, suffix):
    for mdp in models():
        am.save(mdp, tmp_path / f"m{suffix}")
        back = am.load(tmp_path / f"m{suffix}")
        assert amounts(back) == amounts(mdp) and (back.minimize, back.objective) == (mdp.minimize, None)
        name = list(mdp.measures)[1]
        assert am.load(tmp_path / f"m{suffix}", reward=name).objective == {name: 1}


@pytest.mark.parametrize("suffix", [".drn", ".umb"])
def test_measures_become_reward_structures(tmp_path, suffix):
    mdp = next(models())
    with pytest.warns(UserWarning, match="'waste'.*minimize=True"):
        am.save(mdp, tmp_path / f"m{suffix}")
    assert amounts(am.load(tmp_path / f"m{suffix}", minimize=True)) == amounts(mdp)


def test_each_structure_is_optimised_in_its_own_direction(tmp_path):
    (tmp_path / "m.drn").write_text(DRN)
    mdp = am.load(tmp_path / "m.drn")
    for suffix in (".npz", ".csv"):
        am.save(mdp, tmp_path / f"m{suffix}")
    for model in (mdp, am.load(tmp_path / "m.npz"), am.load(tmp_path / "m.csv"), am.load(tmp_path / "m.drn", reward=1)):
        actions = [am.solve(model, objective=aim).policy[0] for aim in ("profit", "cost", {"cost": -1, "profit": 1})]
        assert actions == [1, 0, 0]
    more = mdp.replace(cost={"delay": [3, 1]})
    assert [am.solve(more, objective=name).value[0] for name in more.measures] == pytest.approx([5, 2, 1])
    assert am.solve(am.load(tmp_path / "m.drn", minimize=True), objective="profit").action(0) == "cheap"


def test_an_unusable_structure_does_not_stop_the_chosen_one(tmp_path):
    (tmp_path / "m.drn").write_text(DRN.replace("7]", "x]"))
    with pytest.warns(UserWarning, match="'cost' is left out"):
        assert am.load(tmp_path / "m.drn", reward="profit").reward.tolist() == [1, 5]


def test_a_table_keeps_all_its_columns_of_amounts():
    table = pl.DataFrame(MOVES | {"cost": [3, 1, 1], "delay (hours)": [0.125, 5, 5], "id": [7, 8, 20]})
    mdp = am.load(table)
    assert amounts(mdp) == {"cost": [[3, 1, 1], 0, 0], "delay": [[0.125, 5, 5], 0, 0]}
    assert am.solve(mdp, objective="delay").action("a") == "stay"
    best = am.solve(am.load(table, reward="cost"))
    assert best.action("a") == "go" and best.measures["delay"].value[0] == pytest.approx(5)
    assert list(am.load(table.drop("cost").with_columns(waste=2)).measures) == ["delay", "waste"]
    assert list(am.load(table.rename({"id": "reward"})).measures) == ["reward", "cost", "delay"]
    ended = am.load(table, terminal={"b": {"success": 1}})
    assert am.solve(ended, objective="success", discount=1).measures["delay"].value[0] == pytest.approx(5)


def test_a_solution_keeps_its_measures(tmp_path):
    mdp = next(models())
    best = am.solve(mdp, objective={"waste": 2, "late_cost": 1}, discount=0.9)
    am.save(best, tmp_path / "s.npz")
    back = am.load_solution(tmp_path / "s.npz")
    assert back.to_dict() == best.to_dict() and back.summary() == best.summary()
    assert json.loads(np.load(tmp_path / "s.npz")["header"].tobytes())["version"] == 2
    assert np.array_equal(np.load(tmp_path / "s.npz")["value"], best.value)
    am.save(best, tmp_path / "s.csv")
    assert am.Policy.of(mdp, load_policy(tmp_path / "s.csv", mdp.space)).numbers.tolist() == best.policy.tolist()
