"""Cancellation, penalties and long ways to the end."""

from fractions import Fraction

import pytest
from random_models import assert_brackets
from scipy.sparse import csr_array

import anchormdp as am
from anchormdp.model.structure import end_components


def model(*pairs):
    """From (state, {successor: probability}, reward) for each pair."""
    states, rows, rewards = zip(*pairs, strict=True)
    entries = [(i, successor, p) for i, row in enumerate(rows) for successor, p in row.items()]
    row, successor, probability = zip(*entries, strict=True)
    return am.MDP.from_pairs(states, csr_array((probability, (row, successor)), (len(rows), max(states) + 1)), rewards)


@pytest.mark.parametrize("rate", [None, 1e-6])
def test_a_lump_sum_that_cancels_a_reward_rate(rate):
    mdp = am.MDP.from_pairs([0], [[1.0]], [-1000.0], duration=[11.0], reward_rate=[90.91])
    truth = Fraction(90.91) - Fraction(1000, 11)
    truth = truth if rate is None else truth / Fraction(rate) - 1000
    for found in (
        am.solve(mdp, discount_rate=rate, sojourn="exponential"),
        am.evaluate(mdp, [0], discount_rate=rate, sojourn="exponential"),
    ):
        assert_brackets(found, [truth])


def test_rewards_that_cancel_under_a_high_discount():
    discount = Fraction(1 - 1e-9)
    found = am.solve(model((0, {1: 1}, 1), (1, {0: 1}, -1)), discount=float(discount))
    assert_brackets(found, [1 / (1 + discount), -1 / (1 + discount)])
    assert found.gap < 1e-6


def test_a_penalised_loop_is_a_component_that_spoils_nothing():
    found = am.solve(model((0, {1: 1}, 0), (1, {0: 1}, 0.25), (2, {3: 1}, 0), (2, {2: 1}, -1e12), (3, {3: 1}, 0)))
    assert_brackets(found, [0.125, 0.125, 0, 0])
    assert found.gap < 1e-6


def test_a_penalty_inside_a_component_that_is_left_stays_out_of_the_bias():
    found = am.solve(model((0, {0: 1}, 0), (1, {0: 1}, 0), (1, {3: 1}, -1e12), (2, {2: 1}, 1), (3, {1: 1}, 0)))
    assert found.bias[[1, 3]] == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("toll", [3e7, 1e10])
def test_a_better_class_behind_a_huge_toll(toll):
    found = am.solve(
        model((0, {0: 1}, -2), (0, {2: 1}, -toll), (1, {1: 1}, 1), (1, {0: 1}, 0), (2, {1: 0.5, 2: 0.5}, 0))
    )
    assert_brackets(found, [1, 1, 1])
    assert found.gap <= 1e-6


def test_a_lone_penalty_does_not_set_the_tolerance():
    found = am.solve(model((0, {0: 1}, 0), (1, {1: 1}, 0), (1, {0: 1}, -1e12)), discount=0.9, start=[0, 300])
    assert found.gap <= 1e-9


def test_a_long_way_to_the_end_when_waiting_looks_cheaper():
    n = 20_000
    moves = [(s, {s - 1: 0.9, min(s + 1, n - 1): 0.1}, -2) for s in range(1, n)]
    found = am.solve(model((0, {0: 1}, 0), *moves, *((s, {s: 1}, -1) for s in range(1, n))), discount=1)
    assert found.value[1] == pytest.approx(-2.5) and found.iterations < 30


def test_a_chain_of_small_end_components_takes_few_searches():
    n, searches = 20_000, []
    swaps = [(s, {s ^ 1: 1}, 0) for s in range(n)]
    mdp = model(*swaps, *((s, {s - 2: 0.5, min(s + 2, n - 1): 0.5}, 0) for s in range(2, n, 2)))
    found = end_components(mdp.rows, pulse=lambda: searches.append(1))
    assert found.size == n // 2 and (found.of[::2] == found.of[1::2]).all() and len(searches) < 5
