"""Exported rules run in a Python that has no packages, and take the rule's action in every state."""

import ast
import enum
import math
import subprocess
import sys
from dataclasses import dataclass
from math import floor

import numpy as np
import pytest
from dense_rules import grid_model

import anchormdp as am

MARGIN = {"low": 1, "high": 2}
WEIGHTS = np.array([1, 1, 1])


def checked(rule, tmp_path):
    """The exported source, once it has given the right actions without site-packages."""
    source = rule.to_python()
    states = [tuple(state) if isinstance(state, tuple) else state for state in rule.states]
    (tmp_path / "exported.py").write_text(f"{source}\nprint(ascii([rule(s) for s in {states!a}]))", "ascii")
    done = subprocess.run([sys.executable, "-I", "-S", "exported.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ast.literal_eval(done.stdout) == [rule(state) for state in rule.states]
    return source


def simplified(mdp, **settings):
    return am.simplify(mdp, am.solve(mdp, discount=0.9), effort=0.05, **settings)


def on_hand(state):
    return state.life_1 + state.life_2 + state.life_3


@pytest.mark.parametrize(
    "mdp",
    [
        am.gallery.tandem(5),
        grid_model(0, label=lambda i, j: f"{i - 1} of {j / 2}"),
        grid_model(1, label=lambda i, j: (("a", "b", "c")[i], (j, j > 0))),
    ],
    ids=["named", "text", "nested"],
)
def test_a_tree_needs_no_table(mdp, tmp_path):
    rule = simplified(mdp)
    assert rule.parameters["depth"] and "EXCEPTIONS" not in checked(rule, tmp_path)


def test_states_that_lack_the_action_are_listed(tmp_path):
    mdp = am.gallery.lost_sales(capacity=6, shortage=30.0)
    rule = simplified(mdp, depth=0)
    assert rule.text == "take 6" and "    2: 4,\n" in checked(rule, tmp_path)
    assert "'end': '(end)'" in checked(simplified(grid_model(0, ends=True)), tmp_path)


def test_features_keep_their_source(tmp_path):
    mdp = am.gallery.perishable(3, 4, 2.0)
    for features in ([on_hand], {"total": sum}, {"a": lambda s: s[0] > 9, "b": lambda s: math.fsum(s) / 2}):
        rule = simplified(mdp, features=features)
        source = checked(rule, tmp_path)
        assert rule.parameters["depth"] and "(0, 0, 0)" not in source


def test_a_tuned_rule_keeps_its_source_with_what_it_names(tmp_path):
    mdp, spare = am.gallery.perishable(3, 4, 2.0), 0.5

    def rule(state: np.ndarray, level, *, most=MARGIN["high"] + 2):
        return min(max(floor(level + spare) - on_hand(state) + MARGIN["low"], 0), most)

    source = checked(am.tune(mdp, rule, level=np.arange(3, 8)), tmp_path)
    assert "def on_hand(state):" in source and "spare = 0.5" in source and "(0, 0, 0)" not in source


def test_a_rule_that_needs_a_package_becomes_a_table(tmp_path):
    mdp = am.gallery.perishable(3, 2, 1.0)
    for rule in (lambda s, level: np.clip(level - sum(s), 0, 2), lambda s, level: max(level - WEIGHTS.dot(s), 0)):
        assert "(0, 0, 0): 2" in checked(am.tune(mdp, rule, level=range(2, 5)), tmp_path)


def test_labels_stay_data(tmp_path):
    labels = ['"); print(1); ("', "a\nimport os", "'''", "\\", "żółć\x1b[2J", "{state}"]
    mdp = am.MDP.from_function(
        lambda state, action: [(1 / 6, to, float(labels.index(state) % 3 == labels.index(action))) for to in labels],
        actions=labels[:3],
        states=labels,
    )
    for features in (None, {"x = 1\nimport os #": str}, {"state": str, "class": len}):
        rule = simplified(mdp, features=features)
        assert rule.loss < 1e-4 and "\x1b" not in repr(rule)
        tree = ast.parse(checked(rule, tmp_path))
        assert not any(isinstance(node, ast.Import) for node in ast.walk(tree))


def test_states_of_the_users_own_class_are_exported_but_not_such_actions():
    @dataclass(frozen=True)
    class Cell:
        row: int
        column: int

    rule, names = simplified(grid_model(0, label=Cell)), {}
    exec(rule.to_python(), names)
    assert [names["rule"](state) for state in rule.states] == [rule(state) for state in rule.states]

    Way = enum.Enum("Way", "LEFT RIGHT")
    mdp = am.MDP.from_function(lambda state, way: [(1, 0, way.value)], actions=list(Way), start=[0])
    with pytest.raises(am.ModelError, match="without its class"):
        simplified(mdp).to_python()
