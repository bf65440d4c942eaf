import math
import tracemalloc
import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pytest
from exact import ExactModel
from random_models import assert_brackets, awkward_model
from sampling_aids import Counted, essence, stock, stock_batch, stock_room, stock_with_cost

import anchormdp as am
from anchormdp.learning.methods import pacing
from anchormdp.learning.methods.savia import Savia, SaviaPlus


def recorded_run(P, R, method, **settings):
    """A run on a simulator, and SAMPLE(d, m) for a transcription that is to be fed the same samples."""
    drawn = defaultdict(list)

    def step(state, action, rng, n):
        successors = rng.choice(len(P), n, p=P[state, action])
        drawn[state, action].extend(successors.tolist())
        return successors

    @dataclass(frozen=True)
    class AfterTheCheck:
        name = method.name

        def steps(self, task):
            drawn.clear()
            return method.steps(task)

    def sample(d, m):
        means = np.empty(R.shape)
        for pair, successors in drawn.items():
            assert len(successors) >= m
            means[pair], drawn[pair] = d[successors[:m]].mean(), successors[m:]
        return means

    simulator = am.Simulator(step, states=len(P), actions=R.shape[1], reward=R, batched=True)
    return am.learn(simulator, method=AfterTheCheck(), **settings), sample, drawn


def algorithm_1(r, Q0, n, epsilon, delta, sample, gamma=1.0, naive=False):
    alpha, T, before, sizes, residuals = math.log(2 * r.size * (n + 1) / delta), r, 0, [], []
    for k in range(n + 1):
        beta, c = k / (k + 2), 5 * (k + 2) * math.log(k + 2) ** 2
        Q = (1 - beta) * Q0 + beta * T
        h = Q.max(axis=1)
        d, weight, base = (h, 2, r) if naive else (h - before, c, T)
        sizes.append(max(math.ceil(alpha * weight * np.ptp(d) ** 2 / epsilon**2), 1))
        T, before = base + gamma * sample(d, sizes[-1]), h
        residuals.append(np.ptp(T - Q))
    return Q, T, sizes, residuals


@pytest.mark.parametrize("sampling", ["recursive", "naive"])
@pytest.mark.parametrize("discount", [None, 0.8])
def test_savia_is_algorithm_1(dense, discount, sampling):
    _, P, R = dense()
    q0, gamma = np.random.default_rng(2).random(R.shape), discount or 1
    method = Savia(n=12, epsilon=0.05, q0=q0, sampling=sampling)
    found, sample, left = recorded_run(P, R, method, delta=0.1, discount=discount)
    Q, T, sizes, residuals = algorithm_1(R, q0, 12, 0.05, 0.1, sample, gamma, sampling == "naive")
    assert not any(left.values())
    assert (np.diff([record.samples for record in found.history]) / R.size).tolist() == sizes[1:]
    assert found.details["Q"] == pytest.approx(Q.ravel()) and found.details["T"] == pytest.approx(T.ravel())
    assert found.policy.tolist() == Q.argmax(axis=1).tolist()
    gaps = (np.array([*np.minimum.accumulate(residuals)[:-1], residuals[-1]]) + 0.1) / (1 - gamma or 1)
    assert [record.gap for record in found.history] == pytest.approx(gaps)


@pytest.mark.parametrize("discount", [None, 0.5])
def test_savia_plus_is_algorithm_2(dense, discount):
    _, P, R = dense()
    gamma = discount or 1
    epsilon = 0.015
    found, sample, left = recorded_run(P, R, SaviaPlus(), tol=16 * epsilon / (1 - gamma or 1), discount=discount)
    for i in range(20):
        delta = 0.05 / (5 * (i + 2) * math.log(i + 2) ** 2)
        Q, T, _, _ = algorithm_1(R, np.zeros(R.shape), 2**i, epsilon, delta, sample, gamma)
        if np.ptp(T - Q) <= 14 * epsilon:
            break
    assert found.converged and found.details["stages"] == i + 1 > 2 and not any(left.values())
    assert found.details["Q"] == pytest.approx(Q.ravel()) and found.details["T"] == pytest.approx(T.ravel())


