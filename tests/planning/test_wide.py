"""Models past 2^31 nonzeros, stood in for by small ones with the limit lowered."""

import numpy as np
import pytest

import anchormdp as am
from anchormdp import gallery
from anchormdp.core import arrays


def multichain(seed):
    rng, state = np.random.default_rng(seed), np.repeat(np.arange(1000), 2)
    P = np.eye(1000)[np.clip(state + rng.integers(-2, 4, (2, 2000)), 0, 999)].mean(axis=0)
    return am.MDP.from_pairs(state, P, rng.normal(size=2000))


def shuffled_grid():
    grid, order = gallery.grid(32), np.random.default_rng(0).permutation(1024)
    return am.MDP.from_pairs(np.argsort(order)[grid.space.state], grid.P[:, order], grid.reward)


def walk():
    grid = gallery.grid(32, goal="absorb")
    return am.MDP.from_pairs(grid.space.state, grid.P, cost=grid.space.state < 1023)


CASES = {
    "multichain": (lambda: multichain(0), {}),
    "transient": (lambda: gallery.grid(33, goal="absorb"), {"method": "policy-iteration"}),
    "shuffled": (shuffled_grid, {"discount": 1 - 1e-8}),
    "total": (walk, {"discount": 1}),
    "horizon": (walk, {"horizon": 5}),
    "timed": (lambda: gallery.tandem(20, continuous=True), {}),
    "anchored": (walk, {"discount": 0.5, "method": "anchored"}),
}


@pytest.mark.parametrize("case", CASES)
def test_wide_pointers_change_no_digit(case, monkeypatch):
    build, settings = CASES[case]
    expected = am.solve(build(), **settings)
    monkeypatch.setattr(arrays, "_WIDE", 1500)
    mdp = build()
    found = am.solve(mdp, **settings)
    assert (mdp.rows.indptr.itemsize, mdp.rows.indices.itemsize) == (8, 4)
    assert (found.value == expected.value).all() and (found.policy == expected.policy).all()


def test_a_wide_model_can_be_explained(monkeypatch):
    expected = am.occupancy(multichain(1), am.solve(multichain(1)))
    monkeypatch.setattr(arrays, "_WIDE", 1500)
    mdp = multichain(1)
    found = am.solve(mdp)
    assert am.verify(mdp, found) and am.inspect(mdp).kind == "multichain"
    assert am.occupancy(mdp, found) == pytest.approx(expected)
