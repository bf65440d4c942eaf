"""Steps that say how long they took."""

from collections import defaultdict

import numba
import numpy as np
import pytest
from sampling_aids import Counted, Rounds, essence, job, sampler_of

import anchormdp as am

TIMED = {"states": 3, "actions": 2, "cost_range": (0, 2e6), "duration_range": (0, 9)}


def jobs(state, action, rng, n):
    return tuple(map(np.array, zip(*(job(state, action, rng) for _ in range(n)), strict=True)))


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_the_moments_match_a_log_of_the_calls(batched, known):
    log = defaultdict(list)

    def plain(state, action, rng):
        successor, cost, duration = job(state, action, rng)
        log[2 * state + action, successor].append((-cost, duration))
        return (successor, duration) if known else (successor, cost, duration)

    def batch(state, action, rng, n):
        return tuple(map(np.array, zip(*(plain(state, action, rng) for _ in range(n)), strict=True)))

    declared = TIMED | ({"cost_range": None, "cost": 1} if known else {})
    simulator = am.Simulator(batch if batched else plain, batched=batched, block_size=16, **declared)
    draws = sampler_of(simulator).draw([0, 3, 5], [200, 1, 77])
    samples = [np.array(log[key]) for key in sorted(log)]
    products = np.array([(x - x.mean(0)).T @ (x - x.mean(0)) for x in samples])
    assert draws.counts.tolist() == list(map(len, samples))
    assert draws.duration_mean == pytest.approx([x[:, 1].mean() for x in samples], rel=1e-14)
    assert draws.duration_scatter == pytest.approx(products[:, 1, 1], abs=1e-12)
    if known:
        assert draws.reward_mean is draws.reward_scatter is draws.cross_scatter is None
    else:
        assert draws.reward_mean == pytest.approx([x[:, 0].mean() for x in samples], rel=1e-14)
        assert draws.reward_scatter == pytest.approx(products[:, 0, 0], abs=1e-7)
        assert draws.cross_scatter == pytest.approx(products[:, 0, 1], abs=1e-7)


@pytest.mark.filterwarnings("error")
def test_every_kind_of_step_and_worker_draws_the_same():
    def seen(step, workers=1, **declared):
        simulator = am.Simulator(step, block_size=50, **TIMED, **declared)
        return am.learn(simulator, method=Rounds(2), workers=workers).details["seen"].tolist()

    assert seen(job) == seen(jobs, batched=True) == seen(numba.njit(job), 3) == seen(job, 2)


@pytest.mark.filterwarnings("ignore:Interrupted")
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    whole, path = am.learn(am.Simulator(job, **TIMED), method=Rounds(3)), tmp_path / "run.npz"
    simulator = am.Simulator(Counted(job, 4000, KeyboardInterrupt()), **TIMED)
    assert am.learn(simulator, method=Rounds(3), checkpoint=path).status == "interrupted"
    assert essence(am.learn(simulator, method=Rounds(3), checkpoint=path)) == essence(whole)
    assert whole.timed
    with pytest.raises(am.ModelError, match="duration_range was"):
        am.learn(am.Simulator(job, **TIMED | {"duration_range": (0, 8)}), method=Rounds(3), checkpoint=path)


def test_a_duration_outside_its_range_is_refused_or_clipped():
    narrow = TIMED | {"duration_range": (0, 2)}
    with pytest.raises(am.ModelError, match=r"action 1, the simulator returned the duration 2.*duration_range"):
        am.Simulator(job, **narrow).check()
    assert sampler_of(am.Simulator(job, clip=True, **narrow)).draw([1], 50).duration_mean.tolist() == [2, 2, 2]
    with pytest.raises(am.ModelError, match=r"must return \(next state, cost, duration\)"):
        am.Simulator(lambda *arguments: job(*arguments)[:2], **TIMED).check()


def test_a_batch_that_shares_one_duration_is_refused():
    def step(state, action, rng, n):
        return rng.integers(3, size=n), rng.random(n), np.full(n, rng.random())

    with pytest.raises(am.ModelError, match="repeats one random draw"):
        am.Simulator(step, batched=True, **TIMED).check()


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"horizon": 3}])
def test_durations_need_the_average_or_the_total(criterion):
    with pytest.raises(am.ModelError, match="steps of equal length"):
        am.learn(am.Simulator(job, **TIMED), **criterion)


@pytest.mark.parametrize("ends", [(-1, 1), (0, 0), (2, 1), (0, np.inf)])
def test_a_wrong_range_is_refused(ends):
    with pytest.raises(am.ModelError, match="duration_range"):
        am.Simulator(job, **TIMED | {"duration_range": ends})
