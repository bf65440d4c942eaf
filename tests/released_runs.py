"""The runs behind tests/released/fixtures. Version 0.1.0 (commit 22920aa) wrote those files by running this script.

Do not write them again with a later version: they stand for the files that users hold.
"""

import sys
from pathlib import Path

import anchormdp as am

STATES, ACTIONS = ["idle", "busy"], ["wait", "call"]
BUSY_NEXT = {"wait": 0.2, "call": 0.6}
SETTINGS = {"seed": 7, "delta": 0.01}


def move(state, action, rng):
    return "busy" if rng.random() < BUSY_NEXT[action] else "idle"


def mean_reward(state, action):
    return 0.8 * (state == "busy") + 0.1 * (action == "wait")


def move_and_pay(state, action, rng):
    return move(state, action, rng), mean_reward(state, action) + rng.uniform(-0.1, 0.1)


def known_rewards(step=move):
    return am.Simulator(step, states=STATES, actions=ACTIONS, reward=mean_reward)


def random_rewards(step=move_and_pay):
    return am.Simulator(step, states=STATES, actions=ACTIONS, reward_range=(-0.1, 1))


def model(states=STATES):
    def moves(state, action):
        reward = mean_reward(state, action)
        return [(BUSY_NEXT[action], "busy", reward), (1 - BUSY_NEXT[action], "idle", reward)]

    return am.MDP.from_function(moves, states=states, actions=ACTIONS)


def lake():
    import gymnasium

    return am.Simulator.from_gymnasium(gymnasium.make("FrozenLake-v1", desc=["SF", "HG"]), reward_range=(0, 1))


def mixed(state):
    return {"wait": 0.25, "call": 0.75}


def interrupted(step, calls):
    """`step`, until Ctrl-C comes in the middle of a round."""
    left = iter(range(calls, -1, -1))

    def counted(state, action, rng):
        if not next(left):
            raise KeyboardInterrupt
        return step(state, action, rng)

    return counted


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    am.learn(known_rewards(interrupted(move, 3000)), tol=1e-3, checkpoint=folder / "known_rewards.npz", **SETTINGS)
    simulator = random_rewards(interrupted(move_and_pay, 3000))
    am.learn(simulator, tol=1e-3, discount=0.5, checkpoint=folder / "random_rewards.npz", **SETTINGS)
    am.save(am.learn(known_rewards(), tol=0.1, **SETTINGS), folder / "learned.npz")
    am.save(am.evaluate(model(), mixed), folder / "random_policy.npz")
    am.learn(lake(), discount=0.5, max_samples=4000, checkpoint=folder / "episodes.npz", **SETTINGS)
