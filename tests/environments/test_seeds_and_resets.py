"""The seeds that an environment is given, and values that hang on how its episodes begin and end."""

import numpy as np
import pytest

import anchormdp as am
from anchormdp.learning.sources.environment.source import _fresh_seed


class Toss:
    """Starts on either side. Heads pays 1 and tails nothing, until a step ends the episode with a chance of a half.

    The last step shows the same state as the others, and every step is truncated too.
    """

    def reset(self, *, seed=None):
        if seed is not None:
            self.rng = np.random.RandomState(seed)  # which takes 32 bits, as `numpy.random.seed` does
        self.side = int(self.rng.rand() < 0.5)
        return self.side, {}

    def step(self, action):
        return self.side, self.side, self.rng.rand() < 0.5, True, {}


@pytest.mark.parametrize(
    ("criterion", "value"),
    [({}, 1 / 2), ({"discount": 1}, 1), ({"discount": 0.5}, 2 / 3), ({"horizon": 2}, 3 / 4)],
    ids=str,
)
def test_a_random_start_with_numpys_legacy_generator(criterion, value):
    found = am.learn(am.Environment(Toss, actions=1, reward_range=(0, 1)), max_samples=3000, **criterion)
    assert 0.5 * value < found.lower[0] <= value <= found.upper[0] < 1.5 * value


def test_no_seed_is_given_twice():
    key = np.array([1, 2])
    taken = _fresh_seed(key, np.array([0]))
    assert _fresh_seed(key, np.array([taken])) != taken
