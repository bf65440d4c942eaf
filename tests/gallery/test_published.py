"""The published stock models, against their published optima and against rules written another way."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import anchormdp as am
from anchormdp import gallery


@pytest.mark.parametrize(
    ("demand", "penalty", "lead", "cost"),
    [
        ("poisson", 4, 1, 4.04),
        ("poisson", 9, 3, 6.53),
        ("poisson", 39, 4, 10.79),
        ("geometric", 4, 4, 10.61),
        ("geometric", 19, 2, 20.89),
        ("geometric", 39, 1, 23.87),
    ],
)
def test_zipkins_optima(demand, penalty, lead, cost):
    assert am.solve(gallery.lead_time(lead, penalty, demand=demand), tol=1e-4).value[0] == pytest.approx(
        cost, abs=0.0051
    )


def test_a_large_model_stores_no_rows_and_no_index_of_its_states():
    model = gallery.lead_time(6)
    assert not model.dynamics.stores_rows and model.n_states == 770_048
    assert [model.space.find_state(model.states[k]) for k in (0, 123_456, 770_047)] == [0, 123_456, 770_047]
    assert [model.space.find_state(state) for state in ((0, 9, 0, 0, 0, 0), (99,) * 6, (0, 0), "a", 3)] == [None] * 5
    assert "_state_numbers" not in vars(model.space)


def sell(batches, wanted):
    units = [age for age, count in enumerate(batches) for _ in range(count)][wanted:]
    return [units.count(age) for age in range(len(batches))]


def test_two_perishables_is_customers_who_may_turn_to_the_other_product():
    chances = {}
    for a, b in product(range(15), repeat=2):
        chances[a, b] = np.exp(-2) * 1.5**a * 0.5**b / np.prod(np.arange(1.0, a + 1)) / np.prod(np.arange(1.0, b + 1))
    turning = stats.binom.pmf(np.arange(15), np.arange(15)[:, None], 0.25).tolist()

    def day(state, orders):
        stock_a, stock_b = state[::2], state[1::2]
        for (a, b), chance in chances.items():
            unmet = max(b - sum(stock_b), 0)
            for turned in range(unmet + 1):
                left_a, left_b = sell(stock_a, a + turned), sell(stock_b, b)
                profit = sum(state) - sum(left_a) - sum(left_b) - 0.5 * sum(orders)
                yield chance * turning[unmet][turned], (left_a[1], left_b[1], *orders), profit

    expected = am.MDP.from_function(day, actions=list(product(range(3), range(2))), shape=(3, 2, 3, 2))
    found = gallery.two_perishables(2, (1.5, 0.5), (2, 1), substitution=0.25)
    assert abs(found.P - expected.P).max() < 1e-9 and found.reward == pytest.approx(expected.reward, abs=1e-8)


@pytest.mark.parametrize("issue", ["fifo", "lifo"])
def test_ageing_stock_sells_unit_by_unit(issue):
    chances = np.diff(stats.gamma(4).cdf(np.r_[0, np.arange(0.5, 45)]))

    def day(state, order):
        for wanted, chance in enumerate(chances):
            old, new = sell(state[:2], wanted) if issue == "fifo" else sell(state[1::-1], wanted)[::-1]
            yield chance, (new, state[2], order), 3 * order + 5 * max(wanted - sum(state[:2]), 0) + 10 * old + new

    expected = am.MDP.from_function(day, actions=4, shape=(4, 4, 4), minimize=True)
    found = gallery.ageing_stock(2, 2, issue=issue, waste_cost=10, max_order=3)
    assert abs(found.P - expected.P).max() < 1e-12 and found.reward == pytest.approx(expected.reward)
