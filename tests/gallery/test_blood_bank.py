"""The platelet model, against its rules played out one unit at a time."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import anchormdp as am


def one_day(weekday, stock, order, most, odds):
    """The law of the next state, and the mean of each measure."""
    size, mean = [(3.5, 5.7), (11, 6.9), (7.2, 6.5), (11.1, 6.2), (5.9, 5.8), (5.5, 3.3), (2.2, 3.4)][weekday]
    law, weights = stats.nbinom(size, size / (size + mean)), np.exp([0, *odds])
    following, means = {}, np.zeros(3)
    for lives, demand in product(product(range(len(weights)), repeat=order), range(7)):
        chance = np.prod(weights[list(lives)] / weights.sum()) * (law.pmf(demand) if demand < 6 else law.sf(5))
        shelf = [
            life for life, held in enumerate([*stock[::-1], 0]) for _ in range(min(held + lives.count(life), most))
        ]
        left = shelf[demand:]
        state = (weekday + 1) % 7, *(left.count(life) for life in range(len(odds), 0, -1))
        following[state] = following.get(state, 0) + chance
        means += chance * np.array([left.count(0), max(demand - len(shelf), 0), len(left)])
    return following, means


@pytest.mark.parametrize("odds", [(0.3,), (1.0, 0.5), (1.0, 2.0, -1.0)])
def test_the_model_follows_the_rules(odds):
    bank = am.gallery.platelets(3, max_demand=6, freshness=odds)
    for pair in np.random.default_rng(0).choice(bank.n_pairs, 8).tolist():
        (weekday, *stock), order = bank.space.labels(pair)
        following, means = one_day(weekday, stock, order, 3, odds)
        row = bank.P[[pair]].toarray()[0]
        assert {tuple(bank.states[k]): row[k] for k in np.flatnonzero(row).tolist()} == pytest.approx(following)
        assert [measure.reward[pair] for measure in bank.measures.values()] == pytest.approx(
            [*means[:2], min(order, 1), order, means[2]]
        )
        assert bank.reward[pair] == pytest.approx(means @ [5, 20, 1] + 10 * (order > 0))


def test_a_model_that_is_too_large_is_refused():
    with pytest.raises(am.ModelError, match="max_order"):
        am.gallery.platelets(freshness=(1, 1, 1, 1))
