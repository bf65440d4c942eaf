"""Builders merge the terms of a row as they come, which changes no model and no refusal."""

import tracemalloc

import numpy as np
import pytest

import anchormdp as am
from anchormdp.model import blocks, plain

N, TERMS = 300, 300


def spread(weights, listed=False):
    def moves(state, action):
        for k, weight in enumerate(weights):
            yield weight, (state + k % 3 + action) % N, {"far": k * 1.0, "flat": 0.1} if k % 2 else {"flat": 0.1}

    return (lambda state, action: list(moves(state, action))) if listed else moves


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module, name in ((plain, "TERMS"), (blocks, "TERMS"), (blocks, "_CHUNK")):
        monkeypatch.setattr(module, name, 2000)


@pytest.mark.parametrize(("vectorized", "listed"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("where", [{"states": N}, {"start": range(N - 1, -1, -1)}])
def test_merged_rows_are_the_sums_of_their_terms(vectorized, listed, where):
    weights = np.random.default_rng(0).dirichlet(np.ones(64))
    model = am.MDP.from_function(spread(weights.tolist(), listed), actions=2, vectorized=vectorized, **where)
    assert model.n_transitions == 6 * N
    assert model.P[[15]].toarray()[0, 8:11] == pytest.approx([weights[k::3].sum() for k in range(3)])
    assert model.with_objective("far").reward == pytest.approx(weights[1::2] @ np.arange(1, 64, 2))
    assert (model.with_objective("flat").reward == 0.1).all()


@pytest.mark.parametrize("vectorized", [False, True])
def test_merging_hides_neither_rounding_nor_a_negative_term(vectorized):
    def build(weights):
        return am.MDP.from_function(spread(weights), actions=1, states=N, vectorized=vectorized)

    assert "rescaled" in build([0.0167] * 60).notes[0]  # three sums of 0.334 could not miss 1 by 0.002
    with pytest.raises(am.ModelError, match=r"is -0\.1"):
        build([0.02] * 55 + [-0.1])


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_terms_are_never_all_held(vectorized):
    def build():
        return am.MDP.from_function(
            lambda state, _: ((1 / TERMS, state, 1.0) for _ in range(TERMS)), actions=1, states=N, vectorized=vectorized
        )

    build()
    tracemalloc.start()
    build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * N * TERMS  # each term would take 20 bytes
