"""Simulators of Gymnasium environments: wrappers, hidden state, and how episodes end."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Discrete
from sampling_aids import essence, sampler_of

import anchormdp as am


class Steps(gymnasium.Env):
    """Action 1 climbs a step half of the time. The third climb, 6 tries on average, pays 1 and ends the episode."""

    observation_space, action_space = Discrete(3), Discrete(2)

    def __init__(self, ends=True):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s, self.time = 0, 0
        return 0, {}

    def step(self, action):
        top, self.s = divmod(self.s + int(self.np_random.random() < action / 2), 3)
        self.time += 1
        return self.s, float(top), bool(top) and self.ends, False, {}


def simulator_of(env, **declared):
    return am.Simulator.from_gymnasium(env, **{"reward_range": (0, 2)} | declared)


def drawn(env, **declared):
    return [part.tolist() for part in sampler_of(simulator_of(env, **declared)).draw(np.arange(6), 300)[:5]]


def holds(found, truth):
    return found.converged and found.lower[0] <= truth <= found.upper[0]


class Passive(gymnasium.Wrapper):
    def step(self, action):
        assert self.env.ends  # an attribute of the environment itself
        return self.env.step(action)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.Autoreset(wrappers.TimeLimit(env, 5)),
        lambda env: wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(wrappers.Autoreset(env), 2)),
        lambda env: wrappers.TransformReward(wrappers.Autoreset(wrappers.TimeLimit(env, 1)), lambda reward: reward),
        Passive,
    ],
)
def test_bookkeeping_changes_no_sample(wrap, restart):
    assert drawn(wrap(Steps()), restart=restart) == drawn(Steps(), restart=restart)


def upside_down():
    return wrappers.TransformObservation(Steps(), lambda s: 2 - s, Discrete(3))


def test_changed_observations_need_a_way_back_to_the_state():
    for careless in ({}, {"set_state": lambda env, s: setattr(env, "s", s)}):
        with pytest.raises(am.ModelError, match="get_state"):
            simulator_of(upside_down(), **careless).check()
    assert drawn(upside_down(), get_state=lambda env: env.s) == drawn(Steps())
    turned = drawn(upside_down(), states=[2, 1, 0], set_state=lambda env, s: setattr(env, "s", 2 - s))
    assert turned == drawn(Steps())


def test_an_observation_that_is_not_s_is_refused():
    class Mirrored(Steps):
        def step(self, action):
            s, *rest = super().step(action)
            return 2 - s, *rest

    with pytest.raises(am.ModelError, match="set_state"):
        simulator_of(Mirrored()).check()


class FirstPrize(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.won = set()

    def reward(self, reward):
        new = reward not in self.won
        self.won.add(reward)
        return reward + new


@pytest.mark.parametrize(
    "wrap",
    [
        FirstPrize,
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.ClipReward(wrappers.NormalizeReward(env), 0, 1),
        lambda env: wrappers.DelayObservation(env, 1),
    ],
)
def test_a_wrapper_that_keeps_state_is_refused(wrap):
    with pytest.raises(am.ModelError, match="keeps something from one step to the next"):
        am.learn(simulator_of(wrap(Steps())), discount=0.9)


def test_wrappers_that_change_actions_and_rewards_apply():
    env = wrappers.TransformAction(wrappers.TransformReward(Steps(), lambda r: 2 * r), lambda a: 1 - a, Discrete(2))
    found = am.learn(simulator_of(env), tol=0.1)
    assert holds(found, 2 / 6) and not found.policy[:3].any()


def test_an_end_that_the_state_does_not_explain_is_refused():
    class Timed(Steps):
        def step(self, action):
            s, reward, *_ = super().step(action)
            return s, reward, self.time == 2000, False, {}

    with pytest.raises(am.ModelError, match="count of steps"):
        am.learn(simulator_of(Timed()), tol=0.01)


def test_set_state_draws_from_the_samples_own_stream():
    simulator = simulator_of(Steps(), set_state=lambda env, s: setattr(env, "s", int(env.np_random.integers(3))))
    simulator.check()
    assert holds(am.evaluate(simulator, lambda s: 1, tol=0.1), 1 / 6)


@pytest.mark.parametrize("ends", [True, False])
def test_episodes_follow_one_another_under_the_average_and_end_under_a_discount(ends):
    simulator = simulator_of(Steps(ends), reward_range=(0, 1))
    best = am.learn(simulator, tol=0.05)
    assert holds(best, 1 / 6) and holds(am.evaluate(simulator, best, tol=0.05), 1 / 6)
    lap = (0.4 / 0.6) ** 3  # the mean discount over three climbs
    assert holds(am.evaluate(simulator, best, discount=0.8, tol=0.1), lap / 0.8 / (1 if ends else 1 - lap))


def test_restart_overrides_the_criterion_and_must_not_change_on_resuming():
    ending = am.learn(simulator_of(Steps(), restart=False), max_samples=20_000)
    assert ending.lower[0] <= 0 <= ending.upper[0] < 1 / 6
    with pytest.raises(am.ModelError, match="restart=False"):
        am.learn(simulator_of(Steps()), resume=ending)


def test_workers_get_the_same_samples_through_wrappers():
    simulator = simulator_of(wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda reward: 2 * reward))
    assert essence(am.learn(simulator, max_samples=5000, workers=2)) == essence(am.learn(simulator, max_samples=5000))


class RareDoor(gymnasium.Env):
    """One step in ten ends the episode, and one reset in ten opens the door that pays 1: once in 101 steps."""

    observation_space, action_space = Discrete(2), Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = int(self.np_random.random() < 0.1)
        return self.s, {}

    def step(self, action):
        paid, self.s = self.s, 0
        return 0, float(paid), not paid and self.np_random.random() < 0.1, False, {}


@pytest.mark.parametrize("restart", [None, True])
def test_an_episodes_end_and_the_reset_may_together_be_less_likely_than_either(restart):
    assert holds(am.learn(simulator_of(RareDoor(), min_probability=0.1, restart=restart), tol=0.01), 1 / 101)
