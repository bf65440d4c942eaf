import json
from itertools import product

import numpy as np
import pytest
from small_models import random_model

import anchormdp as am


def closure(edges):
    return np.linalg.matrix_power(np.eye(len(edges)) + edges, len(edges)) > 0


def recurrent_classes(edges):
    reach = closure(edges)
    return {tuple(np.flatnonzero(row)) for state, row in enumerate(reach) if reach[row, state].all()}


def test_claims_match_enumeration_of_all_policies():
    verdicts = []
    for seed in range(150):
        mdp, P, _ = random_model(np.random.default_rng(seed))
        states, found = np.arange(len(P)), am.inspect(mdp, span=False)
        policies = product(range(P.shape[1]), repeat=len(P))
        classes = [recurrent_classes(P[states, policy] > 0) for policy in policies]
        recurrent = sorted({state for each in classes for members in each for state in members})
        reach = closure(P.any(axis=1))
        weakly = reach[np.ix_(recurrent, recurrent)].all() and found.n_end_components == 1
        assert found.transient.tolist() == sorted(set(states) - set(recurrent))
        assert found.unreachable.tolist() == np.flatnonzero(~reach[0]).tolist()
        assert found.kind == ("communicating" if reach.all() else "weakly communicating" if weakly else "multichain")
        assert found.unichain in (None, all(len(each) == 1 for each in classes))
        verdicts.append(found.unichain)
    assert verdicts.count(None) < 30 and verdicts.count(True) > 20 and verdicts.count(False) > 20


def test_each_end_component_has_its_period():
    successors = [1, 2, 0, 4, 3, 5, 0]
    found = am.inspect(am.MDP.from_pairs(range(7), np.eye(7)[successors], np.ones(7)), start=6)
    assert found.periods[found.end_component[[0, 3, 5]]].tolist() == [3, 2, 1]
    assert (found.absorbing.tolist(), found.transient.tolist()) == ([5], [6])
    assert "3 states: 3, 4, 5" in repr(found)
    assert json.loads(json.dumps(found.to_dict()))["n_end_components"] == 3


def test_cycles_of_four_and_six_give_period_two():
    P = np.eye(6)[[1, 2, 3, 0, 4, 5, 0]]
    assert am.inspect(am.MDP.from_pairs([0, 1, 2, 3, 3, 4, 5], P, np.ones(7))).periods.tolist() == [2]


@pytest.mark.parametrize(("goal", "span"), [("restart", 1.609279), ("absorb", 1.666667), ("ordinary", 29.476742)])
def test_the_bias_span_of_the_grid(goal, span):
    assert am.inspect(am.gallery.grid(21, goal=goal)).bias_span == pytest.approx(span, abs=1e-6)
