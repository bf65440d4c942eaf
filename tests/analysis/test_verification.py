import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from small_models import random_model

import anchormdp as am
from anchormdp.analysis import verification

CRITERIA = {
    "average": ({}, {}),
    "costs": ({}, {"minimize": True}),
    "discounted": ({}, {"discount": 0.99}),
    "total": ({"ending": True}, {"discount": 1}),
    "finite": ({}, {"horizon": 4, "discount": 0.9, "minimize": True}),
    "timed": ({"timed": True}, {}),
    "timed, exponential": ({"timed": True}, {"discount_rate": 0.1, "sojourn": "exponential"}),
    "timed, fixed": ({"timed": True}, {"discount_rate": 0.1, "sojourn": "fixed"}),
}


def cases(name):
    shape, criterion = CRITERIA[name]
    for seed in range(25):
        rng = np.random.default_rng(seed)
        mdp = random_model(rng, **shape)[0]
        yield rng, mdp, criterion, am.solve(mdp, **criterion)


@pytest.mark.parametrize("name", CRITERIA)
def test_true_solutions_are_confirmed_and_shifted_bounds_are_not(name):
    for rng, mdp, _, best in cases(name):
        assert am.verify(mdp, best)
        one = np.eye(mdp.n_states)[rng.integers(mdp.n_states)]
        for shift in (1e-3, -1e-3, 1e-3 * one, -1e-3 * one):
            moved = replace(best, value=best.value + shift, lower=best.lower + shift, upper=best.upper + shift)
            assert "bound does not follow" in repr(am.verify(mdp, moved))


@pytest.mark.parametrize("name", [name for name in CRITERIA if name != "finite"])
def test_a_worse_policy_is_not_confirmed(name):
    worse = 0
    for rng, mdp, criterion, best in cases(name):
        policy = best.policy.copy()
        policy[rng.integers(mdp.n_states)] = rng.integers(len(mdp.actions))
        try:
            earned = am.evaluate(mdp, policy, **criterion)
        except am.ModelError:  # it never ends
            earned = None
        assert earned is None or am.verify(mdp, earned)
        if earned is None or abs(earned.value - best.value).max() > 1e-3:
            worse += 1
            assert not am.verify(mdp, replace(best, policy=policy))
    assert worse >= 3


def test_a_free_loop_that_never_collects_is_not_confirmed():
    mdp = am.MDP.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 1], [0, 0]], layout="ass")
    best = am.solve(mdp, discount=1)
    assert am.verify(mdp, best)
    assert "lower bound" in repr(am.verify(mdp, replace(best, policy=np.array([0, 0]))))
    assert am.verify(mdp, am.evaluate(mdp, np.full((2, 2), 0.5), discount=1))


def test_other_tampering_is_named():
    mdp = am.gallery.river_swim()
    best = am.solve(mdp)
    for change, message in (
        ({"policy": best.policy + 5}, "not there"),
        ({"value": best.value + 1}, "outside its bounds"),
        ({"upper": best.upper + 1}, "wider than tol"),
        ({"bias": best.bias * np.nan}, "does not follow"),
        ({"bias": best.bias + 1e18 * (np.arange(6) == 5)}, "does not follow"),
    ):
        assert message in repr(am.verify(mdp, replace(best, **change)))
    assert "not the model's" in repr(am.verify(am.gallery.river_swim(7), best))


def test_a_saved_early_stop_and_a_random_policy_are_confirmed(tmp_path):
    mdp = am.gallery.river_swim()
    for found in (am.solve(mdp, max_iterations=2), am.evaluate(mdp, np.full((6, 2), 0.5))):
        am.save(found, tmp_path / "saved.npz")
        assert am.verify(mdp, am.load_solution(tmp_path / "saved.npz"))


@pytest.mark.parametrize("name", ["consensus2", "cs_nfail3", "investor", "recycling", "sensors", "zeroconf"])
def test_public_models_are_confirmed(shared, name):
    saved = np.load(shared / "models" / f"{name}.npz")
    state = np.repeat(np.arange(len(saved["gain_max"])), np.diff(saved["state_ptr"]))
    P = sparse.csr_array((saved["data"], saved["indices"], saved["indptr"]), shape=(len(state), state[-1] + 1))
    mdp = am.MDP.from_pairs(state, P, saved["reward"])
    for minimize in (False, True):
        assert am.verify(mdp, am.solve(mdp, minimize=minimize))


def test_it_shares_no_code_with_the_solvers():
    trees = [ast.parse(file.read_text("utf-8")) for file in Path(verification.__file__).parent.glob("*.py")]
    imported = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert not [name for name in imported if ".planning" in name or ".kernels" in name]


def test_actions_are_matched_by_label():
    def model(**rewards):
        return am.MDP.from_pairs([0, 0], [[1], [1]], list(rewards.values()), action=list(rewards))

    best = am.solve(model(run=1, fix=2))
    assert am.verify(model(fix=2, run=1), best)
    assert not am.verify(model(fix=1, run=2), best)
    assert "not there" in repr(am.verify(model(run=1, sell=2), best))


def test_a_long_queue_needs_no_search_and_its_false_gains_are_refused(monkeypatch):
    mdp = am.gallery.service_rate(100_000)  # whose bias is too large for doubles to hold it to within tol
    best = am.solve(mdp)
    for shift in (-2 * best.tol, 2 * best.tol):
        moved = {name: getattr(best, name) + shift for name in ("value", "lower", "upper")}
        assert not am.verify(mdp, replace(best, **moved))
    monkeypatch.delattr(verification.proofs, "correction")
    assert am.verify(mdp, best)
