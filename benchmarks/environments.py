"""Learning from environments: the policy at a budget, and the learner's own time.

python benchmarks/environments.py [SEEDS]

Each model is walked from its first state, and pays from 0 to twice its expected amount. The figure is the learned
policy's mean loss, over that of taking random actions, counting and solving. In a state that it never saw, either
policy is given the best action.
"""

import random
import sys
import time
from bisect import bisect

import gymnasium as gym
import numpy as np
import polars as pl
from measuring import report
from scipy import sparse

import anchormdp as am
from anchormdp import gallery

# By name: the model, and the budget in steps.
CASES = {
    "service rate, 41 x 3": (lambda: gallery.service_rate(40, rates=(1.0, 1.5, 2.0)), 10_000),
    "admission, 31 x 2": (lambda: gallery.admission(30, arrival=0.8), 10_000),
    "lost sales, 16 x 9": (lambda: gallery.lost_sales(15, 3.0, max_order=8), 10_000),
    "garnet, 40 x 4": (lambda: gallery.garnet(40, 4, 3), 10_000),
    "tandem, 25 x 4": (lambda: gallery.tandem(4, rates=(1.0, 2.0)), 20_000),
    "river, 12 x 2": (lambda: gallery.river_swim(12), 1_000),
}


class Walk:
    """A model that can only be reset and stepped. Its actions are numbered within each state."""

    def __init__(self, mdp):
        rows = sparse.csr_array(mdp.P)
        self._sums = [np.cumsum(row)[:-1].tolist() for row in np.split(rows.data, rows.indptr[1:-1])]
        self._successors = [row.tolist() for row in np.split(rows.indices, rows.indptr[1:-1])]
        self._first, self._reward, self._rng = mdp.space.state_ptr.tolist(), mdp.reward.tolist(), random.Random()

    def actions(self, state):
        return self._first[state + 1] - self._first[state]

    def reset(self, *, seed=None):
        if seed is not None:
            self._rng.seed(seed)
        self._at = 0
        return 0, {}

    def step(self, action):
        pair = self._first[self._at] + action
        self._at = self._successors[pair][bisect(self._sums[pair], self._rng.random())]
        return self._at, self._reward[pair] * self._rng.uniform(0, 2), False, False, {}


def learned(walk, amounts, steps, seed):
    environment = am.Environment(walk, actions=walk.actions, reward_range=amounts)
    return am.learn(environment, max_samples=steps, seed=seed, progress=False)


def counted(walk, amounts, steps, seed):
    rng, rows, (state, _) = np.random.default_rng(seed), [], walk.reset(seed=seed)
    for share in rng.random(steps).tolist():
        action = int(share * walk.actions(state))
        after, reward, *_ = walk.step(action)
        rows.append((state, action, reward, state := after))
    table = pl.DataFrame(rows, schema=["state", "action", "reward", "next_state"], orient="row")
    return am.solve(am.Log(table, reward_range=amounts).model())


def on_a_budget(name, model, steps, seeds):
    reward = -model.reward if model.minimize else model.reward
    mdp = am.MDP.from_pairs(model.space.state, model.P, reward)
    best, amounts = am.solve(mdp), (2 * min(reward.min(), 0), 2 * max(reward.max(), 0))

    def loss(found):
        policy = [found.action(state, fallback=best.action(state)) for state in mdp.states]
        return (best.value[0] - am.evaluate(mdp, policy).value[0]) / abs(best.value[0])

    ours, theirs = (
        np.mean([loss(method(Walk(mdp), amounts, steps, seed)) for seed in seeds]) for method in (learned, counted)
    )
    report(f"{name}, {steps:,} steps: loss over counting's", ours / theirs, detail=f"{ours:.1%} against {theirs:.1%}")


class Timed(gym.Wrapper):
    """Adds up the time spent inside an environment."""

    seconds = 0.0

    def reset(self, **keywords):
        return self._timed(self.env.reset, **keywords)

    def step(self, action):
        return self._timed(self.env.step, action)

    def _timed(self, method, *arguments, **keywords):
        began = time.process_time()
        result = method(*arguments, **keywords)
        self.seconds += time.process_time() - began
        return result


def own_time(steps):
    table, began = Timed(gym.make("Blackjack-v1")), time.process_time()
    am.learn(am.Environment(table, reward_range=(-1, 1)), discount=1, max_samples=steps, progress=False)
    return (time.process_time() - began) / table.seconds - 1


if __name__ == "__main__":
    for name, (build, steps) in CASES.items():
        on_a_budget(name, build(), steps, range(int(sys.argv[1]) if sys.argv[1:] else 64))
    own_time(3000)  # which loads the compiled code
    for steps in (30_000, 300_000):
        report(f"Blackjack, {steps:,} steps: own time over the game's", own_time(steps), most=1)
