"""Planning through the seams: dynamics that store no rows, a device's operator, and what planners declare."""

import dataclasses
import importlib
import inspect
import sys
import types

import numpy as np
import pytest

import anchormdp as am
from anchormdp import gallery, kernels
from anchormdp.core.criterion import Criterion
from anchormdp.kernels.operator import Operator, Pass, Sweeper
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.problem import build_problem


@dataclasses.dataclass
class Dense:
    state_ptr: np.ndarray
    P: np.ndarray
    stores_rows, n_transitions = False, 10**12

    @property
    def work(self):
        return self.P.size

    def expectations(self, vector):
        return self.P @ vector

    def operator(self, reward, discount, device):
        return DenseOperator(self, reward, discount)

    def chain(self, pairs):
        return Dense(np.arange(len(pairs) + 1), self.P[pairs])

    def to_rows(self):
        raise AssertionError("Rows were asked for.")


class DenseOperator:
    xp, speedup = np, 1.0
    upload = download = staticmethod(np.asarray)

    def __init__(self, dynamics, reward, discount):
        self.dynamics, self.reward, self.discount, self.longest_row = dynamics, reward, discount, dynamics.P.shape[1]

    def backup(self, vector):
        vector = np.zeros(self.longest_row) if vector is None else vector
        Q = (self.reward + self.discount * self.dynamics.expectations(vector)).reshape(len(vector), -1)
        residual = Q.max(axis=1) - vector
        pairs = self.dynamics.state_ptr[:-1] + Q.argmax(axis=1)
        return Pass(Q.max(axis=1), pairs, float(residual.min()), float(residual.max()), float(abs(vector).max()))

    def fix(self, pairs):
        return DenseOperator(self.dynamics.chain(pairs), self.reward[pairs], self.discount)

    def sweep(self, vector, gain, step, momentum, out):
        found = self.backup(vector)
        out[:] = vector + step * (found.improved - vector - gain) + (momentum * (vector - out) if momentum else 0)
        return found.low, found.high


SPARSE = gallery.garnet(40, 3, 6, seed=5)
ROWLESS = dataclasses.replace(SPARSE, dynamics=Dense(np.arange(0, 121, 3), SPARSE.P.toarray()))


@pytest.mark.parametrize("discount", [None, 0.95])
@pytest.mark.parametrize("method", ["auto", "value-iteration", "modified-policy-iteration", "anchored"])
def test_a_model_without_rows_is_solved(method, discount):
    found = am.solve(ROWLESS, discount=discount, method=method, tol=1e-3)
    best = am.solve(SPARSE, discount=discount, method="linear-program", tol=1e-9)
    assert found.converged and (found.lower <= best.upper).all() and (best.lower <= found.upper).all()


@pytest.mark.parametrize("discount", [None, 0.95])
def test_a_model_without_rows_is_evaluated_and_stops_at_its_rounding(discount):
    policy = np.arange(40) % 3
    found, expected = (am.evaluate(model, policy, discount=discount) for model in (ROWLESS, SPARSE))
    assert found.converged and found.value == pytest.approx(expected.value, rel=2e-6)
    with pytest.raises(am.NotConverged, match="floating point"):
        am.solve(ROWLESS, discount=discount, tol=1e-18)


def test_the_device_code_meets_the_operators_interface(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", types.ModuleType("cupy"))
    spec = importlib.util.find_spec(f"{kernels.__name__}.cuda")
    cuda = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(cuda)
    for protocol, device in ((Operator, cuda.CudaOperator), (Sweeper, cuda.CudaSweeper)):
        for name, wanted in inspect.getmembers(protocol, inspect.isfunction):
            if not name.startswith("_"):
                assert [*inspect.signature(getattr(device, name)).parameters] == [*inspect.signature(wanted).parameters]
    assert {"longest_row", "speedup"} <= set(cuda.CudaOperator.__init__.__code__.co_names)
    assert cuda.CudaOperator.xp is sys.modules["cupy"]
    assert [*inspect.signature(cuda.CudaOperator).parameters] == ["rows", "reward", "discount"]


def test_the_operator_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Bellman(build_problem(SPARSE, Criterion(0.5))).discount = 0.0


class Wrapper:
    """It loops over another planner's proposals, and so drops whatever that one returns."""

    def __init__(self, inner, name="mine", **declared):
        vars(self).update(inner=inner, name=name, **declared)

    def iterate(self, bellman, start):
        for backup in self.inner.iterate(bellman, start):
            bellman.pulse()
            yield backup.vector


def test_a_wrapped_planner_can_still_ask_for_end_components():
    mdp = am.MDP.from_pairs([0, 1, 2], [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]], [2, 6, 1])
    assert am.solve(mdp, method=Wrapper(am.methods.PolicyIteration())).value == pytest.approx([2, 6, 4])


@pytest.mark.parametrize(("ability", "asked"), [("solves_any_model", "discount"), ("solves_finite_horizon", "horizon")])
def test_what_a_planner_may_do_is_declared_and_not_named(ability, asked):
    mdp, inner = am.MDP.from_pairs([0, 1], [[0, 1], [0, 1]], [3, 0]), am.methods.ValueIteration()
    with pytest.raises(am.ModelError, match="method='auto'"):
        am.solve(mdp, method=Wrapper(inner, "auto"), **{asked: 1})
    assert am.solve(mdp, method=Wrapper(inner, **{ability: True}), **{asked: 1}).value == pytest.approx([3, 0])


def test_a_planners_pulse_hears_the_time_limit():
    class Endless:
        name = "endless"

        def iterate(self, bellman, start):
            yield start
            while True:
                bellman.pulse()

    assert am.solve(SPARSE, method=Endless(), max_seconds=0.05).status == "max_seconds"


@pytest.mark.parametrize(("sides", "discount"), [(1, None), (2, None), (1, 1 - 1e-9)])
def test_rows_are_built_where_sweeps_alone_would_fail(sides, discount, monkeypatch):
    """A long walk mixes slowly, and one on each of two sides has two gains."""
    walk = am.Stages(
        lambda state, push: ((state[0], push), state[1:], 0.1 * push + state[1]),
        lambda exposed, step: ((min(max(exposed[0] + step - 1, 0), 999),), -exposed[0]),
    )
    system = am.System(walk, outcomes=3, actions=2, shape=(1000, sides))
    best = am.solve(system.with_law([0.45, 0.1, 0.45]), discount=discount)
    monkeypatch.setattr("anchormdp.model.system.system._CHEAP_ROWS", 0)
    found = am.solve(model := system.with_law([0.45, 0.1, 0.45]), discount=discount)
    assert not model.dynamics.stores_rows and "as the model stores no rows" not in found.method
    assert found.converged and found.value == pytest.approx(best.value, rel=1e-5)
