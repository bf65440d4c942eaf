import csv
import json
import pickle
from collections import namedtuple
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from python_calamine import load_workbook
from sample_models import MACHINE, by_label

import anchormdp as am
from anchormdp.formats import check_output, load_policy

TABLES = [".csv", ".tsv", ".xlsx", ".parquet"]
FIXTURES = Path(__file__).parent / "fixtures"
Stock = namedtuple("Stock", "level fresh")


def ring(states, actions=("stay", "go"), **more):
    n = len(states)
    P, R = np.stack([np.eye(n), np.roll(np.eye(n), 1, axis=1)]), np.arange(2.0 * n).reshape(n, 2) / 7
    return am.MDP.from_arrays(P, R, layout="ass", states=states, actions=actions, **more)


def queue():
    def events(n, speed):
        return [(0.7, str(min(int(n) + 1, 3)), 2.0 * (n == "3")), (float(speed), str(max(int(n) - 1, 0)), 0.0)]

    return am.MDP.from_rates(events, actions=["1", "2"], start=["0"], cost_rate=lambda n, a: int(n) + int(a))


def again(item, path, load=am.load):
    am.save(item, path)
    return load(path)


@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
def test_a_model_comes_back(machine, tmp_path, suffix):
    loaded = again(replace(machine, initial=np.array([1])), tmp_path / f"m{suffix}")
    assert by_label(loaded) == MACHINE and loaded.minimize and loaded.initial.tolist() == [1]
    assert loaded.states == machine.states


@pytest.mark.parametrize("suffix", [*TABLES, ".npz", ".drn", ".umb"])
def test_every_digit_comes_back(tmp_path, suffix):
    mdp = am.gallery.garnet(30, 3, 4)
    loaded = again(mdp, tmp_path / f"m{suffix}")
    assert np.array_equal(loaded.P.toarray(), mdp.P.toarray()) and np.array_equal(loaded.reward, mdp.reward)
    assert np.array_equal(loaded.space.action, mdp.space.action) and not loaded.minimize


@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
def test_time_comes_back(tmp_path, suffix):
    for mdp in (queue(), ring(["a", "b", "c"], duration=np.full((3, 2), 2.5), reward_rate=np.ones((3, 2)))):
        loaded = again(mdp, tmp_path / f"m{suffix}")
        assert (loaded.continuous, loaded.minimize) == (mdp.continuous, mdp.minimize)
        for name in ("reward", "duration", "reward_rate"):
            assert getattr(loaded, name) == pytest.approx(getattr(mdp, name), rel=1e-14)
        assert loaded.P.toarray() == pytest.approx(mdp.P.toarray(), rel=1e-14)


@pytest.mark.parametrize("suffix", TABLES)
def test_awkward_labels_come_back(tmp_path, suffix):
    labels = ("=1+1", "'=1+1", "''@x", "'plain", "-3", "-3+A1", "+x", "007", 'a,"b";\tc', "two\nlines", "#", "_x0041_")
    mdp = ring(labels, ("=A1", "NA"))
    assert by_label(again(mdp, tmp_path / f"m{suffix}")) == by_label(mdp)


@pytest.mark.parametrize("labels", [(1, "1"), ("a", "b "), ("a", "")])
def test_labels_that_a_table_would_change_are_refused(tmp_path, labels):
    with pytest.raises(am.ModelError, match=r"cannot hold the label.*npz"):
        am.save(ring(labels), tmp_path / "m.csv")
    assert not list(tmp_path.iterdir())


def test_a_table_says_that_tuples_become_text(tmp_path):
    with pytest.warns(UserWarning, match="as text"):
        assert again(ring(((0, 1), (1, 1))), tmp_path / "m.csv").states == ("(0, 1)", "(1, 1)")


def test_npz_keeps_labels_of_every_plain_type(tmp_path):
    labels = (Stock(1, True), (2, ("a", 2.5)), "1", 1, 2.5, float("inf"), None, 10**30, frozenset({1}), "\0é\ud800")
    loaded = again(ring(labels, ((0, 1), "go")), tmp_path / "m.npz")
    assert repr(loaded.states) == repr(labels) and loaded.actions == ((0, 1), "go")
    assert pickle.loads(pickle.dumps(loaded.states))[0].fresh is True


def test_npz_keeps_tuple_states_as_an_array(tmp_path):
    mdp = am.MDP.from_function(lambda s, a: [(1.0, s, 1.0)], actions=[0], shape={"x": 3, "y": 4}, vectorized=True)
    loaded = again(mdp, tmp_path / "m.npz")
    assert type(loaded.states) is type(mdp.states) and loaded.states[7].y == 3


def test_other_objects_are_saved_as_text_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="complex"):
        assert again(ring((1j, 2j)), tmp_path / "m.npz").states == ("1j", "2j")


@pytest.mark.parametrize("settings", [{}, {"discount": 0.9}, {"horizon": 3}, {"max_iterations": 1}])
def test_a_solution_comes_back_whole(machine, tmp_path, settings):
    solution = am.solve(machine, **settings)
    extras = {"columns": {"c": np.arange(3)}, "details": {"a": np.eye(2), "b": ("x", -np.inf), "n": 10**30}}
    solution = replace(solution, **extras, memory={"a": np.array(3), "c/d": np.array(["text"])})
    loaded = again(solution, tmp_path / "s.npz", am.load_solution)
    for field in fields(solution)[1:]:
        np.testing.assert_equal(getattr(loaded, field.name), getattr(solution, field.name), field.name)
    assert loaded.action("worn") == solution.action("worn")


