import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import anchormdp as am


def test_importing_the_package_loads_none_of_it():
    code = "import sys, anchormdp; print(*(m for m in sys.modules if m.startswith(('anchormdp', 'numpy', 'numba'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["anchormdp"]


def test_every_listed_name_exists_and_no_other():
    assert {"MDP", "solve", "gallery"} <= set(am.__all__) <= set(dir(am))
    assert [getattr(am, name).__name__.rpartition(".")[2] for name in am.__all__] == am.__all__
    with pytest.raises(AttributeError, match="slove"):
        _ = am.slove


def test_a_random_policy_is_a_field_that_details_and_files_keep(tmp_path):
    mdp = am.MDP.from_pairs([0, 0], [[1], [1]], [1, 2])
    assert am.solve(mdp).pair_probabilities is None and "pair_probabilities" not in am.solve(mdp).details
    found = am.evaluate(mdp, [[0.25, 0.75]])
    am.save(found, tmp_path / "found.npz")
    for copy in (found, am.load_solution(tmp_path / "found.npz"), pickle.loads(pickle.dumps(found))):
        assert copy.pair_probabilities.tolist() == copy.details["pair_probabilities"].tolist() == [0.25, 0.75]
    other = replace(found, pair_probabilities=np.array([0.4, 0.6]))
    assert other.details["pair_probabilities"].tolist() == other.to_policy().weights.tolist() == [0.4, 0.6]


def test_a_large_solution_s_json_has_every_digit(tmp_path):
    rng, n = np.random.default_rng(0), 60_000
    lower = rng.standard_normal(n) * 10.0 ** rng.integers(-320, 308, n)
    lower[:4] = -np.inf, 0.0, 1e16, 3.0
    best = replace(am.solve(am.gallery.forest(n), discount=0.5), lower=lower)
    am.save(best, tmp_path / "best.json")
    saved = json.loads((tmp_path / "best.json").read_text())
    assert saved == best.to_dict() and list(saved) == list(best.to_dict())
    assert saved["lower"] == [None, *lower[1:].tolist()] and {type(x) for x in saved["lower"][1:]} == {float}
