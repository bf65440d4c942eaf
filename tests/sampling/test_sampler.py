"""A simulator's samples are counted exactly, whatever its kind and its labels."""

import tracemalloc
from collections import defaultdict, namedtuple

import numba
import numpy as np
import pytest
from sampling_aids import Counted, Rounds, essence, sampler_of, stock, stock_batch, stock_room, stock_with_cost

import anchormdp as am
from anchormdp.core.limits import Limits
from anchormdp.learning.options import RunOptions
from anchormdp.learning.training import train

Cell = namedtuple("Cell", "x y")
LABELS = {
    "numbers": range(300),
    "shifted": range(-5, 895, 3),
    "floats": [k / 8 - 1 for k in range(300)],
    "text": [f"s{k}" for k in range(300)],
    "tuples": [(k // 20, k % 20 - 7, 10**12 * (k % 2)) for k in range(300)],
    "named": [Cell(k // 20, k % 20) for k in range(300)],
    "mixed": ["end", *[(k, "up") for k in range(299)]],
}


@pytest.mark.parametrize("kind", ["plain", "list", "array"])
@pytest.mark.parametrize("name", LABELS)
def test_draws_match_a_log_of_the_calls(name, kind):
    states, log = LABELS[name], defaultdict(list)
    table = np.array(states, object if name == "mixed" else None)

    def batch(state, action, rng, n):
        spread = 300 if action == "far" else 3
        numbers, costs = (states.index(state) + rng.integers(spread, size=n)) % 300, 1e6 + rng.random(n)
        for number, cost in zip(numbers, costs, strict=True):
            log[2 * states.index(state) + (action == "far"), number].append(-cost)
        return table[numbers] if kind == "array" else [states[k] for k in numbers], costs

    def plain(state, action, rng):
        (successor,), (cost,) = batch(state, action, rng, 1)
        return successor, cost

    declared = {"states": states, "actions": ["near", "far"], "cost_range": (0, 2e6), "block_size": 64}
    sampler = sampler_of(am.Simulator(plain if kind == "plain" else batch, batched=kind != "plain", **declared))
    pairs = np.array([0, 1, 7, 8, 599])
    draws = sampler.draw(pairs, [500, 700, 9, 0, 1])
    keys, values = zip(*sorted(log.items()), strict=True)
    assert list(zip(np.repeat(pairs, np.diff(draws.ptr)), draws.successors, strict=True)) == list(keys)
    assert draws.counts.tolist() == list(map(len, values))
    assert draws.reward_mean == pytest.approx([np.mean(v) for v in values], rel=1e-14)
    assert draws.reward_scatter == pytest.approx([len(v) * np.var(v) for v in values], abs=1e-7)
    assert (sampler.samples, sampler.declared.reward_range) == (1210, (-2e6, 0))


def walk(cell, move, rng):
    x, y = cell
    return ((x + (rng.random() < (0.7 if move == "fast" else 0.2))) % 3, rng.random() < 0.5 or y > 5), rng.random()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("step", "declared"),
    [
        (stock, {"states": 5, "actions": 3, "reward": 1.0}),
        (
            walk,
            {"states": [(x, y) for x in range(3) for y in range(2)], "actions": ["slow", "fast"], "cost_range": (0, 1)},
        ),
    ],
)
def test_a_compiled_step_gives_what_the_plain_one_does(step, declared, monkeypatch):
    plain = am.learn(am.Simulator(step, block_size=50, **declared), method=Rounds())
    monkeypatch.setattr("anchormdp.learning.sampling.calls.Caller.plain", None)
    compiled = am.Simulator(numba.njit(step), block_size=50, **declared)
    for workers in (1, 2, 8):
        assert (am.learn(compiled, method=Rounds(), workers=workers).details["seen"] == plain.details["seen"]).all()


def test_a_compiled_step_with_text_states_works_and_says_that_it_is_slow():
    step = numba.njit(lambda state, action, rng: "up" if rng.random() < 0.25 else "down")
    with pytest.warns(UserWarning, match="through the interpreter"):
        draws = sampler_of(am.Simulator(step, states=["up", "down"], actions=1, reward=0)).draw([0], 2000)
    assert draws.counts / 2000 == pytest.approx([0.25, 0.75], abs=0.04)


def test_a_batch_may_be_written_over_by_the_next():
    buffer = np.empty(100, int)

    def step(state, action, rng, n):
        buffer[:n] = state
        return buffer[:n]

    draws = sampler_of(am.Simulator(step, states=3, actions=1, reward=0, batched=True)).draw([0, 1, 2], 100)
    assert draws.successors.tolist() == [0, 1, 2]


def test_batches_may_differ_in_type():
    def step(state, action, rng, n):
        return [np.full(n, 1.0), [2] * n, np.zeros(n, bool), np.full(n, 3, np.uint8)][state]

    draws = sampler_of(am.Simulator(step, states=4, actions=1, reward=0, batched=True)).draw(np.arange(4), 5)
    assert draws.successors.tolist() == [1, 2, 0, 3]


def test_no_stream_is_used_twice():
    firsts = []

    def step(state, action, rng, n):
        firsts.append(rng.spawn(1)[0].random())
        return np.zeros(n, int)

    simulator = stock_room(step, batched=True, block_size=40)
    assert simulator.check().pairs == 15
    firsts.clear()
    early = am.learn(simulator, method=Rounds(), max_iterations=2)
    am.learn(simulator, method=Rounds(), resume=early)
    train(simulator, Rounds(), Limits(), RunOptions(), policies={None: np.full((5, 3), 1 / 3)})
    am.learn(simulator, method=Rounds(), seed=1)
    times = np.unique(firsts, return_counts=True)[1]
    assert np.count_nonzero(times > 1) == 64 < len(times) / 50  # the probe's, which no learner sees


def test_the_mean_takes_little_memory_however_large_the_batch():
    largest = []

    def step(state, action, rng, n):
        largest.append(n)
        return rng.integers(2000, size=n)

    sampler = sampler_of(am.Simulator(step, states=2000, actions=1, reward=0, batched=True))
    sampler.mean(np.zeros(2000), 1)
    tracemalloc.start()
    means = sampler.mean(np.arange(2000), 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 2000 * 8
    assert (means.mean(), means.std()) == pytest.approx((999.5, 2000 / np.sqrt(12 * 5000)), rel=0.05)
    sampler.draw([0], 10**6)
    assert max(largest) == 2**15


@pytest.mark.parametrize("limit", [None, 1, 100, 5000, 20_000])
@pytest.mark.parametrize("batched", [False, True])
def test_every_call_is_counted_and_the_limit_is_kept(batched, limit):
    step = Counted(stock_batch if batched else stock)
    found = am.learn(stock_room(step, batched=batched), method=Rounds(), max_samples=limit)
    assert found.samples == step.samples <= (limit or 50_000)
    assert found.status == ("max_samples" if limit else "finished")


def test_the_seed_decides():
    simulator = stock_room(stock_with_cost, cost_range=(0, 5))
    first, again, other = (essence(am.learn(simulator, method=Rounds(2), seed=seed)) for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize(("pairs", "sizes"), [([1, 0], 1), ([0, 0], 1), ([15], 1), ([-1], 1), ([0], -1), ([0], 1.5)])
def test_a_wrong_request_is_refused(pairs, sizes):
    with pytest.raises(am.ModelError, match="draw got"):
        sampler_of(stock_room()).draw(pairs, sizes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"discount": 1, "method": "savia"}, "cannot learn with a total"),
        ({"horizon": 5, "method": "perturbed"}, "cannot learn with a horizon"),
        ({"discount_rate": 0.1}, "discount_rate"),
        ({"method": "Savia"}, "Did you mean 'savia'"),
        ({"method": Rounds}, "instance"),
        ({"workers": 0}, "workers is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"delta": 1}, "delta is 1"),
        ({"executor": 4}, "Executor"),
        ({"resume": "run.npz"}, "checkpoint="),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(am.ModelError, match=message):
        am.learn(stock_room(), **settings)


def test_only_untimed_models_and_simulators_are_sampled():
    timed = am.MDP.from_pairs([0], [[1.0]], [1.0], duration=[2.0])
    for attempt in (am.learn, am.Simulator.from_model):
        with pytest.raises(am.ModelError, match="durations"):
            attempt(timed)
    with pytest.raises(am.ModelError, match="Wrap a step function"):
        am.learn(stock)