def test_learning_goes_on_from_a_saved_solution(tmp_path):
    mdp = am.gallery.garnet(4, 2, 2)
    rough = am.learn(mdp, tol=0.2, seed=1)
    loaded = again(rough, tmp_path / "s.npz", am.load_solution)
    direct, resumed = (am.learn(mdp, tol=0.02, resume=start) for start in (rough, loaded))
    assert resumed.samples == direct.samples > rough.samples and np.array_equal(resumed.lower, direct.lower)


def test_files_of_version_1_stay_readable():
    mdp, solution = am.load(FIXTURES / "model_v1.npz"), am.load_solution(FIXTURES / "solution_v1.npz")
    assert mdp.states == solution.states == ((0, True), (1, False)) and mdp.states[1].level == 1
    assert mdp.P.toarray().tolist() == [[0, 1], [1, 0], [0, 1]] and mdp.duration.tolist() == [2, 0.5, 4]
    assert mdp.minimize and mdp.continuous and mdp.reward_rate.tolist() == [6, 26, 30] and mdp.initial.tolist() == [0]
    assert solution.converged and solution.criterion.minimize and solution.action((1, False)) == "fix"
    assert solution.lower[0] <= 10 <= solution.upper[0] and solution.history[-1].gap <= solution.tol


def test_the_wrong_kind_of_archive_is_named(machine, tmp_path):
    with pytest.raises(am.ModelError, match=r"holds a solution.*load_solution"):
        again(am.solve(machine), tmp_path / "s.npz")
    np.savez(tmp_path / "new.npz", header=np.frombuffer(b'{"format": "anchormdp", "version": 99}', np.uint8))
    with pytest.raises(am.ModelError, match=r"version 99.*Upgrade"):
        am.load(tmp_path / "new.npz")
    np.savez(tmp_path / "other.npz", P=np.eye(2))
    with pytest.raises(am.ModelError, match="from_arrays"):
        am.load(tmp_path / "other.npz")


@pytest.mark.parametrize("suffix", [*TABLES, ".json"])
def test_a_policy_table_keeps_every_digit_and_runs_no_formula(tmp_path, suffix):
    solution = am.solve(ring(("=1+1", "007", "-3")), discount=0.9)
    solution = replace(solution, lower=np.array([0.1 + 0.2, -np.inf, 1 / 3]))
    am.save(solution, path := tmp_path / f"p{suffix}")
    if suffix == ".json":
        assert json.loads(path.read_text())["lower"] == [0.1 + 0.2, None, 1 / 3]
        return
    if suffix == ".xlsx":
        header, *rows = load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    elif suffix == ".parquet":
        header, rows = pl.read_parquet(path).columns, pl.read_parquet(path).rows()
    else:
        header, *rows = csv.reader(path.read_text().splitlines(), delimiter="," if suffix == ".csv" else "\t")
    assert [row[0] for row in rows] == ["'=1+1" if "sv" in suffix else "=1+1", "007", "-3"]
    assert [float(row[header.index("lower")]) for row in rows] == solution.lower.tolist()


@pytest.mark.parametrize("suffix", [*TABLES, ".json", ".npz"])
@pytest.mark.parametrize("labels", [("=1+1", "007", "7"), (Stock(0, True), Stock(1, False), (2, "x")), (5, 2.5, -1)])
def test_a_saved_policy_loads(tmp_path, suffix, labels):
    mdp = ring(labels, (0, (1, 2)))
    solution = am.solve(mdp, discount=0.9)
    policy = again(solution, tmp_path / f"p{suffix}", lambda path: load_policy(path, mdp.space))
    assert policy == {state: {solution.action(state): 1.0} for state in labels}


def test_a_typed_policy_is_matched_to_labels(write):
    mdp = ring((Stock(0, 1), Stock(1, 1), 2), (0, 1))
    path = write("Rule\nState;Action;Probability\n(0,1);0;25%\n0, 1;1.0;3/4\n[1, 1];1;1\n2;0;1", "p.csv")
    assert load_policy(path, mdp.space) == {(0, 1): {0: 0.25, 1: 0.75}, (1, 1): {1: 1}, 2: {0: 1}}
    for rows, message in (("2,0\n2,1", "line 3, state 2 comes again"), ("2,0\n9,1", "line 3.*no state '9'")):
        with pytest.raises(am.ModelError, match=message):
            load_policy(write("state,action\n" + rows, "p.csv"), mdp.space)


def test_an_output_path_is_checked_early(tmp_path):
    check_output(tmp_path / "policy.XLSX")
    check_output(tmp_path / "model.drn", "model")
    for name, message in (("policy.drn", "solution is saved as"), ("p.cvs", "mean '.csv'"), ("no/p.csv", "no folder")):
        with pytest.raises(am.ModelError, match=message):
            check_output(tmp_path / name)


@pytest.mark.parametrize("suffix", [*TABLES, ".json", ".npz"])
def test_a_saved_random_policy_stays_random(tmp_path, suffix):
    mdp, policy = ring(((0, 1), (1, 1))), {(0, 1): {"stay": 0.25, "go": 0.75}, (1, 1): {"go": 1.0}}
    assert again(am.evaluate(mdp, policy), tmp_path / f"p{suffix}", lambda path: load_policy(path, mdp.space)) == policy
