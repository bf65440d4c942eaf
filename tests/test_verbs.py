"""The keywords of the public verbs, and what the verbs import."""

import subprocess
import sys
from functools import partial

import polars as pl
import pytest

import anchormdp as am

FOREST = am.gallery.forest()
WAIT = [0, 0, 0]
CALLS = {
    "solve": lambda source, **keywords: am.solve(source, **keywords),
    "learn": lambda source, **keywords: am.learn(source, **keywords),
    "evaluate": lambda source, **keywords: am.evaluate(source, WAIT, **keywords),
    "compare": lambda source, **keywords: am.compare(source, {"wait": WAIT}, **keywords),
}


@pytest.mark.parametrize("verb", CALLS)
def test_a_mistyped_keyword_gets_pythons_own_error(verb):
    with pytest.raises(TypeError, match=f"{verb}.*unexpected keyword argument 'discont'"):
        CALLS[verb](FOREST, discont=0.9)


@pytest.mark.parametrize("verb", ["evaluate", "compare"])
def test_a_keyword_for_another_source_is_refused(verb):
    for name, value in {"delta": 0.1, "seed": 0, "max_samples": 9, "workers": 1, "checkpoint": "run.npz"}.items():
        with pytest.raises(am.ModelError, match=f"{name}= does not apply to a known model"):
            CALLS[verb](FOREST, **{name: value})
    simulator = am.Simulator.from_model(FOREST)
    for name, value in {"discount_rate": 0.1, "sojourn": "fixed", "start": [0, 0, 0], "device": "cpu"}.items():
        with pytest.raises(am.ModelError, match=f"{name}= does not apply to a simulator"):
            CALLS[verb](simulator, **{name: value})


def test_no_policy_is_not_taken_for_the_best_one():
    with pytest.raises(am.ModelError, match="policy is None"):
        am.evaluate(FOREST, None)


def test_auto_serves_solve_as_its_name_does():
    named, given = am.solve(FOREST, method="auto"), am.solve(FOREST, method=am.methods.Auto())
    assert (given.method, given.lower.tolist()) == (named.method, named.lower.tolist())


def test_solve_imports_no_learning():
    program = "import sys, anchormdp as am; am.solve(am.gallery.forest()); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "anchormdp.planning" in loaded and "anchormdp.learning" not in loaded


@pytest.mark.parametrize("verb", [am.solve, partial(am.simulate, policy=[0]), partial(am.simplify, solution=None)])
def test_a_source_that_is_no_model_is_named_and_a_log_is_pointed_to_its_model(verb):
    log = am.Log(pl.DataFrame({"state": [0], "action": [0], "next_state": [0], "cost": [1]}), cost_range=(0, 1))
    with pytest.raises(am.ModelError, match=r"a Log\. Pass log\.model\(\)"):
        verb(log)
    with pytest.raises(am.ModelError, match="an Environment"):
        verb(am.Environment(pytest.importorskip("gymnasium").make("FrozenLake-v1"), reward_range=(0, 1)))
