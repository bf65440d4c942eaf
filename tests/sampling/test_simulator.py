"""What a simulator declares, and what happens when it does otherwise."""

import pickle
import random

import gymnasium
import numba
import numpy as np
import pytest
from sampling_aids import Counted, Rounds, essence, sampler_of, stock, stock_batch, stock_room, stock_with_cost
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp.learning.errors import SimulatorError


def pairs_of(simulator):
    return {simulator.space.labels(pair): simulator.reward[pair] for pair in range(simulator.n_pairs)}


def test_actions_may_depend_on_the_state_or_be_barred_by_their_reward():
    expected = {(0, 0): 0, (0, 1): 1, (1, 0): 10}
    for declared in (
        {"actions": lambda s: 2 - s, "reward": lambda s, a: 10 * s + a},
        {"actions": lambda s: [1, 0][s:], "reward": [[0, 1], [10, np.nan]]},
        {"actions": lambda s: range(2 - s), "reward": [0, 1, 10]},
        {"actions": 2, "reward": [[0, 1], [10, -np.inf]]},
        {"actions": 2, "cost": [[0, 1], [10, np.inf]]},
    ):
        simulator = am.Simulator(stock, states=2, **declared)
        assert (pairs_of(simulator), simulator.minimize) == (expected, "cost" in declared)


@pytest.mark.parametrize("actions", [["keep", "sell"], [10, 20], [-1, 1]])
def test_a_table_has_a_column_for_each_labelled_action(actions):
    simulator = am.Simulator(stock, states=["new"], actions=actions, reward=[[3, 4]])
    assert pairs_of(simulator) == {("new", actions[0]): 3, ("new", actions[1]): 4}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"states": 0}, "states is 0"),
        ({"states": []}, "empty"),
        ({"states": ["a", "a"]}, "'a' 2 times"),
        ({"states": 10**12}, "limit"),
        ({"actions": 10**12}, "limit"),
        ({"actions": lambda s: range(s)}, "State 0 has no available action"),
        ({"reward": np.zeros((3, 5))}, r"shape \(3, 5\)"),
        ({"reward": lambda s, a: np.nan if (s, a) == (3, 1) else 0}, "state 3, action 1 is nan"),
        ({"cost": -np.inf}, "cost of state 0, action 0 is -inf"),
        ({"reward": 0, "reward_range": (0, 1)}, "exactly one"),
        ({"reward": None}, "exactly one"),
        ({"reward_range": (1, 0)}, "in that order"),
        ({"cost_range": (0, np.inf)}, "generous"),
        ({"clip": True}, "random amounts"),
        ({"successors": lambda s, a: [s + 1]}, "state 4, action 0. There is no state 5"),
        ({"successors": lambda s, a: []}, "nothing for state 0"),
        ({"block_size": 0}, "block_size"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(am.ModelError, match=message):
        stock_room(**declared)


def raises(*_):
    raise KeyError("shelf")


RANDOM, BATCHED = {"cost_range": (0, 5)}, {"batched": True}
FAULTS = [
    (stock, {}, lambda *_: 5, "returned 5, which is not a state. The states are 0 to 4"),
    (stock, {}, lambda *_: -1, "returned -1"),
    (stock, {}, lambda *_: 1.5, "returned 1.5"),
    (stock, {}, lambda *_: None, "returned None"),
    (stock, {}, lambda *_: {}, "returned {}"),
    (stock, {}, lambda *_: (1, 0.5), "declare reward_range="),
    (stock, {}, raises, "raised KeyError: 'shelf'"),
    (stock, {}, lambda *_: random.randrange(5), "without using `rng`"),
    (stock, {"successors": lambda s, a: range(min(s + a, 4) + 1)}, lambda *_: 4, "returned 4, which is not among"),
    (stock_with_cost, RANDOM, lambda *_: (0, 5.5), r"cost 5.5, outside cost_range=\(0.0, 5.0\)"),
    (stock_with_cost, RANDOM | {"clip": True}, lambda *_: (0, np.nan), "cost nan"),
    (stock_with_cost, RANDOM, lambda *_: (0, "1"), "cost '1'"),
    (stock_with_cost, RANDOM, lambda *_: 0, r"must return \(next state, cost\)"),
    (stock_with_cost, RANDOM, lambda *_: (0, random.random()), "without using `rng`"),
    (stock_batch, BATCHED, lambda s, a, rng, n: np.zeros(n + 1, int), r"returned \d+ next states for n"),
    (stock_batch, BATCHED, lambda *_: 0, "it must return n"),
    (stock_batch, BATCHED, lambda s, a, rng, n: np.full(n, np.nan), "returned nan"),
    (stock_batch, BATCHED, lambda s, a, rng, n: np.full(n, 2**40), "not a state"),
    (stock_batch, BATCHED, lambda s, a, rng, n: np.zeros((n, 3), int), r"returned \(0, 0, 0\)"),
    (stock_batch, BATCHED, lambda s, a, rng, n: np.random.default_rng(1).integers(5, size=n), "without using"),
    (stock_batch, BATCHED, raises, "raised KeyError"),
]


@pytest.mark.parametrize(("good", "declared", "bad", "message"), FAULTS)
def test_a_fault_names_its_pair_and_costs_no_samples(good, declared, bad, message):
    counted = Counted(good)

    def step(state, action, *rest):
        return (bad if (state, action) == (2, 1) and counted.samples > 10_000 else counted)(state, action, *rest)

    with pytest.raises(SimulatorError, match=f"In state 2, action 1, the simulator .*{message}") as caught:
        am.learn(stock_room(step, **declared), method=Rounds(3))
    kept = pickle.loads(pickle.dumps(caught.value)).solution
    assert (kept.status, kept.converged) == ("failed", False)
    assert kept.samples >= 10_000 - 32
    mended = stock_room(good, **declared)
    assert essence(am.learn(mended, method=Rounds(3), resume=kept)) == essence(am.learn(mended, method=Rounds(3)))


def test_the_simulators_own_exception_is_the_cause():
    with pytest.raises(am.ModelError) as caught:
        stock_room(raises).check()
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("step", "declared", "message"),
    [
        (lambda s, a, rng: int(rng.random() < 0.5) + random.randrange(4), {}, "from the same random numbers"),
        (lambda s, a, rng, n: np.full(n, rng.integers(5)), BATCHED, "repeats one random draw"),
        (lambda s, a, rng, n: np.zeros(n, int), BATCHED | RANDOM, "must return .next states, costs"),
        (lambda s, a, rng, n: (np.zeros(n, int), [1.0]), BATCHED | RANDOM, "returned 1 costs"),
        (lambda s, a, rng: "Low", {"states": ["low", "high"], "reward": 0}, "Did you mean 'low'"),
        (lambda s, a, rng, n: np.full(n, "highest"), BATCHED | {"states": ["low", "high"], "reward": 0}, "'highest'"),
        (lambda s, a, rng, n: np.full((n, 2), 1), BATCHED | {"states": [(0, 1), (1, 0)], "reward": 0}, r"\(1, 1\)"),
    ],
)
def test_check_and_learn_find_faults_at_once(step, declared, message):
    simulator = stock_room(step, **declared)
    for attempt in (simulator.check, lambda: am.learn(simulator, method=Rounds())):
        with pytest.raises(SimulatorError, match=message):
            attempt()


