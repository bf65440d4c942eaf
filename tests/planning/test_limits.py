"""How runs end."""

import gc
import pickle
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

import anchormdp as am
from anchormdp import gallery

SLOW = gallery.tandem(20)
GAIN = am.solve(SLOW, tol=1e-9).value[0]


def valid(solution):
    return (solution.lower <= GAIN).all() and (solution.upper >= GAIN).all()


@pytest.mark.parametrize("limit", [{"max_iterations": 2}, {"max_seconds": 1e-9}])
def test_a_limit_returns(limit):
    found = am.solve(SLOW, **limit)
    assert (found.status, found.converged) == (*limit, False) and valid(found)
    assert found.history[-1].gap == pytest.approx(found.gap)


def test_ctrl_c_returns_with_a_warning():
    def interrupt(progress):
        if progress.record.iteration == 3:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        found = am.solve(SLOW, progress=interrupt)
    assert found.status == "interrupted" and valid(found)


@dataclass(frozen=True)
class Proposing:
    vectors: object
    name: str = "mine"

    def iterate(self, bellman, start):
        return self.vectors(start)


def idle(vector):
    while True:
        yield vector


def explode(vector):
    while True:
        yield vector
        vector = 1e30 * (vector + np.arange(len(vector)))


@pytest.mark.parametrize(("vectors", "status"), [(idle, "stalled"), (explode, "diverged")])
def test_a_bad_planner_fails_loudly_with_valid_bounds(vectors, status):
    with pytest.raises(am.NotConverged, match="'auto'") as caught:
        am.solve(SLOW, method=Proposing(vectors))
    found = pickle.loads(pickle.dumps(caught.value)).solution
    assert found.status == status and valid(found) and found.gap < 1000


def test_a_planner_cannot_spoil_a_vector_once_it_is_certified():
    def vandal(vector):
        yield vector
        vector += np.arange(len(vector))

    found = am.solve(SLOW, discount=0.9, method=Proposing(vandal))
    best = am.solve(SLOW, discount=0.9)
    assert found.status == "finished" and (found.lower <= best.lower).all() and (best.upper <= found.upper).all()


def test_a_solution_is_frozen():
    found = am.solve(SLOW)
    with pytest.raises(ValueError, match="read-only"):
        found.lower[0] = 0
    with pytest.raises(AttributeError):
        found.status = "stalled"


@pytest.mark.parametrize("settings", [{}, {"discount": 0.9}, {"max_iterations": 2}, {"horizon": 3}])
def test_a_solution_does_not_keep_its_model_in_memory(settings):
    mdp = gallery.tandem(20)
    probabilities = weakref.ref(mdp.rows.data)
    gc.disable()
    try:
        found = am.solve(mdp, **settings)
        del mdp
        assert probabilities() is None and found.iterations
    finally:
        gc.enable()
