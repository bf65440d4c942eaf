import numpy as np
import pytest

import anchormdp as am

gym = pytest.importorskip("gymnasium")


def start_value(mdp, **criterion):
    return am.solve(mdp, tol=1e-10, **criterion).value[mdp.initial].item()


def test_frozen_lake_adds_repeated_successors_and_does_not_cycle():
    mdp = am.MDP.from_gymnasium(gym.make("FrozenLake-v1"))
    assert mdp.P.toarray()[0, [0, 4]] == pytest.approx([2 / 3, 1 / 3])
    assert start_value(mdp, discount=0.99) == pytest.approx(0.5420259320, abs=1e-9)
    assert am.solve(mdp, discount=0.99, method="policy-iteration").iterations < 15


def test_the_end_of_an_episode_absorbs():
    mdp = am.MDP.from_gymnasium("CliffWalking-v1")
    assert mdp.states == (*range(48), "end")
    assert start_value(mdp, discount=0.9) == pytest.approx(-7.458134, abs=1e-6)
    assert start_value(mdp, discount=1) == pytest.approx(-13)


def test_episodes_restart_on_request():
    mdp = am.MDP.from_gymnasium(gym.make("FrozenLake-v1", is_slippery=False), restart=True)
    assert mdp.n_states == 16
    assert start_value(mdp) == pytest.approx(1 / 6)


def test_a_restart_follows_the_environments_own_law():
    env = gym.make("FrozenLake-v1", desc=["SS", "HG"], is_slippery=False)
    down_from_1 = am.MDP.from_gymnasium(env, restart=True).P.toarray()[4 * 1 + 1]
    assert np.array_equal(down_from_1, [0.5, 0.5, 0, 0])


def test_an_environment_without_a_table_points_to_the_simulator():
    with pytest.raises(am.ModelError, match="Simulator"):
        am.MDP.from_gymnasium(gym.make("Blackjack-v1"))


class Doubled(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformObservation(env, lambda seen: 15 - seen, env.observation_space),
        lambda env: gym.wrappers.TransformAction(env, lambda action: 3 - action, env.action_space),
        lambda env: gym.wrappers.TransformReward(env, lambda reward: -reward),
        Doubled,
    ],
)
def test_a_wrapper_that_the_table_does_not_describe_is_refused(wrap):
    wrapped = wrap(gym.make("FrozenLake-v1"))
    with pytest.raises(am.ModelError, match=rf"{type(wrapped).__name__}.*env\.unwrapped"):
        am.MDP.from_gymnasium(gym.wrappers.TimeLimit(wrapped, 5))


def test_wrappers_that_only_watch_are_accepted():
    watched = gym.Wrapper(gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1")))
    assert am.MDP.from_gymnasium(watched).n_states == 17


@pytest.mark.parametrize("restart", [False, True])
def test_a_table_that_never_ends_gets_no_end(restart):
    class Swing:
        P = ([[(1.0, 1, 3.0, False), (0.0, 0, 0.0, True)]], [[(1.0, 0, 1.0, False)]])

    assert am.solve(am.MDP.from_gymnasium(Swing(), restart=restart)).value == pytest.approx([2, 2])
