import json
from dataclasses import replace

import numpy as np
import pytest

import anchormdp as am


def chain(terminal):
    mdp = am.MDP.from_arrays(np.full((3, 3), 0.333), cost=1, states=["a", "b", "goal"], terminal=terminal)
    return replace(mdp, labels={"goal": np.array([2]), "header": np.array([0, 1]), "never": np.array([], int)})


@pytest.mark.parametrize(
    ("terminal", "must_end", "version"), [(["goal"], False, 1), ({"goal": -5}, False, 2), (["goal"], True, 2)]
)
def test_a_model_is_saved_whole_in_the_oldest_version_that_cannot_be_misread(tmp_path, terminal, must_end, version):
    mdp, path = replace(chain(terminal), must_end=must_end), tmp_path / "model.npz"
    am.save(mdp, path)
    with np.load(path) as archive:
        assert json.loads(archive["header"].tobytes())["version"] == version
    back = am.load(path)
    assert np.array_equal(back.terminal_value, mdp.terminal_value)
    assert {name: states.tolist() for name, states in back.labels.items()} == {
        "goal": [2],
        "header": [0, 1],
        "never": [],
    }
    assert len(back.notes) == 1
    assert (back.notes, back.must_end) == (mdp.notes, must_end)


def test_an_amount_for_a_state_that_goes_on_is_damage(tmp_path):
    mdp = chain(["goal"])
    am.save(mdp.paying(replace(mdp.paid, terminal_value=np.ones(3))), tmp_path / "model.npz")
    with pytest.raises(am.ModelError, match="not terminal"):
        am.load(tmp_path / "model.npz")