def test_a_compiled_fault_is_explained_like_any_other():
    @numba.njit
    def step(state, action, rng):
        if action == 1 and state == 3:
            return 1 / (state - 3)
        return 2.5 if action == 2 and state == 4 else 1.0

    for pair, message in ((10, "state 3, action 1.*ZeroDivisionError"), (14, "state 4, action 2.*returned 2.5")):
        with pytest.raises(SimulatorError, match=message):
            sampler_of(stock_room(step)).draw([0, pair], 10)


def test_check_tries_every_pair():
    step = Counted(stock)
    assert stock_room(step).check(200)[:2] == (15, step.samples)
    assert step.samples >= 15 * 200


def test_clipping_is_counted_and_stated_across_a_resumption():
    def step(state, action, rng, n):
        return np.zeros(n, int), np.where(rng.random(n) < 0.1, np.inf, 0.0)

    simulator = stock_room(step, cost_range=(0, 10), clip=True, batched=True)
    assert sampler_of(simulator).draw([0], 10**5).reward_mean == pytest.approx([-1], rel=0.03)
    whole = am.learn(simulator, method=Rounds())
    resumed = am.learn(simulator, method=Rounds(), resume=am.learn(simulator, method=Rounds(), max_iterations=3))
    assert resumed.details["clipped"] == whole.details["clipped"] == pytest.approx(whole.samples / 10, rel=0.1)
    assert f"{whole.details['clipped']:,} costs" in whole.notes[-1]


def assert_follows(simulator, mdp, size):
    draws = sampler_of(simulator).draw(np.arange(mdp.n_pairs), size)
    assert list(simulator.states) == list(mdp.states)
    shares = csr_array((draws.counts / size, draws.successors, draws.ptr), shape=mdp.P.shape).toarray()
    assert (abs(shares - mdp.P.toarray()) <= 5 * np.sqrt(mdp.P.toarray() / size)).all()
    if simulator.reward is None:
        means = np.add.reduceat(draws.counts * draws.reward_mean, draws.ptr[:-1]) / size
        assert means == pytest.approx(mdp.reward, abs=2.5 / np.sqrt(size))


@pytest.mark.parametrize("mdp", [am.gallery.river_swim(), am.gallery.perishable(2, 3), am.gallery.grid(3)])
def test_a_model_can_stand_as_a_black_box(mdp):
    simulator = am.Simulator.from_model(mdp, declare_successors=True)
    assert (simulator.minimize, simulator.reward.tolist()) == (mdp.minimize, mdp.reward.tolist())
    assert_follows(simulator, mdp, 5000)


@pytest.mark.parametrize("restart", [False, True])
def test_an_environment_follows_its_own_table(restart):
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=3)
    simulator = am.Simulator.from_gymnasium(env, reward_range=(0, 1), restart=restart)
    mdp = am.MDP.from_gymnasium(env, restart=restart)
    assert_follows(simulator, mdp if restart else mdp.replace(terminal=["end"]), 200)
    assert not hasattr(env.unwrapped, "s")


class Tank(gymnasium.Env):
    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Box(0, 2, (1,))

    def reset(self, *, seed=None, options=None):
        self.level = 0
        return np.zeros(1), {}

    def step(self, action):
        self.level += action
        return np.array([self.level]), -1.0, self.level == 2, False, {}


def test_an_environment_with_a_state_of_its_own():
    with pytest.raises(am.ModelError, match="set_state"):
        am.Simulator.from_gymnasium(Tank(), reward_range=(-1, -1))
    simulator = am.Simulator.from_gymnasium(
        gymnasium.wrappers.TransformReward(Tank(), lambda reward: 2 * reward),
        reward_range=(-2, -2),
        states=2,
        set_state=lambda env, state: setattr(env, "level", state),
        get_state=lambda env: env.level,
    )
    draws = sampler_of(simulator).draw(np.arange(5), 3)
    assert [simulator.states[s] for s in draws.successors] == [0, 1, 1, "end", "end"]
    assert draws.reward_mean.tolist() == [-2, -2, -2, -2, 0]
