import math
from dataclasses import dataclass

import numpy as np
import pytest
from random_models import assert_brackets, awkward_model
from sampling_aids import essence, stock_batch, stock_room

import anchormdp as am
from anchormdp.learning.methods.perturbed import Perturbed


@dataclass(frozen=True)
class Spy:
    """Value iteration that shows the model it was given."""

    seen: list
    name = "spy"

    def iterate(self, bellman, start):
        self.seen.append(bellman)
        while True:
            yield start
            start = bellman.backup(start).improved


def test_the_solver_gets_the_frequencies_and_perturbed_rewards_for_so_many_steps(dense):
    (model, _, R), seen = dense(), []
    found = am.learn(model, method=Perturbed(samples=50, solver=Spy(seen), iterations=2), discount=0.9, tol=0.2)
    (bellman,) = seen
    noise, level = bellman.reward - R.ravel(), 0.1 * 0.2 * 0.5 / 4
    assert 0 <= noise.min() < level / 2 < noise.max() <= level == pytest.approx(found.details["perturbation"])
    assert 50 * bellman.rows.data == pytest.approx(np.round(50 * bellman.rows.data))
    assert (found.samples, found.status, found.details["solver_iterations"]) == (50 * 12, "finished", 2)

    iterates = [np.zeros(4)]
    for _ in range(400):
        iterates.append(bellman.pair_values(iterates[-1]).reshape(4, 3).max(axis=1))
    assert found.policy.tolist() == bellman.pair_values(iterates[2]).reshape(4, 3).argmax(axis=1).tolist()
    error = np.ptp(iterates[-1] - iterates[2]) / 2
    assert found.details["theorem_solver"] == pytest.approx(2 * error / (0.1 * 0.5), abs=1e-3)


def test_the_sample_size_is_that_of_theorem_1(dense):
    found = am.learn(dense()[0], method=Perturbed(span=2, eta=0.4), discount=0.9, tol=0.1, delta=0.01)
    beta = 2 * math.log(2 * 12 * math.log(math.e / 0.1) / 0.01)
    assert found.samples / 12 == math.ceil(500 * 2 * beta / (0.1**2 * 0.1**2 * 0.4**4))
    assert found.converged and found.details["theorem_holds"]
    assert found.details["theorem_statistical"] == pytest.approx(0.1) and found.details["theorem_solver"] < 0.002


@pytest.mark.parametrize("steps", [0, 3, 10, 100])
def test_the_theorems_bound_holds_after_any_number_of_steps(steps):
    model = am.gallery.river_swim()
    found = am.learn(model, method=Perturbed(solver="value-iteration", iterations=steps), discount=0.95, tol=0.05)
    loss = am.solve(model, discount=0.95).value - am.evaluate(model, found, discount=0.95).value
    assert found.details["theorem_holds"] and loss.max() <= found.details["theorem_bound"]
    assert (loss.max() > 0.05) == (steps <= 3)


def test_the_reduction_on_the_papers_grid():
    found = am.learn(am.gallery.grid(), method="perturbed", tol=0.005)
    assert found.details["span"] == pytest.approx(1.609279, abs=1e-5)
    assert 1 - found.details["discount"] == pytest.approx(0.005 / (3 * 1.609279), rel=1e-5)
    assert found.converged and found.details["theorem_holds"] and found.details["theorem_bound"] <= 0.005
    assert found.lower[0] <= 0.025720015 <= found.upper[0]


def test_the_theorem_follows_the_unit_of_the_rewards(dense):
    _, P, R = dense()
    small, large = (
        am.learn(am.MDP.from_arrays(P, cost=scale * (R + 1), layout="sas"), method="perturbed", tol=0.01 * scale)
        for scale in (1, 1024)
    )
    assert large.samples == pytest.approx(small.samples, rel=1e-4)
    assert large.details["theorem_bound"] == pytest.approx(1024 * small.details["theorem_bound"], rel=1e-3)


@pytest.mark.parametrize(
    ("method", "settings", "note"),
    [
        (Perturbed(span=5.12), {"discount": 0.9, "tol": 0.7}, "at most 0.608, and here ε is 0.7"),
        (Perturbed(span=5.12), {"discount": 0.5, "tol": 0.1}, "γ of at least 1 − 1/H = 0.80468"),
        (Perturbed(samples=100), {"discount": 0.9, "tol": 0.1}, "does not apply"),
        (Perturbed(samples=100, solver="momentum"), {"discount": 0.95, "tol": 0.1}, "'diverged'"),
    ],
)
def test_unmet_conditions_are_stated(method, settings, note):
    found = am.learn(am.gallery.grid(), method=method, **settings)
    assert not found.details["theorem_holds"] and note in " ".join(found.notes)


def test_a_gain_that_differs_by_state_is_not_certified(multichain):
    with pytest.raises(am.NotConverged) as caught:
        am.learn(multichain, method="perturbed", tol=0.1)
    assert "weakly communicating" in caught.value.solution.notes[0]


def test_bounds_hold_however_few_the_samples_and_steps():
    for seed in range(60):
        (model, exact, best), discount = awkward_model(seed), (None, 0.9)[seed % 2]
        solver = ("auto", "momentum", "anchored", "linear-program", "policy-iteration")[seed % 5]
        method = Perturbed(samples=10 ** (seed % 4), solver=solver, iterations=seed % 7)
        found = am.learn(model, method=method, discount=discount, seed=seed, delta=1e-3)
        assert_brackets(found, exact.optimum(best, discount=discount), exact.value(found.policy.tolist(), discount))


@pytest.mark.parametrize("tol", [None, 0.05])
@pytest.mark.parametrize("stop", [1, 2, 3])
def test_a_resumed_run_equals_an_undisturbed_one(stop, tol):
    simulator = stock_room(stock_batch, batched=True, successors=lambda level, order: range(5))
    settings = {"method": Perturbed(samples=5000, span=3), "tol": tol}
    first = am.learn(simulator, max_iterations=stop, **settings)
    assert essence(am.learn(simulator, resume=first, **settings)) == essence(am.learn(simulator, **settings))


def test_on_a_simulator_it_needs_the_span_and_declines_the_theorems_samples():
    with pytest.raises(am.ModelError, match=r"Perturbed\(span="):
        am.learn(stock_room(), method="perturbed")
    with pytest.raises(am.NotConverged, match='method="auto"'):
        am.learn(stock_room(), method="perturbed", discount=0.9)
    limited = am.learn(stock_room(), method=Perturbed(span=3), tol=0.01, max_samples=10_000)
    assert limited.status == "max_samples" and limited.gap < 2


def test_an_interrupt_inside_the_solver_ends_the_whole_run(dense):
    @dataclass(frozen=True)
    class Interrupted:
        name = "interrupted"

        def iterate(self, bellman, start):
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        assert am.learn(dense()[0], method=Perturbed(solver=Interrupted())).status == "interrupted"
