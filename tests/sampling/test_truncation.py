"""An environment that cuts its own episodes short."""

import pytest
from sampling_aids import sampler_of

import anchormdp as am

gymnasium = pytest.importorskip("gymnasium")


class Tiring(gymnasium.Env):
    """Pays 1 for each of the five steps of an episode, and nothing if it is stepped beyond them."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.s = self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.steps <= 5), False, self.steps >= 5, {}


def test_a_truncated_episode_is_reset_and_ends_nothing():
    draws = sampler_of(am.Simulator.from_gymnasium(Tiring(), reward_range=(0, 1))).draw([0], 100)
    assert (draws.successors.tolist(), draws.reward_mean.tolist()) == ([0], [1.0])
