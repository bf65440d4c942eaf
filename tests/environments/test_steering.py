"""Where an environment's steps go on a small budget."""

import math
import random
from collections import Counter

import anchormdp as am


class Queue:
    """Long queues are hard to reach, and steps may take no time, so the bounds stay infinite.

    The second action costs a little more, and slows the arrivals: nearly a tie. `taken` counts each pair's steps.
    """

    def __init__(self):
        self.taken = Counter()

    def reset(self, *, seed=None):
        if seed is not None:
            self.rng = random.Random(seed)
        self.at = 0
        return 0, {}

    def step(self, action):
        self.taken[self.at, action] += 1
        up = self.rng.random() < (0.3, 0.2)[action]
        self.at, cost = max(self.at + 2 * up - 1, 0), self.at + 0.4 * action
        return self.at, cost + self.rng.uniform(0, 4), False, False, {"duration": self.rng.uniform(0, 2)}


def test_rare_states_do_not_take_the_steps_that_a_near_tie_needs():
    queue = Queue()
    found = am.learn(am.Environment(queue, actions=2, cost_range=(0, 100), duration_range=(0, 2)), max_samples=10_000)
    assert found.gap == math.inf and min(queue.taken[1, 0], queue.taken[1, 1]) > 400


def test_the_policys_needs_do_not_end_the_search_for_new_states():
    class River:
        """Swimming up is slow, and nothing but noise pays before the far end."""

        def reset(self, *, seed=None):
            if seed is not None:
                self.rng = random.Random(seed)
            self.at = 0
            return 0, {}

        def step(self, action):
            move = self.rng.choices((-1, 0, 1), (0.15, 0.65, 0.2))[0] if action else -1
            reward, self.at = (self.at == 14) + 0.05 * (self.at + action == 0), min(max(self.at + move, 0), 14)
            return self.at, reward * self.rng.uniform(0, 2), False, False, {}

    river = am.Environment(River, actions=2, reward_range=(0, 2))
    found = [am.learn(river, max_samples=10_000, seed=seed) for seed in range(12)]
    assert sum(14 in run.states for run in found) >= 9
