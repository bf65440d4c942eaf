"""Anchored, accelerated and momentum iteration, against the papers' statements and plain transcriptions."""

from itertools import islice

import numpy as np
import pytest
from random_models import assert_brackets, awkward_model

import anchormdp as am
from anchormdp.core.criterion import Criterion
from anchormdp.core.limits import Limits
from anchormdp.learning.methods.planning import solve_as_far_as_possible
from anchormdp.planning.bellman import Bellman
from anchormdp.planning.methods import choose_planner
from anchormdp.planning.methods.accelerated import Accelerated
from anchormdp.planning.methods.anchored import Anchored, anchored_iterates
from anchormdp.planning.problem import build_problem

FAST = ["accelerated", "momentum", "safe-accelerated", "safe-momentum"]


def iterates(name, model, discount, count):
    backups = choose_planner(name).iterate(Bellman(build_problem(model, Criterion(discount))), np.zeros(model.n_states))
    return [backup.vector for backup in islice(backups, count)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["cycle", "river", "garnet"])
def test_anchoring_meets_its_bound_at_every_k(name, seed, cycle):
    model = {"cycle": cycle, "river": am.gallery.river_swim(), "garnet": am.gallery.garnet(12, 3, 3, seed)}[name]
    best, P, first = am.solve(model, tol=1e-10), model.P.toarray(), model.space.state_ptr[:-1]
    q0 = seed * np.random.default_rng(seed).normal(size=model.n_pairs)
    distance = np.ptp(q0 - (model.reward + P @ best.bias))
    history = am.solve(model, method=Anchored(q0), tol=1e-12, max_iterations=300).history
    for k, (Q, _) in enumerate(islice(anchored_iterates(Bellman(build_problem(model, Criterion())), q0), 300)):
        residual = np.ptp(model.reward + P @ np.maximum.reduceat(Q, first) - Q)
        assert history[k].gap - 1e-9 <= residual <= 4 / (k + 1) * distance
        if k % 30 == 0:
            greedy = Q.reshape(model.n_states, -1).argmax(axis=1)
            assert (best.value - am.evaluate(model, greedy).value).max() <= residual + 1e-6


@pytest.mark.parametrize("discount", [None, 0.0, 0.9])
def test_anchored_iterates_are_those_printed(dense, discount):
    model, P, R = dense()
    Q = q0 = np.random.default_rng(1).normal(size=R.shape)
    mine = anchored_iterates(Bellman(build_problem(model, Criterion(discount))), q0.ravel())
    for k, (found, _) in enumerate(islice(mine, 40), 1):
        if discount is None:
            assert np.ptp(found - Q.ravel()) < 1e-12
            anchor, Q = 2 / (k + 2), R + P @ Q.max(axis=1)
        else:
            assert found == pytest.approx(Q.ravel())
            anchor = discount and 1 / sum(discount ** (-2 * i) for i in range(k + 1))
            Q = R + discount * P @ Q.max(axis=1)
        Q = anchor * q0 + (1 - anchor) * Q


def test_anchoring_starts_from_a_table_or_from_state_values(dense):
    model, _, _ = dense()
    values = np.array([3.0, -1.0, 0.5, 2.0])
    table = am.solve(model, method=Anchored(np.tile(values[:, None], 3)), max_iterations=5)
    assert table.history == am.solve(model, method="anchored", start=values, max_iterations=5).history
    assert table.history != am.solve(model, method="anchored", max_iterations=5).history


def test_moving_the_anchor_reaches_six_digits(cycle):
    assert am.solve(cycle, method=Anchored(restart=100)).value == pytest.approx(0.25, abs=1e-6)
    assert not am.solve(cycle, method=Anchored(restart=None), max_iterations=5000).converged


@pytest.mark.parametrize("name", FAST)
def test_fast_iterates_are_those_printed(dense, name):
    (model, P, R), gamma = dense(), 0.97
    s, rate = np.sqrt(1 - gamma**2), (1 + gamma) / 2

    def T(v):
        return (R + gamma * P @ v).max(axis=1)

    v = [np.zeros(4), T(np.zeros(4))]
    for t in range(1, 30):
        if name.endswith("accelerated"):
            h = v[t] + (1 - s) / gamma * (v[t] - v[t - 1])
            step = h - (h - T(h)) / (1 + gamma)
        else:
            step = v[t] - 2 / (1 + s) * (v[t] - T(v[t])) + (1 - s) / (1 + s) * (v[t] - v[t - 1])
        good = abs(step - T(step)).max() <= rate ** (t + 1) * abs(v[0] - T(v[0])).max()
        v.append(step if good or not name.startswith("safe") else T(v[t]))
    assert np.array(iterates(name, model, gamma, 31)) == pytest.approx(np.array(v))


@pytest.mark.parametrize("name", FAST[2:])
@pytest.mark.parametrize("discount", [0.5, 0.95, 0.999])
def test_the_safeguard_keeps_its_rate(name, discount, cycle):
    for model in (cycle, am.gallery.grid(5), am.gallery.river_swim()):
        P, first = model.P.toarray(), model.space.state_ptr[:-1]
        residuals = [
            abs(np.maximum.reduceat(model.reward + discount * P @ v, first) - v).max()
            for v in iterates(name, model, discount, 300)
        ]
        assert (residuals <= residuals[0] * ((1 + discount) / 2) ** np.arange(300) + 1e-12).all()


@pytest.mark.parametrize("name", FAST[:2])
def test_divergence_is_reported_and_the_safeguard_prevents_it(name, cycle):
    value = 0.95 ** np.array([0, 3, 2, 1]) / (1 - 0.95**4)
    with pytest.raises(am.NotConverged, match="grow without bound") as caught:
        am.solve(cycle, discount=0.95, method=name)
    assert caught.value.solution.status == "diverged"
    assert_brackets(caught.value.solution, value)
    assert am.solve(cycle, discount=0.95, method=f"safe-{name}").value == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("name", [*FAST, "anchored", "linear-program"])
def test_bounds_hold_at_every_stop(name):
    for seed in range(40):
        model, exact, best = awkward_model(seed)
        discount = 0.9 if name in FAST or seed % 2 else None
        criterion = Criterion(discount, minimize=model.minimize)
        found = solve_as_far_as_possible(model, criterion, Limits(max_iterations=1 + 3 * (seed % 7)), name)
        assert_brackets(found, exact.optimum(best, discount=discount), exact.value(found.policy.tolist(), discount))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda: "safe-momentum", "for discounted problems"),
        (lambda: Accelerated(alpha=-1), "alpha is -1"),
        (lambda: Anchored([1, 2]), r"q0 has shape \(2,\)"),
        (lambda: Anchored([1, 2, 3, np.nan]), "q0 holds nan"),
        (lambda: Anchored("zero"), "q0 is 'zero'"),
    ],
)
def test_bad_settings_are_named(cycle, method, message):
    with pytest.raises(am.ModelError, match=message):
        am.solve(cycle, method=method())