@pytest.mark.parametrize("discount", [None, 0.7])
def test_savia_plus_is_near_optimal_in_all_but_delta_of_200_seeds(discount):
    model, tol, delta = am.gallery.river_swim(3), 0.1, 0.05
    exact = ExactModel(model.P.toarray().reshape(3, 2, 3), model.reward.reshape(3, 2))
    values = {policy: np.array(exact.value(policy, discount), float) for policy in exact.policies()}
    best = np.max(list(values.values()), axis=0)
    assert (best - values[0, 0, 0]).max() > tol
    good = 0
    for seed in range(200):
        found = am.learn(model, method="savia+", tol=tol, delta=delta, seed=seed, discount=discount)
        earned = values[tuple(found.policy)]
        good += (best - earned).max() <= tol and (found.lower <= earned).all() and (best <= found.upper).all()
    assert good >= (1 - delta) * 200


@pytest.mark.parametrize("method", [SaviaPlus(), SaviaPlus(q0=3.0, sampling="naive"), Savia(n=20)], ids=repr)
def test_bounds_hold_at_every_stop(method):
    for seed in range(60):
        (model, exact, best), discount = awkward_model(seed), (None, 0.9)[seed % 2]
        try:
            found = am.learn(model, method=method, discount=discount, seed=seed, max_iterations=1 + seed)
        except am.NotConverged as short:
            found = short.solution
        assert_brackets(found, exact.optimum(best, discount=discount), exact.value(found.policy.tolist(), discount))


def test_the_papers_grid_is_certified_from_its_model():
    found = am.learn(am.gallery.grid(), method="savia+", tol=0.005)
    assert found.converged and found.lower[0] <= 0.025720015 <= found.upper[0]
    assert 1.7e14 < found.samples < 1.9e14 and found.samples % (4 * 441) == 0


def test_costs_mirror_rewards_and_the_default_tol_follows_the_scale(dense):
    model, P, R = dense()
    reward = am.learn(model, method=SaviaPlus(q0=R))
    cost = am.learn(am.MDP.from_arrays(P, cost=-1024 * R, layout="sas"), method=SaviaPlus(q0=-1024 * R))
    assert cost.samples == reward.samples and cost.upper == pytest.approx(-1024 * reward.lower)
    assert reward.gap <= reward.tol == pytest.approx(0.01 * (reward.lower[0] - R.max(axis=1).min()))


