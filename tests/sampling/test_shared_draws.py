"""Batches whose samples share a draw are refused, and sound ones are not."""

from itertools import product

import numpy as np
import pytest
from sampling_aids import Counted, sampler_of

import anchormdp as am
from anchormdp.learning.errors import BoundsCrossed

KNOWN, RANDOM = {"states": 6, "reward": np.arange(6)}, {"states": 2, "reward_range": (-50, 50)}
WEATHER = {"states": list(product(range(9), ["dry", "wet", "icy"])), "reward": 0}


def batched(step, actions=1, **declared):
    return am.Simulator(step, actions=actions, batched=True, **declared)


def one_weather(state, action, rng, n):
    weather = ["dry", "wet", "icy"][rng.integers(3)]
    return [(level, weather) for level in rng.integers(9, size=n).tolist()]


@pytest.mark.parametrize(
    ("step", "declared"),
    [
        (lambda s, a, rng, n: np.full(n, rng.integers(6)), KNOWN),
        (lambda s, a, rng, n: rng.binomial(2, 0.5) + rng.integers(4, size=n), KNOWN),
        (lambda s, a, rng, n: rng.binomial(5, rng.random(), n), KNOWN | {"actions": 20}),
        (lambda s, a, rng, n: (rng.integers(2, size=n), np.full(n, rng.random())), RANDOM),
        (lambda s, a, rng, n: (rng.integers(2, size=n), rng.normal() / 2 + rng.normal(size=n)), RANDOM),
        (one_weather, WEATHER),
    ],
    ids=["whole", "part", "parameter", "whole amount", "part of the amount", "part of a tuple"],
)
def test_check_and_the_probe_refuse_a_shared_draw(step, declared):
    simulator = batched(step, **declared)
    for attempt in (simulator.check, lambda: am.learn(simulator, max_iterations=1)):
        with pytest.raises(am.ModelError, match="size=n"):
            attempt()


def test_check_finds_the_one_pair_among_many():
    def step(state, action, rng, n):
        return rng.integers(3, size=None if (state, action) == (4, 37) else n) + rng.integers(4, size=n)

    with pytest.raises(am.ModelError, match=r"state 4, action 37.*size=n"):
        batched(step, actions=50, **KNOWN).check()


@pytest.mark.parametrize(
    ("step", "declared"),
    [
        (lambda s, a, rng, n: (rng.integers(2, size=n), rng.normal() / 6 + rng.normal(size=n)), RANDOM),
        (lambda s, a, rng, n: np.resize(rng.integers(6, size=64), n), KNOWN),
    ],
    ids=["weak", "only in large batches"],
)
def test_a_run_refuses_what_small_batches_hide(step, declared):
    sampler = sampler_of(batched(step, **declared))
    with pytest.raises(BoundsCrossed, match="size=n"):
        for _ in range(10):
            sampler.draw([0, 1], 10_000)


@pytest.mark.parametrize(
    ("step", "declared"),
    [
        (lambda s, a, rng, n: np.repeat(np.arange(6), rng.multinomial(n, np.full(6, 1 / 6))), KNOWN),
        (lambda s, a, rng, n: np.random.default_rng(rng.integers(2**62)).integers(6, size=n), KNOWN),
        (lambda s, a, rng, n: 5 * (rng.random(n) < 0.002), KNOWN),
        (lambda s, a, rng, n: (rng.integers(2, size=n), rng.standard_cauchy(n).clip(-50, 50)), RANDOM),
        (lambda s, a, rng, n: (rng.integers(2, size=n), np.full(n, 0.1)), RANDOM),
        (lambda s, a, rng, n: (rng.integers(2, size=n), 1e-161 * rng.random(n)), RANDOM),
    ],
    ids=["sorted", "seeded", "rare", "heavy tails", "constant", "tiny"],
)
def test_independent_samples_pass(step, declared):
    counted = Counted(step)
    simulator = batched(counted, actions=30, **declared)
    checked = simulator.check()
    assert checked.samples == counted.samples < 1.3 * 256 * simulator.n_pairs
    sampler, sizes = sampler_of(simulator), np.random.default_rng(0)
    for largest in 2 ** np.arange(1, 14):
        sampler.draw(np.arange(simulator.n_pairs), sizes.integers(largest, size=simulator.n_pairs))


def test_following_up_keeps_within_max_samples():
    step = Counted(lambda s, a, rng, n: (rng.integers(2, size=n), rng.normal() / 3 + rng.normal(size=n)))
    assert am.learn(batched(step, **RANDOM), max_samples=600).samples == step.samples <= 600


def test_savia_refuses_a_simulator_that_changes():
    counted = Counted(lambda s, a, rng: int(rng.random() < (0.1 if counted.samples < 300_000 else 0.9)))
    simulator = am.Simulator(counted, states=2, actions=1, reward=[0, 1])
    with pytest.raises(BoundsCrossed, match="lower bound passed the upper"):
        am.learn(simulator, method=am.methods.Savia(n=200, epsilon=0.1, sampling="naive"))