def test_a_large_batch_is_drawn_in_pieces():
    simulator = am.Simulator(
        lambda s, a, rng, n: rng.integers(2, size=n), states=2, actions=1, reward=[[0], [1]], batched=True
    )
    am.learn(simulator, method=Savia(n=1, epsilon=0.1))
    tracemalloc.start()
    found = am.learn(simulator, method=Savia(n=1, epsilon=1e-3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.samples > 2e7 > peak


@pytest.mark.parametrize("method", ["savia+", Savia(n=9)], ids=str)
@pytest.mark.parametrize("stop", [1, 2, 4, 7])
def test_a_resumed_run_equals_an_undisturbed_one(method, stop):
    for source, tol in ((stock_room(stock_batch, batched=True), 1.0), (am.gallery.garnet(5, 2, 3), None)):
        first = am.learn(source, method=method, tol=tol, max_iterations=stop)
        resumed = am.learn(source, method=method, tol=tol, resume=first)
        assert essence(resumed) == essence(am.learn(source, method=method, tol=tol))


@pytest.mark.parametrize("fail_at", [5_000, 300_000])
def test_a_crash_inside_a_batch_loses_nothing(tmp_path, fail_at):
    simulator = stock_room(Counted(stock_batch, fail_at, RuntimeError("power cut")), batched=True)
    settings = {"method": "savia+", "tol": 1.0}
    with pytest.raises(Exception, match="power cut"):
        am.learn(simulator, checkpoint=tmp_path / "run.npz", **settings)
    assert essence(am.learn(simulator, checkpoint=tmp_path / "run.npz", **settings)) == essence(
        am.learn(simulator, **settings)
    )


def test_a_new_tol_starts_a_stage_with_its_own_share_of_delta(dense):
    model, _, _ = dense()
    first = am.learn(model, method="savia+", tol=0.1, max_iterations=7)
    tighter = am.learn(model, tol=0.01, resume=first, max_iterations=8)
    assert (first.details["stages"], first.details["n"]) == (3, 4)
    assert (tighter.details["stages"], tighter.details["n"], tighter.details["epsilon"]) == (4, 4, 0.01 / 16)
    assert am.learn(model, tol=0.01, resume=tighter).gap <= 0.01
    with pytest.raises(am.ModelError, match="cannot resume with another tol"):
        am.learn(model, tol=0.01, resume=am.learn(model, method="savia", tol=0.1, max_iterations=3))


def test_each_stage_on_a_simulator_is_priced_before_it_is_drawn():
    told = []
    found = am.learn(stock_room(stock_batch, batched=True), method="savia+", tol=0.5, progress=told.append)
    priced = [next(shown) for message, shown in groupby(told, lambda p: p.message) if message.startswith("Stage")]
    assert len(priced) == found.details["stages"] > 3
    costs = np.diff([*(progress.record.samples for progress in priced), found.samples])
    assert [float(progress.message.split()[8]) for progress in priced] == pytest.approx(costs, rel=0.3)


@pytest.mark.parametrize("method", ["savia", "savia+"])
def test_a_run_of_days_is_declined_at_once_unless_there_is_a_limit(method):
    step = Counted(stock)
    with pytest.raises(am.NotConverged, match=r'Stage 0 .* samples.*method="auto"') as caught:
        am.learn(stock_room(step), method=method, tol=0.01)
    assert caught.value.solution.status == "budget" and step.samples < 10_000
    assert am.learn(stock_room(step), method=method, tol=0.01, max_samples=10**5).status == "max_samples"


def test_a_slow_simulator_is_declined_by_its_pace_and_a_long_wait_is_announced(monkeypatch):
    monkeypatch.setattr(pacing, "_LONG_WAIT", 0.0)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        am.learn(stock_room(), method="savia+", tol=2)
    assert "Stage 0" in str(warned[0].message)
    monkeypatch.setattr(pacing, "_DAY", 0.0)
    with pytest.raises(am.NotConverged, match="set max_samples"):
        am.learn(stock_room(), method="savia+", tol=2)


def test_runs_that_cannot_end_say_why(multichain, dense):
    with pytest.raises(am.NotConverged, match="gain differs between states"):
        am.learn(multichain, method="savia+", tol=0.1)
    with pytest.raises(am.NotConverged, match="counted exactly"):
        am.learn(dense()[0], method="savia+", tol=1e-12)
    with pytest.raises(am.NotConverged, match="Rounding"):
        am.learn(am.MDP.from_pairs([0, 0], [[1], [1]], [1e15, 1e15 - 1]), method="savia+", tol=0.01)
    with pytest.raises(am.NotConverged, match="would need a stage of about"):
        am.learn(am.MDP.from_pairs([0, 0], [[1], [1]], [1, -1e6]), method="savia+", tol=0.01)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Savia(n=-1), "n is -1"),
        (lambda: Savia(epsilon=0), "epsilon is 0"),
        (lambda: SaviaPlus(sampling="plain"), "'recursive' or 'naive'"),
        (lambda: am.learn(stock_room(), method=SaviaPlus(q0=np.zeros((3, 5)))), r"q0 has shape \(3, 5\)"),
        (lambda: am.learn(stock_room(stock_with_cost, cost_range=(0, 9)), method="savia+"), "needs known rewards"),
    ],
)
def test_bad_settings_are_named(attempt, message):
    with pytest.raises(am.ModelError, match=message):
        attempt()
